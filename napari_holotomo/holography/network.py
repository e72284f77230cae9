"""Phase from a CAN, and its check against the field that was measured."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_holotomo.core.arrays import angle, phasor
from napari_holotomo.holography.focus import absorbs, reach
from napari_holotomo.holography.steps import Steps
from napari_holotomo.holography.unwrap import unwrap
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import Model

_MASS_TOLERANCE = 0.03
_MISFIT = 0.15  # of a cell's RMS phase


@dataclass(frozen=True)
class NetworkMaps:
    """`defocus` is where its phase is in focus. `agrees` says which frames pass the check."""

    phase: np.ndarray
    amplitude: np.ndarray
    defocus: np.ndarray
    agrees: np.ndarray


def hologram_input(holograms: np.ndarray, size_px: int) -> np.ndarray:
    """Raw frames as the published network takes them: square, and of one brightness."""
    frames = resized(holograms, (size_px, size_px))
    frames -= frames.mean(axis=(1, 2), keepdims=True)
    return frames / (frames.std(axis=(1, 2), keepdims=True) + 1e-20)


def resized(stack: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Float32 frames over the same field, edge to edge."""
    images = (Image.fromarray(frame.astype(np.float32)) for frame in stack)
    return np.array(
        [image.resize((shape[1], shape[0]), Image.Resampling.BICUBIC) for image in images]
    )


def network_maps(steps: Steps, model: Model, indices: list[int], fields: np.ndarray) -> NetworkMaps:
    """The network's maps of these frames, whose flattened `fields` are roughly in focus."""
    if model.size_px is None:
        raw = run.predict(model, np.ascontiguousarray(fields), steps.device.name)
    else:
        holograms = hologram_input(steps.holograms.read(indices), model.size_px)
        raw = resized(run.predict(model, holograms, steps.device.name), fields.shape[1:])
    raw = np.clip(np.nan_to_num(raw), -1e3, 1e3)
    phase, background = steps.level_phase(raw.copy())

    # The network focuses as it goes, so it is compared with the measured field at its own focus.
    claimed = phasor(raw)
    spectra = steps.propagate.spectrum(fields)
    defocus = steps.propagate.distance(
        spectra, steps.propagate.spectrum(claimed), reach(raw.shape[1:])
    )
    # It takes a dark cell for a defocused clear one, so there the coarse focus is what counts.
    for frame, (field, clear) in enumerate(zip(fields, background.clear, strict=True)):
        if absorbs(field, ~clear):
            defocus[frame] = 0
    measured = steps.propagate.planes(spectra, defocus)
    amplitude = steps.level_amplitude(np.abs(measured), background)
    difference = ndimage.uniform_filter(measured * claimed.conj(), (0, 3, 3), mode="nearest")
    missed = unwrap(angle(difference), np.abs(difference))
    # Fitted away from both what was claimed and what was missed, so that it hides neither.
    clear = background.clear & steps.fitter.fit(missed).clear
    clear |= background.clear & (clear.mean(axis=(1, 2), keepdims=True) < 0.03)
    missed -= steps.fitter.surface(steps.fitter.fit_where(missed, clear), missed)
    agrees = [_agrees(*maps) for maps in zip(phase, missed, strict=True)]
    return NetworkMaps(phase, amplitude, defocus, np.array(agrees))


def _agrees(phase: np.ndarray, missed: np.ndarray) -> bool:
    """Whether every object, claimed or `missed`, has the mass and the shape that were measured.

    The measured field cannot contradict a step of a whole turn, so none is accepted.
    """
    if max(np.abs(np.diff(phase, axis=axis)).max() for axis in (0, 1)) > 1.15 * np.pi:
        return False
    # From differences, so that a large cell that was missed cannot pass for noise.
    noise = 1.05 * float(np.median(np.abs(np.diff(missed[::2, ::3]))))
    size = np.maximum(np.abs(phase), np.abs(phase + missed) - 4 * noise)
    objects = ndimage.maximum_filter(size > max(0.1 * float(size.max()), 0.1), 5)
    labels, count = ndimage.label(objects)
    labels, claimed, missed = labels[objects], phase[objects], missed[objects]

    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(labels, values, count + 1)[1:]

    area, mass, energy = total(None), total(np.abs(claimed)), total(claimed**2)
    # Noise is correlated over several pixels, and specks far lighter than a cell change no result.
    chance = 12 * noise * np.sqrt(area) + 0.01 * mass.max(initial=0)
    right_mass = np.abs(total(missed)) <= _MASS_TOLERANCE * mass + chance
    allowed = _MISFIT**2 * (energy + 0.1 * energy.max(initial=0)) + 3 * noise**2 * area
    return bool((right_mass & (total(missed**2) <= allowed)).all())
