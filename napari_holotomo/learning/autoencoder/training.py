"""Training the autoencoder without labels, and then its head. Importing this loads torch."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch.nn import functional

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.learning.autoencoder.network import Autoencoder
from napari_holotomo.learning.classifier.augment import augment
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.history import (
    FINE_TUNING_FACTOR,
    OnEpoch,
    TrainingHistory,
    repeatable,
)
from napari_holotomo.learning.classifier.inference import forward, network_of
from napari_holotomo.learning.classifier.ranges import Augmentation, estimate
from napari_holotomo.learning.optimisation import (
    channels_last,
    cosine_decay,
    train_steps,
    weights_of,
)

_NAME = "autoencoder"
_STEPS, _BATCH, _RATE = 1000, 32, 0.01  # of the autoencoder, on a thousand cells
_EPOCHS, _HEAD_BATCH, _HEAD_RATE = 12, 128, 2e-3
# Of the patches' RMS. It drowns the camera's own noise, which tells how bright the lamp was.
_NOISE = 0.16


def fit(
    training: Examples,
    validation: Examples,
    architecture: str,
    preprocessing: Preprocessing,
    *,
    unlabelled: np.ndarray | None = None,
    start: Classifier | None = None,
    augmentation: Augmentation | None = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    on_epoch: OnEpoch = lambda epoch: None,
    progress: Progress = no_progress,
) -> Classifier:
    """Train the encoder on `training` and `unlabelled` patches, then the head on the labels.

    The arguments are those of `classifier.training.fit`. `steps` is the length of each stage, while
    `learning_rate` and `on_epoch` apply only to the head.
    """
    ranges = augmentation or estimate(training, preprocessing)
    cells = np.concatenate([training.patches, *([] if unlabelled is None else [unlabelled])])
    steps, rate_factor = steps or _step_budget(len(cells)), FINE_TUNING_FACTOR if start else 1
    rate, total = learning_rate or _HEAD_RATE * rate_factor, steps + steps // 2
    history = TrainingHistory(training, validation, on_epoch)
    with repeatable(seed, _NAME):
        network, gain = _network(cells, preprocessing, start, len(training.classes))
        if start:  # it is kept if nothing matches it
            loss = history.log_loss(forward(network, training.patches, gain), training.labels)
            history.add_epoch(network, 0, 0, loss, forward(network, validation.patches, gain))
        views = _Views(ranges, gain, preprocessing.masked)
        errors = _learn_features(
            network, cells, views, steps, rate_factor, lambda n: progress(n, total)
        )
        head = _Head(network, training, views, standardise=start is None)
        held_out = _features(network, validation.patches, gain)
        per_epoch = math.ceil(steps / _EPOCHS)
        for epoch in range(1, _EPOCHS + 1):
            progress(steps + (total - steps) * (epoch - 1) // _EPOCHS, total)
            loss = head.learn(per_epoch, rate * cosine_decay(epoch - 1, _EPOCHS))
            with torch.no_grad():
                logits = network.logits(held_out).double().numpy()
            history.add_epoch(network, epoch, epoch * per_epoch, loss, logits)
            if history.should_stop:
                break
    progress(total, total)
    first_stage = {"cells": len(cells), "steps": steps, "errors": errors}
    settings = {"learning_rate": rate, "seed": seed, "autoencoder": first_stage}
    return history.result(architecture, preprocessing, gain, ranges, **settings)


def fit_unlabelled(
    cells: np.ndarray,
    preprocessing: Preprocessing,
    ranges: Augmentation,
    *,
    steps: int | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Classifier:
    """An autoencoder for its features alone. Its head is untrained, so its scores mean nothing."""
    count = steps or _step_budget(len(cells)) // 2
    with repeatable(seed, _NAME):
        network, gain = _network(cells, preprocessing, None)
        _learn_features(
            network,
            cells,
            _Views(ranges, gain, preprocessing.masked),
            count,
            1,
            lambda n: progress(n, count),
        )
    return Classifier(weights_of(network), _NAME, preprocessing, gain=gain)


class _Views:
    """Altered copies of patches, scaled for the network."""

    def __init__(self, ranges: Augmentation, gain: float, masked: bool) -> None:
        self._ranges, self._gain = replace(ranges, offset=0.0, noise=0.0), gain
        self._noise, self._masked = max(_NOISE, ranges.noise * gain), masked

    def __call__(self, patches: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Return augmented patches, without and with added noise that is grainy like speckle."""
        layers = torch.tensor(patches[:, None], dtype=torch.float32)
        if self._masked:  # interpolation must not widen the mask
            layers = torch.cat([layers, (layers != 0).float()], 1)
        layers = augment(layers, self._ranges)
        inside = layers[:, 1:] > 0.5 if self._masked else 1
        count, side = len(layers), layers.shape[-1]
        grains = torch.randn(count, 1, side * 5 // 8, side * 5 // 8) * torch.rand(count, 1, 1, 1)
        noise = functional.interpolate(self._noise * grains, side, mode="bilinear")
        clean = layers[:, :1] * self._gain
        return clean * inside, (clean + noise) * inside


class _Head:
    """Trains the head on the features of a growing pool of views. The encoder stays as it is."""

    def __init__(
        self, network: Autoencoder, examples: Examples, views: _Views, standardise: bool
    ) -> None:
        self._network, self._examples, self._views = network, examples, views
        self._edges = np.cumsum(examples.chances())[:-1]
        self._pool, self._labels = self._draw(32)
        if standardise:
            spread = self._pool.std(0)
            network.feature_mean.copy_(self._pool.mean(0))
            network.feature_scale.copy_(spread + 0.05 * spread.mean() + 1e-6)
        self._optimiser = torch.optim.AdamW(network.head.parameters(), weight_decay=0.1)

    def learn(self, steps: int, rate: float) -> float:
        """Train for one epoch, and return its mean loss."""
        features, labels = self._draw(steps)
        self._pool = torch.cat([self._pool, features])
        self._labels = torch.cat([self._labels, labels])
        batches = iter(torch.randint(len(self._pool), (steps, _HEAD_BATCH)))

        def batch_loss() -> torch.Tensor:
            rows = next(batches)
            logits = self._network.logits(self._pool[rows])
            return functional.cross_entropy(logits, self._labels[rows])

        self._network.head.train()
        losses = list(train_steps([self._optimiser], batch_loss, [rate] * steps))
        self._network.head.eval()
        return float(np.mean(losses))

    def _draw(self, batches: int) -> tuple[torch.Tensor, torch.Tensor]:
        drawn = np.searchsorted(self._edges, torch.rand(batches, _BATCH).double().numpy())
        with torch.no_grad():
            views = (self._views(self._examples.patches[rows])[1] for rows in drawn)
            features = torch.cat([self._network.features(view) for view in views])
        return features, torch.tensor(self._examples.labels[drawn.ravel()], dtype=torch.int64)


def _network(
    cells: np.ndarray, preprocessing: Preprocessing, start: Classifier | None, classes: int = 2
) -> tuple[Autoencoder, float]:
    """The network, ready to score, and the factor for its patches."""
    if start:
        return cast(Autoencoder, channels_last(network_of(start)).eval()), start.gain
    sample = torch.tensor(cells[:: max(1, len(cells) // 500), None], dtype=torch.float32)
    gain = 1 / (float(sample.square().mean().sqrt()) or 1)
    network = Autoencoder(preprocessing.side_px, classes)
    network.adapt(sample * gain, preprocessing.masked)
    return channels_last(network).eval(), gain


def _learn_features(
    network: Autoencoder,
    cells: np.ndarray,
    views: _Views,
    steps: int,
    rate_factor: float,
    report: Callable[[int], None],
) -> list[float]:
    """Learn to reconstruct cells from noisy views. Return the error in each tenth of the steps."""
    optimiser = torch.optim.Adam([*network.encoder.parameters(), *network.decoder.parameters()])
    rates = (
        _RATE * rate_factor * min(10 * (step + 1) / steps, 1) * cosine_decay(step, steps)
        for step in range(steps)
    )

    def batch_loss() -> torch.Tensor:
        clean, noisy = views(cells[torch.randint(len(cells), (_BATCH,)).numpy()])
        return functional.mse_loss(network.reconstruct(noisy), network.picture(clean))

    errors = []
    network.train()
    for step, error in enumerate(train_steps([optimiser], batch_loss, rates)):
        report(step)
        errors.append(error)
    network.eval()
    return [float(part.mean()) for part in np.array_split(np.array(errors), min(steps, 10))]


def _features(network: Autoencoder, patches: np.ndarray, gain: float) -> torch.Tensor:
    with torch.no_grad():
        batches = torch.tensor(patches[:, None], dtype=torch.float32).split(_BATCH)
        return torch.cat([network.features(batch * gain) for batch in batches])


def _step_budget(cells: int) -> int:
    """The number of steps. It ignores the clock, so a busy computer trains the same model."""
    return int(_STEPS * np.clip(math.sqrt(cells / 1000), 0.5, 2.5))
