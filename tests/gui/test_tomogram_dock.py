import csv
import os
import threading
from dataclasses import asdict

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QPoint

import napari_holotomo as ht
import napari_holotomo.gui.tomogram.state as tomogram_state
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.io.store.places import data_folder
from tests.gui.alone import pass_alone
from tests.tomography.exact import exact_sphere_maps
from tests.tomography.test_saved_views import ball, tomogram_of

RI = "Refractive index"
CUT_AWAY = {"Outside", "Cut"}


def readout(window, name):
    return float(dict(window.tomogram.readouts.rows)[name].split()[0])


def test_the_cut_away_is_drawn_in_the_middle_of_the_canvas(request, tmp_path):
    if os.environ.get("GALLIUM_NOOP") == "1":  # the canvas stays black, and this test looks at it
        pass_alone(request, GALLIUM_NOOP="0")
        return
    window = request.getfixturevalue("window")
    window.viewer.window.resize(900, 500)  # software OpenGL takes long over each pixel
    ht.save_tomogram(tmp_path / "cell", tomogram_of(0.02 * ball(5) + 0.02 * ball(2)))
    window.open(tmp_path / "cell")
    assert window.visible == CUT_AWAY
    picture = window.viewer.screenshot(flash=False)[..., :3]
    assert picture[len(picture) // 2, picture.shape[1] // 2].sum() > 100


def test_one_click_gives_3d_and_corrections_last(window, series, sample, tmp_path):
    window.open(series)
    dock, layers = window.tomogram, window.layers
    window.tab("Tomogram")
    window.click(dock.reconstruct_button)
    assert window.viewer.dims.ndisplay == 3
    assert window.visible == CUT_AWAY
    assert window.viewer.dims.ndim == 3  # no frame slider
    assert layers["Cut"].colorbar.visible and window.viewer.canvas.overlays.scale_bar.visible
    assert readout(window, "Dry mass") == pytest.approx(sample.truth.dry_mass_pg, rel=0.03)
    assert len(dock.inclusions.table.rows) == readout(window, "Inclusions") == 5

    ri, slices, state = layers[RI].data, dock.slices, window.workspace.tomogram
    window.click(dock.view_buttons["Slices"])
    assert slices.plots["xy"].width() > 250
    window.drag_in_plot(slices.plots["xz"], (30.5, 35.5), (30.5, 35.5))
    z, y, _ = state.point
    assert z == pytest.approx(35, abs=1)
    np.testing.assert_array_equal(slices.images["xy"].image, ri[z])
    assert slices.profile.yData.max() == pytest.approx(ri[z, y].max(), abs=0.002)
    state.set_point(np.array(ri.shape) // 2)

    whole = readout(window, "Volume")
    window.tab("Histogram")
    window.click(dock.outline.erase_button)
    assert window.visible == {RI, "Outline", "Nucleus", "Inclusions"} and not slices.isVisible()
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

    assert window.workspace.unsaved_work() == ""
    window.answer(tmp_path / "results")
    window.click(dock.save_button)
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
    assert window.visible == CUT_AWAY
    window.click(dock.outline.discard_button)
    window.click(dock.outline.automatic_button)
    assert readout(window, "Volume") == whole


def test_the_nucleus_and_inclusions_are_painted_saved_and_exported(window, tmp_path):
    droplet, added = ball(0.8, (26, 28, 42)), ball(0.6, (26, 40, 30))
    cell = tomogram_of(0.02 * ball(5) + 0.01 * ball(2.5, (26, 28, 26)) + 0.06 * droplet)
    ht.save_tomogram(tmp_path / "cell", cell)
    window.open(tmp_path / "cell")
    dock, whole = window.tomogram, readout(window, "Volume")
    window.click(dock.view_buttons["Surfaces"])
    assert window.visible == {"Surface", "Nucleus surface", "Inclusion surfaces"}

    window.tab("Histogram")
    assert f"{readout(window, 'Mean RI inside'):.4f}" in dock.outline.mean.said
    nucleus = readout(window, "Nucleus volume")
    window.choose(dock.outline.part, "nucleus")
    window.click(dock.outline.erase_button)
    middle = window.canvas.rect().center()
    window.drag(window.canvas, middle, middle + QPoint(-60, 0))
    assert readout(window, "Nucleus volume") < nucleus - 1
    window.choose(dock.outline.part, "inclusions")
    with window.layers["Inclusions"].block_history():  # as one stroke of the brush
        window.layers["Inclusions"].data_setitem(np.nonzero(added), 1)
    window.wait()
    assert dock.inclusions.table.rows[1][1:4] == ["7.5", "10.0", "6.5"]
    assert readout(window, "Inclusions") == 2 and readout(window, "Volume") == whole

    for name, file in (("mask", "a.tif"), ("mesh", "a.ply"), ("figure", "f"), ("profile", "p")):
        window.answer(tmp_path / file)
        dock.export_menu.exports[name].trigger()
        window.wait()
    assert all((tmp_path / name).exists() for name in ("a-cell.ply", "f.svg", "p.csv"))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a-inclusions.tif") == 2, added)

    window.answer(tmp_path / "corrected")
    window.click(dock.save_button)
    saved = dock.readouts.rows
    window.open(tmp_path / "corrected")
    assert dock.readouts.rows == saved and window.workspace.unsaved_work() == ""

    # The first file has the strokes too, also under another name, though it was never saved again.
    window.open((tmp_path / "cell").rename(tmp_path / "moved"))
    assert dock.readouts.rows == saved

    strokes = data_folder() / "strokes"
    strokes.rename(tmp_path / "aside")
    strokes.touch()  # nothing can be written there now
    window.workspace.tomogram.paint(window.workspace.tomogram.mask & ~added)
    window.wait()
    assert "could not be saved" in window.workspace.unsaved_work()
    strokes.unlink()
    window.workspace.tomogram.discard_corrections()
    window.wait()
    assert window.workspace.unsaved_work() == ""


def test_a_round_object_with_no_turn_has_a_volume_only_as_a_bead(window, tmp_path):
    optics = ht.Optics(532, 0.25, 1.335)
    phase = exact_sphere_maps(4, 0.02, optics, 56, 12).phase
    np.savez(tmp_path / "bead.npz", phase=phase, **asdict(optics))
    window.open(tmp_path / "bead.npz")
    dock, volume_fl = window.tomogram, 4 / 3 * np.pi * 4**3
    window.tab("Tomogram")
    window.click(dock.reconstruct_button)
    assert "no turn" in dock.rejected.reason.said and dock.rejected.picture.isVisible()
    texts = {name: float(text.split()[0]) for name, text in dock.rejected.readouts.rows}
    assert texts.keys() == {"Dry mass", "Area"}
    assert texts["Dry mass"] == pytest.approx(0.02 * volume_fl / 0.2, rel=0.03)
    window.click(dock.rejected.spheres_button)
    assert readout(window, "Volume") == pytest.approx(volume_fl, rel=0.03)
    assert not dock.rejected.isVisible()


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
    window.until(lambda: dock.status.cancel_button.isVisible() and dock.status.bar.value() == 25)
    window.click(dock.status.cancel_button)
    assert RI not in window.layers and dock.status.message.said == ""

    window.click(dock.reconstruct_button, wait=False)
    window.open(series)
    assert RI not in window.layers

    window.tab("Tomogram")
    window.click(dock.reconstruct_button, wait=False)
    window.viewer.window.remove_dock_widget(window.holograms.parent())  # hidden, with no button
    window.click(dock.parent().title.close_button, wait=False)
    window.layers.clear()
    go.set()
    window.wait()
    assert window.visible == CUT_AWAY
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
    assert window.viewer.dims.ndisplay == 3 and window.visible == CUT_AWAY
    assert 1.351 <= readout(window, "RI from mass") <= 1.360
    assert 155 <= readout(window, "Dry mass") <= 178
