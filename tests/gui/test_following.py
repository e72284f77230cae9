"""Following a folder in the window, while the test writes its frames."""

import numpy as np
from qtpy.QtCore import Qt

import napari_holotomo as ht
from napari_holotomo.gui.flow import run
from napari_holotomo.gui.holograms.state import typed_optics
from napari_holotomo.gui.samples.state import SamplesState
from tests.events.experiment.conftest import write_sample
from tests.flow.camera import write_frames
from tests.flow.video import OPTICS, Cell, Video

CELLS = [Cell(70, -40, 16), Cell(180, -330, 16, contrast=0.03), Cell(70, -620, 16)]


def test_cells_are_labelled_while_more_come(window, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "IDLE_S", None)
    (folder := tmp_path / "blood").mkdir()
    camera = write_frames(folder, Video(CELLS, frames=66, shape=(300, 250)))
    workspace = window.workspace
    events, labelling = workspace.events, workspace.labelling

    def write_until(count):
        next(written for written in camera if written == count)

    window.drop(folder)
    write_until(5)
    window.until(lambda: workspace.holograms.recording)
    workspace.holograms.set_optics(typed_optics(OPTICS))
    write_until(6)
    window.until(lambda: workspace.flow.is_growing and "Flow" in window.tabs)
    dock = window.dock("Flow")
    assert dock.run_buttons[False].text() == "Follow in 2D"
    window.click(dock.run_buttons[False], wait=False)
    write_until(30)
    window.until(lambda: events.current is not None and "Keeping up" in dock.following.said)
    assert len(events.current) == dock.table.cells.count == 1

    workspace.open_dock("Label")
    labelling.add_task("odd")
    pictures = workspace.pictures
    window.until(lambda: pictures.view is not None and pictures.view is pictures.drawn_view())
    labelling.label(1)
    assert labelling.at_end_of_queue
    write_until(48)
    window.until(lambda: len(workspace.queue.rows) == 2)
    assert events.event == 1 and not labelling.at_end_of_queue and workspace.front == "Label"
    labelling.set_grid(True)
    labelling.mark(1)

    list(camera)
    workspace.flow.stop_following()
    window.until(lambda: events.current.finished and len(workspace.holograms.recording or ()) == 66)
    window.settle()
    assert labelling.marks == {1: 1} and len(workspace.queue.rows) == 3
    window.press(Qt.Key.Key_Return)
    assert dock.run_buttons[False].text() == "Analyse in 2D" and dock.table.cells.count == 3
    with ht.open_events(tmp_path / "blood_cells_2d", read_only=True) as cells:
        np.testing.assert_array_equal(cells.labels("odd").values, [1, 1, 0])


def test_a_new_measurement_is_offered(window, tmp_path):
    for seed in (1, 2):
        write_sample(tmp_path / f"study/donor{seed}/M001_data.rtdc", seed)
    window.drop(tmp_path / "study")
    window.settle()
    dock = window.dock("Samples")
    assert not window.workspace.state_of(SamplesState).new_paths
    write_sample(tmp_path / "study/donor3/M001_data.rtdc", 3)
    window.until(dock.add_new_button.isVisible)
    assert dock.add_new_button.text() == "Add 1 new measurement"
    window.click(dock.add_new_button)
    assert len(window.workspace.events.samples) == 3 and not dock.add_new_button.isVisible()
