"""A plot's axis: its feature, its scale, its limits and its ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError

SCALES = ("linear", "log", "biexponential")
_SAMPLE_SIZE = 100_000
_LN_10 = math.log(10)


@dataclass(frozen=True)
class Axis:
    """One axis of a plot.

    A "place" is a coordinate along the axis: the value itself on a linear scale, and a number of
    decades on the other two.

    Parameters
    ----------
    feature
        The feature's name.
    scale
        "linear", "log" or "biexponential". The last is `asinh(value / linear_width)`, which is
        linear around zero and logarithmic far from it, so it also shows negative values.
    limits
        The lowest and highest value shown. By default they are fitted to the events.
    linear_width
        Where a biexponential scale turns logarithmic. By default it is fitted to the events.

    Raises
    ------
    HolotomoError
        If the scale is unknown or the limits cannot be shown on it.

    Examples
    --------
    >>> ht.Axis("fl1_max", "log", (10, 1000)).ends
    (1.0, 3.0)
    """

    feature: str
    scale: str = "linear"
    limits: tuple[float, float] | None = None
    linear_width: float | None = None

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise HolotomoError(f"There is no scale {self.scale!r}. Use {', '.join(SCALES)}.")
        if self.linear_width is not None and not 0 < self.linear_width < math.inf:
            raise HolotomoError("The linear width of an axis must be above zero.")
        if self.limits is not None:
            low, high = map(float, self.limits)
            if not -math.inf < low < high < math.inf:
                raise HolotomoError("An axis's lower limit must be below its upper limit.")
            if self.log and low <= 0:
                raise HolotomoError("A log axis starts above zero. A biexponential one can show 0.")
            object.__setattr__(self, "limits", (low, high))

    @property
    def log(self) -> bool:
        return self.scale == "log"

    @property
    def width(self) -> float:
        """The linear width in use, or 0 if the scale is not biexponential."""
        return (self.linear_width or 1.0) if self.scale == "biexponential" else 0.0

    @property
    def ends(self) -> tuple[float, float]:
        """The places of the limits."""
        low, high = self.place(self.limits).tolist() if self.limits else (0.0, 1.0)
        return low, high

    def place(self, values: Any) -> np.ndarray:
        """Where values lie on this axis. On a log axis, zero and below are at minus infinity."""
        values = np.asarray(values, np.float64)
        with np.errstate(divide="ignore", over="ignore"):
            if self.width:
                return np.arcsinh(values / self.width) / _LN_10
            return np.log10(np.maximum(values, 0)) if self.log else values

    def value(self, places: Any) -> np.ndarray:
        """Convert places on this axis back to values."""
        places = np.asarray(places, np.float64)
        if self.width:
            return self.width * np.sinh(np.clip(places, -100, 100) * _LN_10)
        return 10 ** np.clip(places, -150, 150) if self.log else places

    def between(self, low: float, high: float) -> "Axis":
        """Return the axis with its limits at these places."""
        return replace(self, limits=(float(self.value(low)), float(self.value(high))))

    def fitted(self, *populations: np.ndarray, including: Sequence[float] = ()) -> "Axis":
        """Fill in what is not given. The limits hold most of each population, and `including`."""
        axis = self
        if self.scale == "biexponential" and self.linear_width is None:
            axis = replace(self, linear_width=_linear_width(populations))
        if axis.limits:
            return axis
        ends = [place for values in populations for place in axis._bulk(values)]
        ends += [place for place in axis.place(including).tolist() if math.isfinite(place)]
        if not ends:
            return axis.between(0, 1)
        low, high = min(ends), max(ends)
        share = 0.05 if sum(map(len, populations)) > 60 else 0.15  # room to gate single dots
        margin = share * (high - low) if high - low > 1e-9 * abs(low) else 0.1 * abs(low) or 0.5
        return axis.between(low - margin, high + margin)

    def ticks(self, low: float, high: float, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Round values between two places: up to about `most` to label, and minor ones."""
        first, last = self.value([low, high])
        rough = (last - first) / most
        steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
        step = steps[np.searchsorted(steps, rough * 0.8)]
        even = step * np.arange(np.ceil(first / step), last // step + 1) + 0.0, np.empty(0)
        if self.scale == "linear" or high - low < 0.8:
            return even
        smallest = np.ceil(np.log10(self.width / 1.5)) if self.width else np.floor(low)
        powers = np.arange(smallest, np.log10(max(-first, last)) + 1)
        every = max(1, math.ceil((high - low) / most))
        major = np.outer(
            10 ** powers[powers % every == 0], [1, 2, 5] if 3 * (high - low) <= most else 1
        )
        minor = np.outer(10**powers, np.arange(1, 10) if every == 1 else 1)
        if self.width:
            major, minor = (np.append([-values, values], 0) for values in (major, minor))
        major, minor = (np.unique(v[(v >= first) & (v <= last)]) for v in (major, minor))
        return (major, minor) if len(major) > 1 else even

    def _bulk(self, values: np.ndarray) -> list[float]:
        """The lowest and highest place, apart from far outliers."""
        for step in (len(values) // _SAMPLE_SIZE | 1, 1):  # all of them, if the sample has too few
            places = self.place(values[::step])
            if len(places := places[np.isfinite(places)]) > 1000:
                break
        if not len(places):
            return []
        places.sort()
        skip = max(len(places) // 200, int(len(places) >= 10))
        low, high = places[skip], places[-1 - skip]
        reach = (high - low) * (0.5 if len(places) > 200 else 10) or np.inf
        near = places[(places >= low - reach) & (places <= high + reach)]
        return [float(near[0]), float(near[-1])]


def _linear_width(populations: Sequence[np.ndarray]) -> float:
    """Wide enough that the noise around zero stays one peak, as in Parks et al. (2006)."""
    values = np.concatenate([[], *(v[:: len(v) // 10_000 | 1] for v in populations)])
    values = values[np.isfinite(values) & (values != 0)]
    if (negative := -values[values < 0]).size >= 10:
        return float(f"{np.quantile(negative, 0.95):.2g}")
    return float(f"{np.quantile(np.abs(values), 0.05):.2g}") if values.size else 1.0
