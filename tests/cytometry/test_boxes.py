import numpy as np
import pytest
from matplotlib.cbook import boxplot_stats

from napari_holotomo.cytometry.boxes import box_of


@pytest.mark.parametrize("count", [1, 2, 5, 1000])
def test_a_box_is_matplotlibs_of_the_finite_values(count):
    values = np.random.default_rng(count).standard_t(2, count)
    box, (peer,) = box_of(np.append(values, [np.nan, np.inf])), boxplot_stats(values)
    ours = box.lower_whisker, box.lower_quartile, box.median, box.upper_quartile, box.upper_whisker
    assert ours == pytest.approx([peer[k] for k in ("whislo", "q1", "med", "q3", "whishi")])
    assert box.count == count and box.outlier_count == len(peer["fliers"])
    np.testing.assert_array_equal(box.outliers, np.sort(peer["fliers"]))


def test_no_values_give_an_empty_box():
    box = box_of(np.array([np.nan]))
    assert box.count == 0 and np.isnan(box.median)
