"""MRC stacks and volumes."""

import mrcfile
import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.frames import Source, array_frames
from napari_holotomo.io.recordings.stated import Sides, length_um

_UM_PER_ANGSTROM = 1e-4


def read_mrc(source: Source) -> Contents:
    stack, (_, y_um, x_um) = open_mrc(source)
    optics = Optics(pixel_size_um=x_um if x_um == y_um else None)
    return Contents(array_frames(source, stack), optics=optics)


def open_mrc(source: Source) -> tuple[np.ndarray, Sides]:
    """The values with the last axes in the order (z, y, x), and a voxel's sides."""
    # Many programs leave out parts of the header that do not matter to us.
    file = source.handles.enter_context(mrcfile.mmap(source.path, permissive=True))
    if file.data is None:
        raise DamagedFileError
    header, stack = file.header, file.data
    stored = [int(header.maps), int(header.mapr), int(header.mapc)]  # 1 is x, 2 is y and 3 is z
    if stack.ndim >= 3 and sorted(stored) == [1, 2, 3]:
        stack = np.moveaxis(stack, (-3, -2, -1), [-axis for axis in stored])
    z_um, y_um, x_um = (
        length_um(float(header.cella[axis]) / count * _UM_PER_ANGSTROM, "um") if count else None
        for axis, count in zip("zyx", map(int, (header.mz, header.my, header.mx)), strict=True)
    )
    return stack, (z_um, y_um, x_um)
