"""Finished results survive an --overwrite that fails, is cancelled or is killed."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_holotomo as ht
from napari_holotomo import demo
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.writer import FinishedCell, writing_results
from napari_holotomo.workflows import analysis
from tests.flow.video import OPTICS
from tests.workflows.runs import arguments, holotomo, names, rows, stamp


def contents(folder):
    """The files that a user sees."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    named = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if ".holotomo-" not in name}


def full_disk(descriptor):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def finished(plain, tmp_path):
    return shutil.copytree(plain, tmp_path / "out")


def test_a_full_disk_costs_nothing(video, plain, finished, monkeypatch, capsys):
    monkeypatch.setattr(os, "fsync", full_disk)
    assert holotomo(video, "-o", finished, "--2d", "--overwrite") == 2
    assert "No space left" in capsys.readouterr().err
    assert contents(finished) == contents(plain) and names(finished) == names(plain)


def test_a_cancelled_overwrite_keeps_the_results_and_resumes(video, plain, finished):
    def cancel(row, track):
        raise KeyboardInterrupt

    with ht.open_recording(video) as recording:
        given = recording, finished, OPTICS
        with pytest.raises(KeyboardInterrupt):
            ht.analyse_recording(*given, tomograms=False, overwrite=True, on_cell=cancel)
        with pytest.raises(ht.HolotomoError, match="finished results"):
            ht.analyse_recording(*given, tomograms=False)
        assert contents(finished) == contents(plain)
        with ht.open_events(finished, read_only=True) as events:
            assert events.finished and events.status == ["ok", "barely rolls", "ok"]
        run = ht.analyse_recording(*given, tomograms=False, overwrite=True)
    assert (run.resumed, run.statuses) == (1, {"ok": 3})
    assert all(name.startswith(("cells.", "crops")) for name in names(finished))


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
def test_a_killed_overwrite_keeps_the_results_and_resumes(video, plain, finished, monkeypatch):
    code = """
import os, signal
from napari_holotomo.cli.main import main
from napari_holotomo.io.results.writer import ResultsWriter
ResultsWriter.finish = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
main()"""
    command = [video, "-o", finished, "--2d", "--overwrite"]
    assert subprocess.run([sys.executable, "-c", code, *arguments(*command)]).returncode == -9
    assert contents(finished) == contents(plain)
    monkeypatch.setattr(analysis, "analyse_cell", None)
    assert holotomo(*command) == 0
    assert [row["status"] for row in rows(finished)] == ["ok"] * 3


def write_run(folder, text, cells):
    with writing_results(folder, {"text": text}, overwrite=True) as writer:
        writer.begin(provenance("cells", None))
        table = [{"cell": number, "status": text} for number in range(cells)]
        for row in table:
            if row["cell"] not in writer.done:
                files = {results.tomogram_name(row["cell"]): lambda path: path.write_text(text)}
                writer.add(FinishedCell(row, files=files))
        writer.finish(["cell", "status"], table)


def test_a_whole_run_is_on_disk_whichever_step_fails(tmp_path, monkeypatch):
    def failing(method, steps_left):
        def step(path, *given, **options):
            if next(steps_left) <= 0:
                raise KeyboardInterrupt  # and so does every later step, as after a kill
            return method(path, *given, **options)

        return step

    for steps in itertools.count():
        write_run(folder := tmp_path / str(steps), "old", 3)
        old, steps_left = contents(folder), itertools.count(steps, -1)
        try:
            with monkeypatch.context() as patch:
                for name in ("replace", "unlink"):
                    patch.setattr(Path, name, failing(getattr(Path, name), steps_left))
                write_run(folder, "new", 2)
            break
        except KeyboardInterrupt:
            pass
        if contents(folder) != old:  # then the new run is whole, and needs no more work
            with writing_results(folder, None, overwrite=True):
                pass
            assert [row["status"] for row in rows(folder)] == ["new"] * 2
            assert [path.read_text() for path in folder.glob("cell_*")] == ["new"] * 2
        write_run(folder, "new", 2)
        assert [row["status"] for row in results.read_rows(folder)] == ["new"] * 2
        assert len(contents(folder)) == 5 and not any(map(Path.is_dir, folder.iterdir()))
    assert steps > 15


def test_a_batch_is_replaced_only_when_its_recordings_are_done(video, tmp_path, capsys):
    other, out = Path(shutil.copy(video, tmp_path / "other.npy")), tmp_path / "out"
    assert holotomo(video, other, "-o", out, "--2d") == 0
    old, old_names, old_rows = contents(out), names(out), rows(out)
    command = video, other, "-o", out, "--2d", "--alpha", "0.1", "--overwrite"
    other.write_bytes(video.read_bytes()[:5000])
    assert holotomo(*command) == 2
    assert "were kept" in capsys.readouterr().err
    assert contents(out) == old
    done_already = stamp(next(out.glob(".*/flow/cells.csv")))
    shutil.copy(video, other)
    assert holotomo(*command) == 0
    assert names(out) == old_names and stamp(out / "flow/cells.csv") == done_already
    masses = [2 * float(row["dry_mass_pg"]) for row in old_rows]
    assert [float(row["dry_mass_pg"]) for row in rows(out)] == pytest.approx(masses, rel=1e-4)


def test_a_cluster_replaces_results_only_when_it_succeeds(video, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    out = tmp_path / "out"
    assert holotomo(video, "-o", out, "--2d") == 0
    old, old_run = contents(out), results.read_record(out)["run"]
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    ) as cluster:
        command = video, "-o", out, "--2d", "--overwrite", "--scheduler", cluster.scheduler_address
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full_disk)
            assert holotomo(*command) == 2
        assert contents(out) == old
        assert holotomo(*command) == 0
    assert results.read_record(out)["run"] != old_run and len(rows(out)) == 3


def test_a_failed_demo_keeps_the_results(plain, finished, monkeypatch):
    monkeypatch.setattr(demo, "_frames", lambda *_: None)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ht.HolotomoError, match="No space left"):
        demo.run_demo(finished, overwrite=True)
    assert contents(finished) == contents(plain)
