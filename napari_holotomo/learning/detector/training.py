"""Training a Mask R-CNN. Importing this loads torch."""

import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.progress import Progress
from napari_holotomo.learning.can.inference import weights_of
from napari_holotomo.learning.detector import network as mask_rcnn
from napari_holotomo.learning.detector.examples import Crops, Example
from napari_holotomo.learning.detector.files import Detector, load_weights
from napari_holotomo.learning.detector.instances import agreement
from napari_holotomo.learning.device import network_device

_BATCH = 4
_LEARNING_RATES = {"small": 3e-3, "resnet50": 1e-4}
_LEAST_SCORE = 0.05
_ENOUGH_CORRECTED = 100  # cells; fewer would be learnt by heart
_TRAINED, _TOTAL = 950, 1000
_KEEP_EVERY_S = 20.0


def fit(
    training: Sequence[Example],
    validation: Sequence[Example],
    pixel_size_um: float,
    start: str | Path | Detector,
    minutes: float,
    steps: int,
    progress: Progress,
    keep: Callable[[Detector], None] = lambda unfinished: None,
) -> Detector:
    """Until `steps` or `minutes` are spent. The held-out frames are seen once, for the AP.

    `keep` is given the unfinished detector now and then. As `start`, that goes on where it was.
    """
    notes: list[str] = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        if isinstance(start, Detector):
            network, backbone = mask_rcnn.network_of(start), start.backbone
            course, notes = dict(start.record["training"]), start.record["notes"]
        else:
            network, backbone, started_from = _starting(start, notes)
            course = {"started_from": started_from, "steps": 0, "seconds": 0.0}
        progress(0, _TOTAL)
        kept_at, rate = time.monotonic(), _LEARNING_RATES[backbone]
        for spent in _train(network, rate, training, 60 * minutes, steps, course):
            if time.monotonic() - kept_at >= _KEEP_EVERY_S:
                so_far = {"training": dict(course), "notes": notes}
                keep(Detector(weights_of(network), backbone, pixel_size_um, so_far))
                kept_at = time.monotonic()
            progress(int(_TRAINED * min(spent, 1)), _TOTAL)
    found = []
    for number, example in enumerate(validation):
        progress(_TRAINED + (_TOTAL - _TRAINED) * number // len(validation), _TOTAL)
        found.append(mask_rcnn.cells_in(network, example.fringes, _LEAST_SCORE))
    truth = [example.cells for example in validation]
    record = {
        "training": course,
        "scores": {of: asdict(agreement(found, truth, of)) for of in ("boxes", "masks")},
        "notes": notes,
    }
    return Detector(weights_of(network), backbone, pixel_size_um, record)


def _starting(start: str | Path, notes: list[str]) -> tuple[Any, str, str]:
    """The network, its backbone, and its start in words."""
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
    course: dict[str, Any],
) -> Iterator[float]:
    """After each step, the share of the budget that is spent. It keeps `course` up to date."""
    first, earlier_s = course["steps"], course["seconds"]
    device, early = network_device(), Crops(examples, seed=2 * first)
    # Uncorrected frames teach the very mistakes that were corrected, so training ends without them.
    corrected = [each for each in examples if each.corrected]
    enough = sum(len(each.cells) for each in corrected) >= _ENOUGH_CORRECTED
    late = Crops(corrected, seed=2 * first + 1) if enough else early
    learning = [each for each in network.to(device).train().parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(learning, rate, weight_decay=0.02, fused=True)
    began, step = time.monotonic() - earlier_s, first
    spent = max(first / steps, earlier_s / seconds)
    while spent < 1:
        # The rate falls with whichever runs out first, so a slow computer ends settled too.
        share = min(1, (step - first + 1) / 30) * math.cos(math.pi / 2 * spent) ** 2
        optimizer.param_groups[0]["lr"] = rate * share
        crops = early if spent < 0.4 else late
        images, masks = zip(*(crops() for _ in range(_BATCH)), strict=True)
        losses = network(
            [torch.tensor(image, device=device) for image in images],
            [_target(torch.tensor(mask, device=device)) for mask in masks],
        )
        if not (loss := torch.stack([*losses.values()]).sum()).isfinite():
            raise HolotomoError("Training broke down. Choose other weights to start from, or none.")
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learning, 5)
        optimizer.step()
        step += 1
        spent = max(step / steps, (time.monotonic() - began) / seconds)
        course.update(steps=step, seconds=round(time.monotonic() - began, 1), device=device)
        yield spent


def _target(masks: torch.Tensor) -> dict[str, torch.Tensor]:
    spans = [masks.any(dim=axis).byte() for axis in (1, 2)]  # along x, then along y
    first = [span.argmax(dim=1) for span in spans]
    end = [span.shape[1] - span.flip(1).argmax(dim=1) for span in spans]
    boxes = torch.stack([*first, *end], dim=1).float()
    return {"boxes": boxes, "labels": boxes.new_ones(len(boxes)).long(), "masks": masks.byte()}
