"""The Flow dock, and its results in the other docks, under real mouse events."""

import csv
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from qtpy.QtCore import QPointF
from qtpy.QtGui import QDesktopServices
from qtpy.QtTest import QTest

import napari_holotomo as ht
from napari_holotomo.gui.session import PLUGIN
from napari_holotomo.gui.state.cell_list import usual_folder
from napari_holotomo.gui.widgets.flow_text import angles_text
from napari_holotomo.io.store_places import data_folder
from napari_holotomo.io.tomograms import read_tomogram
from napari_holotomo.simulate.samples import flow_video
from napari_holotomo.tomography.recovery import FEATURELESS
from tests.gui.window import LEFT


@pytest.fixture(scope="module")
def video():
    sample = flow_video()
    return {"holograms": np.asarray(sample.holograms), **asdict(sample.optics)}


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def export(window, what, path):
    window.answer(path)
    window.dock("Gates").exports[what].trigger()
    window.wait()


def click_row(window, row):
    table = window.dock("Flow").table
    QTest.mouseClick(
        table.viewport(), LEFT, pos=table.visualRect(table.cells.index(row, 1)).center()
    )
    window.settle()


def assert_in_3d(window, folder, row):
    saved = read_tomogram(folder / f"cell_{int(row['cell']):04d}.ome.tif")
    assert window.visible == {"Cell in 3D"} and window.viewer.dims.ndisplay == 3
    np.testing.assert_array_equal(window.layers["Cell in 3D"].data, saved.ri)
    caption = window.viewer.canvas.overlays["holotomo_cell"].text
    assert f"Dry mass: {float(row['dry_mass_pg']):.1f} pg" in caption


def test_from_a_video_to_a_gate_a_cell_a_table_and_a_figure(
    window, video, tmp_path, qtbot, monkeypatch
):
    path, folder = tmp_path / "blood ü.npz", tmp_path / "blood ü_cells"
    np.savez(path, **video)
    window.open(path)
    dock, flow = window.dock("Flow"), window.workspace.flow
    assert dock.in_front and not folder.exists()
    assert "Flow dock" in window.tomogram.hint.said

    # Cells come while the rest run, and the same button goes on after Cancel.
    window.click(dock.run_buttons[True], wait=False)
    qtbot.waitUntil(lambda: dock.table.cells.count > 0, timeout=120_000)
    window.click(dock.status.cancel_button)
    assert dock.run_buttons[True].text() == "Resume in 3D" and not dock.save_button.isEnabled()
    first = folder / "cell_0000.ome.tif"
    made = first.stat().st_mtime_ns
    window.click(dock.run_buttons[True])
    rows = rows_of(folder / "cells.csv")
    assert first.stat().st_mtime_ns == made and dock.table.cells.count == len(rows) == 6
    measured = [row for row in rows if row["status"] == "ok"]
    assert dock.counts.said.startswith(f"{len(measured)} measured")

    # Rings lie on the tracks of the frame on screen.
    window.viewer.dims.set_point(0, 45)
    window.settle()
    names = window.layers["Tracked cells"]
    assert window.visible == {"Recording", "Tracks", "Tracked cells"}
    assert names.features["name"][0] == "0: ok"
    track = flow.cells.tracks[0]
    np.testing.assert_allclose(names.data[0], track[track[:, 0] == 45][0, 1:])

    window.answer(tmp_path / "table")
    window.click(dock.save_button)
    assert (tmp_path / "table.csv").read_bytes() == (folder / "cells.csv").read_bytes()
    shown = []
    monkeypatch.setattr(QDesktopServices, "openUrl", shown.append)
    window.click(dock.reveal_button)
    assert folder.samefile(shown[0].toLocalFile())
    click_row(window, 1)
    assert_in_3d(window, folder, rows[1])

    window.click(dock.gate_button)
    window.settle()
    gates = window.dock("Gates")
    assert [axis.feature for axis in gates.plot.axes] == ["dry_mass_pg", "sphericity"]
    window.click(gates.tools["rectangle"])
    window.drag_in_plot(gates.plot, (54, 0.97), (90, 1.01))
    heavy = [r for r in measured if float(r["dry_mass_pg"]) > 54 and float(r["sphericity"]) > 0.97]
    axes, gate = gates.plot.axes, gates.state.selected
    assert gates.tree.rows[gate.id].text(1) == str(len(heavy))
    place = QPointF(float(heavy[-1]["dry_mass_pg"]), float(heavy[-1]["sphericity"]))
    pixel = gates.plot.mapFromScene(gates.plot.plotItem.vb.mapViewToScene(place))
    QTest.mouseClick(gates.plot.viewport(), LEFT, pos=pixel)
    window.settle()
    assert_in_3d(window, folder, heavy[-1])
    assert gates.in_front and (gates.plot.axes, gates.state.selected) == (axes, gate)
    gallery = window.dock("Gallery").gallery
    QTest.mouseClick(gallery, LEFT, pos=gallery.tiles[0].center())
    window.settle()
    assert_in_3d(window, folder, rows[0])
    export(window, "plot", tmp_path / "figure.png")
    assert sum(row["in_gate"] == "1" for row in rows_of(tmp_path / "figure.csv")) == len(heavy)

    # Labelling needs the image, and the Tomogram dock tells of the angles.
    window.tab("Events")
    window.settle()
    assert window.visible == {"Cell", "Cell outline"}
    window.click(window.dock("Events").volume_button)
    assert "recovered from the images" in window.tomogram.trust.said
    assert f"{float(rows[0]['view_error']):.1%}" in window.tomogram.trust.said


