import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.utils.color import ColorValue
from qtpy.QtCore import Qt

from tests.holography.recorder import OPTICS, record
from tests.workflows.test_outlines import MASSES_PG, PHASES, discs


def drag(window, *points):
    """From one `(y, x)` in camera pixels to another."""
    window.strokes(*np.multiply(points, window.workspace.holograms.optics.pixel_size_um))


def test_outlines_are_corrected_with_the_mouse_and_kept(window, tmp_path):
    holograms = [record(np.exp(1j * sum(PHASES)), seed=seed) for seed in (0, 1)]
    np.savez(path := tmp_path / "field.npz", holograms=holograms, **vars(OPTICS))
    window.open(path)
    window.settle()
    dock = window.holograms
    panel = dock.cells.outlines

    def masses():
        return {row[0]: float(row[-1]) for row in dock.cells.table.rows}

    whole = masses()
    assert list(whole.values()) == pytest.approx(MASSES_PG, rel=0.03)
    window.click(panel.tools["split"])
    drag(window, (20, 85), (120, 85))
    assert masses()["1"] + masses()["3"] == pytest.approx(whole["1"], rel=0.02)
    window.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert masses() == whole
    drag(window, (20, 85), (120, 85))
    window.click(panel.tools["merge"])
    drag(window, (70, 60), (70, 100))
    assert masses() == whole
    window.click(panel.undo_button)
    window.click(panel.tools["delete"])
    drag(window, (160, 230), (160, 230))
    assert list(masses()) == ["1", "3"]
    window.click(panel.tools["paint"])
    drag(window, (190, 40), (190, 90))
    assert list(masses()) == ["1", "3", "4"]

    window.viewer.dims.set_point(0, 1)
    window.settle()
    window.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert list(masses()) == ["1", "2"]
    window.open(path)
    dock.focus.number.value = 1
    window.settle()
    assert list(masses()) == ["1", "3", "4"]
    window.answer(tmp_path / "cells.csv")
    window.click(dock.cells.save_cells_button)
    assert pd.read_csv(tmp_path / "cells.csv")["cell"].tolist() == [1, 3, 4, 1, 2]

    window.click(dock.browse_button)
    window.settle()
    assert len(window.workspace.events.current) == 5
    window.tab("Holograms")
    window.settle()
    window.click(panel.revert_button)
    assert list(masses()) == ["1", "2"]
    window.tab("Events")
    window.settle()
    assert len(window.workspace.events.current) == 4
    window.tab("Holograms")
    window.settle()

    tifffile.imwrite(tmp_path / "mask.tif", discs((7, 300)))
    window.answer(tmp_path / "mask.tif")
    window.viewer.add_labels(discs((0, 5)), name="cellpose")
    panel.menu.aboutToShow.emit()
    for action, numbers in zip(panel.menu.actions(), (["7", "300"], ["5"]), strict=True):
        action.trigger()
        window.wait()
        assert list(masses()) == numbers


def test_a_clump_that_is_confirmed_counts_as_a_cell(window, tmp_path):
    hologram = record(np.exp(1j * sum(PHASES)))
    np.savez(path := tmp_path / "field.npz", holograms=hologram, **vars(OPTICS))
    window.open(path)
    window.settle()
    cells = window.holograms.cells
    window.click(cells.outlines.tools["merge"])
    drag(window, (70, 80), (160, 230))
    assert cells.table.rows[0][0] == "1 (clump)"
    window.click(cells.outlines.tools["confirm"])
    layer = window.layers["Cells"]
    for expected, colour in (("1", "white"), ("1 (clump)", "orangered"), ("1", "white")):
        drag(window, (70, 80), (70, 80))
        assert cells.table.rows[0][0] == expected
        background, cell, other = layer.colormap.map([0, layer.data[layer.data != 0][0], 2])
        assert background[3] == 0 and (other == 1).all() and (cell == ColorValue(colour)).all()
    window.answer(tmp_path / "cells.csv")
    window.click(cells.save_cells_button)
    assert pd.read_csv(tmp_path / "cells.csv")["status"].tolist() == ["ok"]
    window.click(window.holograms.browse_button)
    window.settle()
    assert window.workspace.events.current.status == ["ok"]
