"""Labelled patches, how they are drawn, and how scores are calibrated. This needs no torch."""

from dataclasses import dataclass

import numpy as np

from napari_holotomo.learning.classifier.files import YES_NO

_LEAST_SHARE = 0.5  # of a batch, times the number of classes
_FEW = 10  # labels of a class in a measurement, which would be learnt by heart at an equal share
_NEVER = 1e-9  # the share of a class that has no labels


@dataclass(frozen=True)
class Examples:
    """`patches` is `(n, side, side)`. `labels` index `classes`. Each has a `measurement` number."""

    patches: np.ndarray
    labels: np.ndarray
    measurement: np.ndarray | None = None
    classes: tuple[str, ...] = YES_NO

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.classes))

    def drawn_shares(self) -> np.ndarray:
        """Each class's share of the draws. A rare class gets half of an equal share."""
        shares = self.counts / len(self)
        # One or two labels would only be learnt by heart, so they get less.
        least = _LEAST_SHARE / np.count_nonzero(shares) * np.minimum(self.counts / 3, 1) ** 2
        rare = (shares > 0) & (shares < least)
        return np.where(rare, least, shares * (1 - least[rare].sum()) / shares[~rare].sum())

    def chances(self) -> np.ndarray:
        """Each example's probability of being drawn, balanced over classes and measurements."""
        source = np.zeros(len(self), int) if self.measurement is None else self.measurement
        groups = len(self.classes) * source + self.labels
        _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
        chances = 1 / np.maximum(counts, _FEW)[group]
        totals = np.bincount(self.labels, chances)
        return chances * self.drawn_shares()[self.labels] / totals[self.labels]


def class_weights(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Weights for the examples, so that those of each class sum to its share."""
    return shares[labels] / np.bincount(labels)[labels]


def calibration(
    logits: np.ndarray, labels: np.ndarray, shares: np.ndarray, drawn_shares: np.ndarray
) -> tuple[float, np.ndarray]:
    """The slope and the classes' offsets that make unseen cells' scores true at these `shares`.

    This is temperature scaling with offsets; for two classes it is Platt's scaling. With few labels
    it stays near the plain correction for having drawn the classes at `drawn_shares`.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    count = len(shares)
    weights, truth = len(labels) * class_weights(labels, shares), np.eye(count)[labels]
    start = np.append(1, np.log(np.maximum(shares, _NEVER) / np.where(shares, drawn_shares, 1)))
    pull = np.append(4, np.full(count, count**2 / 8))  # more classes leave fewer cells to each

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted, away = log_softmax(line[0] * logits + line[1:], axis=1), line - start
        error = weights[:, None] * (np.exp(fitted) - truth)
        loss = pull @ away**2 / 2 - weights @ (truth * fitted).sum(1)
        return loss, np.append((error * logits).sum(), error.sum(0)) + pull * away

    # A class that is not among these cells would only be pushed down.
    is_present = np.bincount(labels, minlength=count) > 0
    free = [(None, None) if p else (at, at) for p, at in zip(is_present, start[1:], strict=True)]
    line = minimize(cost, start, jac=True, bounds=[(0.05, 4), *free]).x
    return float(line[0]), line[1:]
