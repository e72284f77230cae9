"""The light behind a phantom, by multi-slice beam propagation.

This model keeps refraction and multiple scattering, which back-projection and the Rytov
approximation both leave out.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from skimage.restoration import unwrap_phase

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate.phantoms import Ellipsoid, Phantom

Chord = tuple[np.ndarray, np.ndarray]  # the depths at which each ray enters and leaves


def diffracted_fields(
    phantom: Phantom,
    optics: Optics,
    shape: tuple[int, int],
    angles: ArrayLike = 0.0,
    slice_um: float = 0.25,
) -> np.ndarray:
    """Simulate the light behind a rolling phantom.

    Parameters
    ----------
    phantom
        The cell, such as `phantoms.cell()`.
    optics
        The wavelength, the pixel size and the medium's index. All three are needed.
    shape
        The size of each field in pixels, as `(y, x)`. Light wraps around, so leave a margin.
    angles
        The roll angle about the y axis for each view, in radians.
    slice_um
        The thickness of each slice in µm.

    Returns
    -------
    numpy.ndarray
        Complex64 `(view, y, x)`, relative to the empty beam and focused on the roll axis.
    """
    wavelength_nm, pixel_um, _ = optics.require("A simulation")
    wavenumber = 2e3 * np.pi / wavelength_nm
    step = propagator(shape, optics, slice_um)

    def view(angle: float) -> np.ndarray:
        outline, parts = _chords(phantom, shape, pixel_um, angle)
        first = min(float(enter.min()) for enter, _ in outline)
        last = max(float(leave.max()) for _, leave in outline)
        fronts = np.arange(first, last + 1e-6, slice_um, dtype=np.float32)
        delays = wavenumber * _paths(phantom, outline, parts, fronts, slice_um)
        field = np.ones(shape, np.complex64)
        for screen in phasor(delays):
            field = fft.ifft2(fft.fft2(field * screen) * step)
        reached_um = float(fronts[-1]) + 1.5 * slice_um
        return fft.ifft2(fft.fft2(field) * propagator(shape, optics, -reached_um))

    with ThreadPoolExecutor(2) as pool:
        return np.stack(list(pool.map(view, np.atleast_1d(np.asarray(angles, float)))))


def projected_phase(
    phantom: Phantom, optics: Optics, shape: tuple[int, int], angles: ArrayLike = 0.0
) -> np.ndarray:
    """The phase `(view, y, x)` along straight rays through the pixels' centres."""
    wavelength_nm, pixel_um = optics.require("A simulation", "wavelength_nm", "pixel_size_um")
    views = []
    for angle in np.atleast_1d(np.asarray(angles, float)):
        outline, parts = _chords(phantom, shape, pixel_um, angle)
        # The union of the chords: in order of entry, each adds what lies beyond those before it.
        enter, leave = np.array(outline).swapaxes(0, 1)
        order = np.argsort(enter, axis=0)
        enter, leave = np.take_along_axis(enter, order, 0), np.take_along_axis(leave, order, 0)
        enter[1:] = np.maximum(enter[1:], np.maximum.accumulate(leave)[:-1])
        path = phantom.contrast * np.maximum(leave - enter, 0).sum(axis=0)
        for (near, far), (_, excess) in zip(parts, phantom.parts, strict=True):
            path += excess * (far - near)
        views.append(2e3 * np.pi / wavelength_nm * path)
    return np.stack(views)


def diffracted_maps(
    phantom: Phantom, optics: Optics, shape: tuple[int, int], angles: ArrayLike = 0.0
) -> PhaseMaps:
    """The maps that a perfect microscope would give."""
    fields = diffracted_fields(phantom, optics, shape, angles)
    phase = np.stack([unwrap_phase(np.angle(field)) for field in fields])
    phase -= 2 * np.pi * np.round(phase[:, :1, :1] / (2 * np.pi))
    return PhaseMaps(phase, optics, np.abs(fields))


def propagator(shape: tuple[int, int], optics: Optics, distance_um: float) -> np.ndarray:
    """The angular-spectrum factor for a distance in the medium, without evanescent waves."""
    wavelength_nm, pixel_um, medium = optics.require("Propagation")
    wavenumber = 2e3 * np.pi * medium / wavelength_nm
    ky, kx = (2 * np.pi * fft.fftfreq(size, pixel_um) for size in shape)
    axial = wavenumber**2 - ky[:, None] ** 2 - kx**2
    return phasor((np.sqrt(np.maximum(axial, 0)) - wavenumber) * distance_um) * (axial > 0)


def _chords(
    phantom: Phantom, shape: tuple[int, int], pixel_um: float, angle: float
) -> tuple[list[Chord], list[Chord]]:
    y, x = ((np.arange(size) - (size - 1) / 2) * pixel_um for size in shape)
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])

    def chord(body: Ellipsoid) -> Chord:
        centre, inverse = turn @ body.centre_um, np.linalg.inv(turn @ body.axes_um)
        form = inverse.T @ inverse
        dy, dx = y[:, None] - centre[1], x - centre[2]
        linear = (form[0, 1] * dy + form[0, 2] * dx) / form[0, 0]
        rest = form[1, 1] * dy**2 + 2 * form[1, 2] * dy * dx + form[2, 2] * dx**2 - 1
        half = np.sqrt(np.maximum(linear**2 - rest / form[0, 0], 0))
        middle = centre[0] - linear * (half > 0)
        return (middle - half).astype(np.float32), (middle + half).astype(np.float32)

    return [chord(body) for body in phantom.outline], [chord(body) for body, _ in phantom.parts]


def _paths(
    phantom: Phantom, outline: list[Chord], parts: list[Chord], fronts: np.ndarray, slice_um: float
) -> np.ndarray:
    """The optical path, minus the medium's, in each slice `(slice, y, x)`."""

    def inside(chord: Chord) -> tuple[np.ndarray, np.ndarray]:
        hit = chord[1] > chord[0]
        near = np.maximum(chord[0][hit], fronts[:, None])
        return hit, np.maximum(np.minimum(chord[1][hit], fronts[:, None] + slice_um) - near, 0)

    paths = np.zeros((len(fronts), *outline[0][0].shape), np.float32)
    for hit, length in map(inside, outline):
        paths[:, hit] = np.maximum(paths[:, hit], length)
    paths *= phantom.contrast
    for (hit, length), (_, excess) in zip(map(inside, parts), phantom.parts, strict=True):
        paths[:, hit] += excess * length
    return paths
