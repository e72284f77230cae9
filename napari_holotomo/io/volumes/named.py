"""Volumes in HDF5, MATLAB, MRC and NumPy files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import h5py

from napari_holotomo.io.recordings import matlab
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.hdf5 import datasets, open_hdf5
from napari_holotomo.io.recordings.mrc import open_mrc
from napari_holotomo.io.recordings.numpy_files import npy_array, npz_arrays
from napari_holotomo.io.recordings.stated import Stated
from napari_holotomo.io.volumes.stack import Stack, array_stack
from napari_holotomo.io.volumes.tomocube import VOLUMES, tomocube_stack


def hdf5_stacks(source: Source) -> list[Stack]:
    file = open_hdf5(source)
    if isinstance(file.get(VOLUMES), h5py.Group):
        return [tomocube_stack(file)]
    return _stacks(datasets(file))


def matlab_stacks(source: Source) -> list[Stack]:
    return _stacks(matlab.variables(source))


def npz_stacks(source: Source) -> list[Stack]:
    return _stacks(npz_arrays(source))


def npy_stacks(source: Source) -> list[Stack]:
    return _stacks({"": npy_array(source)})


def mrc_stacks(source: Source) -> list[Stack]:
    array, sides_um = open_mrc(source)
    stack = array_stack("", array)
    return [replace(stack, sides_um=sides_um)] if stack else []


def _stacks(arrays: Mapping[str, Any]) -> list[Stack]:
    large = {name: array for name, array in arrays.items() if len(array.shape or ()) >= 3}
    small = matlab.small_values(dict(arrays)) if large else {}
    stacks = []
    for name, array in large.items():
        # What stands in the array's own group counts over what stands elsewhere.
        group = PurePosixPath(name).parent
        beside = {key: value for key, value in small.items() if PurePosixPath(key).parent == group}
        stated = Stated(small | beside | _attributes(array))
        axes = stated.text("axes", "axisorder", "dimensionorder", "dimensionlabels").lower()
        axes = "".join(filter(str.isalpha, axes))
        if stack := array_stack(name, _scaled(array, stated), axes):
            spatial = "".join(axis for axis in axes if axis in "zyx")
            stack.sides_um = stated.sides_um(spatial if len(spatial) == 3 else "zyx")
            stack.optics = stated.optics()
            stacks.append(stack)
    return stacks


def _attributes(array: Any) -> dict[str, Any]:
    """Those of a dataset, over those of the groups that hold it."""
    if not isinstance(array, h5py.Dataset):
        return {}
    groups = [array.file[str(path)] for path in reversed(PurePosixPath(array.name).parents)]
    return {name: value for node in (*groups, array) for name, value in node.attrs.items()}


def _scaled(array: Any, stated: Stated) -> Any:
    """Integers may come with netCDF's rule for turning them into values."""
    factor, offset = stated.numbers("scalefactor"), stated.numbers("addoffset") or [0.0]
    if array.dtype.kind not in "ui" or len(factor) != 1 or factor[0] >= 1:
        return array
    return _Scaled(array, factor[0], offset[0])


class _Scaled:
    def __init__(self, array: Any, factor: float, offset: float) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self._array, self._factor, self._offset = array, factor, offset

    def __getitem__(self, key: Any) -> Any:
        return self._array[key].astype("f4") * self._factor + self._offset
