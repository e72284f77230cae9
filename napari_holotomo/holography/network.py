"""Get phase from the neural network (CAN), and fall back where it fails its check."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from napari_holotomo.core.arrays import Array, angle, phasor, to_numpy
from napari_holotomo.holography.focus import absorbs, reach, widened
from napari_holotomo.holography.network_check import misleading_background, rejected_area
from napari_holotomo.holography.outlines import find_outlines
from napari_holotomo.holography.steps import Flattened, Steps
from napari_holotomo.holography.unwrap import unwrap
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import Model

_BLEND_PX = 3  # outside a rejected area, the classical result fades out over this distance
_FLAT_RAD = 0.08  # nothing this low is outlined as a cell
_MARGIN_PX, _SIZE_STEP_PX, _LEAST_WINDOW_PX = 4, 8, 32  # of a window
_FRINGES_PX = 8  # around a cell that is a little out of focus

Window = tuple[int, slice, slice]  # a frame's number, and the rows and columns in it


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


def levelled_fields(steps: Steps, fields: Array, classical: Flattened) -> np.ndarray:
    """Focused fields with a background of 1, and all their noise."""
    fields, background = to_numpy(fields), classical.background
    amplitude = np.abs(fields) + 1e-30
    gain = steps.level_amplitude(amplitude, background) / amplitude
    fields = fields * gain * phasor(-steps.fitter.surface(background.coefficients, amplitude))
    return fields if steps.fitter.lit is None else np.where(steps.fitter.lit, fields, 1)


def phase_input(fields: np.ndarray, classical: np.ndarray) -> np.ndarray:
    """What the bundled network reads: amplitude + i · phase, in the turns of the classical one."""
    images = np.abs(fields).astype(np.complex64)
    images.imag = classical + angle(fields * phasor(-classical))
    return images


def network_maps(
    steps: Steps, model: Model, indices: list[int], fields: Array, classical: Flattened
) -> NetworkMaps:
    """The network's phase of these frames, from their focused `fields` and `classical` result.

    The bundled network and its check run only in a window around what a frame shows. Beyond it,
    the flat background is smoothed.
    """
    from napari_holotomo.holography.network_detail import blurred, lost_detail

    fields, plain = levelled_fields(steps, fields, classical), classical.phase
    lit = np.ones(plain.shape[1:], bool) if steps.fitter.lit is None else steps.fitter.lit
    clear = np.array(list(map(steps.fitter.enlarge, classical.background.clear)))
    phase = np.empty_like(plain)
    rejected, outlines = np.zeros(plain.shape, bool), np.zeros(plain.shape, np.int32)
    alike: dict[tuple[int, ...], list[Window]] = {}  # windows of one shape make a batch
    for frame, flat in enumerate(plain):
        busy = lit & ~clear[frame] | (np.abs(blurred(flat, 1)) > _FLAT_RAD)
        phase[frame] = blurred(flat * ~busy, 4)
        # The other networks are not sure of a cell unless they see far around it.
        window = frame, *_window(busy | (model.reads != "phase"))
        alike.setdefault(plain[window].shape, []).append(window)
    for windows in alike.values():
        measured, theirs, background = (
            np.array([maps[window] for window in windows]) for maps in (fields, plain, clear)
        )
        ours = _predict(steps, model, indices, measured, theirs)
        ours -= _levels(ours - theirs, background)
        ours *= [lit[window[1:]] for window in windows]
        is_dark = [absorbs(fields[frame], ~clear[frame]) for frame, _, _ in windows]
        residuals = _residuals(steps, measured, ours, background, is_dark)
        for window, own, residual, dark in zip(windows, ours, residuals, is_dark, strict=True):
            phase[window], outlines[window] = own, (cells := find_outlines(plain[window]))
            area = rejected_area(own, residual, plain[window], cells)
            if area.any() and cells.max() > 1 and not dark:
                _refocus_rejected(steps, fields[window], own, residual, cells, area)
                area = rejected_area(own, residual, plain[window], cells)
            rejected[window[0]] = area.all()
            rejected[window] = area
    phase *= lit
    for frame in np.flatnonzero(~rejected.all(axis=(1, 2))).tolist():
        kept, is_noisy = lit & ~rejected[frame], classical.denoised[frame]
        phase[frame] += lost_detail(fields[frame], phase[frame], kept, clear[frame], is_noisy)
        shown = np.where(rejected[frame], plain[frame], phase[frame])
        rejected[frame] |= misleading_background(shown, blurred(shown, 1), outlines[frame])
    return NetworkMaps(phase, rejected)


def _window(busy: np.ndarray) -> tuple[slice, slice]:
    """The box around all `busy` pixels with a margin, in one of a few sizes."""
    spans = []
    for used, size in zip((busy.any(axis=1), busy.any(axis=0)), busy.shape, strict=True):
        first, last = np.flatnonzero(used)[[0, -1]] if used.any() else (0, 0)
        side = -(-(last + 1 - first + 2 * _MARGIN_PX) // _SIZE_STEP_PX) * _SIZE_STEP_PX
        side = min(max(side, _LEAST_WINDOW_PX), size)
        start = min(max((first + last + 1 - side) // 2, 0), size - side)
        spans.append(slice(start, start + side))
    return spans[0], spans[1]


def _predict(
    steps: Steps, model: Model, indices: list[int], fields: np.ndarray, classical: np.ndarray
) -> np.ndarray:
    if model.size_px is not None:
        holograms = hologram_input(steps.holograms.read(indices), model.size_px)
        phase = resized(run.predict(model, holograms, steps.device.name), fields.shape[1:])
    else:
        images = phase_input(fields, classical) if model.reads == "phase" else fields
        phase = run.predict(model, images, steps.device.name)
    return np.clip(np.nan_to_num(phase), -1e3, 1e3)


def _residuals(
    steps: Steps, fields: np.ndarray, phase: np.ndarray, clear: np.ndarray, is_dark: list[bool]
) -> np.ndarray:
    """The measured phase minus the network's. `clear` is the background."""
    # The network focuses as it goes, so it is compared with the measured field at its own focus.
    propagate, predicted = steps.propagate.for_shape(phase.shape[1:]), phasor(phase)
    spectra = propagate.spectrum(fields)
    defocus = propagate.distance(spectra, propagate.spectrum(predicted), reach(phase.shape[1:]))
    # It may take a dark cell for a defocused clear one, so there the classical focus counts.
    defocus[is_dark] = 0
    measured = propagate.planes(spectra, defocus)
    difference = ndimage.uniform_filter(measured * predicted.conj(), (0, 3, 3), mode="nearest")
    residuals: np.ndarray = unwrap(angle(difference), np.abs(difference))
    residuals -= 2 * np.pi * np.round(_levels(residuals, clear) / (2 * np.pi))
    return residuals


def _refocus_rejected(
    steps: Steps,
    field: np.ndarray,
    phase: np.ndarray,
    residual: np.ndarray,
    cells: np.ndarray,
    rejected: np.ndarray,
) -> None:
    """Give each rejected cell the `residual` that it would have alone, at its own focus.

    Cells of one frame lie at different depths, and a defocus changes the summed phase.
    """
    nearest = cells[*ndimage.distance_transform_edt(cells == 0, None, False, True)]
    boxes = ndimage.find_objects(cells)
    for cell in np.unique(cells[rejected & (cells > 0)]):
        box = widened(boxes[cell - 1], _FRINGES_PX, cells.shape)
        own = _residuals(steps, field[box][None], phase[box][None], cells[box][None] == 0, [False])
        np.copyto(residual[box], own[0], where=nearest[box] == cell)


def _levels(maps: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """Each map's median away from the cells, as `(frame, 1, 1)`."""
    levels = [
        np.median(values[where]) if where.any() else 0
        for values, where in zip(maps, clear, strict=True)
    ]
    return np.array(levels, np.float32)[:, None, None]
