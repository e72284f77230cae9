"""Detect whether frames are off-axis or in-line holograms, phase maps or pictures."""

from contextlib import suppress

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.holography.carrier import find_sideband, has_fringes
from napari_holotomo.inline.background import normalised
from napari_holotomo.inline.locate import has_rings
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.workflows.kinds import IN_LINE, OFF_AXIS, PHASE, PICTURES

_LOOKED_AT_PX = 1280  # the middle of a larger frame
_PICTURE_PX = 256
_LEAST_VISIBILITY = 0.12  # real off-axis holograms have 0.2 or more
_MOST_GLASS = 0.3  # the visibility of fringes between uncoated faces is far less


def kind_of(recording: Recording) -> str:
    """Small frames with neither fringes nor rings are pictures of cells, if there are several."""
    if recording.kind == "phase":
        unsure = [] if recording.states_kind else _some_frames(recording, 3)
        return IN_LINE if unsure and all(map(_is_contrast, unsure)) else PHASE
    frames = _some_frames(recording, 3)
    if not frames or any(map(_is_off_axis, frames)):  # that route names a damaged frame
        return OFF_AXIS
    if len(recording) == 1 or max(recording.frames.shape[1:]) > _PICTURE_PX:
        return IN_LINE
    rings = [has_rings(normalised(frame)) for frame in _some_frames(recording, 7)]
    return IN_LINE if np.mean(rings) > 0.4 else PICTURES


def shows_holograms(recording: Recording) -> bool:
    """Whether fringes or rings are seen. Unlike in `kind_of`, a frame's size proves nothing."""
    if (kind := kind_of(recording)) != IN_LINE:
        return kind == OFF_AXIS
    return any(_shows_rings(normalised(frame)) for frame in _some_frames(recording, 3))


def check_kind(kind: str | None, *allowed: str) -> None:
    if kind is not None and kind not in allowed:
        raise HolotomoError(f"There is no kind {kind!r}. Choose {' or '.join(allowed)}.")


def _some_frames(recording: Recording, count: int) -> list[np.ndarray]:
    middle = tuple(
        slice(max(0, (n - _LOOKED_AT_PX) // 2), (n + _LOOKED_AT_PX) // 2)
        for n in recording.frames.shape[1:]
    )
    frames = []
    for index in np.unique(np.linspace(0, len(recording) - 1, count).astype(int)):
        with suppress(HolotomoError):
            frames.append(recording.frames[index][middle])
    return [
        np.where(finite, frame, np.median(frame[finite]))
        for frame in frames
        if (finite := np.isfinite(frame)).mean() > 0.9
    ]


def _is_off_axis(frame: np.ndarray) -> bool:
    """A laser also draws straight fringes on an in-line hologram, from any cover glass."""
    if not has_fringes(frame):
        return False
    frame, band = frame.astype(np.float32), find_sideband(frame)
    reach = min(np.hypot(band.fy, band.fx) / 4, 0.06)
    swing = 2 * float(np.median(_in_band(frame, band.fy, band.fx, reach)))
    if swing > _MOST_GLASS * frame.mean():
        return True
    hologram = normalised(frame)
    is_faint = swing < _LEAST_VISIBILITY * frame.mean()
    if not (is_faint and swing**2 / 2 < 0.6 * (frame - ndimage.uniform_filter(frame, 64)).var()):
        # Off axis, a cell bends the fringes, so more is left of them than of its rings beside them.
        along, across = (
            _in_band(hologram - 1, *centre, reach).max()
            for centre in ((band.fy, band.fx), (band.fx, -band.fy))
        )
        if along > 2 * across:
            return True
    return not _shows_rings(hologram)


def _shows_rings(hologram: np.ndarray) -> bool:
    """In a crowded frame the weightiest object may be a clump, so parts of it are asked too."""
    tops, lefts = (range(0, n - _PICTURE_PX + 1, _PICTURE_PX) for n in hologram.shape)
    parts = [hologram[y : y + _PICTURE_PX, x : x + _PICTURE_PX] for y in tops for x in lefts]
    return has_rings(hologram) or sum(map(has_rings, parts[:: 1 + len(parts) // 7])) > 1


def _in_band(frame: np.ndarray, fy: float, fx: float, reach: float) -> np.ndarray:
    """The amplitude, all over the frame, of the waves around this frequency."""
    bins = (
        (round(f * n) + np.arange(-round(reach * n), round(reach * n) + 1)) % n
        for f, n in zip((fy, fx), frame.shape, strict=True)
    )
    band = scipy.fft.fft2(frame, norm="forward")[np.ix_(*bins)]
    return np.abs(scipy.fft.ifft2(band, norm="forward"))


def _is_contrast(frame: np.ndarray) -> bool:
    """Whether floats around zero are a hologram less its background, and no map of phase.

    Rings are as much bright as dark, while a cell delays the light all over.
    """
    contrast = frame - np.median(frame)
    strong = contrast[np.abs(contrast) > 0.07 * np.abs(contrast).max()]
    return bool(strong.sum() < 0.8 * np.abs(strong).sum()) and _shows_rings(normalised(frame))
