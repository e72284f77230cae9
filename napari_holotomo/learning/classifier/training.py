"""Training a classifier on patches. Importing this loads torch."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import nn

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.learning.classifier.architectures import NetworkPair, build
from napari_holotomo.learning.classifier.augment import augment
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.designs import design_of
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.history import (
    FINE_TUNING_FACTOR,
    SMOOTHING,
    OnEpoch,
    TrainingHistory,
    repeatable,
)
from napari_holotomo.learning.classifier.inference import forward, network_of
from napari_holotomo.learning.classifier.ranges import Augmentation, estimate, stretch_for
from napari_holotomo.learning.optimisation import (
    WeightAverage,
    channels_last,
    cosine_decay,
    train_steps,
)

_BATCH = 32
_EPOCHS = 25
_SCREENED_RATES, _USEFUL_RATES = (1e-6, 1.0), (1e-4, 1e-2)


def fit(
    training: Examples,
    validation: Examples,
    architecture: str,
    preprocessing: Preprocessing,
    *,
    start: Classifier | None = None,
    augmentation: Augmentation | None = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    on_epoch: OnEpoch = lambda epoch: None,
    progress: Progress = no_progress,
) -> Classifier:
    """A new classifier, or `start` trained further. The same arguments give the same weights.

    Its scores are probabilities where the classes are as common as among all these examples.
    `validation` decides when to stop, and calibrates the scores.
    """
    ranges = augmentation or estimate(training, preprocessing)
    rate = learning_rate or design_of(architecture).learning_rate * (
        FINE_TUNING_FACTOR if start else 1
    )
    steps = steps or _step_budget(architecture, preprocessing.side_px, training)
    history = TrainingHistory(training, validation, on_epoch)
    with repeatable(seed, architecture):
        learner = _Learner(training, architecture, preprocessing, start, ranges)
        average, averaged_steps = WeightAverage(learner.network), max(1, steps / 20)
        training_run = learner.train(
            rate * min(20 * step / steps, 1) * max(cosine_decay(step, steps), 0.02)
            for step in range(1, steps + 1)
        )
        ends, step = np.unique(np.linspace(0, steps, _EPOCHS + 1).astype(int)).tolist(), 0
        progress(0, steps)
        # Epoch 0 is the starting model, which is kept if training only makes it worse.
        for epoch, end in list(enumerate(ends))[0 if start else 1 :]:
            losses = []
            for loss in islice(training_run, end - step):
                losses.append(loss)
                step += 1
                average.update(max(1 / averaged_steps, 8 / (step + 7)))
                progress(step, steps)
            loss = float(np.mean(losses)) if losses else learner.first_loss()
            logits = forward(average.network, validation.patches, learner.gain)
            history.add_epoch(average.network, epoch, step, loss, logits)
            if history.should_stop:
                break
    progress(steps, steps)
    settings = {"learning_rate": rate, "seed": seed}
    return history.result(architecture, preprocessing, learner.gain, learner.ranges, **settings)


def _step_budget(architecture: str, side_px: int, examples: Examples) -> int:
    """The number of steps. It ignores the clock, so a busy computer trains the same model."""
    factor = float(np.clip(math.sqrt(len(examples) / 800), 0.3, 3))
    if len(examples.classes) > 2:  # there is more to learn from many labels
        factor = max(factor, min(len(examples) / 1800, 6))
    steps = design_of(architecture).steps * factor
    if architecture == "default":  # larger patches take longer each
        steps *= min(1, (40 / side_px) ** 2)
    return int(steps)


def screen(
    training: Examples,
    architecture: str,
    preprocessing: Preprocessing,
    *,
    start: Classifier | None = None,
    augmentation: Augmentation | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Raise the learning rate step by step. Return the rates, the losses and the rate to use.

    That rate is a third of the one at which the loss begins to rise again.
    """
    from scipy.ndimage import gaussian_filter1d

    count = int(np.clip(design_of(architecture).steps // 6, 100, 1200))
    rates, losses = np.geomspace(*_SCREENED_RATES, count), []
    with repeatable(seed, architecture):
        ranges = augmentation or estimate(training, preprocessing)
        learner = _Learner(training, architecture, preprocessing, start, ranges)
        for step, loss in enumerate(learner.train(rates.tolist())):
            progress(step, count)
            losses.append(loss)
            if not np.mean(losses[-5:]) < 4 * max(losses[0], math.log(2)):
                losses.pop()
                break
    progress(count, count)
    if len(losses) < count // 6:
        raise HolotomoError("This model is far off on these labels. Train a new one instead.")
    smooth = gaussian_filter1d(np.array(losses), count / 30, mode="reflect")
    # The steepest fall comes at rates that would need hours.
    lowest = int(smooth.argmin())
    risen = smooth[lowest:] > smooth[lowest] + 0.1 * (smooth[0] - smooth[lowest])
    best = np.clip(rates[lowest + np.argmax(np.append(risen[1:], True))] / 3, *_USEFUL_RATES)
    return rates[: len(smooth)], smooth, float(f"{best:.1e}")


class _Learner:
    def __init__(
        self,
        examples: Examples,
        architecture: str,
        preprocessing: Preprocessing,
        start: Classifier | None,
        ranges: Augmentation,
    ) -> None:
        side, classes = preprocessing.side_px, len(examples.classes)
        network = network_of(start) if start else build(architecture, side, classes)
        if isinstance(network, NetworkPair):
            ranges = replace(ranges, stretch=stretch_for(examples))
            if not start:  # A yes/no model scores once, as a sorter has no time for more.
                network.mirrored.fill_(ranges.flip_y and classes > 2)
        self.network = channels_last(network).train()
        sample = examples.patches[:: max(1, len(examples) // 2000)]
        # One number for all patches, so that a brighter or thicker cell stays so.
        self.gain = start.gain if start else 1 / (float(np.sqrt(np.mean(sample**2))) or 1)
        self._examples, self.ranges = examples, ranges
        self._edges = np.cumsum(examples.chances())[:-1]
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(), betas=(0.9, 0.99), weight_decay=0.05, fused=True
        )

    def train(self, learning_rates: Iterable[float]) -> Iterator[float]:
        """Make one step for each rate, and yield its loss."""
        return train_steps([self._optimiser], self._loss, learning_rates)

    def first_loss(self) -> float:
        self.network.eval()
        with torch.no_grad():
            loss = np.mean([self._loss().item() for _ in range(8)])
        self.network.train()
        return float(loss)

    def _loss(self) -> torch.Tensor:
        drawn = np.searchsorted(self._edges, torch.rand(_BATCH, dtype=torch.float64).numpy())
        patches = torch.tensor(self._examples.patches[drawn, None], dtype=torch.float32)
        labels = torch.tensor(self._examples.labels[drawn], dtype=torch.int64)
        logits = self.network(augment(patches, self.ranges) * self.gain)
        labels = labels.repeat(len(logits) // _BATCH)  # for each of a pair of networks
        return nn.functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)
