"""Get phase from the neural network (CAN), and fall back where it fails its check."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_holotomo.core.arrays import Array, angle, phasor, to_numpy
from napari_holotomo.holography.focus import absorbs, reach
from napari_holotomo.holography.network_check import misleading_background, rejected_area
from napari_holotomo.holography.outlines import find_outlines
from napari_holotomo.holography.steps import Flattened, Steps
from napari_holotomo.holography.unwrap import unwrap
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import Model

_BLEND_PX = 3  # outside a rejected area, the classical result fades out over this distance
_DETAIL_SIGMAS_PX = (0.8, 1.6, 3.2)  # these blurs split the detail into four scales
_DETAIL_THRESHOLD = 1.4  # of the noise's power at that scale
_PRECISION_RAD = 0.02  # in a cell, the network is not trusted to be better than this


@dataclass(frozen=True)
class NetworkMaps:
    """The network's `(frame, y, x)` phase. `rejected` marks where it fails the check."""

    phase: np.ndarray
    rejected: np.ndarray

    @property
    def agrees(self) -> np.ndarray:
        """The frames in which everything passes the check."""
        return ~np.any(self.rejected, axis=(1, 2))

    def merged_with(self, classical: np.ndarray) -> np.ndarray:
        """This phase, with the classical one where it is rejected, and a soft edge between them."""
        merged = np.where(self.rejected, classical, self.phase)
        for frame in np.flatnonzero(~self.agrees & ~self.rejected.all(axis=(1, 2))):
            away = ndimage.distance_transform_edt(~self.rejected[frame]) / (_BLEND_PX + 1)
            share = np.cos(np.pi / 2 * np.minimum(away, 1)) ** 2
            merged[frame] += share * (classical[frame] - merged[frame])
        return merged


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


def field_input(steps: Steps, fields: Array, classical: Flattened) -> np.ndarray:
    """Focused fields as the network reads them: with a background of 1, and their noise."""
    fields, background = to_numpy(fields), classical.background
    fields = fields * phasor(-steps.fitter.surface(background.coefficients, fields.real))
    fields = steps.level_amplitude(np.abs(fields), background) * phasor(angle(fields))
    return fields if steps.fitter.lit is None else np.where(steps.fitter.lit, fields, 1)


def network_maps(
    steps: Steps, model: Model, indices: list[int], fields: Array, classical: Flattened
) -> NetworkMaps:
    """The network's phase of these frames, from their focused `fields` and `classical` result."""
    fields, background = field_input(steps, fields, classical), classical.background
    if model.size_px is None:
        raw = run.predict(model, np.ascontiguousarray(fields), steps.device.name)
    else:
        holograms = hologram_input(steps.holograms.read(indices), model.size_px)
        raw = resized(run.predict(model, holograms, steps.device.name), fields.shape[1:])
    raw = np.clip(np.nan_to_num(raw), -1e3, 1e3)
    phase = raw - _background_level(steps, raw - classical.phase, background.clear)
    lit = np.True_ if steps.fitter.lit is None else steps.fitter.lit
    phase *= lit
    residuals = _residuals(steps, fields, phase, background.clear)
    outlines = list(map(find_outlines, classical.phase))
    rejected = np.array(list(map(rejected_area, phase, residuals, classical.phase, outlines)))
    for frame in np.flatnonzero(~rejected.all(axis=(1, 2))):
        kept, clear = lit & ~rejected[frame], steps.fitter.enlarge(background.clear[frame])
        phase[frame] += _lost_detail(fields[frame], phase[frame], kept, clear)
        shown = np.where(rejected[frame], classical.phase[frame], phase[frame])
        rejected[frame] |= misleading_background(shown, outlines[frame])
    return NetworkMaps(phase, rejected)


def _residuals(
    steps: Steps, fields: np.ndarray, phase: np.ndarray, clear: np.ndarray
) -> np.ndarray:
    """The measured phase minus the network's. `clear` is the background, on the fitter's grid."""
    # The network focuses as it goes, so it is compared with the measured field at its own focus.
    predicted = phasor(phase)
    spectra = steps.propagate.spectrum(fields)
    defocus = steps.propagate.distance(
        spectra, steps.propagate.spectrum(predicted), reach(phase.shape[1:])
    )
    # It may take a dark cell for a defocused clear one, so there the classical focus counts.
    defocus[list(map(absorbs, fields, ~clear))] = 0
    measured = steps.propagate.planes(spectra, defocus)
    difference = ndimage.uniform_filter(measured * predicted.conj(), (0, 3, 3), mode="nearest")
    residuals: np.ndarray = unwrap(angle(difference), np.abs(difference))
    residuals -= 2 * np.pi * np.round(_background_level(steps, residuals, clear) / (2 * np.pi))
    return residuals


def _background_level(steps: Steps, maps: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """Each map's median away from the cells, as `(frame, 1, 1)`."""
    levels = [
        np.median(c[where]) for c, where in zip(steps.fitter.shrink(maps), clear, strict=True)
    ]
    return np.array(levels, np.float32)[:, None, None]


def _lost_detail(
    field: np.ndarray, phase: np.ndarray, kept: np.ndarray, clear: np.ndarray
) -> np.ndarray:
    """What the field holds beyond the network's `phase`, where that stands out from the noise.

    The network smooths small things away with the noise. This Wiener filter puts them back, so a
    clean frame loses nothing. It learns the noise at each scale from the `clear` background.
    """
    difference = field * phasor(-phase)
    finer = angle(difference) * np.minimum(np.abs(difference), 1) * kept
    blurred = [ndimage.gaussian_filter(finer, sigma) for sigma in _DETAIL_SIGMAS_PX]
    quiet = clear & kept if (clear & kept).any() else kept
    doubt = _PRECISION_RAD**2 * ndimage.uniform_filter((~clear).astype(np.float32), 5) + 1e-12
    detail = np.zeros_like(phase)
    for coarser, sigma in zip([*blurred, 0], [*_DETAIL_SIGMAS_PX, 5.0], strict=True):
        scale, finer = finer - coarser, coarser
        noise = np.median(scale[quiet] ** 2) / 0.455  # the median of χ² with one degree of freedom
        power = ndimage.gaussian_filter(scale**2, 1 + sigma, truncate=2.5)
        detail += scale * np.maximum(1 - _DETAIL_THRESHOLD * noise / (power + doubt), 0)
    return detail * kept
