"""Following a folder while it is written. The camera writes whenever the run waits for it."""

import io
import os
import signal
import threading

import numpy as np
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.gui.flow.video import Video
from napari_holotomo.io.recordings import acquisition, growing_folder
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.growing_folder import GrowingFolder
from napari_holotomo.workflows import analysis, population, resuming
from napari_holotomo.workflows.kinds.flow import is_flow_video
from tests.flow.camera import write_frames, write_stacks
from tests.flow.video import OPTICS
from tests.workflows.runs import holotomo, rows

NOISE = np.random.default_rng(0).integers(1, 255, (30, 16, 16), np.uint8)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for module in (acquisition, growing_folder):
        monkeypatch.setattr(module, "POLL_S", 0)
    monkeypatch.setattr(acquisition, "_LOOKING_SHARE", np.inf)


@pytest.fixture(scope="module")
def finished(video, tmp_path_factory):
    """The video's frames, and the rows that their finished folder gives."""
    frames, folder = np.load(video), tmp_path_factory.mktemp("finished")
    list(write_frames(folder / "frames", frames))
    assert holotomo(folder / "frames", "-o", folder / "out", "--2d") == 0
    return frames, rows(folder / "out")


def follow(folder, out, camera, on_cell=population.no_cell_report):
    """Follow until the camera has nothing more to write."""
    stop, opened = threading.Event(), []

    def progress(done, total):
        if (not opened or done >= len(opened[0])) and next(camera, None) is None:
            stop.set()

    folder.mkdir(exist_ok=True)
    with ht.open_acquisition(folder, stop=stop, progress=progress) as recording:
        opened.append(recording)
        return ht.analyse_recording(
            recording, out, OPTICS, tomograms=False, progress=progress, on_cell=on_cell
        )


def frames_of(folder):
    return np.array([folder.read(index) for index in range(folder.count)])


@pytest.mark.parametrize("write", [write_frames, write_stacks])
def test_a_followed_folder_gives_the_cells_of_the_finished_one(write, finished, tmp_path):
    frames, expected = finished
    run = follow(tmp_path / "in", tmp_path / "out", write(tmp_path / "in", frames))
    assert len(expected) == 3 and rows(tmp_path / "out") == expected
    assert run.bad_frames == [10]


def test_labels_stay_through_a_kill_a_stop_and_a_new_analysis(finished, tmp_path):
    (frames, expected), folder, out = finished, tmp_path / "in", tmp_path / "out"
    camera = write_frames(folder, frames)

    def die(row, track):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        follow(folder, out, (n for _, n in zip(range(2 * 45), camera, strict=False)), die)
    with ht.open_events(out) as events:
        events.labels("t").set([0], True)
    stopped = follow(folder, out, iter(()))
    assert stopped.resumed == 1 and rows(out)[-1] != expected[len(stopped.rows) - 1]
    with ht.open_events(out) as events:
        events.labels("t").set([1], False)

    list(camera)
    assert holotomo(folder, "-o", out, "--2d") == 0
    assert rows(out) == expected
    assert holotomo(folder, "-o", out, "--2d") == 2  # now nothing is new
    assert holotomo(folder, "-o", tmp_path / "again", "--2d", "--alpha", "0.18") == 0
    for results in (out, tmp_path / "again"):
        with ht.open_events(results) as events:
            assert events.labels("t").codes.tolist() == [1, 0, -1]

    list(write_frames(other := tmp_path / "other", frames[::-1]))
    assert holotomo(other, "-o", out, "--2d", "--follow", "--until-idle", "10ms") == 2


