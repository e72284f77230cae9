"""The steps from holograms to phase, bound to one recording's sideband and reference."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.arrays import (
    Array,
    angle,
    batches,
    constant,
    like,
    namespace,
    to_numpy,
)
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.sampling import spread
from napari_holotomo.holography.background import Background, BackgroundFitter, lit_part
from napari_holotomo.holography.carrier import Sideband, camera_noise_rad
from napari_holotomo.holography.demodulate import Demodulator
from napari_holotomo.holography.denoise import Denoiser
from napari_holotomo.holography.frames import Frames
from napari_holotomo.holography.propagate import Propagator
from napari_holotomo.holography.reference import Patchwork, divide, divide_by_patchwork, mean_field
from napari_holotomo.holography.saturation import beyond_repair, restore_crests
from napari_holotomo.holography.unwrap import unwrap
from napari_holotomo.learning.device import CPU, Device

NOISY_RAD = 0.02  # frames with more phase noise than this are denoised
_BATCH_PX = 110_000  # map pixels that fit in the processor's cache
_MAX_KEPT_PX = 4_000_000
_MAX_REFERENCES = 16
_LOST_AMPLITUDE = 0.15  # of the background's


@dataclass(frozen=True)
class Flattened:
    """Phase and amplitude relative to the background, `(frame, y, x)`."""

    phase: Array
    amplitude: Array
    background: Background
    denoised: np.ndarray


class Steps:
    """The operations that turn holograms into fields, and focused fields into phase."""

    def __init__(
        self,
        holograms: Frames,
        reference: Frames | list[Patchwork] | None,
        sideband: Sideband,
        optics: Optics,
        device: Device = CPU,
    ) -> None:
        self.device = device
        self.holograms, self.reference, self.sideband = holograms, reference, sideband
        self.demodulate = Demodulator(holograms.shape, sideband)
        shape = self.demodulate.map_shape
        pixel_um = optics.pixel_size_um and optics.pixel_size_um * self.demodulate.binning
        self.optics = Optics(pixel_size_um=pixel_um).over(optics)
        self.propagate = Propagator(shape, self.optics)
        self.fitter = BackgroundFitter(shape)
        self.band = sideband.radius * self.demodulate.binning  # in cycles per map pixel
        self.denoise = Denoiser(shape, self.band)
        self._clipped: set[int] = set()  # the frames read so far that had many saturated pixels
        self._kept: dict[int, Array] = {}  # raw fields by frame, which are wanted again soon
        self._last: dict[int, Array] = {}  # so is, often, a hologram that was read alone
        # The field of the empty microscope; None where each hologram has its own reference.
        self.wavefront: np.ndarray | None = np.ones(shape, np.complex64)
        if isinstance(reference, Frames) and not len(reference) == len(holograms) > 1:
            mean = self._mean_reference(reference)
            self.wavefront = mean * self.keep_to_light(mean)
        elif reference is not None:
            self.wavefront = None

    def keep_to_light(self, field: np.ndarray) -> np.ndarray:
        """Exclude the field's unlit part from the background fit. Returns the lit mask."""
        if (lit := lit_part(np.abs(field))) is None:
            return np.ones_like(field)
        self.fitter = BackgroundFitter(self.fitter.shape, lit=lit)
        return lit.astype(field.dtype)

    def suit_fitter(self, fields: Array) -> None:
        """Choose the background's fitter for a recording with fields like these."""
        self.fitter = self.fitter.suited_to(unwrap(angle(fields), namespace(fields).abs(fields)))

    def twin(self) -> "Steps":
        """The same steps for the opposite sideband, whose fields are the conjugates of these."""
        twin = copy.copy(self)
        twin.sideband = self.sideband.twin()
        twin.demodulate = self.demodulate.twin()
        twin._kept, twin._last = (
            {index: namespace(field).conj(field) for index, field in fields.items()}
            for fields in (self._kept, self._last)
        )
        twin.wavefront = None if self.wavefront is None else self.wavefront.conj()
        return twin

    def fields(self, indices: Sequence[int]) -> Array:
        """These frames' fields in the camera's plane, with a background of about 1."""
        fields = self.raw_fields(indices)
        if self.wavefront is not None:
            return divide(fields, constant(self.wavefront, fields)[None, ...])[0]
        if isinstance(self.reference, Frames):
            return divide(fields, self.read(self.reference, indices))[0]
        assert self.reference is not None
        references = [self.reference[index] for index in indices]
        pieces = Frames([piece for each in references for piece in each.holograms], "background")
        return divide_by_patchwork(fields, references, self.read(pieces, range(len(pieces))))

    def raw_fields(self, indices: Sequence[int]) -> Array:
        """These holograms' fields, with the background still in them. Do not change them."""
        known = self._kept | self._last
        if missing := [index for index in indices if index not in known]:
            fields = self.read(self.holograms, missing)
            if len(indices) == 1:
                self._last = {indices[0]: fields}
            if len(missing) == len(indices):
                return fields
            known |= _by_frame(missing, fields)
        return namespace(known[indices[0]]).concat([known[index] for index in indices])

    def keep(self, indices: Sequence[int]) -> None:
        """Demodulate these holograms now and keep their fields, as far as memory allows."""
        kept_px = (len(self._kept) + len(indices)) * math.prod(self.demodulate.map_shape)
        if kept_px <= _MAX_KEPT_PX:
            self._kept |= _by_frame(indices, self.raw_fields(indices))

    def overexposed(self, index: int, defocus: float) -> np.ndarray | None:
        """Mask where, in focus, the light came from that this frame has clipped beyond repair."""
        if index not in self._clipped:
            return None
        places = beyond_repair(self.holograms.read([index])[0], self.sideband)
        if not len(places):
            return None
        lost = np.zeros(self.demodulate.map_shape, bool)
        lost[*(places * lost.shape // self.holograms.shape).T] = True
        field = self.fields([index])
        source = self.propagate(field * like(lost.astype(np.float32), field), np.array([defocus]))
        return np.abs(to_numpy(source)[0]) > _LOST_AMPLITUDE

    def flatten(self, fields: Array, harmless_rad: float = 0.0) -> Flattened:
        """Denoise unless the noise is harmless, unwrap, and take away the background."""
        xp, noise = namespace(fields), self.denoise.noise_rad(fields)
        is_noisy = noise > max(NOISY_RAD, harmless_rad)
        phase, amplitude = (
            xp.empty(fields.shape, dtype=xp.float32, device=fields.device) for _ in range(2)
        )
        for part in batches(fields, _BATCH_PX):
            clean = self._denoised(fields[part, ...], noise[part], is_noisy[part])
            amplitude[part, ...] = xp.abs(clean)
            phase[part, ...] = unwrap(angle(clean), amplitude[part, ...])
        phase, background = self.level_phase(phase)
        amplitude = self.level_amplitude(amplitude, background)
        return Flattened(phase, amplitude, background, is_noisy)

    def _denoised(self, fields: Array, noise: np.ndarray, is_noisy: np.ndarray) -> Array:
        if not is_noisy.any():
            return fields
        clean = self.denoise(fields, noise)
        if is_noisy.all():
            return clean
        return namespace(fields).where(like(is_noisy[:, None, None], fields), clean, fields)

    def level_phase(self, phase: Array) -> tuple[Array, Background]:
        """Take the background out of unwrapped phase, in place. It is 0 where no light reaches."""
        background = self.fitter.fit(phase)
        phase -= self.fitter.surface(background.coefficients, phase)
        if self.fitter.lit is not None:
            xp = namespace(phase)
            phase *= xp.astype(constant(self.fitter.lit, phase), xp.float32)
        return phase, background

    def level_amplitude(self, amplitude: Array, background: Background) -> Array:
        """Divide the amplitude by its mean outside the cells."""
        level = self.fitter.shrink(amplitude).mean((1, 2), where=background.clear, keepdims=True)
        return amplitude * like(1 / level, amplitude)

    def read(self, frames: Frames, indices: Sequence[int]) -> Array:
        """These frames' demodulated fields, with a mean amplitude of 1."""
        holograms, clipped = restore_crests(self.device.put(frames.read(indices)), self.sideband)
        if frames is self.holograms:
            self._clipped.update(indices[row] for row in clipped)
        fields = self.demodulate(holograms)
        # Fringes give a field that changes slowly; noise does not.
        xp, sample = namespace(fields), fields[:, ::5, :]
        size = xp.mean(xp.abs(sample), axis=(1, 2))
        lag = round(0.9 / self.band)
        lag = min(lag, (sample.shape[2] - 1) // 2)
        steps = sample[:, :, lag:] * xp.conj(sample[:, :, :-lag])
        bends = steps[:, :, lag:] * xp.conj(steps[:, :, :-lag])
        coherence = xp.mean(xp.real(bends) / (xp.abs(bends) + 1e-37), axis=(1, 2))
        if (blank := to_numpy((coherence < 0.12) | (size == 0))).any():
            raise HolotomoError(
                f"Frame {indices[int(np.argmax(blank))]} of the {frames.name} has no fringes, or "
                "other fringes than the rest. Use only frames recorded with the same alignment.",
                status="a frame has no fringes, or other fringes than the rest",
            )
        fields *= 1 / size[:, None, None]
        return fields

    def _mean_reference(self, reference: Frames) -> np.ndarray:
        indices = spread(len(reference), _MAX_REFERENCES)
        mean = mean_field(self.read(reference, [index]) for index in indices)
        # Its speckle and dust are in the holograms too, and must stay; its camera noise is not.
        noise_rad = camera_noise_rad(reference.read([0])[0], self.sideband) / len(indices) ** 0.5
        return to_numpy(self.denoise(mean, noise_rad))


def _by_frame(indices: Sequence[int], fields: Array) -> dict[int, Array]:
    return {index: fields[row : row + 1, ...] for row, index in enumerate(indices)}
