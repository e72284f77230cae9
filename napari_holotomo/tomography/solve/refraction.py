"""Taking the effect of refraction out of the views, so that a linear solver gives the right cell.

Light is sent through the current volume slice by slice, which bends it as the cell does, and also
to first order, which does not. The views then become the first-order light, plus whatever the
measured light has over the bent one. The correction is smooth, so a coarse grid is enough.
"""

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import Array, fft_of, like, namespace, phasor
from napari_holotomo.core.progress import Progress
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.cores import blocks, in_blocks, on_all_cores
from napari_holotomo.tomography.prepare.views import Views
from napari_holotomo.tomography.solve.grids import resample, turned
from napari_holotomo.tomography.solve.linear import LinearSolver
from napari_holotomo.tomography.solve.spectra import Caps, axial_frequencies

_COARSE_PX, _COARSE_DENSE_PX = 32, 44
_DENSE_RAD = 5.0  # a cell with more phase than this bends light at finer scales
_SLICE_PX = 2
_YX = (-2, -1)
_MOST_ROUNDS = 6
_SETTLED = 0.004  # the change of the volume in a round, at coarse scales and relative to it
_FOCUS_DOUBT_PX = 0.7  # on the coarse grid: a rim that it cannot hold looks like this much defocus


def without_refraction(
    field: np.ndarray,
    rotations: np.ndarray,
    wavenumber: float,
    source: Views,
    device: Device,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """The corrected views, focused on the cell's centre, and how far each was refocused.

    `field` is the centred windows of `source`, as phase + i log amplitude. Lengths are in their
    pixels.
    """
    size, has_amplitude = field.shape[1], source.has_amplitude
    # A plane that the user chose is kept unless the views clearly show another.
    doubt_px = 0.0 if source.is_autofocused else _FOCUS_DOUBT_PX
    is_dense = np.abs(field.real).max(axis=(1, 2)).mean() > _DENSE_RAD
    coarse = min(size, _COARSE_DENSE_PX if is_dense else _COARSE_PX)
    coarse_wavenumber = wavenumber * size / coarse
    caps = Caps(rotations, coarse, coarse_wavenumber)
    solver = LinearSolver(caps, device)
    axial = axial_frequencies(coarse, coarse_wavenumber)
    light = in_blocks(lambda part: np.exp(field[part].imag) * phasor(field[part].real), field)
    spectra, focus_px = fft.fft2(resample(light, coarse)), np.zeros(len(field), np.float32)

    volume = solver.solve(caps.values(resample(field, coarse)), 5)
    for done in range(1, _MOST_ROUNDS + 1):
        bent, first_order = light_through(volume, rotations, axial, device)
        if has_amplitude:
            focus_px = _best_focus(spectra, np.abs(bent), axial, focus_px, doubt_px)
        measured = fft.ifft2(spectra * phasor(focus_px[:, None, None] * axial))
        views = _corrected(measured, bent, first_order, has_amplitude)
        previous, volume = volume, solver.solve(caps.values(views), 5, start=volume)
        progress(done, _MOST_ROUNDS)
        change, whole = (np.linalg.norm(resample(v, 8, 3)) for v in (volume - previous, volume))
        if change < _SETTLED * whole:
            break

    focus_px *= size / coarse
    fine_axial = axial_frequencies(size, wavenumber)

    def finished(part: slice) -> np.ndarray:
        measured = light[part]
        if focus_px[part].any():
            measured = fft.fft2(measured) * phasor(focus_px[part, None, None] * fine_axial)
            measured = fft.ifft2(measured, overwrite_x=True)
        modelled = resample(bent[part], size), resample(first_order[part], size)
        return _corrected(measured, *modelled, has_amplitude)

    return in_blocks(finished, light), focus_px


def light_through(
    volume: np.ndarray, rotations: np.ndarray, axial: np.ndarray, device: Device
) -> np.ndarray:
    """In the centre's plane: the bent light, and to first order its phase + i log amplitude."""

    def of_views(part: slice) -> np.ndarray:
        slices = device.put(turned(volume, rotations[part], _SLICE_PX))
        return device.get(propagate(slices, axial))

    parts = blocks((len(rotations), *axial.shape), device)
    return np.concatenate(on_all_cores(of_views, parts), axis=1)


def propagate(slices: Array, axial: np.ndarray) -> Array:
    """`light_through` for the phase delays `(slice, view, y, x)`, in any array library."""
    xp, ffts, count = namespace(slices), fft_of(slices), slices.shape[0]
    depths = _SLICE_PX * (np.arange(count) - (count - 1) / 2)
    step, to_centre = (like(phasor(axial * by), slices) for by in (_SLICE_PX, -depths[-1]))
    bent = phasor(slices[0, ...])
    for index in range(1, count):
        bent = ffts.ifftn(ffts.fftn(bent, axes=_YX) * step, axes=_YX) * phasor(slices[index, ...])
    bent = ffts.ifftn(ffts.fftn(bent, axes=_YX) * to_centre, axes=_YX)

    # To first order, defocus only turns a share of each slice's phase into amplitude.
    spectra = ffts.rfftn(slices, axes=_YX)
    defocus = (axial[:, : spectra.shape[-1]] * depths[:, None, None, None]).astype(np.float32)
    phase, log_amplitude = (
        ffts.irfftn(xp.sum(spectra * like(share, slices), axis=0), s=axial.shape, axes=_YX)
        for share in (np.cos(defocus), np.sin(defocus))
    )
    return xp.stack([bent, phase + 1j * log_amplitude])


def _best_focus(
    spectra: np.ndarray,
    amplitude: np.ndarray,
    axial: np.ndarray,
    start_px: np.ndarray,
    doubt_px: float,
) -> np.ndarray:
    """How far to refocus each view for it to have this amplitude."""
    focus_px = start_px.copy()
    for _ in range(3):
        moved = spectra * phasor(focus_px[:, None, None] * axial)
        light = fft.ifft2(moved)
        slope = (fft.ifft2(moved * (1j * axial)) * light.conj()).real / (np.abs(light) + 0.05)
        wanted = (slope * (amplitude - np.abs(light))).sum(axis=(1, 2))
        focus_px += wanted / ((slope**2).sum(axis=(1, 2)) + 1e-6)
    common = np.median(focus_px)
    own = focus_px - common  # too noisy to follow unless it is large
    clear = np.where(np.abs(own) > _FOCUS_DOUBT_PX, own, 0)
    return np.clip(clear + (common if abs(common) > doubt_px else 0), -len(axial), len(axial))


def _corrected(
    measured: np.ndarray, bent: np.ndarray, first_order: np.ndarray, has_amplitude: bool
) -> np.ndarray:
    """The ratio of two fields needs no unwrapping. It counts less where either is dark."""
    bright, expected = np.abs(measured), np.abs(bent)
    views = first_order.copy()
    views.real += np.angle(measured * bent.conj()) * np.minimum(2 * bright * expected, 1)
    if has_amplitude:
        views.imag += (bright - expected) / np.maximum((bright + expected) / 2, 0.7)
    return views
