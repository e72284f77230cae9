import errno
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.cli.main import run as ht_run
from napari_holotomo.core.errors import MachineError
from napari_holotomo.figures.cell_sheet import example_cells
from napari_holotomo.flow import cell as flow_cell
from napari_holotomo.io.results import writer
from napari_holotomo.io.results.folder import read_record
from napari_holotomo.workflows import analysis
from tests.flow.video import OPTICS, Cell, Video
from tests.workflows.runs import CELLS, arguments, holotomo, names, rows, stamp


def analyse(video, folder, **options):
    with ht.open_recording(video) as recording:
        return ht.analyse_recording(recording, folder, OPTICS, **options)


def test_every_cell_has_a_row_and_those_that_roll_a_tomogram(plain):
    table = rows(plain)
    assert list(table[0])[:6] == [
        *["cell", "first_frame", "last_frame", "status", "dry_mass_pg", "sphericity"]
    ]
    assert [row["status"] for row in table] == ["ok", "barely rolls", "ok"]
    assert table[1]["volume_fl"] == table[1]["nucleus_volume_fl"] == ""
    for row, cell in zip(table, CELLS, strict=True):
        mass = row["dry_mass_pg"] or row["dry_mass_2d_pg"]
        assert float(mass) == pytest.approx(cell.dry_mass_pg, rel=0.03)
    files = [f"cell_000{cell}{end}" for cell in (0, 2) for end in (".ome.tif", "_inclusions.csv")]
    assert names(plain) == [*files, "cells.csv", "cells.csv.json", "cells.sqlite"]
    again = ht.measure(ht.read_tomogram(plain / "cell_0002.ome.tif"))
    assert again.volume_fl == float(table[2]["volume_fl"])


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
def test_a_killed_run_resumes(video, plain, tmp_path, monkeypatch, capsys):
    # The worst moment: the last cell is committed, and its file has not got its name yet.
    code = """
import os, pathlib, signal
from napari_holotomo.cli.main import main
replace = pathlib.Path.replace
def die(draft, target):
    if target.name == "cell_0002.ome.tif":
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(draft, target)
pathlib.Path.replace = die
main()"""
    command = [video, "-o", tmp_path / "out", "--overwrite"]
    assert subprocess.run([sys.executable, "-c", code, *arguments(*command)]).returncode == -9
    assert not (tmp_path / "out/cells.csv").exists()
    before = stamp(tmp_path / "out/cell_0000.ome.tif")
    (tmp_path / "out/.holotomo-cells-cell_0007.ome.tif.part").write_text("cut short")
    assert holotomo(video, "-o", tmp_path / "out", "--alpha", "0.18") == 2
    assert "unfinished run of other input or settings" in capsys.readouterr().err
    monkeypatch.setattr(analysis, "analyse_cell", None)
    assert holotomo(*command) == 0
    assert rows(tmp_path / "out") == rows(plain)
    assert names(tmp_path / "out") == names(plain)
    assert stamp(tmp_path / "out/cell_0000.ome.tif") == before


