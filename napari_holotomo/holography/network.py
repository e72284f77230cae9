"""Get phase from the neural network (CAN), and check it against the measured field."""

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
_MAX_MISFIT = 0.15  # of a cell's RMS phase


@dataclass(frozen=True)
class NetworkMaps:
    """The network's maps. `defocus` is their focal plane; `agrees` marks those that pass."""

    phase: np.ndarray
    amplitude: np.ndarray
    defocus: np.ndarray
    agrees: np.ndarray


def hologram_input(holograms: np.ndarray, size_px: int) -> np.ndarray:
    """Resize and standardise raw frames for the network of Pirone et al. (2022)."""
    frames = resized(holograms, (size_px, size_px))
    frames -= frames.mean(axis=(1, 2), keepdims=True)
    return frames / (frames.std(axis=(1, 2), keepdims=True) + 1e-20)


def resized(stack: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample frames to `shape`, as float32, keeping their field of view."""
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
    predicted = phasor(raw)
    spectra = steps.propagate.spectrum(fields)
    defocus = steps.propagate.distance(
        spectra, steps.propagate.spectrum(predicted), reach(raw.shape[1:])
    )
    # It takes a dark cell for a defocused clear one, so there the coarse focus is what counts.
    for frame, (field, clear) in enumerate(zip(fields, background.clear, strict=True)):
        if absorbs(field, ~clear):
            defocus[frame] = 0
    measured = steps.propagate.planes(spectra, defocus)
    amplitude = steps.level_amplitude(np.abs(measured), background)
    difference = ndimage.uniform_filter(measured * predicted.conj(), (0, 3, 3), mode="nearest")
    residual = unwrap(angle(difference), np.abs(difference))
    # Fit the background outside both predicted and missed objects, so that it hides neither.
    clear = background.clear & steps.fitter.fit(residual).clear
    clear |= background.clear & (clear.mean(axis=(1, 2), keepdims=True) < 0.03)
    residual -= steps.fitter.surface(steps.fitter.fit_where(residual, clear), residual)
    agrees = [_agrees(*maps) for maps in zip(phase, residual, strict=True)]
    return NetworkMaps(phase, amplitude, defocus, np.array(agrees))


def _agrees(phase: np.ndarray, residual: np.ndarray) -> bool:
    """Whether every object has the measured mass and shape.

    `residual` is the measured phase minus the predicted one. A step of 2π would not show in the
    measured field, so no such step is accepted.
    """
    if max(np.abs(np.diff(phase, axis=axis)).max() for axis in (0, 1)) > 1.15 * np.pi:
        return False
    # From differences, so that a large cell that was missed cannot pass for noise.
    noise = 1.05 * float(np.median(np.abs(np.diff(residual[::2, ::3]))))
    size = np.maximum(np.abs(phase), np.abs(phase + residual) - 4 * noise)
    objects = ndimage.maximum_filter(size > max(0.1 * float(size.max()), 0.1), 5)
    labels, count = ndimage.label(objects)
    labels, predicted, residual = labels[objects], phase[objects], residual[objects]

    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(labels, values, count + 1)[1:]

    area, mass, energy = total(None), total(np.abs(predicted)), total(predicted**2)
    # Noise is correlated over several pixels, and specks far lighter than a cell change no result.
    chance = 12 * noise * np.sqrt(area) + 0.01 * mass.max(initial=0)
    right_mass = np.abs(total(residual)) <= _MASS_TOLERANCE * mass + chance
    allowed = _MAX_MISFIT**2 * (energy + 0.1 * energy.max(initial=0)) + 3 * noise**2 * area
    return bool((right_mass & (total(residual**2) <= allowed)).all())
