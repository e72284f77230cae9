"""The empty channel, learnt from a stretch of the recording, and the cells that differ from it.

Walls and stuck debris are in every frame, so they are part of the scene and never found as cells.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from napari_holotomo.errors import HolotomoError
from napari_holotomo.flow.probe import Probe, aligned
from napari_holotomo.holography.steps import spread

_MOST_SAMPLES, _FEWEST_SAMPLES = 24, 9
_SAMPLE_BYTES = 250e6
_FAINTEST = 0.22  # change of the field, about radians, that counts as a cell
_EIGHT = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Blob:
    """Something that is not the scene. `centre` `(y, x)` and `size` are in camera pixels."""

    label: int
    centre: np.ndarray
    size: np.ndarray
    area: int  # grid points
    at_edge: bool


class Scene:
    """Keeps a few whole frames, whose empty parts later serve as reference holograms."""

    def __init__(self, frames: Any, stretch: range, probe: Probe) -> None:
        self.probe = probe
        frame_bytes = np.prod(frames.shape[1:]) * np.dtype(frames.dtype).itemsize
        count = int(np.clip(_SAMPLE_BYTES // frame_bytes, _FEWEST_SAMPLES, _MOST_SAMPLES))
        holograms = []
        for index in spread(len(stretch), count):
            with suppress(HolotomoError):  # one bad frame never stops a run
                holograms.append(np.asarray(frames[stretch[index]]))
        self.holograms, fields = _agreeing(holograms, probe)
        self._field = _commonest(fields)
        self._scale = np.maximum(np.abs(self._field), 0.7 * np.median(np.abs(self._field)))
        # Where the scene itself is restless, as on a wall's edge, more change is needed.
        changes = np.abs(fields - self._field) / self._scale
        unrest = np.sort(changes, axis=0)[len(fields) // 3]
        self._least = np.maximum(_FAINTEST, np.maximum(4 * unrest, 5 * np.median(unrest)))
        self.labels = [self._label(change) for change in changes]
        self.occupied = [ndimage.binary_dilation(labels, _EIGHT, 2) for labels in self.labels]

    def find(self, frame: np.ndarray) -> tuple[np.ndarray, list[Blob]] | None:
        """The labels on the probe's grid and their blobs, or None for a frame with no fringes."""
        if (field := _usable(self.probe(frame), self._field)) is None:
            return None
        labels = self._label(np.abs(field - self._field) / self._scale)
        return labels, self.blobs(labels)

    def blobs(self, labels: np.ndarray) -> list[Blob]:
        blobs = []
        for label, box in enumerate(ndimage.find_objects(labels), start=1):
            if box is not None:
                points = np.argwhere(labels[box] == label) + np.array([s.start for s in box])
                at_edge = points.min() == 0 or (points.max(axis=0) + 1 == labels.shape).any()
                size = (np.ptp(points, axis=0) + 1) * self.probe.step
                centre = self.probe.to_px(points.mean(axis=0))
                blobs.append(Blob(label, centre, size, len(points), bool(at_edge)))
        return blobs

    def _label(self, change: np.ndarray) -> np.ndarray:
        # A cell's phase passes through whole turns, and its fringes through nothing: smooth first.
        seen = ndimage.uniform_filter(np.minimum(change / self._least, 2), 3, mode="nearest") > 1
        labels, _ = ndimage.label(seen, _EIGHT)
        for label, box in enumerate(ndimage.find_objects(labels), start=1):
            if (part := labels[box] == label).any():
                labels[box][ndimage.binary_fill_holes(part)] = label
        labels[np.bincount(labels.ravel())[labels] < 4] = 0
        return labels


def _usable(field: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    return aligned(field, other) if np.isfinite(field).all() else None


def _agreeing(holograms: list[np.ndarray], probe: Probe) -> tuple[list[np.ndarray], np.ndarray]:
    """The frames that have the same fringes as most, with their aligned fields."""
    fields = [probe(hologram) for hologram in holograms]
    for anchor in [field for field in fields if np.isfinite(field).all()][:4]:
        found = [_usable(field, anchor) for field in fields]
        good = [i for i, field in enumerate(found) if field is not None]
        if 2 * len(good) > len(fields):
            return [holograms[i] for i in good], np.array([found[i] for i in good], np.complex64)
    raise HolotomoError(
        "The frames have no steady background: their fringes differ nearly everywhere. Use a "
        "video from a fixed camera, in which most of the channel is empty."
    )


def _commonest(fields: np.ndarray) -> np.ndarray:
    """At each point, the value that recurs. A cell never repeats its own, however long it stays."""
    result = fields.mean(axis=0)
    busy = np.abs(fields - result).max(axis=0) > 0.5 * _FAINTEST * np.median(np.abs(result))
    for part in np.array_split(np.flatnonzero(busy), 1 + busy.sum() // 4096):
        values = fields.reshape(len(fields), -1)[:, part].T
        gaps = np.abs(values[:, :, None] - values[:, None])
        width = np.sort(gaps, axis=2)[:, :, len(fields) // 3]
        rows, best = np.arange(len(part)), width.argmin(axis=1)
        close = gaps[rows, best] <= 2 * width[rows, best, None]
        result.flat[part] = (values * close).sum(axis=1) / close.sum(axis=1)
    return result
