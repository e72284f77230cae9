"""Training a CAN on the user's examples, an epoch at a time. Importing this loads torch."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_holotomo.learning.can.data import Batches, Split, score
from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.can.inference import Network, network_of, predict
from napari_holotomo.learning.can.network import CAN
from napari_holotomo.learning.device import TRAINING_ADVICE, Device, network_device
from napari_holotomo.learning.optimisation import (
    WeightAverage,
    channels_last,
    train_steps,
    weights_of,
)

_RATE = {"phase": 3e-4, "hologram": 3e-3}
# Epochs without gain that make a stall. A new network is slow to find its first.
_PATIENCE = {"phase": 4, "hologram": 15}
_GAIN, _GAIN_RAD = 0.01, 0.001  # a gain is at least this share of the loss, and this much
_STALLS = 3  # each of the earlier ones lowers the learning rate
_LONGEST_EPOCH_S = 20  # what a kill can lose
_DROPOUT = 0.5  # of the published network
_AVERAGED_STEPS = 30


@dataclass
class TrainingHistory:
    """How far training has come. `epochs[0]` scores the start, and `epochs[best]` what is kept."""

    epochs: list[dict[str, Any]] = field(default_factory=list)
    best: int = 0
    stalls: int = 0
    last_gain: int = 0
    loss_to_beat: float = 0.0


def new_model(width: int, size_px: int) -> Model:
    """The published network, untrained."""
    torch.manual_seed(0)
    return Model(weights_of(CAN("hologram", width)), "hologram", width, size_px)


class Trainer:
    """Improves on `start`. `best` is never a model that validates worse than that."""

    def __init__(self, start: Model, split: Split, seconds: float) -> None:
        self.best, self.history, self.device = start, TrainingHistory(), network_device()
        self._start, self._validation, self._seconds = start, split.validation, seconds
        self._batches = Batches(split.training, start.reads)
        self._steps = int(np.clip(2 * len(split.training) / self._batches.size, 10, 100))
        self._network = channels_last(network_of(start, _DROPOUT).to(self.device))
        self._average = WeightAverage(self._network)  # this is what is scored
        self._optimiser = torch.optim.Adam(self._network.parameters(), betas=(0.9, 0.99))
        self._bfloat16 = _has_bfloat16(self.device, start.width)

    @property
    def stopped_by(self) -> str | None:
        if self.history.stalls >= _STALLS:
            return "validation stalled"
        epochs = self.history.epochs
        return "time limit" if epochs and epochs[-1]["seconds"] >= self._seconds else None

    def epoch(self, report: Callable[[float], None]) -> dict[str, Any]:
        """Train for one epoch and validate. `report` gets the share of time used, and may raise."""
        history, began = self.history, time.monotonic()
        last = history.epochs[-1] if history.epochs else {"step": 0, "seconds": 0.0}
        step = int(last["step"])
        rng = np.random.default_rng(step)
        torch.manual_seed(step)
        with Device(self.device).working(TRAINING_ADVICE):
            if history.epochs:
                losses = self._train(step, last["seconds"], rng, report)
                step += len(losses)
            else:
                with torch.no_grad():
                    losses = [self._loss(self._average.network, rng).item()]
            model = replace(self._start, weights=weights_of(self._average.network))
            scores = self._validate(model)
        seconds = last["seconds"] + time.monotonic() - began if history.epochs else 0.0
        history.epochs.append({"step": step, "seconds": seconds, "loss": float(np.mean(losses))})
        history.epochs[-1] |= scores
        self._update_history(model)
        return history.epochs[-1]

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights and the optimiser's state. With `history`, they are enough to resume."""
        parts = {"now": weights_of(self._network), "mean": weights_of(self._average.network)}
        parts["best"] = self.best.weights
        for number, state in self._optimiser.state_dict()["state"].items():
            parts[f"adam{number}"] = {k: value.numpy(force=True) for k, value in state.items()}
        return {
            f"{part}/{name}": np.array(values, order="C")
            for part, named in parts.items()
            for name, values in named.items()
        }

    def restore(self, arrays: dict[str, np.ndarray], history: TrainingHistory) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, values in arrays.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = torch.tensor(values)
        self._network.load_state_dict(parts.pop("now"))
        self._average.network.load_state_dict(parts.pop("mean"))
        best = {name: values.numpy() for name, values in parts.pop("best").items()}
        state = {int(part.removeprefix("adam")): values for part, values in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        self.best, self.history = replace(self._start, weights=best), history

    def _loss(self, network: Network, rng: np.random.Generator) -> Tensor:
        images, target, weight = (torch.tensor(a, device=self.device) for a in self._batches(rng))
        with torch.autocast(self.device, torch.bfloat16, enabled=self._bfloat16):
            predicted = network(images)
        if network.reads == "hologram":
            return ((predicted - target).abs() * weight).mean()
        return _phase_loss(predicted, target, weight * (1 + 2 * (target > 0.5)))

    def _train(
        self, done: int, earlier_s: float, rng: np.random.Generator, report: Callable[[float], None]
    ) -> list[float]:
        """Make one epoch's steps, after `done` earlier ones, and return their losses."""
        began = time.monotonic()

        def learning_rates() -> Iterator[float]:
            for step in range(done + 1, done + 1 + self._steps):
                used = (earlier_s + time.monotonic() - began) / self._seconds
                report(min(used, 1))
                decay = min(0.35**self.history.stalls, max(0.02, 2 * (1 - used)))
                yield _RATE[self._start.reads] * min(step / 30, 1) * decay
                if used >= 1 or time.monotonic() - began > _LONGEST_EPOCH_S:
                    return

        steps = train_steps(
            [self._optimiser],
            lambda: self._loss(self._network, rng),
            learning_rates(),
            max_gradient_norm=1.0,
            divergence_message="Training broke down on these frames. Try other recordings.",
        )
        losses = []
        for step, loss in enumerate(steps, done + 1):
            losses.append(loss)
            self._average.update(max(1 / _AVERAGED_STEPS, 4 / (step + 3)))
        return losses

    def _validate(self, model: Model) -> dict[str, float]:
        scores = [score(e, predict(model, e.image[None])[0]) for e in self._validation]
        names = "validation_loss", "validation_ssim", "validation_mass_error"
        return dict(zip(names, np.mean(scores, axis=0).tolist(), strict=True))

    def _update_history(self, model: Model) -> None:
        history = self.history
        number, first, now = len(history.epochs) - 1, history.epochs[0], history.epochs[-1]
        if (
            now["validation_loss"] < history.epochs[history.best]["validation_loss"]
            and now["validation_ssim"] >= first["validation_ssim"]
        ):
            self.best, history.best = model, number
        if not number or now["validation_loss"] < history.loss_to_beat:
            loss = now["validation_loss"]
            history.last_gain, history.loss_to_beat = number, loss - max(_GAIN * loss, _GAIN_RAD)
        elif number - history.last_gain >= _PATIENCE[model.reads]:
            history.last_gain, history.stalls = number, history.stalls + 1


def _has_bfloat16(device: str, width: int) -> bool:
    """Whether bfloat16 is native here. Where it is emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN's gradients of a dilated convolution crash at some other widths, such as 24.
    return width in (16, 32, 64) and torch.cpu._is_avx512_bf16_supported()


def _phase_loss(predicted: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The mean absolute error of the phase, of its gradients and of its local mean.

    Gradients keep the rims and droplets sharp, and the local mean keeps the dry mass unbiased.
    """
    error = predicted - target
    loss = (error.abs() * weight).mean()
    loss = loss + 1.5 * (error.diff(dim=1).abs() * weight[:, 1:]).mean()
    loss = loss + 1.5 * (error.diff(dim=2).abs() * weight[:, :, 1:]).mean()
    return loss + functional.avg_pool2d(error * weight, 16).abs().mean()
