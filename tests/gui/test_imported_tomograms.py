import csv

import pytest
import tifffile

from tests.workflows.test_volumes import CONTRAST, balls


def test_a_dropped_volume_asks_for_its_voxel_and_shows_each_cell(window, tmp_path):
    ri = balls((28, 60, 100), (4, 4, 4, 2.5), (4, 4, 10.5, 1.8))
    tifffile.imwrite(path := tmp_path / "two cells.tif", ri)
    window.open(path)
    dock, state = window.tomogram, window.workspace.tomogram
    panel = dock.imported
    assert window.workspace.front == "Tomogram" and state.volume is None
    assert "pixel size or the slice spacing or the medium index" in panel.message.said
    for field, text in zip(panel.fields.values(), ("0,15", "300 nm", "1.337"), strict=True):
        assert state.volume is None
        window.type(field, text)
    assert state.measured.readouts.volume_fl == pytest.approx(65.4, rel=0.03)

    panel.cell.native.activated.emit(1)
    window.wait()
    assert dock.name.said == "two cells cell 1.tif"
    mass_pg = state.measured.readouts.dry_mass_pg
    assert mass_pg == pytest.approx(24.4 * CONTRAST / 0.2, rel=0.03)
    dock._import.save_table(table := tmp_path / "cells.csv")
    window.wait()
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert float(rows[1]["dry_mass_pg"]) == pytest.approx(mass_pg)