def test_results_are_kept_compared_and_reopened_with_their_tracks(window, video, tmp_path):
    np.save(path := tmp_path / "a.npy", video["holograms"])
    window.open(path)
    assert "Flow" not in window.tabs
    for name, text in (
        ("wavelength", "532 nm"),
        ("pixel_size", "0.14 um"),
        ("medium_index", "1.335"),
    ):
        window.type(window.holograms.optics.fields[name], text)
    dock, folder, workspace = window.dock("Flow"), tmp_path / "a_cells_2d", window.workspace
    window.click(dock.run_buttons[False])
    before = rows_of(folder / "cells.csv")
    shutil.copytree(folder, other := tmp_path / "b")

    dock.alpha.value = 0.1
    window.click(dock.run_buttons[False])
    assert rows_of(folder / "cells.csv") == before and dock.table.cells.count == len(before)
    window.click(dock.replace_button)
    masses = np.array([float(row["dry_mass_pg"]) for row in before])
    np.testing.assert_allclose(workspace.events.current["dry_mass_pg"], 2 * masses, rtol=1e-4)

    workspace.holograms.close()
    window.drop(other)
    window.settle()
    gates, limit = window.dock("Gates"), 2 * masses.min() + 1
    assert gates.in_front
    ht.write_poly(tmp_path / "light.poly", [ht.Gate.range("dry_mass_pg", 0, limit, "light")])
    window.drop(tmp_path / "light.poly")
    window.settle()
    assert gates.state.selected.name == "light"
    gates.state.set_options(True, comparing=True)
    window.settle()
    assert gates.boxes.isVisible()
    export(window, "boxes", tmp_path / "boxes.png")
    boxes = {row["measurement"]: row for row in rows_of(tmp_path / "boxes.csv")}
    for name, values in (("a_cells_2d", 2 * masses), ("b", masses)):
        inside = values[values <= limit]
        assert int(boxes[name]["count"]) == len(inside)
        assert float(boxes[name]["median"]) == pytest.approx(np.median(inside), rel=1e-4)
    assert "n = 1" in (tmp_path / "boxes.svg").read_text(encoding="utf-8")

    window.tab("Flow")
    window.click(dock.video_button)
    window.settle()
    assert window.visible == {"Recording", "Tracks", "Tracked cells"}
    assert workspace.flow.cells.folder == other and len(window.layers["Tracked cells"].data)


def test_the_sample_opens_in_the_flow_dock(window, video):
    (data_folder() / "samples").mkdir(parents=True, exist_ok=True)
    np.savez(data_folder() / "samples" / "Simulated flow video.npz", **video)  # as after first use
    window.viewer.open_sample(PLUGIN, "flow_video")
    window.settle()
    assert window.dock("Flow").in_front and window.visible == {"Recording"}


def test_results_of_a_read_only_place_go_to_the_data_folder(tmp_path):
    (place := tmp_path / "archive").mkdir(mode=0o555)
    if place.stat().st_mode & 0o222:
        pytest.skip("folders cannot be read-only here")
    assert usual_folder(place / "a.avi", True).is_relative_to(data_folder())


def test_a_featureless_sphere_is_said_to_have_no_angle():
    assert "no angle can be recovered" in angles_text({"angles": FEATURELESS, "view_error": 0.01})
