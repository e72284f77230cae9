"""Tomocube's .TCF files: HDF5, with a volume for each time point, whole or in tiles."""

import h5py
import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.frames import check_loadable
from napari_holotomo.io.recordings.hdf5 import datasets
from napari_holotomo.io.recordings.stated import Stated, length_um
from napari_holotomo.io.volumes.stack import Stack

VOLUMES = "Data/3D"


def tomocube_stack(file: h5py.File) -> Stack:
    group = file[VOLUMES]
    names = sorted(filter(str.isdecimal, group), key=int)
    if not names:
        raise HolotomoError("It holds no 3D tomogram. Process it in the instrument's software.")
    stated, first = Stated(group.attrs), group[names[0]]
    shape = first.shape if isinstance(first, h5py.Dataset) else _triple(first, "DataSize")
    z_um, y_um, x_um = (
        length_um(side[0], "um") if (side := stated.numbers(f"resolution{axis}")) else None
        for axis in "zyx"
    )

    def read(time_point: int) -> np.ndarray:
        check_loadable(shape, np.float32)
        node = group[names[time_point]]
        values = node[()] if isinstance(node, h5py.Dataset) else _joined(node, shape)
        if values.dtype != np.uint8:
            return values
        # One byte holds thousandths above the lowest RI.
        lowest = Stated({**group.attrs, **node.attrs}).numbers("rimin")[0]
        return values / np.float32(1000) + np.float32(lowest)

    def sample() -> np.ndarray:
        is_plain = isinstance(first, h5py.Dataset) and first.dtype != np.uint8
        return (first if is_plain else read(0))[:: max(1, shape[0] // 3)]

    optics = Stated(file["Info/Device"].attrs if "Info/Device" in file else {}).optics()
    return Stack(VOLUMES, shape, read, sample, (z_um, y_um, x_um), optics, len(names))


def _joined(node: h5py.Group, shape: tuple[int, ...]) -> np.ndarray:
    # Tiles with a larger step are previews.
    tiles = [t for t in datasets(node).values() if np.ravel(t.attrs["SamplingStep"])[0] == 1]
    values = np.zeros(shape, tiles[0].dtype)
    for tile in tiles:
        firsts, lasts = _triple(tile, "DataIndexOffsetPoint"), _triple(tile, "DataIndexLastPoint")
        place = values[tuple(slice(a, b + 1) for a, b in zip(firsts, lasts, strict=True))]
        place[...] = tile[tuple(map(slice, place.shape))]  # a tile at the edge is padded
    return values


def _triple(node: h5py.HLObject, name: str) -> tuple[int, ...]:
    return tuple(int(np.ravel(node.attrs[name + axis])[0]) for axis in "ZYX")
