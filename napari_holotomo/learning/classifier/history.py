"""The course of a classifier's training: its epochs, the one that is kept, and its record.

Importing this loads torch.
"""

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
from napari_holotomo.learning.classifier.data import Examples, calibration, class_weights, judged
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.ranges import Augmentation
from napari_holotomo.learning.classifier.stopping import Stopping
from napari_holotomo.learning.optimisation import weights_of

FINE_TUNING_FACTOR = 0.25  # of the learning rate, so that what was learnt is not thrown away

OnEpoch = Callable[[dict[str, Any]], None]


class TrainingHistory:
    """Scores are made probabilities where "yes" is as common as among all these examples."""

    def __init__(self, training: Examples, validation: Examples, on_epoch: OnEpoch) -> None:
        self._training, self._truth, self._on_epoch = training, validation.labels, on_epoch
        self._share = float(np.concatenate([training.labels, validation.labels]).mean())
        self._drawn_share = float(training.chances() @ training.labels)
        self._stopping, self._began = Stopping(validation.labels), time.monotonic()
        self._history: list[dict[str, Any]] = []

    @property
    def should_stop(self) -> bool:
        return self._stopping.reason is not None

    def log_loss(self, odds: np.ndarray, labels: np.ndarray) -> float:
        """With the classes weighted as training draws them."""
        weights = class_weights(labels, self._drawn_share)
        return float(weights @ (np.logaddexp(0, odds) - labels * odds))

    def add_epoch(
        self, network: nn.Module, epoch: int, step: int, loss: float, odds: np.ndarray
    ) -> None:
        """Record an epoch, from its training loss and its log odds on the validation examples."""
        if not np.isfinite(odds).all():
            raise HolotomoError("Training broke down. Choose a lower learning rate.")
        slope, offset = calibration(odds, self._truth, self._share, self._drawn_share)
        figures = judged(expit(slope * odds + offset), self._truth)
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
        """The epoch that was kept. `settings` go into its record."""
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
    """Small networks gain little from more threads, which stall each other on a busy computer."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if architecture == "four-block" else 1)
    try:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
