import numpy as np
import tifffile
from qtpy.QtWidgets import QInputDialog

from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.gui.shell.opening import open_paths
from napari_holotomo.io.references import Library
from napari_holotomo.simulate.species import species_hologram

OPTICS = {"wavelength": "532 nm", "pixel_size": "0.4 um", "medium_index": "1.333"}


def show(window, path):
    open_paths(window.workspace, [path])
    window.wait()
    window.workspace.holograms.set_optics(OPTICS)
    window.workspace.open_dock("Recognise")
    window.settle()
    return window.dock("Recognise")


def test_from_an_empty_library_to_an_answer(window, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "rod.tif", species_hologram("rod", 0))
    np.save(tmp_path / "video.npy", [species_hologram("alga", n) for n in range(2)])
    window.viewer.window.add_plugin_dock_widget(PLUGIN, "Recognise")
    assert window.dock("Recognise").detail.said == "Open a hologram first."

    dock = show(window, tmp_path / "rod.tif")
    assert "library is empty" in dock.detail.said and dock.unknown.isVisible()
    window.click(dock.add_button)
    assert dock.answer.said == "rod" and len(Library()["rod"].specimens) == 1

    dock = show(window, tmp_path / "video.npy")
    assert dock.answer.said == "None of these"
    dock.name.setEditText("<b>Alge</b>")
    window.click(dock.add_all_button)
    assert [row[0] for row in dock.table.rows] == ["<b>Alge</b>", "rod"]
    window.click(dock.all_button)
    assert dock.detail.said == "Of all 2: <b>Alge</b> 2."
    assert not dock.tests.isExpanded() and len(dock.table.rows[0]) == 2
    dock.tests.expand(False)
    window.settle()
    volume = dock.plots.lines[dock.plots.shares][1]
    assert volume.yData[-1] > 0
    dock.table.selectRow(1)
    window.wait()
    assert volume.yData[-1] == 0

    window.answer(tmp_path / "plots.png")
    window.click(dock.save_button)
    assert "Against rod" in (tmp_path / "plots.svg").read_text(encoding="utf-8")

    dock.more.expand(False)
    library = dock.library
    library.tree.setCurrentItem(library.tree.topLevelItem(0).child(1))
    library.remove_button.click()
    window.wait()
    library.tree.setCurrentItem(library.tree.topLevelItem(0))
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("alga", True))
    library.rename_button.click()
    window.wait()
    assert dock.answer.said == "alga" and len(Library()["alga"].specimens) == 1

    window.answer(tmp_path / "rod.holoref")
    library.tree.setCurrentItem(library.tree.topLevelItem(1))
    library.export_button.click()
    window.wait()
    library.remove_button.click()
    window.wait()
    assert len(dock.table.rows) == 1
    window.drop(tmp_path / "rod.holoref", on=dock)
    window.wait()
    assert len(dock.table.rows) == 2


def test_the_frames_that_match_are_named(window, tmp_path):
    rod, alga = (species_hologram(name, 0) for name in ("rod", "alga"))
    np.save(tmp_path / "video.npy", [rod, alga, rod])
    dock = show(window, tmp_path / "video.npy")
    window.click(dock.add_button)
    window.click(dock.all_button)
    assert dock.notes.said.startswith("video: frame 0, 2.")