def test_a_cancelled_run_opens_and_resumes(video, plain, tmp_path):
    folder, seen = tmp_path / "out", []

    def progress(done, total):
        if seen:
            with pytest.raises(ht.HolotomoError, match="Another run is writing"):
                analyse(video, folder, overwrite=True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyse(video, folder, progress=progress, on_cell=lambda *cell: seen.append(cell))
    with ht.open_events(folder) as events:
        assert (len(events), events.finished) == (1, False)
        events.labels("t").set([0], True)
    run = analyse(video, folder, on_cell=lambda *cell: seen.append(cell))
    assert (run.resumed, run.bad_frames) == (1, [10])
    assert [row["cell"] for row, _ in seen] == [0, 0, 1, 2]
    assert np.median(seen[-1][1][:, 2]) == pytest.approx(CELLS[2].lane_px, abs=8)
    assert rows(folder) == rows(plain)
    with ht.open_events(folder) as events:
        assert events.labels("t").codes.tolist() == [1, -1, -1]


def test_results_open_as_events(plain):
    with ht.open_events(plain, read_only=True) as events:
        assert events.status == ["ok", "barely rolls", "ok"]
        assert events["ok"].tolist() == [1, 0, 1]
        assert events.title_of("area_um2") == "Area [µm²]"
        assert list(events.channels) == ["refractive index", "phase", "hologram"]
        assert events.tomogram_path(2) == plain / "cell_0002.ome.tif"
        assert events.tomogram_path(1) is None and events.crop(1) is None
        assert events.images[1] == pytest.approx(1.335)
        middle = events.images.shape[1] // 2
        assert events.images[2][middle, middle] == pytest.approx(1.365, abs=0.005)
        phase = events.channel("phase")
        mass = phase.frames[1].sum() * phase.pixel_size_um**2 * 0.532 / (2 * np.pi) / 0.2
        assert mass == pytest.approx(CELLS[1].dry_mass_pg, rel=0.05)
        assert events.contrast("hologram")[1] > 100


def test_a_cell_without_a_tomogram_is_left_out_of_pictures(plain, tmp_path):
    with ht.open_experiment() as study:
        [sample] = study.add(shutil.copytree(plain, tmp_path / "results"))
        assert [row.events for row in example_cells(study, None)] == [[0, 2]]
        sample.events.labels("pictured").set([0, 1, 2], True)
        report = ht.export_pictures(sample.events, "pictured", tmp_path / "pictures")
    assert report.count == len(list(tmp_path.glob("pictures/yes/*"))) == 2
    assert "no picture in this channel: 1" in report.message


def test_the_2d_route_replaces_only_our_files_and_keeps_the_labels(
    video, plain, tmp_path, monkeypatch, capsys
):
    folder = shutil.copytree(plain, tmp_path / "out")
    for name in ("notes.txt", "cell_0009.ome.tif"):
        (folder / name).write_text("mine")
    assert holotomo(video, "-o", folder) == 2
    assert "finished results" in capsys.readouterr().err
    with ht.open_events(folder) as events:
        events.labels("t").set([0, 2], [True, False])

    def other_tracks(self, progress, cells=analysis.FlowVideo.cells):
        for track in cells(self, progress):
            if track.number:
                track.number -= 1
                track.path = [(f, y + 3, x - 2) for f, y, x in track.path[5::2]]
                yield track

    with monkeypatch.context() as patch:
        patch.setattr(analysis.FlowVideo, "cells", other_tracks)
        assert holotomo(video, "-o", folder, "--2d", "--overwrite") == 0
    assert [name for name in names(folder) if not name.startswith("c")] == ["notes.txt"]
    assert [path.name for path in folder.glob("*.tif")] == ["cell_0009.ome.tif"]
    assert tifffile.imread(folder / "crops/cell_0001_phase.ome.tif").max() > 3
    for name in ("phase", "hologram"):  # each opens alone, also with the camera's pixel size given
        with ht.open_recording(folder / f"crops/cell_0001_{name}.ome.tif") as crop:
            maps = ht.PhaseSource(crop, ht.Optics(pixel_size_um=0.16)).reconstruct()
        mass_pg = ht.measure_cells(maps).table["dry_mass_pg"].max()
        assert mass_pg == pytest.approx(CELLS[2].dry_mass_pg, rel=0.05)
    with ht.open_events(folder) as events:
        assert events["dry_mass_pg"] == pytest.approx([c.dry_mass_pg for c in CELLS[1:]], rel=0.03)
        assert list(events.channels) == ["phase", "hologram"] and "volume_fl" not in events
        assert events.labels("t").codes.tolist() == [-1, 0]
        events.labels("t").set([0], True)
    with ht.open_events(shutil.copytree(plain, tmp_path / "again")) as events:
        assert events.labels("t").codes.tolist() == [1, 1, 0]


def test_a_full_disk_stops_a_run_that_can_go_on(video, tmp_path, monkeypatch):
    def full(descriptor):
        if (tmp_path / "cells.sqlite").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ht.HolotomoError, match="No space left"):
        patch.setattr(writer.os, "fsync", full)
        analyse(video, tmp_path, tomograms=False)
    assert not (tmp_path / "cells.csv").exists()
    assert analyse(video, tmp_path, tomograms=False).statuses == {"ok": 3}


@pytest.mark.parametrize("failure", [MemoryError(), ValueError("a bug"), MachineError("The card")])
def test_a_cell_that_the_machine_failed_is_tried_again(failure, video, tmp_path, monkeypatch):
    failures, measure = [failure], flow_cell.measure_cells

    def fails_once(*given):
        if failures:
            raise failures.pop()
        return measure(*given)

    monkeypatch.setattr(flow_cell, "measure_cells", fails_once)
    with pytest.raises(MachineError, match="1 of the cells could not be analysed"):
        analyse(video, tmp_path, tomograms=False, algorithm="fbp", threads=1)
    assert [row["status"].split(":")[0] for row in rows(tmp_path)] == ["failed", "ok", "ok"]
    with ht.open_events(tmp_path) as events:
        assert len(events) == 2 and not events.finished
    run = analyse(video, tmp_path, tomograms=False)  # names no algorithm, so it keeps its own
    assert run.resumed == 2 and run.statuses == {"ok": 3}
    assert [row["cell"] for row in run.rows] == [0, 1, 2]
    assert read_record(tmp_path)["analysis"]["algorithm"] == "fbp"
    assert [row["status"] for row in rows(tmp_path)] == ["ok"] * 3
    with pytest.raises(ht.HolotomoError, match="holds finished results"):
        analyse(video, tmp_path, tomograms=False)