def test_a_run_does_not_go_on_after_a_frame_was_deleted(finished, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    camera = write_frames(folder, finished[0])
    follow(folder, out, (n for _, n in zip(range(2 * 45), camera, strict=False)))
    before = rows(out)
    list(camera)
    assert len(Video.of(ht.open_recording(folder)).cells_in(out).rows) == len(before)
    ht.open_recording(folder).files[35].unlink()  # after the last of the frame marks
    changed = Video.of(ht.open_recording(folder))
    assert not changed.cells_in(out).tracks and changed.outdated == {out}  # for the Flow dock
    with pytest.raises(ht.HolotomoError, match="holds finished results"):
        follow(folder, out, iter(()))
    assert holotomo(folder, "-o", out, "--2d") == 2
    assert rows(out) == before


def test_a_run_goes_on_past_a_number_that_the_camera_skipped(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(growing_folder, "_GAP_S", 0.2)
    folder, out = tmp_path / "in", tmp_path / "out"
    list(write_frames(folder, finished[0][:45]))
    ht.open_recording(folder).files[5].unlink()
    follow(folder, out, iter(()))
    with ht.open_acquisition(folder) as recording:
        assert resuming.followed_run(recording, out)["frames"] == 44


def test_ctrl_c_finishes_the_frames_that_are_there(finished, tmp_path, monkeypatch):
    list(write_frames(tmp_path / "in", finished[0]))
    analyse = analysis.analyse_cell

    def interrupted(track, *given, **options):
        if track.number == 0:
            signal.raise_signal(signal.SIGINT)
        return analyse(track, *given, **options)

    monkeypatch.setattr(analysis, "analyse_cell", interrupted)
    handler = signal.getsignal(signal.SIGINT)
    assert holotomo(tmp_path / "in", "-o", tmp_path / "out", "--2d", "--follow") == 0
    assert rows(tmp_path / "out") == finished[1]
    assert signal.getsignal(signal.SIGINT) is handler


def test_mistakes_are_named(tmp_path, capsys):
    for options, words in (
        ([tmp_path, "--follow", "--until-idle", "10 ms"], "No frame has come"),
        ([tmp_path, "--until-idle", "8s"], "Give --follow"),
        ([tmp_path, "--follow", "--until-idle", "8 um"], "unknown unit"),
        ([tmp_path / "nowhere", "--follow"], "no such folder"),
    ):
        assert holotomo(*options, "-o", tmp_path / "out") == 2
        assert words in capsys.readouterr().err


@pytest.mark.parametrize("write", [write_frames, write_stacks])
def test_only_whole_frames_are_taken_and_in_order(write, tmp_path):
    folder = GrowingFolder(Source(tmp_path))
    tifffile.imwrite(tmp_path / "background.tif", NOISE[0])
    for written in write(tmp_path, NOISE, **({"each": 2} if write is write_stacks else {})):
        folder.look()
        folder.look()
        assert written - 3 <= folder.count <= written
        assert np.array_equal(frames_of(folder).ravel(), NOISE[: folder.count].ravel())
    folder.look(is_over=True)
    assert np.array_equal(frames_of(folder), NOISE)


def test_files_that_are_written_side_by_side_are_waited_for(tmp_path, monkeypatch):
    def content(index):
        tifffile.imwrite(stream := io.BytesIO(), NOISE[index])
        return stream.getvalue()

    folder = GrowingFolder(Source(tmp_path))
    monkeypatch.setattr(growing_folder, "_GAP_S", np.inf)
    for index in (0, 1, 2, 4, 5):
        (tmp_path / f"{index}.tif").write_bytes(content(index))
        folder.look()
    assert folder.count == 3
    (tmp_path / "3.tif").write_bytes(content(3)[:-100] + bytes(100))
    folder.look()
    folder.look()
    with monkeypatch.context() as patch:
        patch.setattr(
            growing_folder.time, "sleep", lambda _: (tmp_path / "3.tif").write_bytes(content(3))
        )
        assert np.array_equal(frames_of(folder), NOISE[:5])

    (tmp_path / "1.tif").write_bytes(b"II")  # damaged long ago
    os.utime(tmp_path / "1.tif", (0, 0))
    with pytest.raises(ht.HolotomoError, match="damaged"):
        folder.read(1)


def test_two_positions_in_one_folder_are_refused(tmp_path):
    folder = GrowingFolder(Source(tmp_path))
    with pytest.raises(ht.HolotomoError, match="several series"):
        for frame in NOISE:
            for position in (0, 1):
                tifffile.imwrite(tmp_path / f"a_Pos{position}.tif", frame, append=True)
            folder.look()


def test_wide_frames_without_fringes_are_no_flow_video(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).integers(90, 110, (4, 800, 800), np.uint8))
    with ht.open_recording(tmp_path / "a.npy") as recording:
        assert not is_flow_video(recording, OPTICS)
