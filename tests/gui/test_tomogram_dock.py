import csv
import os
import threading

import numpy as np
import pytest
from qtpy.QtCore import QPoint

import napari_holotomo.gui.tomogram.state as tomogram_state
from napari_holotomo.gui.shell.napari_window import PLUGIN
from tests.gui.alone import pass_alone

RI = "Refractive index"


def readout(window, name):
    return float(dict(window.tomogram.readouts.rows)[name].split()[0])


def test_one_click_gives_3d_and_corrections_last(window, series, sample, tmp_path, request):
    if os.environ.get("GALLIUM_NOOP") == "1":  # the canvas stays black, and this test looks at it
        window.close()
        pass_alone(request, GALLIUM_NOOP="0")
        return
    window.open(series)
    dock, layers = window.tomogram, window.layers
    window.tab("Tomogram")
    window.click(dock.reconstruct_button)
    assert window.viewer.dims.ndisplay == 3
    assert window.visible == {RI, "Surface"}
    assert layers[RI].colorbar.visible and window.viewer.canvas.overlays.scale_bar.visible
    assert readout(window, "Dry mass") == pytest.approx(sample.truth.dry_mass_pg, rel=0.03)
    assert layers["Inclusions"].data.max() == readout(window, "Inclusions") == 5
    picture = window.viewer.screenshot(flash=False)[..., :3]
    assert picture[len(picture) // 2, picture.shape[1] // 2].sum() > 100

    ri, slices = layers[RI].data, dock.slices
    window.drag_in_plot(slices.plots["xz"], (20.5, 25.5), (20.5, 25.5))
    assert slices.point[0] == pytest.approx(25, abs=1)
    np.testing.assert_array_equal(slices.images["xy"].image, ri[slices.point[0]])
    assert slices.profile.yData.max() == pytest.approx(
        ri[slices.point[0], slices.point[1]].max(), abs=0.002
    )

    whole = readout(window, "Volume")
    window.tab("Histogram")
    window.click(dock.outline.erase_button)
    assert window.visible == {RI, "Outline", "Inclusions"}
    middle = window.canvas.rect().center()
    window.drag(window.canvas, middle, middle + QPoint(0, 200))
    erased = readout(window, "Volume")
    assert erased < whole - 5
    layers["Outline"].undo()
    window.wait()
    assert readout(window, "Volume") == whole
    layers["Outline"].redo()
    window.wait()
    assert readout(window, "Volume") == erased

    centre = tuple(size // 2 for size in ri.shape)
    level = dock.outline.level.value
    window.drag_in_plot(dock.outline.plot, (level, 2), (level + 0.004, 2))
    assert dock.outline.level.value == pytest.approx(level + 0.004, abs=0.001)
    assert readout(window, "Volume") < erased
    assert layers["Outline"].data[centre] == 0

    window.answer(tmp_path / "results", yes=False)
    dock.window().close()
    assert dock.isVisible()
    window.answer(tmp_path / "results")
    window.click(dock.save_button)
    assert window.workspace.unsaved_work() == ""
    with (tmp_path / "results/cells.csv").open(encoding="utf-8-sig") as stream:
        (row,) = csv.DictReader(stream)
    assert float(row["volume_fl"]) == pytest.approx(readout(window, "Volume"), abs=0.05)
    saved = dock.readouts.rows

    window.tab("Holograms")
    assert window.viewer.dims.ndisplay == 2 and "Phase (rad)" in window.visible
    window.type(window.holograms.optics.fields["medium_index"], "1.34")
    assert RI not in layers and dock.readouts.rows == []
    window.tab("Tomogram")
    window.click(dock.reconstruct_button)
    assert layers["Outline"].data[centre] == 0
    assert "brush strokes" in dock.note.said

    window.open(tmp_path / "results")
    assert dock.readouts.rows == saved
    assert window.visible == {RI, "Surface"}
    window.click(dock.outline.discard_button)
    window.click(dock.outline.automatic_button)
    assert readout(window, "Volume") == whole


def test_long_work_survives_whatever_the_user_does(window, series, sample, qtbot, monkeypatch):
    go, make = threading.Event(), tomogram_state.make_tomogram

    def held(*arguments, progress, **options):
        while not go.wait(0.01):
            progress(1, 4)
        return make(*arguments, progress=progress, **options)

    monkeypatch.setattr(tomogram_state, "make_tomogram", held)
    window.open(series)
    dock = window.tomogram
    window.tab("Tomogram")
    window.click(dock.reconstruct_button, wait=False)
    qtbot.waitUntil(lambda: dock.status.cancel_button.isVisible() and dock.status.bar.value() == 25)
    window.click(dock.status.cancel_button)
    assert RI not in window.layers and dock.status.message.said == ""

    window.click(dock.reconstruct_button, wait=False)
    window.open(series)
    assert RI not in window.layers

    window.tab("Tomogram")
    window.click(dock.reconstruct_button, wait=False)
    for open_dock in (window.holograms, dock):
        window.click(open_dock.parent().title.close_button, wait=False)
    window.layers.clear()
    go.set()
    window.wait()
    assert window.visible == {RI, "Surface"}
    window.viewer.window.add_plugin_dock_widget(PLUGIN, "Tomogram")
    assert readout(window, "Dry mass") == pytest.approx(sample.truth.dry_mass_pg, rel=0.03)

    go.clear()
    window.workspace.tomogram.reconstruct()
    window.close()
    qtbot.waitUntil(
        lambda: not any(thread.name.startswith("holotomo") for thread in threading.enumerate()),
        timeout=20_000,
    )


def test_the_real_hl60_cell_shows_in_3d(window, real_data, tmp_path):
    window.open(real_data / "rotating/hl60_series.h5")
    dock = window.tomogram
    np.savetxt(tmp_path / "few.csv", np.linspace(0, 6, 50))
    window.drop(tmp_path / "few.csv", on=dock)
    window.wait()
    assert "50 angles" in dock.status.message.said
    window.click(dock.angles.clear_button)

    window.click(dock.reconstruct_button)  # with no angles: they are recovered
    assert window.viewer.dims.ndisplay == 3 and RI in window.visible
    assert 1.351 <= readout(window, "Mean RI") <= 1.360
    assert 155 <= readout(window, "Dry mass") <= 178
