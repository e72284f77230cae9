"""The background (the empty channel), estimated from a range of frames.

Walls and stuck debris are in every frame, so they are part of the scene and never found as cells.
"""

from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.sampling import spread
from napari_holotomo.flow.blobs import label_blobs, with_faint_cells
from napari_holotomo.flow.probe import Probe, aligned
from napari_holotomo.holography.frames import reference_frames

_MOST_SAMPLES, _FEWEST_SAMPLES = 24, 9
_SAMPLE_BYTES = 250e6
_CLEAR_CHANGE = 0.22  # of the field, about radians: any object that makes it counts
_FAINTEST = 0.07  # the change that counts for an object with a cell's size and shape


class Scene:
    """The background of a range of frames, against which cells are found.

    `holograms`, from about these `times`, serve as references where they are not `occupied`.
    `labels` holds the blobs in the sampled frames, whose numbers are `indices`. Frames that an
    `earlier` scene holds are shared with it.
    """

    def __init__(
        self,
        frames: Any,
        stretch: range,
        probe: Probe,
        reference: Any = None,
        earlier: "Scene | None" = None,
    ) -> None:
        self.probe = probe
        frame_bytes = np.prod(frames.shape[1:]) * np.dtype(frames.dtype).itemsize
        count = int(np.clip(_SAMPLE_BYTES // frame_bytes, _FEWEST_SAMPLES, _MOST_SAMPLES))
        known = {}
        if earlier is not None and reference is None:
            known = dict(zip(earlier.indices, earlier.holograms, strict=True))
        samples = {}
        for index in _uneven_sample(stretch, count):
            with suppress(HolotomoError):  # one bad frame never stops a run
                samples[index] = known[index] if index in known else np.asarray(frames[index])
        good, fields = _agreeing([probe(hologram) for hologram in samples.values()])
        self.indices: list[int] = [list(samples)[i] for i in good]
        self.holograms: list[np.ndarray] = [samples[index] for index in self.indices]
        if reference is None:
            self._field = _most_common_values(fields)
        else:
            empty = reference_frames(reference, frames.shape[1:])
            self.holograms = list(empty.read(spread(len(empty), count)))
            self._field = _aligned_reference(probe(self.holograms[0]), fields[0])
        self._scale = np.maximum(np.abs(self._field), 0.7 * np.median(np.abs(self._field)))
        # Where the scene itself is restless, as on a wall's edge, more change is needed.
        changes = np.abs(fields - self._field) / self._scale
        noise = np.sort(changes, axis=0)[len(fields) // 4]
        restless = np.minimum(5 * noise, 0.6 if reference is not None else 9)
        above_noise = np.maximum(restless, 6 * np.median(noise))
        self._least = np.maximum(above_noise, _CLEAR_CHANGE)
        self._least_faint = np.maximum(above_noise, _FAINTEST)
        self.labels = [self._blobs(change) for change in changes]
        if reference is None:  # specks too small for a blob would spoil a reference too
            self.times: list[float] = list(self.indices)
            seen = (np.array(self.labels) > 0) | (changes > 2.5 * self._least)
            near = ndimage.uniform_filter(seen.astype(np.float32), (0, 5, 5))
            self.occupied = near > near.min(axis=0) + 0.01  # or emptiest, where none is empty
        else:
            self.times = np.linspace(stretch.start, stretch.stop, len(self.holograms)).tolist()
            self.occupied = np.zeros((len(self.holograms), *probe.shape), bool)

    def find(self, frame: np.ndarray) -> np.ndarray | None:
        """The blobs' labels on the probe's grid, or None for a frame with no fringes."""
        if (field := _aligned_if_finite(self.probe(frame), self._field)) is None:
            return None
        return self._blobs(np.abs(field - self._field) / self._scale)

    def _blobs(self, change: np.ndarray) -> np.ndarray:
        if not (change > self._least_faint).any():
            return np.zeros(change.shape, np.int32)
        strength = with_faint_cells(change / self._least, change / self._least_faint, self.probe)
        return label_blobs(strength, self.probe)


def _uneven_sample(stretch: range, count: int) -> list[int]:
    """One frame from each part, unevenly spaced, so that regular cells are not in all of them.

    Parts are counted from frame 0, so stretches of one length share the frames where they overlap.
    """
    count = min(count, len(stretch))
    stop = stretch.stop * count // len(stretch)
    edges = [part * len(stretch) // count for part in range(stop - count, stop + 1)]
    parts = enumerate(pairwise(edges), start=stop - count)
    return [first + int(part * 0.618034 % 1 * (last - first)) for part, (first, last) in parts]


def _aligned_reference(reference: np.ndarray, frame: np.ndarray) -> np.ndarray:
    size = np.median(np.abs(frame)) / max(np.median(np.abs(reference)), 1e-30)
    if (field := aligned(reference * size, frame)) is None:
        raise HolotomoError(
            "The reference has other fringes than the video. Record it with the same alignment, "
            "or leave it out: the video's own frames show the empty channel."
        )
    return field


def _aligned_if_finite(field: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    return aligned(field, other) if np.isfinite(field).all() else None


def _agreeing(fields: list[np.ndarray]) -> tuple[list[int], np.ndarray]:
    """Which fields have the same fringes as most, and those fields aligned."""
    usable = [field for field in fields if np.isfinite(field).all() and field.any()]
    for anchor in spread(len(usable), 5):
        found = [_aligned_if_finite(field, usable[anchor]) for field in fields]
        good = [i for i, field in enumerate(found) if field is not None]
        if 2 * len(good) > len(usable):
            return good, np.array([found[i] for i in good], np.complex64)
    raise HolotomoError(
        "The frames have no steady background: their fringes differ nearly everywhere. Use a "
        "video from a fixed camera, in which most of the channel is empty."
    )


def _most_common_values(fields: np.ndarray) -> np.ndarray:
    """The most common value at each point. That is the background, as cells keep changing."""
    result = fields.mean(axis=0)
    busy = np.abs(fields - result).max(axis=0) > _FAINTEST * np.median(np.abs(result))
    for part in np.array_split(np.flatnonzero(busy), 1 + busy.sum() // 4096):
        values = fields.reshape(len(fields), -1)[:, part].T
        gaps = np.abs(values[:, :, None] - values[:, None])
        width = np.sort(gaps, axis=2)[:, :, len(fields) // 3]
        rows, best = np.arange(len(part)), width.argmin(axis=1)
        close = gaps[rows, best] <= 2 * width[rows, best, None]
        result.flat[part] = (values * close).sum(axis=1) / close.sum(axis=1)
    return result
