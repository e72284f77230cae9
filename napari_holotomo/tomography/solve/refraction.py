"""Taking the effect of refraction out of the views, so that a linear solver gives the right cell.

Light is sent through the current volume slice by slice, which bends it as the cell does, and also
to first order, which does not. The views then become the first-order light, plus whatever the
measured light has over the bent one. The correction is smooth, so a coarse grid is enough,
and views in nearly the same pose can share it.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import Array, angle, like, namespace, phasor, real_product
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.blocks import in_blocks
from napari_holotomo.tomography.prepare.views import Views
from napari_holotomo.tomography.solve.gridding import cas
from napari_holotomo.tomography.solve.grids import resample, turned
from napari_holotomo.tomography.solve.linear import LinearSolver
from napari_holotomo.tomography.solve.spectra import Caps, axial_frequencies

# A cell with more phase bends light at finer scales. On too coarse a grid, droplets leave ripples.
_PEAKS_RAD, _COARSE_PX = (4.2, 5.2), (32, 44)
_STEPS = 4  # of the solver in each round
_SLICE_PX = 2
_MARGIN_PX = 1.5  # on the coarse grid; further outside the cell, nothing bends light
_SHARING_PX = 1.2  # on the coarse grid; how far the rim turns between two modelled views
_VIEWS_AT_ONCE = 24  # that fit in a core's own cache
_MOST_ROUNDS = 6
_SETTLED = 0.002  # the change of the views in a round, at coarse scales and relative to them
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
    peak_rad = np.abs(field[spread(len(field), 40)].real).max(axis=(1, 2)).mean()
    coarse = min(size, 4 * round(np.interp(peak_rad, _PEAKS_RAD, _COARSE_PX) / 4))
    coarse_wavenumber = wavenumber * size / coarse
    radius_px = source.radius_px * coarse / source.window_px
    modelled, nearest = _distinct(rotations, _SHARING_PX / radius_px)
    caps = Caps(rotations[modelled], coarse, coarse_wavenumber)
    solver = LinearSolver(caps, device)
    axial = axial_frequencies(coarse, coarse_wavenumber)
    light = in_blocks(lambda part: np.exp(field[part].imag) * phasor(field[part].real), field)
    spectra, focus_px = fft.fft2(resample(light, coarse)), np.zeros(len(modelled), np.float32)

    views, volume = resample(field[modelled], coarse), None
    for done in range(1, _MOST_ROUNDS + 1):
        volume = solver.solve(caps.values(views), _STEPS, start=volume)
        bent, first_order = _light_through(volume, rotations[modelled], radius_px, axial, device)
        if has_amplitude:
            focus_px = _best_focus(spectra[modelled], np.abs(bent), axial, focus_px, doubt_px)
        measured = fft.ifft2(spectra[modelled] * _defocus(focus_px, axial))
        previous, views = views, _corrected(measured, bent, first_order, has_amplitude)
        progress(done, _MOST_ROUNDS)
        change, whole = (np.linalg.norm(resample(v, 8)) for v in (views - previous, views))
        if change < _SETTLED * whole:
            break

    focus_px = focus_px[nearest]
    if has_amplitude and len(modelled) < len(field):
        focus_px = _best_focus(spectra, np.abs(bent)[nearest], axial, focus_px, doubt_px)
    focus_px *= size / coarse
    fine_axial = axial_frequencies(size, wavenumber)
    bent, first_order = resample(bent, size), resample(first_order, size)

    def finished(part: slice) -> np.ndarray:
        measured, shared = light[part], nearest[part]
        if focus_px[part].any():
            measured = fft.fft2(measured, overwrite_x=True)
            measured *= _defocus(focus_px[part], fine_axial)
            measured = fft.ifft2(measured, overwrite_x=True)
        return _corrected(measured, bent[shared], first_order[shared], has_amplitude)

    return in_blocks(finished, light), focus_px


def _distinct(rotations: np.ndarray, least_rad: float) -> tuple[list[int], np.ndarray]:
    """The views that are `least_rad` apart, and for every view the nearest one among them."""
    flat = rotations.reshape(-1, 9)
    cosines = (flat @ flat.T - 1) / 2
    close, covered, chosen = cosines > np.cos(least_rad), np.zeros(len(flat), bool), []
    for view in range(len(flat)):
        if not covered[view]:
            chosen.append(view)
            covered |= close[view]
    return chosen, cosines[:, chosen].argmax(axis=1)


def _light_through(
    volume: np.ndarray, rotations: np.ndarray, radius_px: float, axial: np.ndarray, device: Device
) -> np.ndarray:
    def of_views(part: np.ndarray) -> np.ndarray:
        slices = device.put(turned(volume, part, _SLICE_PX, radius_px + _MARGIN_PX))
        return device.get(propagate(slices, axial)).transpose(0, 3, 1, 2)

    parts = np.array_split(
        rotations, -(-len(rotations) // _VIEWS_AT_ONCE) if device.is_numpy else 1
    )
    light = np.empty((2, len(rotations), *axial.shape), np.complex64)
    return np.concatenate(on_all_cores(of_views, parts), axis=1, out=light)


def propagate(slices: Array, axial: np.ndarray) -> Array:
    """In the centre's plane: the bent light, and to first order its phase + i log amplitude.

    `slices` are phase delays `(slice, y, x, view)`, in any array library.
    """
    xp, (count, size, _, views) = namespace(slices), slices.shape
    depths = (_SLICE_PX * (np.arange(count) - (count - 1) / 2)).astype(np.float32)
    step = like(np.repeat(phasor(axial * _SLICE_PX)[..., None], views, axis=2), slices)
    bent = phasor(slices[0, ...])
    for index in range(1, count):
        bent = _hartley(_hartley(bent) * step) * phasor(slices[index, ...])
    bent = _hartley(_hartley(bent) * like(phasor(axial * -depths[-1])[..., None], slices))

    # To first order, defocus only turns a share of each slice's phase into amplitude.
    defocus = axial[..., None] * depths
    shares = like(np.stack([np.cos(defocus), np.sin(defocus)], axis=2), slices)
    sums = shares @ xp.permute_dims(_hartley(slices), (1, 2, 0, 3))
    sums = _hartley(xp.reshape(sums, (size, size, 2 * views)))
    return xp.stack([bent, sums[..., :views] + 1j * sums[..., views:]])


def _hartley(maps: Array) -> Array:
    """A transform of `(..., y, x, view)` that is its own inverse.

    It can stand in for the FFT, because defocus treats a frequency like its mirror images.
    """
    xp, matrix = namespace(maps), _hartley_matrix(maps.shape[-2])
    across = xp.reshape(real_product(matrix, maps), (*maps.shape[:-2], -1))
    return xp.reshape(real_product(matrix, across), maps.shape)


@lru_cache(32)
def _hartley_matrix(size: int) -> np.ndarray:
    phases = 2 * np.pi / size * np.outer(np.arange(size), np.arange(size))
    return (cas(phases) / np.sqrt(size)).astype(np.float32)


def _defocus(by_px: np.ndarray, axial: np.ndarray) -> np.ndarray:
    """The factors that refocus each view's spectrum. Most views have the same ones."""
    distances, which = np.unique(by_px, return_inverse=True)
    return phasor(distances[:, None, None] * axial)[which]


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
        moved = spectra * _defocus(focus_px, axial)
        light = fft.ifft2(moved)
        bright = np.abs(light)
        slope = (fft.ifft2(moved * (1j * axial)) * light.conj()).real / (bright + 0.05)
        wanted = (slope * (amplitude - bright)).sum(axis=(1, 2))
        step_px = wanted / ((slope**2).sum(axis=(1, 2)) + 1e-6)
        focus_px += step_px
        if np.abs(step_px).max() < 0.05:
            break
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
    views.real += angle(measured * bent.conj()) * np.minimum(2 * bright * expected, 1)
    if has_amplitude:
        views.imag += (bright - expected) / np.maximum((bright + expected) / 2, 0.7)
    return views
