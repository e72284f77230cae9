"""The numbers of a box plot."""

from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.sampling import spread
from napari_holotomo.cytometry.axes import Axis

_MAX_DRAWN_OUTLIERS = 400  # all are counted


@dataclass(frozen=True, eq=False)
class Box:
    """Tukey's box: whiskers end at the last values within 1.5 box lengths of the quartiles."""

    count: int
    lower_whisker: float
    lower_quartile: float
    median: float
    upper_quartile: float
    upper_whisker: float
    outlier_count: int
    outliers: np.ndarray

    def places(self, axis: Axis) -> np.ndarray:
        """The five numbers on an axis, in rising order."""
        low, high = axis.ends  # zero lies infinitely far off on a log axis
        values = self.lower_whisker, self.lower_quartile, self.median, self.upper_quartile
        return np.clip(axis.place([*values, self.upper_whisker]), 2 * low - high, 2 * high - low)


def box_of(values: np.ndarray) -> Box:
    """Summarise the finite values. Quartiles are interpolated linearly, as in R and Excel."""
    values = values[np.isfinite(values)].astype(float, copy=False)
    if not len(values):
        return Box(0, np.nan, np.nan, np.nan, np.nan, np.nan, 0, values)
    low, median, high = np.percentile(values, (25, 50, 75)).tolist()
    within = (values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))
    first, last = values.min(where=within, initial=low), values.max(where=within, initial=high)
    beyond = np.sort(values[~within])
    drawn = spread(len(beyond), _MAX_DRAWN_OUTLIERS)
    return Box(
        len(values), float(first), low, median, high, float(last), len(beyond), beyond[drawn]
    )
