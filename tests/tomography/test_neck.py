import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.flow.cell import OK, TWO_BODIES, CellResult, measure_in_3d
from napari_holotomo.simulate import phantoms
from napari_holotomo.tomography.readout.neck import has_two_bodies
from tests.tomography.scenes import OPTICS, TURN, projections

Z, Y, X = np.ogrid[-30:30, -30:60, -30:30]


def ball(radius, y=0):
    return Z**2 + (Y - y) ** 2 + X**2 < radius**2


@pytest.mark.parametrize(("radius", "distance"), [(18, 34), (9, 26)])
def test_touching_balls_are_two(radius, distance):
    assert has_two_bodies(ball(18) | ball(radius, distance))


def test_a_bleb_a_rod_and_a_red_cell_are_one():
    share = np.minimum((Y**2 + X**2) / 28**2, 1)
    red_cell = np.abs(Z) < 14 * np.sqrt(1 - share) * (0.207 + 2.003 * share - 1.123 * share**2)
    rod = (Z**2 + X**2 < 36) & (np.abs(Y) < 28)
    assert not any(map(has_two_bodies, (ball(18) | ball(8, 17), rod, red_cell)))


@pytest.mark.parametrize(("contrast", "status"), [(0.03, TWO_BODIES), (0, OK)])
def test_a_neighbour_that_rolls_along_is_not_passed_as_one_cell(contrast, status):
    neighbour = phantoms.sphere(2.3, contrast).moved((0, 0, 7.2))
    phase = sum(projections(body, shape=(88, 88)) for body in (phantoms.cell(1, 5), neighbour))
    tomogram = ht.reconstruct_tomogram(ht.PhaseMaps(phase, OPTICS), TURN, "fbp")
    measure_in_3d(result := CellResult(OK), tomogram, 0.2)
    assert result.status == status
