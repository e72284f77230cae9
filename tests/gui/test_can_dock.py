"""The CAN in the Holograms, Tomogram, Flow and CAN docks, under real mouse events."""

import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from qtpy.QtWidgets import QFileDialog

from napari_holotomo.gui.can.compare_state import CompareState
from napari_holotomo.gui.can.training_state import TrainingState
from napari_holotomo.gui.flow import run as flow_run
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import load_model
from tests.flow import video
from tests.gui.alone import pass_alone
from tests.holography.recorder import OPTICS, record, sphere_phase
from tests.stored import CAN_VERSION_1

PHASE = "Phase (rad)"
PEAKS = [2.0] * 24
PEAKS[5] = PEAKS[6] = 2.3


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("can") / "cell ü.npz"
    fields = (np.exp(1j * sphere_phase((128, 128), radius=30, peak=peak)) for peak in PEAKS)
    holograms = [record(field, seed=seed) for seed, field in enumerate(fields)]
    angles = np.linspace(0, 2 * np.pi, len(PEAKS), endpoint=False)
    np.savez(path, holograms=holograms, angles=angles, **asdict(OPTICS))
    return path


@pytest.fixture
def fussy_network(monkeypatch):
    """Stands in for a network that is 1% high, and halves any cell above 2.15 rad."""

    def predict(model, images, device):
        phase = images.imag
        return phase * np.where(phase.max(axis=(1, 2), keepdims=True) > 2.15, 0.5, 1.01)

    monkeypatch.setattr(run, "predict", predict)


def test_switching_says_what_fell_back_and_compares(window, path, fussy_network, tmp_path):
    window.open(path)
    dock, layers = window.holograms, window.layers
    panel, classical = dock.method, layers[PHASE].data
    assert panel.choices["classical"].isChecked() and "CAN" not in window.tabs
    window.click(panel.choices["can"])
    assert 0 < np.abs(layers[PHASE].data - classical).max() < 0.1
    assert panel.verdict.said == "Frame 0 is the CAN's, and passed the check."
    window.click(panel.check_button)
    assert panel.fallen.said == "2 of 24 frames fell back, wholly or in part: 5-6."

    window.type(panel.frames, "6 - 9")
    assert panel.fallen.said == "1 of 4 frames fell back, wholly or in part: 6."
    assert "not selected" in panel.verdict.said
    np.testing.assert_array_equal(layers[PHASE].data, classical)
    window.type(panel.frames, "6-99")
    assert "no frame 99" in dock.status.message.said
    window.viewer.dims.set_point(0, 6)
    window.wait()
    assert "Frame 6 fell back" in panel.verdict.said
    assert layers[PHASE].data.max() == pytest.approx(2.3, abs=0.1)

    window.tab("Tomogram")
    assert "CAN (bundled) in frames 6-9" in window.tomogram.hint.said
    window.click(window.tomogram.reconstruct_button)
    assert window.tomogram.trust.said.endswith("classical result: frames 6.")

    window.tab("Holograms")
    window.click(panel.compare_button)
    can = window.dock("CAN")
    compare = can.compare
    assert can.in_front and PHASE in window.visible
    assert "Frame 6" in compare.numbers.said and "fails" in compare.verdict.said
    plain, own = (np.nanmax(curve.getData()[1]) for curve in compare.pair.profiles)
    assert own / plain == pytest.approx(0.5, abs=0.02)
    window.viewer.dims.set_point(0, 1)
    window.wait()
    assert "passes" in compare.verdict.said
    window.click(compare.tomogram_button)
    errors = {row[0]: row[3] for row in compare.table.rows}
    assert list(errors)[:5] == ["RI from mass", "Radius", "Dry mass", "SD of RI", "Sphericity"]
    assert compare.note.said == "2 of 24 frames would fall back: 5-6."
    assert can.scroll_area.widget().width() <= can.scroll_area.viewport().width()

    window.click(compare.example_choice)
    assert "Simulated" in compare.numbers.said and not compare.table.isVisible()
    window.click(compare.frame_choice)
    assert "Frame 1" in compare.numbers.said and compare.table.isVisible()

    (tmp_path / "cut.safetensors").write_bytes(load_model(None).to_bytes()[:-99])
    window.answer(tmp_path / "cut.safetensors")
    window.click(can.model.choose_button)
    assert "damaged" in can.status.message.said and can.model.name.said == "bundled"

    window.tab("Holograms")
    window.click(panel.choices["classical"])
    assert window.workspace.tomogram.volume is None and not panel.verdict.isVisible()


