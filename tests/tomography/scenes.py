"""Small simulated series, and the accuracy that their readouts must have."""

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.simulate.fields import projected_phase

OPTICS = ht.Optics(532, 0.25, 1.335)
TURN = np.linspace(0, 2 * np.pi, 45, endpoint=False)


def projections(phantom, angles=TURN, shape=(60, 60), optics=OPTICS):
    return projected_phase(phantom, optics, shape, angles)


def tomogram_of(phantom, angles=TURN, shape=(60, 60), optics=OPTICS, algorithm="multislice"):
    maps = ht.PhaseMaps(projections(phantom, angles, shape, optics), optics)
    return ht.reconstruct_tomogram(maps, angles, algorithm)


def assert_true_to(tomogram, phantom):
    cell, truth = ht.measure(tomogram), phantom.truth(tomogram.medium_index)
    assert cell.dry_mass_pg == pytest.approx(truth.dry_mass_pg, rel=0.02)
    assert cell.volume_fl == pytest.approx(truth.volume_fl, rel=0.03)
    assert cell.sphericity == pytest.approx(truth.sphericity, abs=0.01)
    assert cell.sphericity <= 1
    contrast = cell.mean_ri - tomogram.medium_index
    assert cell.dry_mass_pg == pytest.approx(contrast * cell.volume_fl / 0.2, rel=1e-9)
