import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.learning.can import training
from napari_holotomo.learning.can.data import Example, score, split_by_cell
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.workflows.training.can_examples import WINDOW_PX, ExampleCollector
from tests.flow.video import Video
from tests.holography.recorder import record, sphere_phase
from tests.learning.microscopes import SMALL
from tests.workflows.runs import CELLS

TINY = {"architecture": "published", "width": 4, "size_px": 32}


class Cancel(Exception):
    pass


def cancel_after(count, heard):
    def on_epoch(epoch):
        heard.append(epoch)
        if len(heard) == count:
            raise Cancel

    return on_epoch


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return replace(SMALL, absorption=0.6).save(tmp_path_factory.mktemp("cells"), 3, 4)


@pytest.fixture
def epochs(monkeypatch):
    """Ends training after so many epochs, however fast the computer is."""

    def limit(count):
        stop = property(lambda self: "time limit" if len(self.history.epochs) > count else None)
        monkeypatch.setattr(training.Trainer, "stopped_by", stop)

    return limit


def examples(recordings, tracks, frames):
    blank = Example(*[np.zeros((8, 8))] * 4, box=())
    places = np.ndindex(recordings, tracks, frames)
    return [replace(blank, recording=r, track=t, frame=f) for r, t, f in places]


@pytest.mark.parametrize("by, counts", [("recording", (7, 3, 9)), ("track", (1, 2, 9))])
def test_no_cell_is_on_both_sides(by, counts):
    split = split_by_cell(examples(*counts))
    trained, held = ({getattr(e, by) for e in side} for side in (split.training, split.validation))
    assert split.by == by and held == set(split.held_out)
    assert trained and held and not trained & held


def test_one_cell_is_split_with_a_gap():
    split = split_by_cell(examples(1, 1, 100))
    assert (split.by, split.training[-1].frame, split.validation[0].frame) == ("stretch", 74, 80)


def test_a_flow_video_gives_its_cells_crops(tmp_path):
    np.save(tmp_path / "flow.npy", frames := np.asarray(Video(CELLS[:2], frames=40)))
    with ht.open_recording(tmp_path / "flow.npy") as recording:
        found = ExampleCollector(None, 30)(
            recording, ht.Optics(532, 0.16, 1.335), None, lambda *_: None
        )
    assert len(found) == 30 and split_by_cell(found).by == "track"
    assert all(e.image.size < frames[0].size / 20 and e.phase.max() > 1 for e in found)


def test_a_large_frame_gives_windows_whose_target_is_the_fields_own_phase(tmp_path):
    phase = sphere_phase((768, 768), (150, 150)) + sphere_phase((768, 768), (600, 560))
    np.save(tmp_path / "large.npy", record(np.exp(1j * phase), curve=3))
    with ht.open_recording(tmp_path / "large.npy") as recording:
        found = ExampleCollector(None, 9)(recording, ht.Optics(), None, lambda *_: None)
    assert [e.image.shape for e in found] == [(WINDOW_PX, WINDOW_PX)] * 2
    for e in found:
        assert np.abs(e.image.imag - e.phase).mean() < 0.02
        tilted = e.phase + np.linspace(1, 2, WINDOW_PX)
        assert score(e, tilted) == pytest.approx((0, 1, 0), abs=1e-4)
        assert score(e, tilted + 0.1 * e.phase)[2] == pytest.approx(0.1, abs=0.01)


def test_fine_tuning_improves(paths, tmp_path, epochs):
    epochs(3)
    model = ht.train_can([*paths, paths[0]], tmp_path / "model", SMALL.optics)
    before, after = model.record["scores"].values()
    assert after["error_rad"] < 0.8 * before["error_rad"] and after["ssim"] > before["ssim"]
    assert model.record["validation"] == {"by": "recording", "held_out": [2], "examples": 4}
    assert len(model.record["inputs"]) == 3 and model.record["optics"]["wavelength_nm"] == 647
    for name, values in load_model(None).weights.items():
        assert not np.array_equal(values, model.weights[name])
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_training_that_does_harm_stalls_and_returns_its_start(paths, tmp_path, monkeypatch):
    def spoil(self, *arguments):
        self._average.network.last.weight.data *= 3
        return [1.0]

    monkeypatch.setattr(training.Trainer, "_train", spoil)
    model = ht.train_can(paths, tmp_path / "model")
    assert model.digest == load_model(None).digest and "no gain" in model.record["notes"][0]
    assert model.record["training"]["stopped_by"] == "validation stalled"