def test_browsed_cells_have_the_mass_in_the_table(window, tmp_path, fussy_network):
    hologram = record(np.exp(1j * sphere_phase((128, 128), radius=30, peak=2)))
    np.savez(tmp_path / "one.npz", holograms=[hologram], **asdict(OPTICS))
    window.open(tmp_path / "one.npz")
    state = window.workspace.holograms
    state.set_alpha(0.18)
    window.click(window.holograms.method.choices["can"])
    assert state.cells.table["method"].tolist() == ["can"]
    window.click(window.holograms.browse_button)
    window.settle()
    masses = window.workspace.events.current["dry_mass_pg"]
    assert masses == pytest.approx(state.cells.table["dry_mass_pg"], rel=1e-5)


def test_a_flow_run_uses_the_chosen_method_and_says_so(window, tmp_path, monkeypatch):
    monkeypatch.setattr(
        run, "predict", lambda _, fields, device: np.zeros(fields.shape, np.float32)
    )
    cells = [video.Cell(90, -40, 14), video.Cell(210, -120, 14)]
    frames = np.asarray(video.Video(cells, frames=48))
    np.savez(tmp_path / "flow.npz", holograms=frames, **asdict(video.OPTICS))
    window.open(tmp_path / "flow.npz")
    dock = window.dock("Flow")
    assert "classical" in dock.method.said
    window.tab("Holograms")
    window.click(window.holograms.method.choices["can"])
    window.workspace.holograms.method.set_frames("0-3", 48)  # as after a trial on a few
    window.tab("Flow")
    assert "the CAN (bundled)" in dock.method.said and "all frames" in dock.method.said
    window.click(dock.run_buttons[False])
    assert "by the CAN" in dock.made_by.said and "of 2 cells fell back" in dock.made_by.said

    # The graphics card's route, which runs in a process of its own.
    classical = [row["dry_mass_pg"] for row in window.workspace.flow.cells.rows]
    monkeypatch.setattr(flow_run, "analyse_recording", None)
    window.workspace.holograms.method.set_name("classical")
    window.workspace.flow.options.set_method("rytov", "torch:cpu")
    window.click(dock.run_buttons[False])
    window.click(dock.replace_button)
    cells = window.workspace.flow.cells
    assert cells.record["analysis"]["device"] == "torch:cpu"
    assert [row["dry_mass_pg"] for row in cells.rows] == pytest.approx(classical, rel=0.01)
    assert dock.made_by.said == "Phase by the classical method."


def test_the_real_worker_keeps_torch_out_of_the_window(
    window, path, tmp_path, qtbot, monkeypatch, request
):
    if "torch" in sys.modules:  # from other tests
        window.close()
        pass_alone(request)
        return
    first = load_model(CAN_VERSION_1)
    weights = first.weights | {"last.weight": first.weights["last.weight"] * 0.5}
    weights |= {name: 0 * weights[name] for name in ("gate.weight", "gate.bias")}  # no repair
    (tmp_path / "half.safetensors").write_bytes(replace(first, weights=weights).to_bytes())
    window.open(path)
    panel, state = window.holograms.method, window.workspace.state_of(TrainingState)
    assert run.worker.process is None
    window.click(panel.choices["can"], wait=False)
    window.answer(tmp_path / "half.safetensors")
    window.click(panel.model.choose_button)
    assert "fell back" in panel.verdict.said

    window.click(panel.compare_button)
    assert window.workspace.state_of(CompareState).phase.mass_error == pytest.approx(-0.5, abs=0.1)
    window.tab("Train")
    dock, train = window.dock("CAN"), window.dock("CAN").train
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
    window.click(train.files_button)
    window.answer(tmp_path / "mine")
    window.click(train.output_button)
    window.click(train.train_button, wait=False)
    qtbot.waitUntil(lambda: len(state.epochs) > 0, timeout=120_000)
    assert (
        train.plot.curves["validation_loss"].getData()[1][0] == state.epochs[0]["validation_loss"]
    )
    window.viewer.dims.set_point(0, 3)  # inference does not wait for training
    qtbot.waitUntil(lambda: window.workspace.holograms.phase.frame == 3, timeout=60_000)
    window.click(dock.status.cancel_button)
    assert train.train_button.text() == "Resume" and not (tmp_path / "mine.safetensors").exists()

    window.type(train.minutes, "0.01")
    window.click(train.train_button)
    assert load_model(tmp_path / "mine.safetensors").record["training"]["resumed_at_step"] >= 0
    assert [row[0] for row in train.scores.rows] == ["SSIM", "Error (rad)", "Dry mass error"]
    window.click(train.use_button)
    source = window.workspace.holograms.source
    assert source.settings["model"].startswith("mine.safetensors")
    assert dock.compare.pair.isVisible()

    process = run.worker.process
    window.close()
    window.until(lambda: process.poll() is not None)
    assert "torch" not in sys.modules
