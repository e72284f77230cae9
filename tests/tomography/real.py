"""The public rotating series, read without the package's own readers."""

import h5py
import numpy as np

import napari_holotomo as ht


def hl60(real_data):
    """Maps and angles."""
    with h5py.File(real_data / "rotating/hl60_series.h5") as file:
        phase, amplitude = (
            np.array([file[f"qpi_{frame}/{name}/raw"] for frame in range(140)])
            for name in ("phase", "amplitude")
        )
    angles = np.loadtxt(real_data / "rotating/hl60_angles.txt")
    return ht.PhaseMaps(phase, ht.Optics(647, 0.139, 1.335), amplitude), angles


def fdtd(real_data):
    """Maps, angles and the true RI. The file gives only 6.5 pixels a wavelength."""
    with np.load(real_data / "rotating/fdtd_cell.npz") as file:
        field, phantom = file["field"], file["phantom"]
    maps = ht.PhaseMaps(np.angle(field), ht.Optics(650, 0.1, 1.333), np.abs(field))
    return maps, np.linspace(0, 2 * np.pi, len(field), endpoint=False), phantom


def relative_error(ri, phantom):
    return np.linalg.norm(ri - phantom) / np.linalg.norm(phantom - 1.333)
