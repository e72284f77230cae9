"""The cells of one replicate in one condition, reduced to the three numbers that tests need."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

BOOTSTRAP_DRAWS = 1000  # as in DCscope


@dataclass(frozen=True)
class Group:
    """`squares` is the sum of squared distances from the mean."""

    count: int = 0
    mean: float = np.nan
    squares: float = 0.0

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """NaN and infinity are left out."""
        kept = finite(values)
        if not kept.size:
            return cls()
        return cls(kept.size, float(kept.mean()), float(kept.var() * kept.size))

    @classmethod
    def less_reservoir(cls, channel: ArrayLike, reservoir: ArrayLike) -> Self:
        """DCscope's correction: bootstrapped medians in the channel, less the reservoir's."""
        channel, reservoir = finite(channel), finite(reservoir)
        if not channel.size or not reservoir.size:
            return cls()
        rng = np.random.default_rng(0)
        return cls.of(_bootstrapped_medians(channel, rng) - _bootstrapped_medians(reservoir, rng))


def finite(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, float)
    return values[np.isfinite(values)]


def _bootstrapped_medians(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw only the middle ranks of each resample: the k-th of n uniform numbers is Beta."""
    count, middle = values.size, (values.size + 1) // 2
    lower = upper = rng.beta(middle, count + 1 - middle, BOOTSTRAP_DRAWS)
    if count % 2 == 0:
        upper = lower + (1 - lower) * rng.beta(1, count - middle, BOOTSTRAP_DRAWS)
    ranks = np.minimum((np.array([lower, upper]) * count).astype(int), count - 1)
    return np.sort(values)[ranks].mean(axis=0)
