"""The Flow dock, and its results in the other docks, under real mouse events."""

import csv
import shutil
import time
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
from qtpy.QtGui import QDesktopServices
from qtpy.QtTest import QTest

import napari_holotomo as ht
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.gui.flow.cell_list import usual_folder
from napari_holotomo.gui.flow.text import angles_text
from napari_holotomo.gui.shell import samples
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.io.results.tomograms import read_tomogram
from napari_holotomo.io.store.places import data_folder
from napari_holotomo.tomography.poses.find import DECLARED_SPHERE
from napari_holotomo.workflows import analysis
from tests.flow.video import OPTICS, Cell, Video
from tests.gui.window import LEFT

CELLS = [
    Cell(90, -40, 14, radii=(4.8, 5, 5.2), contrast=0.03),
    Cell(210, -120, 14, radii=(3.6, 4.2, 6)),
    Cell(325, -200, 14, px_a_turn=4000),  # barely rolls
    Cell(90, -380, 14, radii=(4.8, 5, 5.2), contrast=0.026),
]


@pytest.fixture(scope="module")
def video():
    return {"holograms": np.asarray(Video(CELLS, frames=64)), **asdict(OPTICS)}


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
    assert window.visible == {"Outside", "Cut"} and window.viewer.dims.ndisplay == 3
    np.testing.assert_array_equal(window.layers["Cell in 3D"].data, saved.ri)
    caption = window.viewer.canvas.overlays["holotomo_cell"].text
    assert f"Dry mass: {float(row['dry_mass_pg']):.1f} pg" in caption


def test_a_run_resumes_and_its_cells_show_on_the_video_and_in_3d(
    window, video, tmp_path, qtbot, monkeypatch
):
    path, folder = tmp_path / "blood ü.npz", tmp_path / "blood ü_cells"
    np.savez(path, **video)
    window.open(path)
    dock, flow = window.dock("Flow"), window.workspace.flow
    assert dock.in_front and not folder.exists()
    assert window.tabs == ["Holograms", "Flow"]

    # Cells come while the rest run, and the same button goes on after Cancel.
    def last_cell_never_ends(track, optics, progress, **options):
        while track.number == 3:
            progress(0, 1)
            time.sleep(0.01)
        return analyse_cell(track, optics, progress=progress, **options)

    monkeypatch.setattr(analysis, "analyse_cell", last_cell_never_ends)
    window.click(dock.run_buttons[True], wait=False)
    cancel = dock.status.cancel_button
    qtbot.waitUntil(lambda: dock.table.cells.count == 3 and cancel.isVisible(), timeout=120_000)
    window.click(cancel)
    monkeypatch.setattr(analysis, "analyse_cell", analyse_cell)
    assert dock.run_buttons[True].text() == "Resume in 3D" and not dock.save_button.isEnabled()
    first = folder / "cell_0000.ome.tif"
    made = first.stat().st_mtime_ns
    window.click(dock.run_buttons[True])
    rows = rows_of(folder / "cells.csv")
    assert first.stat().st_mtime_ns == made and dock.table.cells.count == len(rows) == 4
    assert dock.counts.said == "3 measured\n1 showed too little of a turn for a volume"
    assert not dock.spheres_button.isVisible()  # most of them roll, so they are no beads

    # Rings lie on the tracks of the frame on screen.
    window.viewer.dims.set_point(0, 20)
    window.settle()
    names = window.layers["Tracked cells"]
    assert window.visible == {"Recording", "Tracks", "Tracked cells"}
    assert names.features["name"][0] == "0: ok"
    track = flow.cells.tracks[0]
    np.testing.assert_allclose(names.data[0], track[track[:, 0] == 20][0, 1:])

    window.answer(tmp_path / "table")
    window.click(dock.save_button)
    assert (tmp_path / "table.csv").read_bytes() == (folder / "cells.csv").read_bytes()
    shown = []
    monkeypatch.setattr(QDesktopServices, "openUrl", shown.append)
    window.click(dock.reveal_button)
    assert folder.samefile(shown[0].toLocalFile())
    width = dock.width()
    click_row(window, 2)
    assert dock.width() == width  # although the wide Gates dock has been built behind it
    assert window.visible == {"Cell's phase (rad)"} and window.viewer.dims.ndisplay == 2
    assert window.layers["Cell's phase (rad)"].data.max() > 1
    caption = window.viewer.canvas.overlays["holotomo_cell"].text
    assert all(words in caption for words in ("too little of a turn", "Dry mass: ", "Area: "))

    # All cells share one RI scale, unless each is to have its own.
    def limits_of(row):
        click_row(window, row)
        return window.layers["Cut"].contrast_limits

    assert limits_of(0) == limits_of(3)
    dock.one_scale.click()
    assert limits_of(0)[1] > limits_of(3)[1]
    click_row(window, 1)
    assert_in_3d(window, folder, rows[1])
    shown = [dock.table.cells.index(1, column).data() for column in (3, 4, 5)]
    forms = {"coverage": ".0%", "misfit": ".1%", "resolution_um": ".2f"}
    assert shown == [format(float(rows[1][name]), form) for name, form in forms.items()]
    assert all(name in window.workspace.events.current for name in forms)  # so they can be gated

    window.click(dock.gate_button)
    window.settle()
    gates = window.dock("Gates")
    assert [axis.feature for axis in gates.plot.axes] == ["dry_mass_pg", "sphericity"]
    gallery = window.dock("Gallery").gallery
    QTest.mouseClick(gallery, LEFT, pos=gallery.tiles[0].center())
    window.settle()
    assert_in_3d(window, folder, rows[0])

    # Labelling needs the image, and the Tomogram dock tells of the angles.
    window.tab("Events")
    window.settle()
    assert window.visible == {"Cell", "Cell outline"}
    window.click(window.dock("Events").volume_button)
    assert "recovered from the images" in window.tomogram.trust.said
    assert f"{float(rows[0]['misfit']):.1%}" in window.tomogram.trust.said


