"""Concentration and yield of a sort, against the threshold on a score."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.intervals import ratio_interval, wilson_interval
from napari_holotomo.cytometry.mixture import EstimatedShare

# A goal that is met exactly must count as met. This is more than the rounding of a few
# operations, and less than one event makes among any number that fits in memory.
_ROUNDING = 1e-14

Interval = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Sort:
    """What one threshold selects. Fractions run from 0 to 1; intervals are 95%."""

    threshold: float
    concentration: float
    yield_: float
    concentration_interval: tuple[float, float]
    yield_interval: tuple[float, float]
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """A row for each distinct score, ascending, selecting `score > threshold`.

    If the targets are the `low` scores, it selects `score < threshold`. Concentration is the
    targets' share of what is selected (NaN if nothing is), and yield the share of all targets that
    is selected. `share` is the targets' share of the starting sample. Without it that is the
    `estimate`, or else as counted.
    """

    threshold: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray
    targets: int
    others: int
    share: float | None = None
    low: bool = False
    unlabelled: int = 0  # left out: of neither class
    undefined: int = 0  # left out: of a class, but without a score
    estimate: EstimatedShare | None = None

    def __post_init__(self) -> None:
        if self.share is not None and not 0 < self.share < 1:
            raise HolotomoError(
                "The targets' share of the starting sample must lie between 0 and 1 (100%), "
                f"not at {self.share:g}."
            )

    @property
    def counted_share(self) -> float:
        return self.targets / (self.targets + self.others)

    @property
    def starting_share(self) -> float:
        return self.share or (self.estimate.value if self.estimate else self.counted_share)

    @property
    def share_source(self) -> str:
        return "given" if self.share else "estimated" if self.estimate else "counted"

    @cached_property
    def concentration(self) -> np.ndarray:
        return self._concentration(self.true_positives, self.false_positives)

    @cached_property
    def yield_(self) -> np.ndarray:
        return self.true_positives / self.targets

    @property
    def auc(self) -> float:
        """The chance that a target is selected before one of the others; a tie counts half."""
        _, true_pos, false_pos = self._choices()
        area = np.trapezoid(np.append(true_pos, 0), np.append(false_pos, 0).astype(float))
        return -float(area) / self.targets / self.others

    def turned(self) -> "ThresholdCurve":
        """Return the curve that selects from the opposite end of the scores."""
        _, true_pos, false_pos = self._choices()
        order = slice(None, None, -1 if self.low else 1)
        return replace(
            self,
            true_positives=self.targets - true_pos[order],
            false_positives=self.others - false_pos[order],
            low=not self.low,
        )

    def with_share(self, share: float | None) -> "ThresholdCurve":
        return replace(self, share=share)

    def at(self, threshold: float) -> Sort:
        """Return the sort at any threshold, which need not be one of the scores."""
        values = {name: column[0].item() for name, column in self.table([threshold]).items()}
        for name in ("concentration", "yield"):
            values[f"{name}_interval"] = values.pop(f"{name}_low"), values.pop(f"{name}_high")
        return Sort(yield_=values.pop("yield"), **values)

    def table(self, thresholds: ArrayLike | None = None) -> dict[str, np.ndarray]:
        """Every figure by column, at these thresholds (default: each distinct score)."""
        at = self.threshold if thresholds is None else np.asarray(thresholds, float)
        if self.low:
            rows = np.searchsorted(self.threshold, at, "left")
        else:
            rows = np.searchsorted(self.threshold, at, "right") - 1
        everything = (rows < 0) | (rows == len(self.threshold))
        true_pos = np.where(everything, self.targets, self.true_positives.take(rows, mode="clip"))
        false_pos = np.where(everything, self.others, self.false_positives.take(rows, mode="clip"))
        purity, found = self._interval(true_pos, false_pos), wilson_interval(true_pos, self.targets)
        return {
            "threshold": at,
            "concentration": self._concentration(true_pos, false_pos),
            "yield": true_pos / self.targets,
            "concentration_low": purity[0],
            "concentration_high": purity[1],
            "yield_low": found[0],
            "yield_high": found[1],
            "true_positives": true_pos,
            "false_positives": false_pos,
            "false_negatives": self.targets - true_pos,
            "true_negatives": self.others - false_pos,
        }

    def purest(self, min_yield: float) -> Sort:
        """The highest concentration with at least this yield; of equals, the highest yield.

        Selecting everything reaches any yield. Its threshold is infinite.
        """
        _check_goal("yield", min_yield)
        thresholds, true_pos, false_pos = self._choices()
        purity = self._concentration(true_pos, false_pos)
        purity[true_pos / self.targets < min_yield - _ROUNDING] = -1
        return self.at(thresholds[np.argmax(purity)])

    def best_yield(self, min_concentration: float) -> Sort:
        """The highest yield with at least this concentration; of equals, the purest."""
        _check_goal("concentration", min_concentration)
        thresholds, true_pos, false_pos = self._choices()
        enough = self._concentration(true_pos, false_pos) >= min_concentration - _ROUNDING
        if not enough.any():
            best = self.purest(0)
            raise HolotomoError(
                f"No threshold reaches a concentration of {100 * min_concentration:g}%. The most "
                f"is {math.floor(1000 * best.concentration + 1e-9) / 10:g}%, at a yield of "
                f"{100 * best.yield_:.3g}%. Ask for less, or choose another score."
            )
        return self.at(
            thresholds[np.flatnonzero(enough & (true_pos == true_pos[enough].max()))[-1]]
        )

    def rounded(self, threshold: float) -> float:
        """A short decimal that selects the same events, midway between the scores around it."""
        row = int(np.searchsorted(self.threshold, threshold, "left" if self.low else "right"))
        if row in (0, len(self.threshold)):
            return threshold
        below, above = map(float, self.threshold[row - 1 : row + 1])
        for digits in range(1, 18):
            if below < (short := float(f"{below / 2 + above / 2:.{digits}g}")) < above:
                return short
        return threshold

    def _choices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every sort that selects anything, from the most events to the fewest."""
        rows = slice(None, 0, -1) if self.low else slice(None, -1)
        return (
            np.append(math.inf if self.low else -math.inf, self.threshold[rows]),
            np.append(self.targets, self.true_positives[rows]),
            np.append(self.others, self.false_positives[rows]),
        )

    def _concentration(self, true_pos: np.ndarray, false_pos: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.share_source == "counted":
                return true_pos / (true_pos + false_pos)
            # The counts are divided first, so that equal ratios stay equal.
            share = self.starting_share
            weight = (1 - share) / share * self.targets / self.others
            return 1 / (1 + weight * (false_pos / true_pos))

    def _interval(self, true_pos: np.ndarray, false_pos: np.ndarray) -> Interval:
        """The concentration's interval. A share that the user gives is taken as exact."""
        if self.share is not None:
            low = high = self.share
        elif self.estimate is not None:  # it comes from the same cells, so the errors add up
            low, high = self.estimate.interval
        else:
            return wilson_interval(true_pos, true_pos + false_pos)
        least, most = ratio_interval(false_pos, self.others, true_pos, self.targets)
        selects = np.where(true_pos + false_pos > 0, 1, np.nan)
        lowest = 1 / (1 + (1 - low) / low * most) if low > 0 else 0.0
        highest = 1 / (1 + (1 - high) / high * least) if high < 1 else 1.0
        return selects * lowest, selects * highest


def threshold_curve(
    scores: ArrayLike,
    truth: ArrayLike,
    share: float | None = None,
    *,
    low: bool = False,
    skip_undefined: bool = False,
) -> ThresholdCurve:
    """Compute the concentration and the yield of a sort at every threshold.

    Concentration is the targets' share of the selected events. Yield is the share of all
    targets that is selected. Both are fractions from 0 to 1.

    Parameters
    ----------
    scores
        One score, or the value of any feature, for each event.
    truth
        For each event: 1 for a target, 0 for another cell, or NaN to leave it out.
    share
        The targets' share of the sample that will be sorted, between 0 and 1. The default is
        their share of the labelled events.
    low
        Select `score < threshold` instead of `score > threshold`.
    skip_undefined
        Leave out labelled events whose score is NaN or infinite, instead of refusing them.

    Returns
    -------
    ThresholdCurve
        It has the arrays `threshold`, `concentration` and `yield_`, with a row for each distinct
        score, and the `auc`. Its methods `at(threshold)`, `purest(min_yield)` and
        `best_yield(min_concentration)` each give one sort, with 95% intervals.

    Raises
    ------
    HolotomoError
        If the lengths differ, `truth` has other values or lacks a class, a labelled event has no
        score, or `share` lies outside its range.

    Examples
    --------
    >>> curve = ht.threshold_curve([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
    >>> curve.at(0.5).concentration
    0.5
    """
    scores, truth = np.asarray(scores, float), np.asarray(truth, float)
    if scores.ndim != 1 or scores.shape != truth.shape:
        raise HolotomoError(
            f"There are {scores.size:,} scores and {truth.size:,} labels. Give one of each for "
            "every event."
        )
    is_target, is_other, defined = truth == 1, truth == 0, np.isfinite(scores)
    labelled = is_target | is_other
    if (invalid := truth[~labelled & ~np.isnan(truth)]).size:
        raise HolotomoError(
            f"The truth must be 1 (target), 0 (other) or empty, not {invalid[0]:g}."
        )
    _check_classes(is_target, is_other, "")
    undefined = int(np.count_nonzero(labelled & ~defined))
    if undefined and not skip_undefined:
        raise HolotomoError(
            f"The score is missing (NaN) or infinite for {undefined:,} of the labelled events, "
            f"first for event {np.argmax(labelled & ~defined)}. Give them a score, or remove them."
        )
    if not (labelled & defined).any():
        raise HolotomoError("This score is undefined (NaN) for all those events. Choose another.")
    _check_classes(is_target & defined, is_other & defined, " with a defined (not NaN) score")

    targets, others = (np.sort(scores[mask & defined]) for mask in (is_target, is_other))
    threshold = np.unique(scores[labelled & defined])
    true_pos, false_pos = (
        np.searchsorted(group, threshold, "left")
        if low
        else len(group) - np.searchsorted(group, threshold, "right")
        for group in (targets, others)
    )
    unlabelled = int(np.count_nonzero(~labelled))
    return ThresholdCurve(
        threshold, true_pos, false_pos, len(targets), len(others), share, low, unlabelled, undefined
    )


def _check_classes(is_target: np.ndarray, is_other: np.ndarray, which: str) -> None:
    targets, others = np.count_nonzero(is_target), np.count_nonzero(is_other)
    if not targets and not others:
        raise HolotomoError("No event is labelled yes or no. Label some of each class first.")
    if not targets or not others:
        raise HolotomoError(
            f"There is only one class{which}: {targets:,} targets (yes) and {others:,} others "
            "(no). A threshold needs events of both classes."
        )


def _check_goal(name: str, goal: float) -> None:
    if not 0 <= goal <= 1:
        raise HolotomoError(f"A {name} is a fraction from 0 to 1, such as 0.4, not {goal:g}.")
