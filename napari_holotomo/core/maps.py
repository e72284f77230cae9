"""Phase maps: the result of holography, and the input of tomography."""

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

    def __len__(self) -> int:
        return len(self.phase)

    @property
    def classical_frames(self) -> list[int]:
        """The frames that got the classical result, because the network's failed its check."""
        return list(self.settings.get("classical_frames", []))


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