def test_results_are_kept_compared_and_reopened_with_their_tracks(window, video, tmp_path):
    stated = {name: value for name, value in video.items() if name != "medium_index"}
    np.savez(path := tmp_path / "a.npz", **stated)
    window.open(path)
    assert "Flow" not in window.tabs
    window.type(window.holograms.optics.fields["medium_index"], "1.335")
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
    gates.state.set_kind("box")
    gates.state.set_samples(None)
    gates.state.set_colour("sample")
    window.settle()
    export(window, "one", tmp_path / "boxes.png")
    boxes = {row["group"]: row for row in rows_of(tmp_path / "boxes.csv")}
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


def test_the_sample_opens_in_the_flow_dock(window, video, monkeypatch):
    quicker = SimpleNamespace(holograms=video["holograms"], optics=OPTICS)
    monkeypatch.setattr(samples, "flow_video", lambda: quicker)
    window.viewer.open_sample(PLUGIN, "flow_video")
    window.settle()
    assert window.dock("Flow").in_front and window.visible == {"Recording"}


def test_results_of_a_read_only_place_go_to_the_data_folder(tmp_path):
    (place := tmp_path / "archive").mkdir(mode=0o555)
    if place.stat().st_mode & 0o222:
        pytest.skip("folders cannot be read-only here")
    assert usual_folder(place / "a.avi", True).is_relative_to(data_folder())


def test_a_declared_sphere_is_said_to_have_no_angle():
    assert "needs no angles" in angles_text({"angles": DECLARED_SPHERE, "view_error": 0.01})


def test_beads_get_a_volume_once_they_are_declared_spheres(window, tmp_path):
    bead = Cell(200, -40, 14, radii=(4, 4, 4), contrast=0.02, droplets=())
    np.savez(path := tmp_path / "a.npz", holograms=Video([bead], frames=44), **asdict(OPTICS))
    window.open(path)
    dock, flow = window.dock("Flow"), window.workspace.flow
    window.click(dock.run_buttons[True])
    assert flow.cells.rows[0].get("volume_fl") is None
    window.click(dock.spheres_button)
    window.click(dock.replace_button)
    assert flow.cells.rows[0]["volume_fl"] == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.03)


def test_a_run_uses_the_reference_hologram(window, video, tmp_path, monkeypatch):
    path, reference = tmp_path / "blood.npz", tmp_path / "empty.npy"
    np.savez(path, **video)
    empty = np.asarray(Video([], frames=1))[0]
    np.save(reference, empty)
    used = []

    def flow_video(frames, optics, reference, *others, make=analysis.FlowVideo):
        used.append(reference)
        return make(frames, optics, reference, *others)

    monkeypatch.setattr(analysis, "FlowVideo", flow_video)
    window.open(path)
    window.workspace.holograms.set_reference(reference)
    window.wait()
    window.click(window.dock("Flow").run_buttons[False])
    np.testing.assert_array_equal(used, [empty])
    cells = window.workspace.flow.cells
    assert cells.finished and cells.record["inputs"]["reference"]["path"] == str(reference)
