"""The patches that a network reads, from any events."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from napari_holotomo.classify.channels import (
    camera_pixels,
    channel_for,
    chosen_channel,
    has_outlines,
    shown_in,
)
from napari_holotomo.classify.patches.background import shows_channel
from napari_holotomo.classify.patches.cutting import prepare, prepare_many, step_of
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import thread_pool
from napari_holotomo.events.base import Events
from napari_holotomo.learning.classifier.designs import SORTER_PIXEL_UM, design_of
from napari_holotomo.learning.classifier.files import KINDS, Preprocessing

__all__ = ["prepare"]  # for those who make their own patches

# Alters an event's raw image, before anything else is done to it.
Disturb = Callable[[np.ndarray, int], np.ndarray]
_Batch = tuple[np.ndarray, np.ndarray, np.ndarray]

_BATCH_PX, _BLOCK_PX = 2_500_000, 600_000
_BATCHES_AHEAD = 3
_BETWEEN_REPORTS = 16  # events; each may have to be reconstructed
_CHANNEL_FIELD_UM = 36 * SORTER_PIXEL_UM  # so that a close neighbour is seen
_DEFAULT_SIDES_PX = 24, 48


def preprocessing_for(
    measurements: Events | Sequence[Events],
    architecture: str = "default",
    channel: str | None = None,
) -> Preprocessing:
    """Patches that hold nearly every cell of these measurements, unless the design fixes them."""
    every = [measurements] if isinstance(measurements, Events) else list(measurements)
    design, name = design_of(architecture), chosen_channel(every[0], architecture, channel)
    kind = shown_in(every[0], name)
    for events in every[1:]:
        if events.channels and kind not in (shown_in(events, own) for own in events.channels):
            raise HolotomoError(
                f"{events.path}: It has no {KINDS[kind]}, as {every[0].path.name} has. One model "
                "reads one kind of image, so train on these files apart."
            )
    names = [channel_for(events, Preprocessing(kind, 0, None, channel=name)) for events in every]
    pairs = list(zip(every, names, strict=True))
    pixels = [events.channel(own).pixel_size_um for events, own in pairs]
    if any(pixels) and not all(pixels):
        raise HolotomoError(
            f"{every[[bool(p) for p in pixels].index(False)].path}: It does not state its pixel "
            "size, as the other files do. Give it with --pixel-size for a recording, set "
            "it in an .rtdc file's metadata, or leave the file out."
        )
    masked = design.masked and all(has_outlines(events, own) for events, own in pairs)
    if design.side_px and design.pixel_size_um and kind == "brightfield" and all(pixels):
        return Preprocessing(kind, design.side_px, design.pixel_size_um, masked, channel=name)
    # Without pixel sizes, lengths are in the camera's pixels. The coarsest grid sets the detail.
    sizes = [size or camera_pixels(*pair) for pair, size in zip(pairs, pixels, strict=True)]
    field = max(_field_px(*pair) * size for pair, size in zip(pairs, sizes, strict=True))
    pixel = max(sizes)
    side = design.side_px or int(
        np.clip(8 * math.ceil(field / pixel / 8 - 0.2), *_DEFAULT_SIDES_PX)
    )
    # Fringes vanish in a small patch, and with them all that a hologram knows of phase.
    demodulated = kind == "hologram" and architecture != "four-block"
    # Resampling blurs, so a patch that nearly fits keeps the camera's pixels.
    slack = 1.6 if kind == "hologram" and not demodulated else 1.15
    if not (0.5 if design.side_px else 0) < field / pixel / side < slack:
        pixel = field / side
    size_um, step_px = (round(float(pixel), 6), 1.0) if all(pixels) else (None, float(pixel))
    return Preprocessing(kind, side, size_um, masked, step_px, name, demodulated)


def on_grid(preprocessing: Preprocessing, events: Events, channel: str) -> Preprocessing:
    """Convert `step_px` from camera pixels to this channel's pixels, as `prepare` needs it."""
    return replace(preprocessing, step_px=preprocessing.step_px / camera_pixels(events, channel))


def read_patches(
    events: Events,
    rows: np.ndarray | Sequence[int],
    preprocessing: Preprocessing,
    progress: Progress = no_progress,
    disturb: Disturb | None = None,
) -> np.ndarray:
    """float32 `(n, side, side)`, in the order of `rows`. All NaN for an event with no image."""
    return read_with_backgrounds(events, rows, preprocessing, progress, disturb)[0]


