"""Labelled patches, how they are drawn, and how scores on them are judged. This needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_LEAST_CLASS_SHARE = 0.25  # of a batch
_FEW = 10  # labels of a class in a measurement, which would be learnt by heart at an equal share


@dataclass(frozen=True)
class Examples:
    """`patches` is `(n, side, side)`, `labels` 0 or 1, and `measurement` a number for each."""

    patches: np.ndarray
    labels: np.ndarray
    measurement: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def chances(self) -> np.ndarray:
        """Each example's probability of being drawn, balanced over classes and measurements."""
        yes = self.labels.astype(bool)
        source = np.zeros(len(self), int) if self.measurement is None else self.measurement
        _, group, counts = np.unique(2 * source + yes, return_inverse=True, return_counts=True)
        chances = 1 / np.maximum(counts, _FEW)[group]
        share = np.clip(yes.mean(), _LEAST_CLASS_SHARE, 1 - _LEAST_CLASS_SHARE)
        chances[yes] *= share / chances[yes].sum()
        chances[~yes] *= (1 - share) / chances[~yes].sum()
        return chances


def class_weights(labels: np.ndarray, share: float) -> np.ndarray:
    """Weights for the examples that sum to 1, with those of "yes" summing to `share`."""
    yes = labels.astype(bool)
    return np.where(yes, share / max(1, yes.sum()), (1 - share) / max(1, (~yes).sum()))


def calibration(
    odds: np.ndarray, labels: np.ndarray, share: float, drawn_share: float
) -> tuple[float, float]:
    """The slope and offset that make held-out log odds true where `share` of events are "yes".

    This is Platt's scaling. With few labels it stays near the plain correction for having drawn
    "yes" at `drawn_share`. The slope is positive, so the order of events never changes.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    weights = len(labels) * class_weights(labels, share)
    start = np.array([1, logit(share) - logit(drawn_share)])
    pull = np.array([4, 0.25])

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted, away = line[0] * odds + line[1], line - start
        error = weights * (expit(fitted) - labels)
        loss = weights @ (np.logaddexp(0, fitted) - labels * fitted) + pull @ away**2 / 2
        return loss, np.array([error @ odds, error.sum()]) + pull * away

    slope, offset = minimize(cost, start, jac=True, bounds=[(0.05, 4), (None, None)]).x
    return float(slope), float(offset)


def auc(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """The chance that a "yes" outscores a "no". None with one class only."""
    yes, no = scores[labels == 1], np.sort(scores[labels == 0])
    if not len(yes) or not len(no):
        return None
    below = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(below.mean() / (2 * len(no)))


def classification_metrics(scores: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Accuracy, AUC and `confusion[label][predicted]` ("no" first), at a threshold of 0.5."""
    confusion = np.bincount(2 * labels.astype(int) + (scores > 0.5), minlength=4).reshape(2, 2)
    counts = confusion.sum(1)
    return {
        "events": len(labels),
        "auc": auc(scores, labels),
        "accuracy": float(confusion.trace() / len(labels)),
        "balanced_accuracy": float(np.mean(confusion.diagonal() / counts))
        if counts.all()
        else None,
        "confusion": confusion.tolist(),
    }
