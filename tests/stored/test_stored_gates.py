"""Stored gates open whole, in each version after the first. See make_gates.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cytometry.gates import FORMAT_VERSION, lineages


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_gates_keep_their_names_parents_and_events(version, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / f"gates/version_{version}.zip", tmp_path)
    with ht.open_events(tmp_path / "cells") as events:
        assert {gate["version"] for gate in events.store.documents("gate").values()} == {version}
        for gates in (list(events.gates), ht.read_poly(tmp_path / "gates.poly")):
            held = {
                line[-1].label: np.flatnonzero(events.gates.select(line)).tolist()
                for line in lineages(gates).values()
            }
            assert held == {
                "late": [2, 3, 4, 5, 6, 7],
                "not bright": [2, 7],
                "brightness ≤ 45": [0, 1, 2, 3],
            }
