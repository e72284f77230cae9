"""Model a sample's scores as a mixture of two labelled classes.

This estimates the share of each class, and checks that the model fits. All arrays of scores must be
finite and sorted in ascending order.
"""

from typing import NamedTuple

import numpy as np

from napari_holotomo.cytometry.intervals import wilson_interval

_TAIL = np.geomspace(0.002, 0.5, 12)  # rare cells show at the ends
_QUANTILES = np.unique([*_TAIL, *np.linspace(0.2, 0.8, 13), *(1 - _TAIL)])
_MAX_LOG_LIKELIHOOD_RATIO = 9.0  # fair samples reach it less than once in 1,000 times
_MAX_ODDS_RATIO = 1.25  # a larger bias of the labels moves a concentration by a few points
_MAX_MISFIT = 0.15  # of all cells


class EstimatedShare(NamedTuple):
    value: float
    interval: tuple[float, float]  # 95%


def estimate_share(targets: np.ndarray, others: np.ndarray, sample: np.ndarray) -> EstimatedShare:
    """Estimate the targets' share of `sample`, whatever their share of the labels.

    The fraction of the sample above a cut is `share` × that of the targets + (1 − `share`) × that
    of the others. This is solved at many cuts, and the most precise ones weigh most. If no cut
    separates the classes, the interval is 0 to 1.
    """
    cuts = _cuts(targets, others)
    parts = [_share_above(scores, cuts) for scores in (targets, others, sample)]
    (_, hit_low, hit_high), (_, false_low, false_high), _ = parts
    if not (separates := (hit_low > false_high) | (hit_high < false_low)).any():
        return EstimatedShare(len(targets) / (len(targets) + len(others)), (0.0, 1.0))
    hit, false, whole = (part[:, separates] for part in parts)

    def solved(hit: np.ndarray, false: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return np.asarray((whole - false) / (hit - false))

    share = solved(hit[0], false[0], whole[0])
    moved = (
        solved(hit[1:], false[0], whole[0]),
        solved(hit[0], false[1:], whole[0]),
        solved(hit[0], false[0], whole[1:]),
    )
    down, up = (
        np.linalg.norm(np.maximum(s * (np.vstack(moved) - share), 0), axis=0) for s in (-1, 1)
    )
    # Take a median, because the cut with the narrowest interval often has it by chance.
    low, value, high = (
        float(np.quantile(each, 0.5, weights=(down + up) ** -2, method="inverted_cdf"))
        for each in (share - down, share, share + up)
    )
    least = 0.5 / (len(sample) + 1)  # a share of exactly 0 or 1 gives no concentration
    shift = min(max(value, least), 1 - least) - value
    return EstimatedShare(value + shift, (max(low + shift, 0.0), min(high + shift, 1.0)))


def is_fair(labelled: np.ndarray, sample: np.ndarray) -> bool:
    """Whether the labelled scores could be a random draw from the sample's."""
    from scipy.special import rel_entr

    cuts = np.quantile(sample, _QUANTILES)
    observed, expected = _share_above(labelled, cuts)[0], _share_above(sample, cuts)[0]
    log_ratio = len(labelled) * (
        rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected)
    )
    odds = observed * (1 - expected), expected * (1 - observed)
    return not (
        (log_ratio > _MAX_LOG_LIKELIHOOD_RATIO)
        & (np.maximum(*odds) > _MAX_ODDS_RATIO * np.minimum(*odds))
    ).any()


def is_mixture(targets: np.ndarray, others: np.ndarray, sample: np.ndarray) -> bool:
    """Whether some mixture of the two classes could give the sample's scores."""
    cuts, share = np.quantile(sample, _QUANTILES), np.linspace(0, 1, 101)[:, None]
    hit, false, whole = (_share_above(scores, cuts)[0] for scores in (targets, others, sample))
    gap = np.abs(share * hit + (1 - share) * false - whole).max(1)
    # Kolmogorov's bound, which chance passes once in 1,000 times.
    spread = share**2 / len(targets) + (1 - share) ** 2 / len(others) + 1 / len(sample)
    return bool((gap <= np.maximum(1.95 * np.sqrt(spread[:, 0]), _MAX_MISFIT)).any())


def _cuts(targets: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Thresholds midway between quantiles of the labelled scores."""
    marks = np.unique([np.quantile(scores, [0, *_QUANTILES, 1]) for scores in (targets, others)])
    return np.asarray(marks[1:] / 2 + marks[:-1] / 2)


def _share_above(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Three rows: the part of the scores above each cut, and the ends of its interval."""
    counts = len(scores) - np.searchsorted(scores, cuts, "right")
    return np.array([counts / len(scores), *wilson_interval(counts, len(scores))])
