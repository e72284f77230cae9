"""All of Mask R-CNN that needs no torchvision."""

import pickle
import shutil

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.flow import follow
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.detection import Fringes
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.store import masks as stored
from napari_holotomo.learning import run as networks
from napari_holotomo.learning.can import files as model_files
from napari_holotomo.learning.detector import files
from napari_holotomo.learning.detector.examples import Crops, channels
from napari_holotomo.learning.detector.files import Detector, load_detector
from napari_holotomo.learning.detector.instances import Instance, agreement
from napari_holotomo.workflows.detector import VideoMasks
from napari_holotomo.workflows.population import analyse_recording
from napari_holotomo.workflows.training.detector import train_detector
from tests.flow.video import OPTICS, Cell, Video
from tests.maskrcnn.conftest import CELLS


def discs(cells, frame, shape=(460, 400), radius=28):
    mask = np.hypot(*np.indices((2 * radius + 1,) * 2) - radius) <= radius
    corners = ((int(c.start_px + c.speed_px * frame) - radius, c.lane_px - radius) for c in cells)
    return [disc for corner in corners if (disc := Instance.within(mask, corner, shape))]


def given(cells, frames, missed=(), **options):
    """A detector that knows where these cells are."""
    numbers = {frame.tobytes(): number for number, frame in enumerate(frames)}
    return lambda image: (
        [] if (n := numbers[image.tobytes()]) in missed else discs(cells, n, **options)
    )


@pytest.fixture
def fitted(monkeypatch):
    """What training is handed, in place of torchvision."""
    seen = {}

    def fit(name, training, validation, pixel_um, *_, progress, callbacks):
        seen.update(training=training, validation=validation)
        record = {"training": {}, "scores": {}, "notes": []}
        return Detector({"weight": np.ones(3, "f4")}, "small", pixel_um, record)

    monkeypatch.setattr(files, "has_extra", lambda: True)
    monkeypatch.setattr(networks, "call", fit)
    return seen


def test_the_built_in_masks_lie_on_the_cells(frames):
    video, numbers = follow.FlowVideo(frames, OPTICS), range(0, 32, 3)
    found, truth = [video.masks(n) for n in numbers], [discs(CELLS, n, radius=32) for n in numbers]
    assert agreement(found, truth).ap == 1
    middles = [np.reshape(cell.box, (2, 2)).mean(axis=0) for cell in video.masks(10)]
    assert min(np.hypot(*(middle - (220.5, 80.5))) for middle in middles) < 3


def test_corrections_are_kept_exactly_and_follow_the_video(video, monkeypatch):
    with open_recording(video) as recording, VideoMasks(recording) as masks:
        built_in = masks.labels(10)
        labels = np.where(built_in == 1, 0, built_in)
        labels[400:440, 20:50], labels[0, 0] = 60_000, 7
        masks.corrections.put(10, labels)
        masks.corrections.put(11, 0 * labels)
    moved = shutil.move(video, video.with_name("renamed.npz"))
    with open_recording(moved) as recording:
        with VideoMasks(recording) as masks:
            assert masks.corrections.frames == [10, 11] and masks.cells(11) == []
            np.testing.assert_array_equal(masks.labels(10), labels)
            assert len(masks.cells(10)) == built_in.max()  # one gone, one new, and no crumb
            masks.corrections.remove(10)
        with VideoMasks(recording) as masks:
            np.testing.assert_array_equal(masks.labels(10), built_in)
        monkeypatch.setattr(stored, "FORMAT_VERSION", 0)
        with pytest.raises(ht.HolotomoError, match="newer napari-holotomo"):
            VideoMasks(recording)


def test_the_tracker_follows_given_cells_and_keeps_the_others_out_of_their_phase():
    cell, neighbour = Cell(150, 40, 16, depth=10), Cell(245, 30, 16, contrast=0.03)
    frames = np.asarray(Video([cell, neighbour], frames=26))
    detector = given([cell], frames, missed={12}, radius=20)  # tighter than the cell
    [track] = follow.FlowVideo(frames, OPTICS, detector=detector).cells()
    assert track.crowded_frames == 0 and 12 not in [frame for frame, *_ in track.path]
    assert all(view.others is not None for view in track.views)
    result = analyse_cell(track, OPTICS, tomogram=False)
    assert result.status == "ok"
    assert result.values["dry_mass_pg"] == pytest.approx(cell.dry_mass_pg, rel=0.02)


def test_debris_that_a_detector_takes_for_a_cell_is_in_nobodys_way():
    cell, debris = Cell(320, 100, 16), Cell(330, 380, 0)  # where the video has its largest
    frames = np.asarray(Video([cell], frames=26))
    [track] = follow.FlowVideo(frames, OPTICS, detector=given([debris, cell], frames)).cells()
    assert not track.crowded_frames and all(view.others is None for view in track.views)


def test_a_cell_that_is_found_twice_as_it_enters_gets_one_track():
    cell = Cell(200, -24, 4)
    frames = np.asarray(Video([cell], frames=40, shape=(160, 400)))
    once, again = (given([Cell(lane, -24, 4)], frames, shape=(160, 400)) for lane in (200, 216))

    def detector(image):
        return once(image) + [each for each in again(image) if each.top == 0]

    [track] = follow.FlowVideo(frames, OPTICS, detector=detector).cells()
    assert not track.crowded_frames


