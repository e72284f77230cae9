"""The steps from holograms to phase, bound to one recording's sideband and reference."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.errors import HolotomoError
from napari_holotomo.holography.arrays import Array, angle, like, namespace, phasor, to_numpy
from napari_holotomo.holography.background import Background, BackgroundFitter, lit_part
from napari_holotomo.holography.carrier import Sideband, camera_noise_rad
from napari_holotomo.holography.demodulate import Demodulator
from napari_holotomo.holography.denoise import Denoiser
from napari_holotomo.holography.frames import Frames
from napari_holotomo.holography.propagate import Propagator
from napari_holotomo.holography.saturation import restore_crests
from napari_holotomo.holography.unwrap import unwrap
from napari_holotomo.optics import Optics

NOISY_RAD = 0.02  # frames with more phase noise than this are denoised
_DARK = 0.15  # of the usual amplitude: where the reference is darker, it is not divided by
_MOST_REFERENCES = 16


@dataclass(frozen=True)
class Flattened:
    """Phase and amplitude relative to the background, `(frame, y, x)`."""

    phase: Array
    amplitude: Array
    background: Background
    denoised: np.ndarray


@dataclass(frozen=True)
class Patchwork:
    """One hologram's reference, pieced together from frames that are each empty in places.

    `empty` holds a coarse mask for each of them. `others` marks neighbours to erase, if any.
    """

    holograms: list[np.ndarray]
    empty: np.ndarray
    others: np.ndarray | None = None


class Steps:
    """Holograms to fields, and fields in focus to phase."""

    def __init__(
        self,
        holograms: Frames,
        reference: Frames | list[Patchwork] | None,
        sideband: Sideband,
        optics: Optics,
    ) -> None:
        self.holograms, self.reference, self.sideband = holograms, reference, sideband
        self.demodulate = Demodulator(holograms.shape, sideband)
        shape = self.demodulate.map_shape
        pixel_um = optics.pixel_size_um and optics.pixel_size_um * self.demodulate.binning
        self.optics = Optics(pixel_size_um=pixel_um).over(optics)
        self.propagate = Propagator(shape, self.optics)
        self.fitter = BackgroundFitter(shape)
        self.denoise = Denoiser(shape, sideband.radius * self.demodulate.binning)
        # The field of the empty microscope; None where each hologram has its own reference.
        self.wavefront: np.ndarray | None = np.ones(shape, np.complex64)
        if isinstance(reference, Frames) and not len(reference) == len(holograms) > 1:
            mean = self._mean_reference(reference)
            self.wavefront = mean * self.keep_to_light(mean)
        elif reference is not None:
            self.wavefront = None

    def keep_to_light(self, field: np.ndarray) -> np.ndarray:
        """Leave out of the fit what is dark in this field. Returns 0 there, and 1 elsewhere."""
        if (lit := lit_part(np.abs(field))) is None:
            return np.ones_like(field)
        self.fitter = BackgroundFitter(self.fitter.shape, lit=lit)
        return lit.astype(field.dtype)

    def twin(self) -> "Steps":
        """The same steps for the opposite sideband, whose fields are the conjugates of these."""
        twin = copy.copy(self)
        twin.sideband = self.sideband.twin()
        twin.demodulate = Demodulator(self.holograms.shape, twin.sideband)
        twin.wavefront = None if self.wavefront is None else self.wavefront.conj()
        return twin

    def fields(self, indices: Sequence[int]) -> Array:
        """These frames' fields in the camera's plane, with a background of about 1."""
        fields = self.read(self.holograms, indices)
        if self.wavefront is not None:
            return divide(fields, like(self.wavefront[None], fields))[0]
        if isinstance(self.reference, Frames):
            return divide(fields, self.read(self.reference, indices))[0]
        assert self.reference is not None
        return self._divide_by_patchwork(fields, [self.reference[index] for index in indices])

    def flatten(self, fields: Array) -> Flattened:
        """Denoise where needed, unwrap, and take away the background."""
        xp = namespace(fields)
        wrapped, amplitude = angle(fields), xp.abs(fields)
        noise = self.denoise.noise_rad(wrapped)
        for frame in np.flatnonzero(noise > NOISY_RAD).tolist():
            clean = self.denoise(fields[frame, ...], float(noise[frame]))
            wrapped[frame, ...], amplitude[frame, ...] = angle(clean), xp.abs(clean)
        phase = unwrap(wrapped, amplitude)
        background = self.fitter.fit(phase)
        phase -= self.fitter.surface(background.coefficients, phase)
        if self.fitter.lit is not None:
            phase *= like(self.fitter.lit.astype(np.float32), phase)
        level = self.fitter.shrink(amplitude).mean(
            axis=(1, 2), where=background.clear, keepdims=True
        )
        return Flattened(phase, amplitude / like(level, amplitude), background, noise > NOISY_RAD)

    def read(self, frames: Frames, indices: Sequence[int]) -> Array:
        """These frames' demodulated fields, with a mean amplitude of 1."""
        fields = self.demodulate(restore_crests(frames.read(indices), self.sideband))
        # Fringes give a field that changes slowly; noise does not.
        sample = to_numpy(fields[:, ::5, :])
        size = np.abs(sample).mean(axis=(1, 2))
        lag = round(0.9 / (self.sideband.radius * self.demodulate.binning))
        lag = min(lag, (sample.shape[2] - 1) // 2)
        steps = sample[:, :, lag:] * sample[:, :, :-lag].conj()
        bends = (steps[:, :, lag:] * steps[:, :, :-lag].conj()).reshape(len(steps), -1)
        order = (bends.real / (np.abs(bends) + 1e-37)).mean(axis=1)
        if (blank := (order < 0.12) | (size == 0)).any():
            raise HolotomoError(
                f"Frame {indices[int(np.argmax(blank))]} of the {frames.name} has no fringes, or "
                "other fringes than the rest. Use only frames recorded with the same alignment."
            )
        return fields / like(size[:, None, None], fields)

    def _divide_by_patchwork(self, fields: Array, references: list[Patchwork]) -> Array:
        def on_map(coarse: np.ndarray) -> Array:
            zoom = np.divide(self.fitter.shape, coarse.shape)
            soft = ndimage.zoom(
                coarse.astype(np.float32), zoom, order=1, mode="nearest", grid_mode=True
            )
            return like(soft, fields)

        pieces = Frames([piece for each in references for piece in each.holograms], "background")
        empty_fields = iter(namespace(fields).unstack(self.read(pieces, range(len(pieces)))))
        wavefronts = []
        for reference in references:
            wavefront, known = next(empty_fields), reference.empty[0]
            for empty in reference.empty[1:]:
                piece, shared = next(empty_fields), on_map(known & empty) + 1e-6
                drift = complex(namespace(fields).sum(wavefront / piece * shared))
                piece = piece * (drift / abs(drift))
                wavefront = wavefront + on_map(empty & ~known) * (piece - wavefront)
                known = known | empty
            wavefronts.append(wavefront)
        fields = divide(fields, namespace(fields).stack(wavefronts))[0]
        for frame, reference in enumerate(references):
            if reference.others is not None and reference.others.any():
                field, others = fields[frame, ...], on_map(reference.others)
                fields[frame, ...] = field + others * (
                    _beside(field[None, ...], others[None, ...])[0, ...] - field
                )
        return fields

    def _mean_reference(self, reference: Frames) -> np.ndarray:
        indices = spread(len(reference), _MOST_REFERENCES)
        first = total = self.read(reference, indices[:1])
        for index in indices[1:]:
            total = total + first * divide(self.read(reference, [index]), first)[0]
        # Its speckle and dust are in the holograms too, and must stay; its camera noise is not.
        noise_rad = camera_noise_rad(reference.read([0])[0], self.sideband) / len(indices) ** 0.5
        return to_numpy(self.denoise(total[0, ...] / len(indices), noise_rad))


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of `count` frames, evenly from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist()


def divide(fields: Array, wavefronts: Array) -> tuple[Array, np.ndarray]:
    """The fields over their wavefronts, without the tilt and piston by which they have drifted.

    Also returns that tilt, as `(frame, 2)` radians a pixel.
    """
    xp = namespace(fields)
    power = xp.abs(wavefronts) ** 2
    lit = xp.maximum(power, _DARK**2)
    fields = fields * (xp.conj(wavefronts) / lit)

    columns, rows = to_numpy(fields[:, :, ::4]).swapaxes(1, 2), to_numpy(fields[:, ::4, :])
    slopes = [np.angle(np.vecdot(v[..., :-1], v[..., 1:]).sum(axis=1)) for v in (columns, rows)]
    down, across = (
        phasor(-slope[:, None] * np.arange(size))
        for slope, size in zip(slopes, fields.shape[1:], strict=True)
    )
    # The frame's edges are the likeliest to be background, unless they are dark.
    weights = np.full(columns.shape[1], 0.01, np.float32)
    weights[[0, -1]] = 1
    piston = (across[:, None, ::4] * weights) @ columns @ down[:, :, None]
    down *= phasor(-np.angle(piston))[:, 0]
    fields *= like(down[:, :, None], fields)
    fields *= like(across[:, None, :], fields)
    if xp.any(power < lit):  # no light, no phase to measure: continue the field beside it
        dark = 1 - power / lit
        fields += dark * _beside(fields, dark)
    return fields, np.stack(slopes, axis=1)


def _beside(fields: Array, region: Array) -> Array:
    """Each field's mean just outside a soft mask, as `(frame, 1, 1)`."""
    xp = namespace(fields)
    shore = sum(xp.roll(region, step, axis=axis) for step in (-2, 2) for axis in (1, 2))
    shore = shore * (1 - region) ** 4 + 1e-9
    total = xp.sum(fields * shore, axis=(1, 2), keepdims=True)
    return total / xp.sum(shore, axis=(1, 2), keepdims=True)
