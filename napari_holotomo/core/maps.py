"""Phase maps: the result of holography, and the input of tomography."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics


class PhaseMaps:
    """A stack of phase maps, with their amplitudes and optics.

    `len(maps)` is the number of frames.

    Parameters
    ----------
    phase
        Unwrapped phase in radians, as `(y, x)` or `(frame, y, x)`.
    optics
        The optics, with the pixel size of the maps, which may differ from the camera's.
    amplitude
        Amplitude relative to the background, in the shape of `phase`. The default is 1.
    focus_um
        The distance in µm by which each frame was refocused. The default is 0.
    settings
        A record of how the maps were made, which can be saved as JSON.
    classical_mask
        For phase from the neural network: True where the classical result stands in its place.
        It has the shape of `phase`.

    Attributes
    ----------
    phase, amplitude : numpy.ndarray
        Both are float32 `(frame, y, x)`.
    focus_um : numpy.ndarray
        One value for each frame. `reconstruct_phase` gives NaN if the optics are incomplete.

    Raises
    ------
    HolotomoError
        If an array is empty, complex or not finite, or its shape does not fit.
    """

    def __init__(
        self,
        phase: ArrayLike,
        optics: Optics | None = None,
        amplitude: ArrayLike | None = None,
        focus_um: ArrayLike | None = None,
        settings: dict[str, Any] | None = None,
        classical_mask: np.ndarray | None = None,
    ) -> None:
        self.phase = _checked_stack(phase, "phase")
        self.optics = optics or Optics()
        if amplitude is None:
            self.amplitude = np.broadcast_to(np.float32(1), self.phase.shape)
        else:
            self.amplitude = _checked_stack(amplitude, "amplitude")
        if self.amplitude.shape != self.phase.shape:
            raise HolotomoError(
                f"The amplitude has the shape {self.amplitude.shape} and the phase "
                f"{self.phase.shape}. Give one amplitude map for each phase map."
            )
        self.focus_um = np.full(len(self), 0.0 if focus_um is None else focus_um, dtype=float)
        self.settings = settings or {}
        self.classical_mask = classical_mask

    def __len__(self) -> int:
        return len(self.phase)

    @property
    def classical_frames(self) -> list[int]:
        """The frames in which the network failed its check, for one object or for all."""
        return list(self.settings.get("classical_frames", []))


def cell_methods(classical_mask: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """For each cell in the order of its number, "can" or "classical": whichever made most of it."""
    inside = outlines > 0
    _, cell, area_px = np.unique(outlines[inside], return_inverse=True, return_counts=True)
    return np.where(np.bincount(cell, classical_mask[inside]) > area_px / 2, "classical", "can")


def record_fallbacks(settings: dict[str, Any], maps: PhaseMaps, first_frame: int) -> None:
    """Add to a result's `settings` where these successive frames got the classical result.

    For a frame that fell back in part, `classical_areas` has the `[start, stop)` runs of those
    pixels in the flattened map.
    """
    if maps.classical_mask is None:
        return
    settings.setdefault("classical_frames", []).extend(maps.classical_frames)
    for frame, mask in enumerate(maps.classical_mask, first_frame):
        if mask.any() and not mask.all():
            edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False))
            settings.setdefault("classical_areas", {})[str(frame)] = edges.reshape(-1, 2).tolist()


def recorded_fallbacks(
    settings: dict[str, Any], frames: Sequence[int], shape: tuple[int, ...]
) -> np.ndarray | None:
    """The `classical_mask` of these frames of a saved result. None if no network made it."""
    if "classical_frames" not in settings:
        return None
    fallen, areas = set(settings["classical_frames"]), settings.get("classical_areas", {})
    mask = np.zeros((len(frames), math.prod(shape)), bool)
    for pixels, frame in zip(mask, frames, strict=True):
        if frame in fallen:
            for start, stop in areas.get(str(frame), [(0, None)]):
                pixels[start:stop] = True
    return mask.reshape(-1, *shape)


def _checked_stack(values: ArrayLike, name: str) -> np.ndarray:
    stack = np.asarray(values)
    if stack.dtype.kind not in "fiu":
        raise HolotomoError(
            f"The {name} must be real numbers, not {stack.dtype}. For a complex field, give its "
            "unwrapped angle as the phase and its modulus as the amplitude."
        )
    if stack.ndim not in (2, 3) or stack.size == 0:
        raise HolotomoError(f"The {name} has the shape {stack.shape}. Give it as (frame, y, x).")
    stack = stack.astype(np.float32, copy=False).reshape(-1, *stack.shape[-2:])
    finite = np.isfinite(stack).all(axis=(1, 2))
    if not finite.all():
        raise HolotomoError(
            f"The {name} of frame {np.argmin(finite)} holds NaN or infinite values. "
            "Repair that frame or leave it out."
        )
    return stack
