"""Brush strokes that a user's data folder holds."""

import shutil
from pathlib import Path

import numpy as np

from napari_holotomo.io.store.strokes import kept_strokes, strokes_path
from napari_holotomo.tomography.readout.corrections import ADDED, CELL, ERASED, NUCLEUS


def test_version_1_opens():
    shutil.copytree(Path(__file__).with_name("strokes"), strokes_path("version_1").parent)
    kept = kept_strokes("version_1")
    assert kept.count == 3 and kept.strokes[NUCLEUS][1, 2, 3] == ERASED
    assert np.argwhere(kept.strokes[CELL] == ADDED).tolist() == [[0, 0, 1], [0, 0, 2]]
