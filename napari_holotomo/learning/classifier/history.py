"""A classifier's training history, and when to stop training. Importing this loads torch."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from scipy.special import entr, log_softmax, softmax
from torch import nn

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.classifier.data import Examples, calibration, class_weights
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.inference import threads_for
from napari_holotomo.learning.classifier.metrics import classification_metrics
from napari_holotomo.learning.classifier.ranges import Augmentation
from napari_holotomo.learning.optimisation import weights_of

_PATIENCE = 5  # epochs
_STANDARD_ERRORS = 2.0
_FEWEST = 3  # of a class, for their scatter to be known
_NO_ERROR, _NOTHING_TO_LEARN = 0.002, 0.019  # Brier score; loss, above what smoothing costs
SMOOTHING = 0.02  # of each label is spread over all classes, as some labels are wrong
FINE_TUNING_FACTOR = 0.25  # of the learning rate, so that what was learnt is not thrown away

OnEpoch = Callable[[dict[str, Any]], None]


class TrainingHistory:
    """Records each epoch, and remembers the weights of the one to keep.

    Scores are calibrated as probabilities for a sample with these examples' mix of classes. The
    validation examples steer all this, so their figures flatter the model and are never reported.
    """

    def __init__(self, training: Examples, validation: Examples, on_epoch: OnEpoch) -> None:
        self._training, self._truth, self._on_epoch = training, validation.labels, on_epoch
        counts = training.counts + validation.counts
        self._shares, self._drawn_shares = counts / counts.sum(), training.drawn_shares()
        self._stopping, self._began = EarlyStopping(validation.labels), time.monotonic()
        self._history: list[dict[str, Any]] = []

    @property
    def should_stop(self) -> bool:
        return self._stopping.reason is not None

    def log_loss(self, logits: np.ndarray, labels: np.ndarray) -> float:
        """The log loss, with the classes weighted as in the training batches."""
        weights = class_weights(labels, self._drawn_shares)
        return float(-np.average(_own(log_softmax(logits, axis=1), labels), weights=weights))

    def add_epoch(
        self, network: nn.Module, epoch: int, step: int, loss: float, logits: np.ndarray
    ) -> None:
        """Record an epoch, from its training loss and its logits on the validation examples."""
        if not np.isfinite(logits).all():
            raise HolotomoError("Training broke down. Choose a lower learning rate.")
        slope, offsets = calibration(logits, self._truth, self._shares, self._drawn_shares)
        figures = classification_metrics(softmax(slope * logits + offsets, axis=1), self._truth)
        self._history.append(
            {
                "epoch": epoch,
                "step": step,
                "seconds": time.monotonic() - self._began,
                "loss": loss,
                "validation_loss": self.log_loss(logits, self._truth),
                "validation_accuracy": figures["accuracy"],
                "validation_auc": figures["auc"],
            }
        )
        self._on_epoch(self._history[-1])
        if self._stopping.keeps(logits, loss):
            self._kept = weights_of(network), slope, offsets, epoch

    def result(
        self,
        architecture: str,
        preprocessing: Preprocessing,
        gain: float,
        ranges: Augmentation,
        **settings: Any,
    ) -> Classifier:
        """The classifier from the epoch that was kept. `settings` go into its record."""
        weights, slope, offsets, epoch = self._kept
        training = settings | {
            "examples": len(self._training),
            "class_counts": self._training.counts.tolist(),
            "steering_examples": len(self._truth),
            "steps": self._history[-1]["step"],
            "seconds": time.monotonic() - self._began,
            "augmentation": asdict(ranges),
            "stopped_by": self._stopping.reason or "all steps done",
            "kept_epoch": epoch,
        }
        record = {"training": training, "validation": {"history": self._history}}
        classes, offset = self._training.classes, offsets.tolist()
        return Classifier(
            weights, architecture, preprocessing, record, gain, slope, offset, classes=classes
        )


@contextmanager
def repeatable(seed: int, architecture: str) -> Iterator[None]:
    """Seed torch, and use one thread for small networks, which gain little from more."""
    with threads_for(architecture, 1), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


class EarlyStopping:
    """Keeps the latest epoch that is not clearly worse than the best.

    The lowest loss on a few labels of a class often comes early, by luck. So an epoch is worse only
    when its errors, event by event, exceed the best epoch's by more than their scatter explains.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self.reason: str | None = None
        counts = np.bincount(labels)
        judged = counts >= _FEWEST
        self._too_few = bool(judged.sum() < 2)
        self._labels, self._weights = (
            labels,
            class_weights(labels, judged / max(1, int(judged.sum()))),
        )
        self._best: np.ndarray | None = None
        self._worse = self._solved = 0

    def keeps(self, logits: np.ndarray, training_loss: float) -> bool:
        """Judge the next epoch by its logits on the validation events."""
        misorder = self._misorder(logits)
        if self._best is None or self._weights @ misorder <= self._weights @ self._best:
            self._best = misorder
        excess = misorder - self._best
        mean = self._weights @ excess
        # Each wrong pair is counted from both its ends, so the weights are twice the classes'.
        scatter = 2 * np.sqrt(self._weights**2 @ (excess - mean) ** 2)
        is_kept = self._too_few or bool(mean <= _STANDARD_ERRORS * scatter)
        self._worse = 0 if is_kept else self._worse + 1
        errors = (1 - _own(softmax(logits, axis=1), self._labels)) ** 2
        brier = np.average(errors, weights=1 / np.bincount(self._labels)[self._labels])
        smoothed = SMOOTHING / logits.shape[1] + (1 - SMOOTHING) * np.eye(logits.shape[1])[0]
        solved = brier < _NO_ERROR and training_loss < entr(smoothed).sum() + _NOTHING_TO_LEARN
        self._solved = self._solved + 1 if solved else 0
        if self._worse >= _PATIENCE:
            self.reason = "validation got worse"
        elif self._solved >= _PATIENCE - 2:
            self.reason = "no errors left"
        return is_kept

    def _misorder(self, logits: np.ndarray) -> np.ndarray:
        """For each event, the share of other classes' events that outscore it: 1 - AUC."""
        scores, wrong = log_softmax(logits, axis=1), np.empty(len(logits))
        for label in np.unique(self._labels):
            own = self._labels == label
            others = np.sort(scores[~own, label])
            wrong[own] = 1 - np.searchsorted(others, scores[own, label]) / max(1, len(others))
        return wrong


def _own(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each event's value for its own class."""
    return np.asarray(values[np.arange(len(labels)), labels])
