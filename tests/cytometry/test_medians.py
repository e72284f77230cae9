import numpy as np
import pytest

from napari_holotomo.cytometry.medians import median_of

COUNT = 200_001
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "single": RANDOM.normal(size=COUNT).astype("f4"),
    "few values": RANDOM.integers(0, 3, COUNT, np.uint8),
    "with gaps": RANDOM.choice(
        [np.nan, np.inf, *range(999)], COUNT, p=[0.3, 0.2, *[0.5 / 999] * 999]
    ),
    "in step with the sample": (np.arange(COUNT) % 11 > 0) + RANDOM.random(COUNT),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_the_median_is_numpys(name):
    column = COLUMNS[name]
    for share in (1, 0.9, 0.5, 0.49, 0.1, 0.01, 1e-4):
        mask = np.random.default_rng(1).random(COUNT) < share
        assert median_of(column, mask) == np.nanmedian(column[mask].astype(float))
    assert np.isnan(median_of(column, np.zeros(COUNT, bool)))
