"""Where a TIFF's frames are, also if the file is cut off."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import tifffile

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.reading import DAMAGED, DamagedFileError
from napari_holotomo.io.recordings.frames import UNLIKE, check_pixels

_ALIGNMENT_BYTES = 16


class Pages:
    """The pages whose directories are whole. `missing` is where the next should be, or 0.

    tifffile's own list ends quietly at a cut, or takes the bytes before it for the next link.
    """

    def __init__(self, tif: tifffile.TiffFile) -> None:
        self.first: Any = tif.pages.first
        self._tif, file, layout = tif, tif.filehandle, tif.tiff
        offsets: dict[int, None] = {}
        offset = self.first.offset
        while offset and offset not in offsets and offset + layout.tagnosize <= file.size:
            file.seek(offset)
            (tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
            link = file.tell() + tags * layout.tagsize
            if not tags or link + layout.offsetsize > file.size:
                break
            offsets[offset] = None
            file.seek(link)
            (offset,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
        if not offsets or not self._is_whole(self.first):
            raise DamagedFileError
        self._offsets, self.missing = list(offsets), offset

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> Any:
        if index == 0:
            return self.first
        self._tif.filehandle.seek(self._offsets[index])
        return tifffile.TiffPage(self._tif, index=index)

    def reader(self, start: int = 0) -> Callable[[int], np.ndarray]:
        def read(index: int) -> np.ndarray:
            page = self[start + index]
            if not self._is_whole(page):
                raise DamagedFileError(f"Frame {index} is missing. {DAMAGED}")
            if page.shape != self.first.shape or page.dtype != self.first.dtype:
                raise HolotomoError(UNLIKE.format(index))
            check_pixels((page.tilelength, page.tilewidth))
            return page.asarray()

        return read

    def unlisted_run(self, described: int) -> int:
        """How many frames lie end to end from the first page's pixels on, if some have no page.

        ImageJ and tifffile put all other directories after the pixels, so a cut takes them first.
        Above 4 GB ImageJ writes none, and only its description counts the frames.
        """
        if not self.first.is_final:
            return 0
        start, size = self.first.dataoffsets[0], self.first.nbytes
        if self.missing:
            run, spare = divmod([*self._offsets[1:2], self.missing][0] - start, size)
            run = run if spare < _ALIGNMENT_BYTES else 0
        else:
            run = described if len(self) == 1 else 0
        return run if run > len(self) else 0

    def read_in_run(self, index: int) -> np.ndarray:
        first, file = self.first, self._tif.filehandle
        start = first.dataoffsets[0] + index * first.nbytes
        if start + first.nbytes > file.size:
            raise DamagedFileError(f"Frame {index} is missing. {DAMAGED}")
        file.seek(start)
        dtype = self._tif.byteorder + first.dtype.char
        return file.read_array(dtype, first.size).reshape(first.shape)

    def _is_whole(self, page: Any) -> bool:
        """Whether all of the page's pixels are in the file. tifffile would fill in zeros."""
        parts = list(zip(page.dataoffsets, page.databytecounts, strict=False))
        size = self._tif.filehandle.size
        return bool(parts) and all(0 < count <= size - start for start, count in parts)
