"""Correcting masks in a real window, which needs no torchvision either."""

import numpy as np
from qtpy.QtCore import QPointF

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.store.database import Store
from napari_holotomo.learning.detector import files
from napari_holotomo.workflows.detector import VideoMasks


def stored(video):
    with open_recording(video) as recording, VideoMasks(recording, read_only=True) as masks:
        return {frame: masks.labels(frame) for frame in masks.corrections.frames}


def test_masks_are_corrected_and_stored_with_each_stroke(window, video, no_extra, monkeypatch):
    window.open(video)
    dock = window.dock("Flow")
    panel = dock.detector
    assert not dock.detector_section.isExpanded()
    window.click(dock.detector_section.toggleButton())
    window.settle()
    assert "napari-holotomo[maskrcnn]" in panel.hint.said and not panel.train_button.isVisible()

    monkeypatch.setattr(files, "has_extra", lambda: True)
    window.viewer.dims.set_point(0, 10)
    window.click(panel.correct_button)
    layer = window.layers["Masks"]
    assert window.layers.selection.active is layer and window.visible == {"Recording", "Masks"}
    built_in, middle = layer.data.copy(), QPointF(window.canvas.rect().center())
    content = dock.scroll_area.widget()
    assert content.minimumSizeHint().width() < dock.minimumWidth() - 15  # or it would be cut off
    assert built_in[220, 80] and not stored(video)
    window.drag(window.canvas, middle, middle + QPointF(40, 0))
    window.settle()
    painted = layer.data.copy()
    assert painted[230, 205] == built_in.max() + 1
    np.testing.assert_array_equal(stored(video)[10], painted)
    layer.undo()
    np.testing.assert_array_equal(stored(video)[10], built_in)
    layer.redo()

    # An undo never reaches into another frame.
    window.viewer.dims.set_point(0, 14)
    other = layer.data.copy()
    layer.undo()
    np.testing.assert_array_equal(layer.data, other)
    assert layer.mode == "paint" and list(stored(video)) == [10]

    # What the disk refuses is kept, and stored with the next change.
    def full(*_):
        raise HolotomoError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "put", full)
        layer.paint_polygon([(40, 190), (40, 210), (70, 200)], 9)
        window.settle()
    assert "not saved" in dock.status.message.said and window.workspace.unsaved_work()
    window.viewer.dims.set_point(0, 20)
    window.click(panel.accept_button)
    assert list(stored(video)) == [10, 14, 20] and stored(video)[14][50, 200] == 9
    assert not dock.status.message.said

    window.tab("Holograms")
    assert "Masks" not in window.layers
    window.tab("Flow")
    window.click(panel.next_button)
    np.testing.assert_array_equal(window.layers["Masks"].data, painted)
    window.answer(None)
    window.click(panel.revert_button)
    np.testing.assert_array_equal(window.layers["Masks"].data, built_in)
    assert list(stored(video)) == [14, 20]
    window.layers.remove("Masks")
    assert panel.correct_button.text() == "Correct the masks"
