"""Detect and load phase maps that another program made."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.maps import PhaseMaps, recorded_fallbacks
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.frames import Frames, check_loadable

_LARGEST_PHASE_RAD = 100.0


def holds_phase(frames: Frames) -> bool:
    """Whether frames that the file does not describe are phase maps or complex fields."""
    if frames.dtype.kind == "c":
        return True
    if frames.dtype.kind != "f" or frames.is_colour:
        return False
    from napari_holotomo.holography.carrier import has_fringes

    chosen = np.unique(np.linspace(0, len(frames) - 1, 3).astype(int))
    samples = []
    for index in chosen:
        with suppress(HolotomoError):  # whoever needs a damaged frame will hear of it
            samples.append(np.nan_to_num(frames[index], posinf=0, neginf=0))
    return any(map(_looks_like_phase, samples)) and not any(map(has_fringes, samples))


def _looks_like_phase(frame: np.ndarray) -> bool:
    """Whether it shows a smooth object of a few radians on a background near zero."""
    frame = frame.astype(float)
    span = np.ptp(frame)
    if not 0 < span < _LARGEST_PHASE_RAD or edge_level(frame) > min(1.0, 0.2 * span):
        return False
    if np.diff(frame).std() > frame.std():  # noise alone gives √2
        return False
    levels = np.unique(frame)
    steps = np.diff(levels) / np.diff(levels).min()
    counted = steps.sum() < 2**16 and np.abs(steps - np.rint(steps)).max() < 0.02
    return not (counted and levels[0] >= 0)  # a camera's counts, perhaps rescaled


def edge_level(frame: np.ndarray) -> float:
    """The median of the outermost pixels, which mostly show the background."""
    return float(np.median(np.concatenate([frame[0], frame[-1], frame[:, 0], frame[:, -1]])))


def load_phase(
    contents: Contents, indices: Sequence[int], optics: Optics, progress: Progress
) -> PhaseMaps:
    """The chosen frames as unwrapped phase maps."""
    frames, amplitudes, references = contents.frames, contents.amplitude, contents.reference
    if amplitudes is not None and amplitudes.shape != frames.shape:
        raise HolotomoError(
            f"The amplitude has the shape {amplitudes.shape} and the phase {frames.shape}. "
            "Save one amplitude map for each phase map."
        )
    is_field = frames.dtype.kind == "c"
    shape = (len(indices), *frames.shape[1:])
    check_loadable(shape, np.complex64)
    phase = np.empty(shape, np.float32)
    amplitude = np.empty_like(phase) if is_field or amplitudes is not None else None
    for row, index in enumerate(indices):
        frame = frames[index]
        if references is not None:
            background = references[index if len(references) > 1 else 0]
            with np.errstate(divide="ignore", invalid="ignore"):
                frame = frame / background if is_field else frame - background
        if not np.isfinite(frame).all():
            raise HolotomoError(
                f"Frame {index} holds NaN or infinite values. Repair that frame or leave it out."
            )
        if amplitude is not None:
            amplitude[row] = np.abs(frame) if amplitudes is None else amplitudes[index]
        if is_field:
            frame = np.angle(frame)
        phase[row] = _unwrapped(frame) if is_field or _is_wrapped(frame) else frame
        progress(row + 1, len(indices))
    record = contents.provenance
    focus_um = np.array(record["focus_um"], float)[list(indices)] if "focus_um" in record else None
    settings = dict(record.get("settings", {}))
    fallen = recorded_fallbacks(settings, [i % len(frames) for i in indices], shape[1:])
    return PhaseMaps(phase, optics, amplitude, focus_um, settings, fallen)


def _is_wrapped(phase: np.ndarray) -> bool:
    jump = max(np.abs(np.diff(phase, axis=axis)).max() for axis in (0, 1))
    return bool(np.ptp(phase) <= 2 * np.pi + 1e-3 and jump > 1.8 * np.pi)


def _unwrapped(wrapped: np.ndarray) -> np.ndarray:
    from skimage.restoration import unwrap_phase

    phase = unwrap_phase(np.angle(np.exp(1j * wrapped)), rng=0)
    return phase - edge_level(phase)  # a field's overall phase is arbitrary
