"""Simulated in-line holograms of real cells' measured light, which no model of ours has shaped."""

import h5py
import hdf5plugin  # noqa: F401 - the red cells are compressed with Zstd
import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate.inline import record
from tests.inline.cases import camera, log_uniform
from tests.tomography.real import hl60

SIDE_PX = 160


def measured_light(real_data):
    """For each kind of cell: its fields, their optics, and the binnings to try."""
    maps, _ = hl60(real_data)
    rim = np.clip((68 - np.hypot(*(np.indices((140, 140)) - 69.5))) / 6, 0, 1)
    leukaemia = 1 + rim * (maps.amplitude * np.exp(1j * maps.phase) - 1)
    with h5py.File(real_data / "rtdc/red_cells_holograms.rtdc") as file:
        phases, masks = (file["events"][name][:] for name in ("qpi_pha", "mask"))
    near = ndimage.gaussian_filter(ndimage.maximum_filter(masks > 0, (1, 7, 7)) * 1.0, (0, 1, 1))
    middles = [round(ndimage.center_of_mass(mask)[1]) for mask in masks]
    red = [
        np.roll(phase, 50 - middle, axis=1)[:, :100]
        for phase, middle in zip(phases * near, middles, strict=True)
    ]
    return {
        "HL60": (leukaemia, maps.optics, (2, 4, 6)),
        "red cells": (np.exp(1j * np.array(red)), Optics(520, 0.3013, 1.337), (1, 2, 3)),
    }


def refocused(cells, seed):
    """A frame, its optics and its distance in µm.

    The cell's own focus is known to a micrometre or two, so the camera is at least 40 µm away.
    """
    rng = np.random.default_rng(seed)
    fields, optics, binnings = cells
    field, binning = fields[rng.integers(len(fields))], int(rng.choice(binnings))
    pixel_um = optics.pixel_size_um * binning
    wavelength_um = optics.wavelength_nm / 1000 / optics.medium_index
    z_um = log_uniform(rng, 40, 700 * pixel_um**2 / wavelength_um)
    side = SIDE_PX * binning
    scattered = np.zeros((2 * side, 2 * side), np.complex64)
    top, left = ((side - n) // 2 for n in field.shape)
    scattered[top : top + field.shape[0], left : left + field.shape[1]] = field - 1
    sines = (scipy.fft.fftfreq(2 * side, optics.pixel_size_um) * wavelength_um) ** 2
    sines = (sines[:, None] + sines).astype(np.float32)
    cosine = np.sqrt(np.maximum(1 - sines, 0))
    within = z_um * np.sqrt(sines) < cosine * side * optics.pixel_size_um  # or it would wrap
    onward = within * np.exp(2j * np.pi * z_um / wavelength_um * (cosine - 1))
    light = np.abs(1 + scipy.fft.ifft2(scipy.fft.fft2(scattered) * onward)[:side, :side]) ** 2
    light = light.reshape(SIDE_PX, binning, SIDE_PX, binning).mean((1, 3))
    frame = record(light, camera(rng, np.abs(light - 1).max()), seed)
    return frame, Optics(optics.wavelength_nm, pixel_um, optics.medium_index), z_um
