"""Training a CAN on the user's examples, an epoch at a time. Importing this loads torch."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.can.data import Batches, Split, score
from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.can.inference import network_of, predict, weights_of
from napari_holotomo.learning.can.losses import field_loss
from napari_holotomo.learning.can.network import CAN
from napari_holotomo.learning.device import Device, network_device

_RATE = {"field": 6e-4, "hologram": 3e-3}
# Epochs without gain that make a stall. A new network is slow to find its first.
_PATIENCE = {"field": 4, "hologram": 15}
_GAIN, _GAIN_RAD = 0.01, 0.001  # a gain is at least this share of the loss, and this much
_STALLS = 3  # each of the earlier ones lowers the learning rate
_LONGEST_EPOCH_S = 20  # what a kill can lose
_DROPOUT = 0.5  # of the published network
_AVERAGED_STEPS = 30


@dataclass
class Course:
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
        self.best, self.course, self.device = start, Course(), network_device()
        self._start, self._validation, self._seconds = start, split.validation, seconds
        self._batches = Batches(split.training, start.reads)
        self._steps = int(np.clip(2 * len(split.training) / self._batches.size, 10, 100))
        network = network_of(start, _DROPOUT if start.reads == "hologram" else 0.0)
        if start.reads == "field":  # the bundled weights were trained with these inert
            network.norms = nn.ModuleList(nn.Identity() for _ in network.norms)
        self._network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A running mean of the weights is steadier than the last of them, and is what is scored.
        self._mean = copy.deepcopy(self._network)
        self._optimiser = torch.optim.Adam(self._network.parameters(), betas=(0.9, 0.99))
        self._bfloat16 = _has_bfloat16(self.device, start.width)

    @property
    def stopped_by(self) -> str | None:
        if self.course.stalls >= _STALLS:
            return "validation stalled"
        epochs = self.course.epochs
        return "time limit" if epochs and epochs[-1]["seconds"] >= self._seconds else None

    def epoch(self, tick: Callable[[float], None]) -> dict[str, Any]:
        """Train and validate. `tick` hears the share of the time that is used, and may raise."""
        course, began = self.course, time.monotonic()
        last = course.epochs[-1] if course.epochs else {"step": 0, "seconds": 0.0}
        step, losses = int(last["step"]), []
        rng = np.random.default_rng(step)
        torch.manual_seed(step)
        with Device(self.device).working():
            if not course.epochs:
                with torch.no_grad():
                    losses.append(self._loss(self._mean.eval(), rng).item())
            for _ in range(self._steps if course.epochs else 0):
                step += 1
                used = (last["seconds"] + time.monotonic() - began) / self._seconds
                tick(min(used, 1))
                losses.append(self._learn(step, used, rng))
                if used >= 1 or time.monotonic() - began > _LONGEST_EPOCH_S:
                    break
            model = replace(self._start, weights=self._start.weights | weights_of(self._mean))
            scores = self._validate(model)
        seconds = last["seconds"] + time.monotonic() - began if course.epochs else 0.0
        course.epochs.append({"step": step, "seconds": seconds, "loss": float(np.mean(losses))})
        course.epochs[-1] |= scores
        self._judge(model)
        return course.epochs[-1]

    def arrays(self) -> dict[str, np.ndarray]:
        """With `course`, all that is needed to go on."""
        parts = {"now": weights_of(self._network), "mean": weights_of(self._mean)}
        parts["best"] = self.best.weights
        for number, state in self._optimiser.state_dict()["state"].items():
            parts[f"adam{number}"] = {k: value.numpy(force=True) for k, value in state.items()}
        return {
            f"{part}/{name}": np.array(values, order="C")
            for part, named in parts.items()
            for name, values in named.items()
        }

    def restore(self, arrays: dict[str, np.ndarray], course: Course) -> None:
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, values in arrays.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = torch.tensor(values)
        self._network.load_state_dict(parts.pop("now"))
        self._mean.load_state_dict(parts.pop("mean"))
        best = {name: values.numpy() for name, values in parts.pop("best").items()}
        state = {int(part.removeprefix("adam")): values for part, values in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        self.best, self.course = replace(self._start, weights=best), course

    def _loss(self, network: CAN, rng: np.random.Generator) -> torch.Tensor:
        images, target, weight = (torch.tensor(a, device=self.device) for a in self._batches(rng))
        with torch.autocast(self.device, torch.bfloat16, enabled=self._bfloat16):
            predicted = network(images)
        if network.reads == "hologram":
            return ((predicted - target).abs() * weight).mean()
        return field_loss(predicted, target, weight * (1 + 2 * (target > 0.5)))

    def _learn(self, step: int, used: float, rng: np.random.Generator) -> float:
        rate = _RATE[self._start.reads] * min(step / 30, 1)
        decay = min(0.35**self.course.stalls, max(0.02, 2 * (1 - used)))
        self._optimiser.param_groups[0]["lr"] = rate * decay
        self._optimiser.zero_grad()
        loss = self._loss(self._network, rng)
        loss.backward()
        if not math.isfinite(nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)):
            raise HolotomoError("Training broke down on these frames. Try other recordings.")
        self._optimiser.step()
        states = self._mean.state_dict().values(), self._network.state_dict().values()
        for mean, now in zip(*states, strict=True):
            if mean.is_floating_point():
                mean.lerp_(now, max(1 / _AVERAGED_STEPS, 4 / (step + 3)))
        return loss.item()

    def _validate(self, model: Model) -> dict[str, float]:
        scores = [score(e, predict(model, e.image[None])[0]) for e in self._validation]
        names = "validation_loss", "validation_ssim", "validation_mass_error"
        return dict(zip(names, np.mean(scores, axis=0).tolist(), strict=True))

    def _judge(self, model: Model) -> None:
        course = self.course
        number, first, now = len(course.epochs) - 1, course.epochs[0], course.epochs[-1]
        if (
            now["validation_loss"] < course.epochs[course.best]["validation_loss"]
            and now["validation_ssim"] >= first["validation_ssim"]
        ):
            self.best, course.best = model, number
        if not number or now["validation_loss"] < course.loss_to_beat:
            loss = now["validation_loss"]
            course.last_gain, course.loss_to_beat = number, loss - max(_GAIN * loss, _GAIN_RAD)
        elif number - course.last_gain >= _PATIENCE[model.reads]:
            course.last_gain, course.stalls = number, course.stalls + 1


def _has_bfloat16(device: str, width: int) -> bool:
    """Where it has to be emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN's gradients of a dilated convolution crash at some other widths, such as 24.
    return width in (16, 32, 64) and torch.cpu._is_avx512_bf16_supported()
