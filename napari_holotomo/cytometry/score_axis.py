"""A threshold curve, reduced to what a plot can show."""

import math
from dataclasses import dataclass

import numpy as np

from napari_holotomo.cytometry.threshold import ThresholdCurve

# This much of each class may lie beyond the axis, so that outliers do not squeeze the rest.
_TAIL_SHARE = 0.001
_STEPS = 400


@dataclass(frozen=True)
class ScoreAxis:
    """Both classes' histograms, and the thresholds at which to draw the curves.

    `targets` and `others` have two counts more than there are bins: the first and the last are of
    the events beyond the axis. A bin includes its upper edge.
    """

    edges: np.ndarray
    targets: np.ndarray
    others: np.ndarray
    samples: np.ndarray
    log: bool

    def percents(self) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's share of its class, so that a rare class shows as well as a common one."""
        targets, others = (100 * c[1:-1] / c.sum() for c in (self.targets, self.others))
        return targets, others


def score_axis(curve: ThresholdCurve, log: bool = False) -> ScoreAxis:
    """Choose the bins for a curve's plot. `log` is ignored if no score is positive."""
    upwards = curve.turned() if curve.low else curve
    scores = curve.threshold
    log = log and bool(scores[-1] > 0)
    ends = []
    for above, total in (
        (upwards.true_positives, curve.targets),
        (upwards.false_positives, curve.others),
    ):
        tail = int(_TAIL_SHARE * total)
        ends += [scores[np.argmax(above < total - tail)], scores[np.argmax(above <= tail)]]
    least, most = min(ends), max(ends)
    bins = int(np.clip(2 * math.sqrt(min(curve.targets, curve.others)), 16, 80))
    if log:
        least = max(least, scores[np.searchsorted(scores, 0, "right")])
        edges = 10 ** _padded(math.log10(least), math.log10(max(least, most)), bins)
    elif most - least < 2**40 and np.array_equal(scores, np.rint(scores)):
        width = math.ceil((most - least + 1) / bins)  # else some bins would hold one value more
        edges = least - 0.5 + width * np.arange(-1, (most - least) // width + 3)
    else:
        edges = _padded(least, most, bins)

    beyond = upwards.table(np.concatenate([[-np.inf], edges, [np.inf]]))
    steps = scores[np.linspace(0, len(scores) - 1, min(len(scores), _STEPS)).astype(int)]
    even = (np.geomspace if log else np.linspace)(edges[0], edges[-1], _STEPS)
    samples = np.concatenate([even, np.nextafter(steps, -np.inf), np.nextafter(steps, np.inf)])
    samples = np.unique(samples[(samples >= edges[0]) & (samples <= edges[-1])])
    counts = (-np.diff(beyond[name]) for name in ("true_positives", "false_positives"))
    return ScoreAxis(edges, next(counts), next(counts), samples, log)


def _padded(least: float, most: float, bins: int) -> np.ndarray:
    margin = 0.02 * (most - least or abs(most) or 1)
    return np.linspace(least - margin, most + margin, bins + 1)
