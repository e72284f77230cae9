"""A classifier's training history, and when to stop training. Importing this loads torch."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.classifier.data import (
    Examples,
    calibration,
    class_weights,
    classification_metrics,
)
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.ranges import Augmentation
from napari_holotomo.learning.optimisation import weights_of

_PATIENCE = 5  # epochs
_STANDARD_ERRORS = 2.0
_FEWEST = 3  # of a class, for their scatter to be known
_NO_ERROR, _NOTHING_TO_LEARN = 0.002, 0.075  # Brier score; loss, with its smoothing of 0.056
FINE_TUNING_FACTOR = 0.25  # of the learning rate, so that what was learnt is not thrown away

OnEpoch = Callable[[dict[str, Any]], None]


class TrainingHistory:
    """Records each epoch, and remembers the weights of the one to keep.

    Scores are calibrated as probabilities for a sample with these examples' share of "yes".
    """

    def __init__(self, training: Examples, validation: Examples, on_epoch: OnEpoch) -> None:
        self._training, self._truth, self._on_epoch = training, validation.labels, on_epoch
        self._share = float(np.concatenate([training.labels, validation.labels]).mean())
        self._drawn_share = float(training.chances() @ training.labels)
        self._stopping, self._began = EarlyStopping(validation.labels), time.monotonic()
        self._history: list[dict[str, Any]] = []

    @property
    def should_stop(self) -> bool:
        return self._stopping.reason is not None

    def log_loss(self, odds: np.ndarray, labels: np.ndarray) -> float:
        """The log loss, with the classes weighted as in the training batches."""
        weights = class_weights(labels, self._drawn_share)
        return float(weights @ (np.logaddexp(0, odds) - labels * odds))

    def add_epoch(
        self, network: nn.Module, epoch: int, step: int, loss: float, odds: np.ndarray
    ) -> None:
        """Record an epoch, from its training loss and its log odds on the validation examples."""
        if not np.isfinite(odds).all():
            raise HolotomoError("Training broke down. Choose a lower learning rate.")
        slope, offset = calibration(odds, self._truth, self._share, self._drawn_share)
        figures = classification_metrics(expit(slope * odds + offset), self._truth)
        self._history.append(
            {
                "epoch": epoch,
                "step": step,
                "seconds": time.monotonic() - self._began,
                "loss": loss,
                "validation_loss": self.log_loss(odds, self._truth),
                "validation_accuracy": figures["accuracy"],
                "validation_auc": figures["auc"],
                "confusion": figures["confusion"],
            }
        )
        self._on_epoch(self._history[-1])
        if self._stopping.keeps(odds, loss):
            self._kept = weights_of(network), slope, offset, figures, epoch

    def result(
        self,
        architecture: str,
        preprocessing: Preprocessing,
        gain: float,
        ranges: Augmentation,
        **settings: Any,
    ) -> Classifier:
        """The classifier from the epoch that was kept. `settings` go into its record."""
        weights, slope, offset, figures, epoch = self._kept
        training = settings | {
            "examples": len(self._training),
            "yes": int(self._training.labels.sum()),
            "yes_share": self._share,
            "steps": self._history[-1]["step"],
            "seconds": time.monotonic() - self._began,
            "augmentation": asdict(ranges),
            "stopped_by": self._stopping.reason or "all steps done",
            "kept_epoch": epoch,
        }
        record = {"training": training, "validation": figures | {"history": self._history}}
        return Classifier(weights, architecture, preprocessing, record, gain, slope, offset)


@contextmanager
def repeatable(seed: int, architecture: str) -> Iterator[None]:
    """Seed torch, and use one thread for small networks, which gain little from more."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if architecture == "four-block" else 1)
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


class EarlyStopping:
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
