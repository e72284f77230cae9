import shutil

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt

from napari_holotomo.core.optics import Optics
from napari_holotomo.events.opening import open_events
from napari_holotomo.inline.sections import Volume
from napari_holotomo.simulate.inline import Body, Camera, light_at_camera, record

BODIES = [Body("disc", 60, 50, 500, 8, absorption=2), Body("disc", 70, 140, 800, 5, absorption=1)]


def test_an_in_line_video_needs_only_optics_to_be_scrolled_saved_and_labelled(
    window, tmp_path, monkeypatch
):
    light = light_at_camera(BODIES, Optics(532, 1.4, 1.335), (128, 192))
    np.save(tmp_path / "two.npy", [record(each, Camera()) for each in (light, light[::-1], light)])
    window.open(tmp_path / "two.npy")
    dock, dims = window.holograms, window.viewer.dims
    panel = dock.sections
    assert dock.kind.currentText() == "In-line" and "Type the optics" in panel.note.said
    for name, text in (("wavelength", "532nm"), ("pixel_size", "1.4um"), ("medium_index", "1.335")):
        window.type(dock.optics.fields[name], text)
    assert window.visible == {"Sections", "Organisms", "Organism numbers"}
    assert dock.in_front and window.tabs == ["Holograms"]
    assert dims.point[1] == pytest.approx(500, rel=0.03)
    assert window.layers["Sections"].get_value((dims.point[1], 84, 70), world=True) < 0.3
    points = window.layers["Organisms"]
    assert points.data_to_world(points.data[1]) == pytest.approx((800, 98.7, 196.7), rel=0.03)

    made, field = [], Volume.field
    monkeypatch.setattr(Volume, "field", lambda self, z: made.append(z) or field(self, z))
    panel.table.setCurrentCell(1, 0)
    assert dims.point[1] == pytest.approx(800, rel=0.03)
    dims.ndisplay = 3
    dims.ndisplay = 2
    assert set(np.round(made)) == {round(dims.point[1])}

    dims.set_point(0, 1)
    window.wait()
    assert float(panel.table.rows[0][2]) == pytest.approx((128 - 60.5) * 1.4, abs=1)
    window.answer(tmp_path / "out.ome.tif")
    window.click(panel.save_button)
    assert tifffile.imread(tmp_path / "out.ome.tif").shape == (41, 128, 192)

    window.choose(dock.kind, "off-axis")
    assert "fringes" in dock.status.message.said and window.visible == {"Recording"}
    assert dock.in_front
    window.choose(dock.kind, "in-line")
    window.click(dock.browse_button)
    window.settle()
    assert len(window.workspace.events.current) == 6 and "Sections" not in window.layers
    window.tab("Holograms")
    window.wait()
    assert "Sections" in window.visible and dims.point[1] == pytest.approx(500, rel=0.03)


def test_off_axis_sections_come_and_go_and_pictures_open_as_events(window, series, tmp_path):
    window.open(series)
    panel, dims = window.holograms.sections, window.viewer.dims
    window.press(Qt.Key.Key_Space, on=panel.browse.native)
    phase = window.workspace.holograms.phase.maps
    assert dims.point[1] == pytest.approx(-phase.focus_um[0], abs=0.2)
    shown = window.layers["Sections"].data[dims.current_step[1]]
    assert np.abs(shown - phase.phase[0]).max() < 0.1
    window.press(Qt.Key.Key_Space, on=panel.browse.native)
    assert "Sections" not in window.layers and "Phase (rad)" in window.visible

    np.save(tmp_path / "cells.npy", np.random.default_rng(0).integers(0, 255, (30, 32, 32), "u1"))
    window.open(tmp_path / "cells.npy")
    window.settle()
    assert len(window.workspace.events.current) == 30 and window.workspace.on_canvas == "Events"


def test_browsed_cells_have_the_sideband_and_focus_that_the_user_chose(window, series, tmp_path):
    path = shutil.copy(series, tmp_path)
    window.open(path)
    dock, state = window.holograms, window.workspace.holograms
    window.click(dock.browse_button)
    sideband = state.source.reconstructor.sideband
    state.set_sideband((sideband.fy + 0.004, sideband.fx))
    window.wait()
    state.set_focus(1.5)
    window.wait()
    window.workspace.browse_recording()
    window.settle()
    assert window.workspace.events.current.metadata["phase"] == state.source.settings
    with open_events(path, read_only=True) as later:
        assert later.metadata["phase"] == state.source.settings
