"""Trains the bundled doublet model, on simulated events alone.

python -m scripts.pretrain.doublets \
    napari_holotomo/learning/classifier/bundled_doublets.safetensors
"""

import argparse
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_holotomo.classify.patches.cutting import prepare_many
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.simulate.rtdc_scenes import Scene, scenes
from napari_holotomo.simulate.rtdc_settings import (
    FAINT,
    PLAIN,
    REFINING,
    TRAINING,
    WAISTED,
    Settings,
)
from scripts.pretrain.doublet_training import fit

# With the sorting paper's pixels of 0.68 µm, a small cell 15 µm away would be out of sight.
PATCH = Preprocessing("brightfield", 36, 0.8, channel="image")
GAIN = 5.0


class Stage(NamedTuple):
    steps: int
    rate: float
    sets: tuple[tuple[Settings, int, int], ...]  # with the number of events, and their seed
    earlier: float = 0.0  # the share of the weights before, so that what they had learnt is kept


STAGES = (
    Stage(18_000, 6e-3, ((TRAINING, 216_000, 0),)),
    Stage(3000, 2e-3, ((TRAINING, 48_000, 1), (REFINING, 30_000, 2)), 0.5),
    Stage(
        11_000,
        3e-3,
        ((TRAINING, 72_000, 3), (REFINING, 24_000, 4), (PLAIN, 42_000, 5), (FAINT, 30_000, 6)),
        0.5,
    ),
    Stage(
        3500,
        1.5e-3,
        (
            *((TRAINING, 54_000, 3), (REFINING, 24_000, 4), (PLAIN, 36_000, 5)),
            *((FAINT, 15_000, 6), (WAISTED, 21_000, 7)),
        ),
        0.25,
    ),
)


def patches_of(events: Iterable[Scene], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Patches, cut as a measurement's are, and their targets."""
    patches = np.empty((count, PATCH.side_px, PATCH.side_px), np.float16)
    targets: list[float] = []
    for (_, pixel_um), group in itertools.groupby(
        events, lambda s: (s.image.shape, s.pixel_size_um)
    ):
        some = list(group)
        images, centres = np.array([s.image for s in some]), np.array([s.centre_px for s in some])
        cut = prepare_many(images, centres, pixel_um, PATCH)[0]
        patches[len(targets) : len(targets) + len(some)] = np.nan_to_num(cut).clip(-3, 3)
        targets += [scene.target for scene in some]
    return patches, np.array(targets, np.float32)


def pretrain(stages: Sequence[Stage], model: Classifier | None = None) -> Classifier:
    record = {
        "task": "doublet",
        "description": "Trained on simulated events only.",
        "coarsest_pixel_um": max(TRAINING.pixel_sizes_um),
        "stages": json_ready(stages),
    }
    for steps, rate, sets, earlier in stages:
        parts = [patches_of(scenes(settings, count, seed), count) for settings, count, seed in sets]
        examples = map(np.concatenate, zip(*parts, strict=True))
        weights = fit(*examples, GAIN, steps, rate, 0, model)
        if model is not None:
            weights = {
                name: np.array((1 - earlier) * new + earlier * model.weights[name], new.dtype)
                for name, new in weights.items()
            }
        model = Classifier(weights, "doublet", PATCH, record, GAIN)
    assert model is not None
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.parse_args().output.write_bytes(pretrain(STAGES).to_bytes())


if __name__ == "__main__":
    main()
