import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.workflows.batch import separate_recordings
from tests.workflows.runs import holotomo, names, rows, stamp, wait_for


def test_images_are_one_series_and_stacks_are_recordings(tmp_path):
    for name, shape in {"a": (9, 9), "b": (9, 9), "c": (5, 9, 9), "d": (5, 9, 9)}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.ones(shape, np.uint8))
    a, b, c, d = sorted(tmp_path.iterdir())
    assert separate_recordings([a, b]) == separate_recordings([tmp_path]) == []
    assert separate_recordings([c, d]) == [c, d]


def test_a_bad_recording_stops_no_other_and_is_tried_again(video, tmp_path, capsys):
    bad, out = tmp_path / "day 2" / video.name, tmp_path / "out"
    bad.parent.mkdir()
    bad.write_bytes(video.read_bytes()[:5000])
    good = f"{video.parent.name}_flow"
    assert holotomo(bad, video, "-o", out, "--2d") == 2
    assert "1 of 2 recordings failed" in capsys.readouterr().err
    assert [row["recording"] for row in rows(out)] == ["day 2_flow", good, good, good]
    assert "cut off" in rows(out)[0]["status"]
    before = stamp(out / good / "cells.csv")
    shutil.copy(video, bad)
    assert holotomo(bad, video, "-o", out, "--2d") == 0
    assert [row["status"] for row in rows(out)] == ["ok"] * 6
    assert stamp(out / good / "cells.csv") == before
    assert holotomo(bad, video, "-o", out, "--2d") == 2
    with pytest.raises(ht.HolotomoError, match="Open their folders"):
        ht.open_events(out)
    (out / good / "notes.txt").write_text("mine")
    assert holotomo(video, "-o", out, "--2d", "--overwrite") == 0
    assert names(out / good) == ["notes.txt"] and not (out / "day 2_flow").exists()


def test_a_cluster_that_loses_a_worker_gives_the_plain_table(video, plain, tmp_path):
    distributed = pytest.importorskip("distributed")
    other, out = shutil.copy(video, tmp_path / "other.npy"), tmp_path / "out"
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        ThreadPoolExecutor(1) as pool,
    ):
        run = pool.submit(
            holotomo, video, other, "-o", out, "--scheduler", cluster.scheduler_address
        )
        wait_for(lambda: run.done() or any(out.glob("*/cell_0000.ome.tif")))
        first = next(out.glob("*/cell_0000.ome.tif"))
        before = stamp(first)
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        lock = f"{first.parent.name}/.holotomo-cells.lock"
        [busy] = [w for w in workers if any(f.path.endswith(lock) for f in w.open_files())]
        busy.kill()
        assert not (first.parent / "cells.csv").exists()
        assert run.result() == 0
    assert stamp(first) == before
    assert rows(out) == [r | {"recording": n} for n in ("flow", "other") for r in rows(plain)]
    assert names(first.parent) == names(plain)


def test_without_distributed_a_scheduler_says_how_to_get_it(video, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "dask.distributed", None)
    assert holotomo(video, "-o", tmp_path / "out", "--scheduler", "tcp://127.0.0.1:8786") == 2
    assert "napari-holotomo[cluster]" in capsys.readouterr().err
    assert not names(tmp_path)
