import numpy as np
import pytest

from napari_holotomo.gui.events.queue_order import sorted_rows

rng = np.random.default_rng(0)
ODD = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, -5e-324, 1, -1]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        rng.normal(size=70_000),
        rng.normal(size=70_000).astype(np.float32),
        rng.integers(0, 50, 70_000).astype(np.uint64),
        rng.choice([-1, 1], 5000) * (1 + rng.integers(0, 9000, 5000) * 2.0**-52),
        rng.choice(ODD, 500),
        np.array([3.3]),
    ],
)
def test_the_order_is_that_of_a_stable_sort(values, descending):
    expected = np.argsort(-values.astype(float) if descending else values, kind="stable")
    assert np.array_equal(sorted_rows(values, descending), expected)
