import numpy as np
import pytest

from napari_holotomo.cytometry.differential import corrected_shares
from tests.benchmarks.differential import coverage


def test_two_classes_give_rogan_and_gladens_estimate():
    found = corrected_shares([700, 300], [[95, 5], [20, 80]])
    assert found.share[1] == pytest.approx((0.3 + 0.95 - 1) / (0.8 + 0.95 - 1), abs=1e-5)
    assert found.low[1] < found.share[1] < found.high[1]


def test_intervals_cover_the_truth_where_plain_counts_do_not():
    corrected, plain = coverage(classes=5, held_out=200, cells=5000, accuracy=0.9, samples=100)
    assert 0.92 <= corrected <= 0.98 and plain < 0.5


def test_no_share_is_negative_or_made_up():
    assert corrected_shares([990, 10], [[95, 5], [20, 80]]).share == pytest.approx([1, 0], abs=1e-5)
    unknown = corrected_shares([50, 50, 0], [[50, 0, 0], [0, 50, 0], [3, 0, 0]])
    assert np.isnan(unknown.share).tolist() == [True, False, True]
    untested = corrected_shares([50, 30, 20], [[9, 0, 0], [0, 9, 0], [0, 0, 0]])
    assert untested.share == pytest.approx([0.5, 0.3, np.nan], abs=1e-4, nan_ok=True)
    assert np.isnan(corrected_shares([0, 0], np.eye(2))).all()
    assert corrected_shares([0, 0], np.eye(2), [30, 10]).share.tolist() == [0.75, 0.25]