def read_with_backgrounds(
    events: Events,
    rows: np.ndarray | Sequence[int],
    preprocessing: Preprocessing,
    progress: Progress = no_progress,
    disturb: Disturb | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    side = preprocessing.side_px
    patches = np.full((len(rows), side, side), np.nan, np.float32)
    levels = np.full(len(rows), np.nan)
    for places, some, their_levels in _batches(events, rows, preprocessing, progress, disturb):
        patches[places], levels[places] = some, their_levels
    return patches, levels


def patch_blocks(
    events: Events, rows: np.ndarray, preprocessing: Preprocessing, progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places in `rows` and their patches, in blocks that are worth a call to a network.

    Events with no image are left out.
    """
    size = _BLOCK_PX // preprocessing.side_px**2
    waiting: list[tuple[np.ndarray, np.ndarray]] = []
    for places, patches, levels in _batches(events, rows, preprocessing, progress):
        if (there := np.isfinite(levels)).any():
            waiting.append((places[there], patches[there]))
        if sum(len(some) for some, _ in waiting) >= size:
            yield _together(waiting)
            waiting = []
    if waiting:
        yield _together(waiting)


def _together(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    places, patches = map(np.concatenate, zip(*parts, strict=True))
    return places, patches


def _batches(
    events: Events,
    rows: np.ndarray | Sequence[int],
    preprocessing: Preprocessing,
    progress: Progress = no_progress,
    disturb: Disturb | None = None,
) -> Iterator[_Batch]:
    """Places in `rows`, their patches and their backgrounds: a few at a time, in the file's order.

    Events beyond the last image are left out.
    """
    name = channel_for(events, preprocessing)
    channel, rows = events.channel(name), np.asarray(rows, np.int64)
    preprocessing = on_grid(preprocessing, events, name)
    with about(events.path):
        window = preprocessing.side_px * step_of(preprocessing, channel.pixel_size_um)
        if (outside := rows[(rows < 0) | (rows >= len(events))]).size:
            raise HolotomoError(f"There is no event {outside[0]}: the last is {len(events) - 1}.")
        if preprocessing.masked and not has_outlines(events, name):
            raise HolotomoError(
                "The model reads masked cells, and this has no masks or contours. Train on this "
                "file, or use a model of another architecture."
            )
    order = np.argsort(rows, kind="stable")
    order = order[rows[order] < len(channel.frames)]
    size = int(np.clip(_BATCH_PX // max(math.prod(channel.frames.shape[1:]), window**2), 1, 256))
    step = size if channel.frames.reads_runs else _BETWEEN_REPORTS

    def cut(places: np.ndarray, images: np.ndarray, centres: np.ndarray, outlines: list) -> _Batch:
        pixel_um = channel.pixel_size_um
        return places, *prepare_many(images, centres, pixel_um, preprocessing, outlines)

    cutting: deque[Future[_Batch]] = deque()
    with thread_pool(1) as pool:  # some batches are cut while the next is read
        for start in range(0, len(order), size):
            places = order[start : start + size]
            parts, outlines = [], []
            for first in range(0, len(places), step):
                progress(start + first, len(order))
                some = rows[places[first : first + step]]
                parts.append(channel.frames[some])
                if preprocessing.masked:
                    outlines += [events.outline(event, name) for event in some.tolist()]
            images, centres = np.concatenate(parts), events.centres(rows[places], name)
            if disturb:
                images = np.array(list(map(disturb, images, rows[places].tolist())))
            cutting.append(pool.submit(cut, places, images, centres, outlines))
            if len(cutting) > _BATCHES_AHEAD:
                yield cutting.popleft().result()
        for batch in cutting:
            yield batch.result()
    progress(len(order), len(order))


def _field_px(events: Events, name: str) -> float:
    channel = events.channel(name)
    if not shows_channel(channel.frames.shape):
        return max(events.crop_shape(name))
    field = max(shape := events.crop_shape(name))
    if shape == channel.frames.shape[1:]:  # the cells' sizes are unknown
        field = min(shape)
    if channel.pixel_size_um and shown_in(events, name) == "brightfield":
        return max(field, _CHANNEL_FIELD_UM / channel.pixel_size_um)
    return field