@pytest.fixture
def first_cell_fails(monkeypatch):
    def analyse_cell(track, *given, original=analysis.analyse_cell, **options):
        if track.number == 0:
            raise ValueError("a bug")
        return original(track, *given, **options)

    monkeypatch.setattr(analysis, "analyse_cell", analyse_cell)


def test_a_batch_lists_the_cells_beside_one_that_always_fails(video, tmp_path, first_cell_fails):
    for _ in range(2):
        batch = ht.analyse_recordings([video], tmp_path, OPTICS, tomograms=False)
        assert "a bug" in batch.failed[video.stem]
        statuses = [row["status"].split(":")[0] for row in rows(tmp_path)]
        assert statuses == ["recording failed", "ok", "ok"]


def test_a_run_with_a_failed_cell_replaces_nothing(video, plain, tmp_path, first_cell_fails):
    folder = shutil.copytree(plain, tmp_path / "out")
    with pytest.raises(MachineError, match="earlier results stay"):
        analyse(video, folder, tomograms=False, overwrite=True)
    assert rows(folder) == rows(plain)


def test_a_run_of_an_earlier_release_resumes(video, tmp_path):
    def stop(row, track):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyse(video, tmp_path, tomograms=False, on_cell=stop)
    record = read_record(tmp_path)
    record["version"] = record["job"]["version"] = "0.0.1"  # 0.1.0 has it in both places
    (tmp_path / "cells.csv.json").write_text(json.dumps(record))
    run = analyse(video, tmp_path, tomograms=False)
    assert run.resumed == 1 and run.statuses == {"ok": 3}
    assert read_record(tmp_path)["finished_by_version"] == ht.__version__


def test_a_video_without_cells_says_so_and_replaces_nothing(plain, tmp_path, capsys):
    np.save(tmp_path / "empty.npy", np.asarray(Video([], frames=14)))
    folder = shutil.copytree(plain, tmp_path / "out")
    for more in ([], ["--input", "flow"]):
        assert holotomo(tmp_path / "empty.npy", "-o", folder, "--overwrite", *more) == 2
        assert "No cells were found" in capsys.readouterr().err
    assert names(folder) == names(plain)


def test_one_series_tells_of_its_angles(tmp_path, capsys):
    def series(name, *options, **shape):
        cell = Cell(0, speed_px=1, px_a_turn=30, **shape)
        phase = [np.unwrap(np.angle(cell.field(k, 95.5, 95.5))) for k in range(30)]
        maps = np.reshape(phase, (30, 64, 3, 64, 3)).mean(axis=(2, 4))
        np.savez(tmp_path / name, phase=maps, pixel_size_um=0.48, wavelength_nm=532)
        command = arguments(tmp_path / f"{name}.npz", "-o", tmp_path / name)[:4]
        assert ht_run([*command, "--medium-index", "1.335", *options]) == 0
        return rows(tmp_path / name)[0], capsys.readouterr().out

    row, screen = series("cell")
    assert "recovered" in row["angles"] and row["angles"] in screen
    assert float(row["angular_coverage_deg"]) > 300 and "Misfit" in screen
    row, screen = series("round", radii=(5, 5, 5), droplets=())
    assert row["status"] == "barely rolls" and row["status"] in screen
    assert float(row["dry_mass_pg"]) > 0 and not row["volume_fl"]
    row, screen = series("bead", "--spheres", radii=(5, 5, 5), droplets=())
    assert "declared a sphere" in row["angles"] and row["angles"] in screen
    assert float(row["volume_fl"]) == pytest.approx(524, rel=0.05)


def test_damaged_images_at_either_end_of_a_folder_are_left_out(video, tmp_path):
    for number, frame in enumerate(np.load(video)):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame)
    for name in ("0.tif", "33.tif", "65.tif"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
    run = analyse(tmp_path, tmp_path / "out", tomograms=False)
    assert (run.bad_frames, run.statuses) == ([0, 10, 33], {"ok": 3})
    with ht.open_recording(tmp_path) as recording:  # a damaged last frame ends the recording
        assert len(recording) == 65 and "cut short" in recording.notes[0]
