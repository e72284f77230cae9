"""The public rotating series, read without the package's own readers."""

import h5py
import mrcfile
import numpy as np
from scipy.spatial.transform import Rotation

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


def tilted_fdtd(real_data):
    """Maps and the true poses: the axis leans 0.2 rad out of the image's plane."""
    with np.load(real_data / "rotating/fdtd_cell_tilted.npz") as file:
        field = file["field"]
    angles = np.linspace(0, 2 * np.pi, len(field), endpoint=False)
    poses = Rotation.from_rotvec(np.outer(angles, [0, -np.cos(0.2), np.sin(0.2)])).as_matrix()
    return ht.PhaseMaps(np.angle(field), ht.Optics(650, 0.1, 1.333), np.abs(field)), poses


def tumbling_cell(real_data, views):
    """One of the two real cells, with 48 or 106 views."""
    phase = mrcfile.read(real_data / f"tumbling/cell_{views}_views.mrcs")
    return ht.PhaseMaps(phase, ht.Optics(532.8, 0.1465, 1.33))


def relative_error(ri, phantom):
    return np.linalg.norm(ri - phantom) / np.linalg.norm(phantom - 1.333)
