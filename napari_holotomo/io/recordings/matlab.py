"""MATLAB's .mat files. Version 7.3 is HDF5, and SciPy reads the older ones."""

import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.contents import Contents, named_contents
from napari_holotomo.io.recordings.frames import Source, check_loadable
from napari_holotomo.io.recordings.hdf5 import datasets, open_hdf5
from napari_holotomo.io.recordings.stated import Stated


def read_matlab(source: Source) -> Contents:
    arrays = variables(source)
    contents = named_contents(source, arrays)
    contents.optics = contents.optics.over(Stated(small_values(arrays)).optics())
    return contents


def variables(source: Source) -> dict[str, Any]:
    """Each variable and each field of a struct, by name. Stacks are `(plane, y, x)`."""
    from scipy.io import matlab

    if h5py.is_hdf5(source.path):
        found = datasets(open_hdf5(source)).items()
        return {
            name: _from_hdf5(data)
            for name, data in found
            if data.shape and not name.startswith("#") and not data.dtype.hasobject
        }
    with source.path.open("rb") as stream:
        try:
            for _, shape, _ in matlab.whosmat(stream):
                check_loadable(shape, np.float32)
            stream.seek(0)
            return dict(_fields(matlab.loadmat(stream, simplify_cells=True)))
        except (matlab.MatReadError, TypeError):
            raise DamagedFileError from None


def small_values(arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    """The numbers and words among a file's arrays."""
    return {
        name: np.asarray(array)
        for name, array in arrays.items()
        if array.shape is not None and math.prod(array.shape) <= 3
    }


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | np.generic | str | int | float):
            array = np.asarray(value)
            if array.dtype.hasobject:  # a cell array may hold a frame in each cell
                shapes = {np.shape(cell) for cell in array.flat}
                if len(shapes) == 1 and len(shapes.pop()) == 2:
                    yield prefix + name, np.stack(list(array.flat))
            elif not name.startswith("__"):
                yield prefix + name, array.transpose(_planes_first(array.shape))


def _planes_first(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB has the planes last. Python programs save them first, which square planes show."""
    if len(shape) < 3 or (len(shape) == 3 and shape[0] != shape[1] == shape[2]):
        return tuple(range(len(shape)))
    return (*range(len(shape) - 1, 1, -1), 0, 1)


def _from_hdf5(data: h5py.Dataset) -> Any:
    """HDF5 shows MATLAB's axes in reverse."""
    if data.ndim == 3 and _planes_first(data.shape[::-1])[0] == 2 and min(data.shape) > 1:
        return _Planes(data)
    check_loadable(data.shape, data.dtype)
    array = np.squeeze(_numbers(data[()]).T)
    if data.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.asarray("".join(map(chr, array.ravel())))
    return array.transpose(_planes_first(array.shape))


def _numbers(values: np.ndarray) -> np.ndarray:
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


class _Planes:
    """A stack in a version 7.3 file, which is read only as far as it is indexed."""

    def __init__(self, data: h5py.Dataset) -> None:
        count, width, height = data.shape
        self.shape = (count, height, width)
        self.dtype = _numbers(np.zeros(1, data.dtype)).dtype
        self._data = data

    def __getitem__(self, planes: Any) -> np.ndarray:
        return _numbers(self._data[planes]).swapaxes(-1, -2)
