"""What ties stored labels to an RT-DC measurement."""

import hashlib
from typing import Any

import numpy as np
from dclab import definitions

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.rtdc.reader import ONLINE
from napari_holotomo.io.store.database import Growth

# Stored labels depend on these lists and on `fingerprint`: never change them. They hold what an
# instrument measures, and nothing that a later program adds to a file, such as labels or scores.
_MEASURED = (
    *("frame", "pos_x", "pos_y", "size_x", "size_y", "area_cvx", "area_msd", "area_um"),
    *("circ", "deform", "bright_avg", "fl1_max", "fl2_max", "fl3_max"),
)
PICTURES = ("image", "qpi_oah", "qpi_pha")


def stored_scalars(dataset: Any) -> list[str]:
    """The file's own scalar features, or those of its basins if it has none."""
    for names in (dataset.features_innate, dataset.features_basin):
        if scalars := [name for name in names if definitions.scalar_feature_exists(name)]:
            return scalars
    return []


def fingerprint(dataset: Any, count: int, images: int | None = None) -> str:
    """A hash of sampled values, so it ignores the file's name, metadata and compression.

    With a smaller `count`, and the `images` of that time, it is that of the file's beginning.
    """
    digest = hashlib.sha256(f"rtdc {count}".encode())
    own = dataset.features_innate
    names = [name for name in _MEASURED if name in own]
    pictures = [name for name in PICTURES if name in own and len(dataset[name]) and images != 0]
    if not names and not pictures:
        names = [name for name in _MEASURED if name in dataset.features_basin]
        names = names or sorted(stored_scalars(dataset))
    for name in names:
        stored = getattr(dataset[name], "h5ds", dataset[name])  # to read the samples alone
        for start in np.unique(np.linspace(0, max(0, count - 256), 16).astype(int)):
            values = np.asarray(stored[start : min(start + 256, count)], "<f4")
            digest.update(name.encode() + np.nan_to_num(values).tobytes())
    if dataset.format == "hdf5":  # the older format's video decodes differently on other systems
        for name in pictures[:1]:
            last = min(count if images is None else images, len(dataset[name])) - 1
            for event in (0, last // 2, last):
                digest.update(np.nan_to_num(np.asarray(dataset[name][event], "<f4")).tobytes())
    return digest.hexdigest()[:32]


def growth(dataset: Any, count: int) -> Growth:
    """The run and its first event stay the same while a file is being recorded."""
    run = dataset.config["experiment"].get("run identifier", "")
    start = hashlib.sha256(f"{run} {fingerprint(dataset, 1, 0)}".encode()).hexdigest()[:32]
    lengths = (len(dataset[name]) for name in PICTURES if name in dataset.features_innate)
    images = min(count, next(filter(None, lengths), 0))

    def earlier(events: int, pictured: int) -> str | None:
        return fingerprint(dataset, events, pictured) if events <= count else None

    return Growth(start, (count, images), earlier)


def check_identity(dataset: Any, absent: list[str]) -> None:
    """Labels made while the basin that identifies the events is away would be lost with it back."""
    files = [name for name in absent if name != ONLINE]
    known = {*dataset.features_innate, *dataset.features_basin}
    if files and known.isdisjoint(_MEASURED + PICTURES):
        raise HolotomoError(
            f"Its events are kept in another file (a basin), which is missing: {files[0]}. Put "
            "that file in the same folder."
        )
