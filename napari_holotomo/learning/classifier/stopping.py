"""Early stopping that a handful of validation labels cannot mislead."""

import numpy as np

from napari_holotomo.learning.classifier.data import class_weights

_PATIENCE = 5  # epochs
_STANDARD_ERRORS = 2.0
_FEWEST = 3  # of a class, for their scatter to be known
_NO_ERROR, _NOTHING_TO_LEARN = 0.002, 0.075  # Brier score; loss, with its smoothing of 0.056


class Stopping:
    """Keeps the latest epoch that is not clearly worse than the best.

    The lowest loss on a few "yes" labels often comes early, by luck. So an epoch is worse only
    when its errors, event by event, exceed the best epoch's by more than their scatter explains.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self.reason: str | None = None
        self._labels, self._weights = labels, class_weights(labels, 0.5)
        self._too_few = bool(min((labels == 0).sum(), (labels == 1).sum()) < _FEWEST)
        self._best: np.ndarray | None = None
        self._worse = self._solved = 0

    def keeps(self, odds: np.ndarray, training_loss: float) -> bool:
        """Judge the next epoch by its log odds on the validation events."""
        misorder = self._misorder(odds)
        if self._best is None or self._weights @ misorder <= self._weights @ self._best:
            self._best = misorder
        excess = misorder - self._best
        mean = self._weights @ excess
        # Each wrong pair is counted from both its ends, so the weights are twice the classes'.
        scatter = 2 * np.sqrt(self._weights**2 @ (excess - mean) ** 2)
        is_kept = self._too_few or bool(mean <= _STANDARD_ERRORS * scatter)
        self._worse = 0 if is_kept else self._worse + 1
        brier = self._weights @ (0.5 + 0.5 * np.tanh(odds / 2) - self._labels) ** 2
        solved = brier < _NO_ERROR and training_loss < _NOTHING_TO_LEARN
        self._solved = self._solved + 1 if solved else 0
        if self._worse >= _PATIENCE:
            self.reason = "validation got worse"
        elif self._solved >= _PATIENCE - 2:
            self.reason = "no errors left"
        return is_kept

    def _misorder(self, odds: np.ndarray) -> np.ndarray:
        """For each event, the share of the other class that is on its wrong side: 1 - AUC."""
        yes = self._labels == 1
        wrong = np.empty(len(odds))
        for own, sign in ((yes, 1), (~yes, -1)):
            others = np.sort(sign * odds[~own])
            wrong[own] = 1 - np.searchsorted(others, sign * odds[own]) / max(1, len(others))
        return wrong
