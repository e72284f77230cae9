"""One doubtful view among many must not cost a cell its mass."""

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.flow.cell import OK, CellResult, _frames_of, _measure_in_2d
from napari_holotomo.holography.doubts import SATURATED
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import projected_phase

OPTICS, BALL = ht.Optics(532, 0.3, 1.335), phantoms.sphere(5)


def views(count, doubtful):
    phase = projected_phase(BALL, OPTICS, (64, 64), np.zeros(count))
    return ht.PhaseMaps(phase, OPTICS, settings={SATURATED: [[n, 32, 32] for n in doubtful]})


def test_a_doubtful_view_is_passed_over():
    result = CellResult(OK)
    _measure_in_2d(result, views(21, [10]), np.zeros((21, 64, 64)), 0.2)
    assert result.status == OK
    assert result.values["dry_mass_2d_pg"] == pytest.approx(BALL.truth(1.335).dry_mass_pg, rel=0.02)


def test_doubts_stay_with_their_views_when_others_are_left_out():
    kept = _frames_of(views(5, [1, 3]), np.array([0, 2, 3, 4]))
    assert kept.settings[SATURATED] == [[2, 32, 32]]
