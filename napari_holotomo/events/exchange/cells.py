"""Cells that no RT-DC instrument measured, as an .rtdc file that DCscope and DCTag can show."""

import math
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError
from skimage.draw import polygon2mask

from napari_holotomo.events.base import Events
from napari_holotomo.events.sources.picture_features import main_object
from napari_holotomo.io.rtdc.writer import Contents, Stack

_DCLAB_NAMES = {
    "frame": "frame",
    "first_frame": "frame",
    "area_um2": "area_um",
    "dry_mass_pg": "qpi_dm",
    "mean_ri": "qpi_ri_avg",
    "volume_fl": "volume",
}


class _Shape(NamedTuple):
    packed_mask: np.ndarray
    area_px: float
    deformation: float


def cell_contents(events: Events) -> Contents:
    """Crops and tomograms' middle slices become 8-bit images, at the gallery's contrast."""
    channel, (black, white) = events.channel(), events.contrast()
    pixel_um, size = channel.pixel_size_um, channel.frames.shape[1:]
    shape_of = cache(partial(_shape, events))

    def image(event: int) -> np.ndarray:
        grey = (np.nan_to_num(channel.frames[event]) - black) / (white - black)
        return np.round(255 * grey.clip(0, 1)).astype(np.uint8)

    def mask(event: int) -> np.ndarray:
        bits = np.unpackbits(shape_of(event).packed_mask, count=math.prod(size))
        return bits.reshape(size).view(bool)

    def position_um(axis: int) -> np.ndarray:
        middle = (np.array(size) - 1) / 2
        centres = [events.centre(event) or middle for event in range(len(events))]
        return np.array(centres)[:, axis] * pixel_um

    scalars: dict[str, Callable[[], np.ndarray]] = {
        theirs: partial(events.__getitem__, ours)
        for ours, theirs in _DCLAB_NAMES.items()
        if ours in events
    }
    scalars["time"] = lambda: np.full(len(events), np.nan)  # unknown, but DCTag reads it
    contents = Contents(
        scalars,
        {"image": Stack(image, len(events)), "mask": Stack(mask, len(events))},
        _metadata(events),
        extras={name: events[name] for name in events.features},
        by_event={"deform": lambda event: shape_of(event).deformation},
    )
    if "phase" in events.channels:
        contents.stacks["qpi_pha"] = Stack(partial(_phase, events), len(events))
    if pixel_um:
        scalars |= {"pos_y": partial(position_um, 0), "pos_x": partial(position_um, 1)}
        if "area_um" not in scalars:
            contents.by_event["area_um"] = lambda event: shape_of(event).area_px * pixel_um**2
        contents.metadata["imaging"] = {"pixel size": pixel_um}
        if "qpi_pha" in contents.stacks:
            contents.metadata["qpi"] = {"pixel size proc": pixel_um}
    return contents


def _metadata(events: Events) -> dict[str, dict[str, Any]]:
    """The metadata that DCscope needs. It fails on a width of 0 or NaN, so unknown is -1."""
    changed = datetime.fromtimestamp(events.path.stat().st_mtime)
    return {
        "experiment": {
            "sample": events.path.stem,
            "run index": 1,
            "date": f"{changed:%Y-%m-%d}",
            "time": f"{changed:%H:%M:%S}",
        },
        "setup": {"chip region": "channel", "channel width": -1.0},
    }


def _phase(events: Events, event: int) -> np.ndarray:
    """The phase, resampled to the image's grid because DCscope draws one mask on both."""
    image, phase = events.channel(), events.channel("phase")
    if phase is image or not image.pixel_size_um or not phase.pixel_size_um:
        return phase.frames[event]
    step, size = image.pixel_size_um / phase.pixel_size_um, image.frames.shape[1:]
    corner = (np.subtract(phase.frames.shape[1:], 1) - step * np.subtract(size, 1)) / 2
    return ndimage.affine_transform(phase.frames[event], np.eye(2) * step, corner, size, order=1)


def _shape(events: Events, event: int) -> _Shape:
    """Where no cell is found, the mask is the whole image: DCscope fails on an empty one."""
    size = events.images.shape[1:]
    if (outline := events.outline(event)) is not None:
        mask = polygon2mask(size, outline)
    else:
        mask = main_object(np.nan_to_num(events.images[event]))
    try:
        hull = ConvexHull(np.argwhere(mask))
    except (QhullError, ValueError):  # no pixels, or all in one line
        return _Shape(np.packbits(np.ones(size, bool)), np.nan, np.nan)
    # As RT-DC defines it. In two dimensions, a hull's volume is its area, and its area its length.
    circularity = 2 * math.sqrt(math.pi * hull.volume) / hull.area
    return _Shape(np.packbits(mask), float(mask.sum()), 1 - circularity)