def test_given_masks_part_cells_that_are_one_blob():
    cells = [Cell(180, 40, 16), Cell(215, 40, 16)]
    frames = np.asarray(Video(cells, frames=26))
    assert len(list(follow.FlowVideo(frames, OPTICS).cells())) == 1
    tracks = list(follow.FlowVideo(frames, OPTICS, detector=given(cells, frames)).cells())
    statuses = [analyse_cell(track, OPTICS, tomogram=False).status for track in tracks]
    assert statuses == ["touches another cell"] * 2


def test_a_run_names_its_detector_and_never_goes_on_with_another(
    video, frames, fitted, monkeypatch
):
    monkeypatch.setattr(follow, "finder", lambda *_: given(CELLS[:2], frames))
    path, folder = video.with_name("model"), video.with_name("cells")
    detector = train_detector(video, path)

    def stop(row, track):
        raise KeyboardInterrupt

    with open_recording(video) as recording:
        with pytest.raises(KeyboardInterrupt):
            analyse_recording(recording, folder, tomograms=False, detector=path, on_cell=stop)
        retrained = Detector({"weight": np.zeros(3, "f4")}, "small", 0.5, path=path)
        for other in (None, retrained):
            with pytest.raises(ht.HolotomoError, match="other input or settings"):
                analyse_recording(recording, folder, tomograms=False, flow=True, detector=other)
        done = analyse_recording(recording, folder, tomograms=False, detector=path)
        with pytest.raises(ht.HolotomoError, match="for a flow video"):
            analyse_recording(recording, folder, flow=False, detector=path)
    assert (done.resumed, done.statuses) == (1, {"ok": 2})
    record = results.read_record(folder)
    assert record["analysis"]["detector"] == f"model ({detector.digest})"
    assert record["inputs"]["detector"]["path"] == str(path)


def test_training_takes_the_corrections_and_holds_out_the_other_end(video, fitted):
    with open_recording(video) as recording, VideoMasks(recording) as masks:
        masks.corrections.put(30, np.zeros(masks.shape, np.uint16))
    copy = shutil.copy(video, video.with_name("copy.npz"))
    record = train_detector([video, copy], video.with_name("model")).record
    assert record["validation"]["by"] == "frames" and record["validation"]["held_out"] == [0, 5]
    assert len(fitted["training"]) + len(fitted["validation"]) == 32
    assert [each.cells for each in fitted["training"] if each.corrected] == [[]]
    with pytest.raises(ht.HolotomoError, match=r"Too few cells.*Correct more frames"):
        train_detector(video, video.with_name("other"), corrected_only=True)
    with pytest.raises(ht.HolotomoError, match="exists"):
        train_detector(video, video.with_name("model"))

    # However a crop is turned and mixed, the fringes bend where its masks are.
    crops = Crops(fitted["training"][:20], seed=0)
    for image, cells in (crops() for _ in range(20)):
        bending, inside = np.hypot(*image[1:]), cells.any(axis=0)
        assert not inside.any() or np.median(bending[inside]) > 3 * np.median(bending[~inside])


def test_a_whole_video_is_held_out_where_there_are_several(video, frames, fitted):
    np.save(other := video.with_name("other.npy"), frames[:20, :, ::-1])
    with pytest.raises(ht.HolotomoError, match=r"other\.npy.*pixel size"):
        train_detector([video, other], video.with_name("model"))
    record = train_detector([video, other], video.with_name("model"), microscope=OPTICS).record
    assert record["validation"]["held_out"] == ["other.npy"] and not record["notes"]
    assert (len(fitted["training"]), len(fitted["validation"])) == (32, 20)


def test_the_network_reads_the_same_under_another_camera_gain(frames):
    read = Fringes(frames.shape[1:], follow.FlowVideo(frames, OPTICS).sideband, 3)
    brighter = frames[5].astype(np.uint16) * 200 + 900
    np.testing.assert_allclose(channels(read(brighter)), channels(read(frames[5])), atol=1e-3)


def test_only_whole_detector_files_open(tmp_path, monkeypatch):
    data = Detector({"weight": np.arange(9, dtype="f4")}, "small", 0.5).to_bytes()
    (path := tmp_path / "model").write_bytes(data)
    assert load_detector(path).pixel_size_um == 0.5
    with pytest.raises(ht.HolotomoError, match="not a detector"):
        load_detector(model_files.BUNDLED)
    for bad in (data[:-1] + b"\1", data[:-4], data.replace(b"0.5", b"0.7"), pickle.dumps({})):
        path.write_bytes(bad)
        with pytest.raises(ht.HolotomoError, match="damaged"):
            load_detector(path)
    path.write_bytes(data)
    monkeypatch.setattr(files, "FORMAT_VERSION", 0)
    with pytest.raises(ht.HolotomoError, match="newer"):
        load_detector(path)


def test_without_the_extra_the_commands_say_how_to_get_it(video, no_extra, capsys):
    output = video.with_name("out")
    for command in (["train", "detector"], ["tomogram", "--detector", "model"]):
        assert run([*command, str(video), "-o", str(output)]) == 2
        assert 'pip install "napari-holotomo[maskrcnn]"' in capsys.readouterr().err
        assert not output.exists()
