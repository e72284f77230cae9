"""What the subfolders of a folder of pictures mean: classes, or samples."""

from collections.abc import Sequence

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.tasks.steps import NONE
from napari_holotomo.io.listing import natural_key

CLASSES, SAMPLES = "classes", "samples"
TASK = "class"
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def subfolders_of(names: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The subfolders, and each picture's place among them. "train" and "test" are looked into."""
    paths = [name.split("/") for name in names]
    level = int(all(len(parts) > 2 and parts[0].casefold() in _SPLITS for parts in paths))
    found = sorted({parts[level] for parts in paths}, key=natural_key)
    places = {name: place for place, name in enumerate(found)}
    return found, np.array([places[parts[level]] for parts in paths])


def label_by_subfolder(events: Events) -> None:
    """Give each picture its subfolder's class. A label that it has already is kept."""
    classes, places = subfolders_of(events.names)
    if len(classes) < 2 or "/" not in events.names[0]:
        raise HolotomoError(
            f"{events.path}: It needs a subfolder for each of two or more classes, and no pictures "
            "beside them."
        )
    labels = events.labels(TASK, None if TASK in events.tasks else classes)
    if not labels.is_yes_no:
        labels.start(list(dict.fromkeys([*labels.classes, *classes])))
    if len(rows := np.flatnonzero(labels.indices == NONE)):
        labels.set(rows, np.array(classes, object)[places[rows]], "subfolder")
