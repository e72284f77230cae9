"""Training a Mask R-CNN. Importing this loads torch."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.progress import Progress
from napari_holotomo.learning.detector import network as mask_rcnn
from napari_holotomo.learning.detector.examples import Crops, Example
from napari_holotomo.learning.detector.files import Detector, load_weights
from napari_holotomo.learning.detector.instances import Instance, agreement
from napari_holotomo.learning.device import TRAINING_ADVICE, Device, network_device, run_network
from napari_holotomo.learning.optimisation import cosine_decay, train_steps, weights_of

_BATCH = 4
_LEARNING_RATES = {"small": 3e-3, "resnet50": 1e-4}
_LEAST_SCORE = 0.05
_ENOUGH_CORRECTED = 100  # cells; fewer would be learnt by heart
_TRAINED, _TOTAL = 950, 1000
_CHECKPOINT_EVERY_S = 20.0


def fit(
    training: Sequence[Example],
    validation: Sequence[Example],
    pixel_size_um: float,
    start: str | Path | Detector,
    minutes: float,
    steps: int,
    progress: Progress,
    save_checkpoint: Callable[[Detector], None] = lambda unfinished: None,
) -> Detector:
    """Train until `steps` or `minutes` are used up, and measure the AP on the held-out frames.

    `save_checkpoint` is called with the unfinished detector now and then. Pass that detector as
    `start` to resume.
    """
    notes: list[str] = []
    with torch.random.fork_rng(devices=[]), Device(network_device()).working(TRAINING_ADVICE):
        torch.manual_seed(0)
        if isinstance(start, Detector):
            network, backbone = mask_rcnn.network_of(start), start.backbone
            history, notes = dict(start.record["training"]), start.record["notes"]
        else:
            network, backbone, started_from = _initial_network(start, notes)
            history = {"started_from": started_from, "steps": 0, "seconds": 0.0}
        progress(0, _TOTAL)
        saved_at, rate = time.monotonic(), _LEARNING_RATES[backbone]
        for spent in _train(network, rate, training, 60 * minutes, steps, history):
            if time.monotonic() - saved_at >= _CHECKPOINT_EVERY_S:
                so_far = {"training": dict(history), "notes": notes}
                save_checkpoint(Detector(weights_of(network), backbone, pixel_size_um, so_far))
                saved_at = time.monotonic()
            progress(int(_TRAINED * min(spent, 1)), _TOTAL)

    def cells_in(example: Example, device: str) -> list[Instance]:
        return mask_rcnn.cells_in(network.to(device), example.fringes, _LEAST_SCORE)

    found = []
    for number, example in enumerate(validation):
        progress(_TRAINED + (_TOTAL - _TRAINED) * number // len(validation), _TOTAL)
        found.append(run_network(partial(cells_in, example), "auto"))
    truth = [example.cells for example in validation]
    record = {
        "training": history,
        "scores": {of: asdict(agreement(found, truth, of)) for of in ("boxes", "masks")},
        "notes": notes,
    }
    return Detector(weights_of(network), backbone, pixel_size_um, record)


def _initial_network(start: str | Path, notes: list[str]) -> tuple[Any, str, str]:
    """The network to train, the name of its backbone, and a description of its weights."""
    if isinstance(start, Path):
        weights = load_weights(start)
        if isinstance(weights, Detector):
            return mask_rcnn.network_of(weights), weights.backbone, weights.title
        with about(start):
            named = Detector(weights, "resnet50", 1.0, path=start)
            return mask_rcnn.resnet_network(weights), "resnet50", named.title
    if start != "none":
        try:
            coco = mask_rcnn.COCO.get_state_dict(progress=False, check_hash=True, weights_only=True)
            return mask_rcnn.resnet_network(coco), "resnet50", "COCO"
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            folder = Path(torch.hub.get_dir()) / "checkpoints"
            lack = f"The COCO weights could not be had ({str(error).partition('. ')[0] or 'empty'})"
            remedy = f"To use them, put a copy of {mask_rcnn.COCO.url} into {folder}."
            if start == "coco":
                raise HolotomoError(f"{lack}. {remedy} Or choose the start 'none'.") from error
            notes.append(f"{lack}, so a small network learnt from scratch. {remedy}")
    return mask_rcnn.small_network(), "small", "none"


def _train(
    network: Any,
    rate: float,
    examples: Sequence[Example],
    seconds: float,
    steps: int,
    history: dict[str, Any],
) -> Iterator[float]:
    """Yield the share of the budget that is used after each step, and update `history`."""
    first, earlier_s = history["steps"], history["seconds"]
    device, early = network_device(), Crops(examples, seed=2 * first)
    # Uncorrected frames teach the very mistakes that were corrected, so training ends without them.
    corrected = [each for each in examples if each.corrected]
    enough = sum(len(each.cells) for each in corrected) >= _ENOUGH_CORRECTED
    late = Crops(corrected, seed=2 * first + 1) if enough else early
    trainable = [each for each in network.to(device).train().parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(trainable, rate, weight_decay=0.02, fused=True)
    began, step = time.monotonic() - earlier_s, first
    spent = max(first / steps, earlier_s / seconds)

    def learning_rates() -> Iterator[float]:
        # The rate falls with whichever budget runs out first, so it ends low on any computer.
        while spent < 1:
            yield rate * min(1, (step - first + 1) / 30) * cosine_decay(spent, 1)

    def batch_loss() -> torch.Tensor:
        crops = early if spent < 0.4 else late
        images, masks = zip(*(crops() for _ in range(_BATCH)), strict=True)
        losses = network(
            [torch.tensor(image, device=device) for image in images],
            [_target(torch.tensor(mask, device=device)) for mask in masks],
        )
        return torch.stack([*losses.values()]).sum()

    for _ in train_steps(
        [optimiser],
        batch_loss,
        learning_rates(),
        max_gradient_norm=5,
        divergence_message="Training broke down. Choose other weights to start from, or none.",
    ):
        step += 1
        spent = max(step / steps, (time.monotonic() - began) / seconds)
        history.update(steps=step, seconds=round(time.monotonic() - began, 1), device=device)
        yield spent


def _target(masks: torch.Tensor) -> dict[str, torch.Tensor]:
    spans = [masks.any(dim=axis).byte() for axis in (1, 2)]  # along x, then along y
    first = [span.argmax(dim=1) for span in spans]
    end = [span.shape[1] - span.flip(1).argmax(dim=1) for span in spans]
    boxes = torch.stack([*first, *end], dim=1).float()
    return {"boxes": boxes, "labels": boxes.new_ones(len(boxes)).long(), "masks": masks.byte()}