def test_a_resumed_run_ends_as_an_unbroken_one(paths, tmp_path, epochs):
    epochs(2)
    whole, first, second = [], [], []
    unbroken = ht.train_can(paths, tmp_path / "whole", on_epoch=whole.append, **TINY)
    output = tmp_path / "model"
    with pytest.raises(Cancel):
        ht.train_can(paths, output, on_epoch=cancel_after(2, first), **TINY)
    assert not output.exists()
    with pytest.raises(ht.HolotomoError, match="other recordings"):
        ht.train_can(paths[:2], output, **TINY)
    with pytest.raises(ht.HolotomoError, match="not a CAN model"):
        load_model(tmp_path / "model.checkpoint")
    resumed = ht.train_can(paths, output, on_epoch=second.append, **TINY)
    assert second[:2] == first and resumed.record["training"]["resumed_at_step"] == first[1]["step"]
    assert second[-1]["validation_loss"] == pytest.approx(whole[-1]["validation_loss"], rel=1e-4)
    assert (resumed.reads, resumed.width, resumed.size_px) == ("hologram", 4, 32)
    assert "wipes out the fringes" in " ".join(unbroken.record["notes"])


def test_a_width_that_bfloat16_cannot_take_trains(paths, tmp_path):
    options = TINY | {"width": 24, "size_px": 80}
    assert ht.train_can(paths, tmp_path / "model", minutes=1e-4, **options).width == 24


def test_images_of_different_sizes_are_separate_recordings(tmp_path):
    images = [tmp_path / f"{size}.png" for size in (128, 144, 161)]
    for path in images:
        Image.fromarray(record(np.exp(1j * sphere_phase((int(path.stem),) * 2)))).save(path)
    model = ht.train_can(images, tmp_path / "model", minutes=1e-4)
    assert model.record["validation"]["by"] == "recording"


def test_an_rtdc_file_gives_each_of_its_frames_once(real_data):
    with ht.open_recording(real_data / "rtdc/red_cells_holograms.rtdc") as recording:
        found = ExampleCollector(None, 99)(recording, recording.optics, None, lambda *_: None)
        frames = [recording.frames[i].tobytes() for i in range(10)]
    assert sorted(frames[i] for i in {e.frame for e in found}) == sorted(set(frames))


def test_the_command_needs_only_files(paths, tmp_path, capsys):
    output = tmp_path / "my model.can"
    line = ["train", "can", str(paths[0]), "-o", str(output), "--minutes", "0,002"]
    (tmp_path / "my model.can.checkpoint").write_bytes(b"cut off")
    assert run(line) == 2 and "damaged" in capsys.readouterr().err
    assert run([*line, "--overwrite"]) == 0
    out, err = capsys.readouterr()
    assert "before" in out and "time limit" in out and "No separate cells" in err
    assert load_model(output).record["validation"]["by"] == "stretch"
    assert run(line) == 2 and "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line, message",
    [
        ("maps.npz", "maps.npz: It holds phase maps"),
        ("empty.npy", "empty.npy: No cells"),
        ("two.npy", "two.npy: Training needs at least 3 frames"),
        ("missing.tif", "missing.tif"),
        ("two.npy --width 8", "--architecture published"),
        ("two.npy --architecture published --size 8", "size of 8"),
        ("two.npy --minutes 0", "above zero"),
        ("two.npy -o two.npy --overwrite", "This is an input"),
    ],
)
def test_mistakes(line, message, paths, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("maps.npz", phase=[sphere_phase((128, 128))] * 4)
    np.save("empty.npy", [record(np.ones((128, 128)), seed=seed) for seed in range(4)])
    np.save("two.npy", np.load(paths[0])[:2])
    assert run(["train", "can", "-o", "model", *shlex.split(line)]) == 2
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 3


def test_a_checkpoint_of_the_first_release_resumes(tmp_path, epochs, monkeypatch):
    epochs(2)
    monkeypatch.setattr("napari_holotomo.workflows.training.can.stamp_of", lambda files: "stamp")
    shutil.copy(Path(__file__).parents[1] / "stored/checkpoints/can.checkpoint", tmp_path)
    model = ht.train_can(SMALL.save(tmp_path, 3, 4), tmp_path / "can", **TINY | {"width": 2})
    assert (model.record["training"]["resumed_at_step"], model.record["training"]["steps"]) == (
        10,
        20,
    )
