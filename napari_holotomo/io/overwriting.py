"""Detect that an open file has been replaced or overwritten."""

from contextlib import suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError

_BLOCKS, _BLOCK_BYTES = 16, 256


class OverwriteDetector:
    """Compares a few blocks of a file with what they held when it was opened.

    A file that grows or gains a feature keeps most of its bytes, and another file keeps few. A file
    that is moved, deleted or replaced by an equal copy can still be read through its open handle.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._blocks: dict[int, bytes] = {}
        with suppress(OSError):  # a folder, or a fault that the reader will name
            self._inode, *self._version = self._status()
            starts = [self._version[0] * n // _BLOCKS for n in range(1, _BLOCKS)]
            self._blocks = {n: block for n, block in self._read(starts).items() if any(block)}

    def check(self) -> None:
        """Raise if it is now another file. This costs one `stat` unless the file was written to."""
        if not self._blocks:
            return
        with suppress(OSError):
            inode, *version = self._status()
            if (inode, version) == (self._inode, self._version):
                return
            kept = self._read(list(self._blocks)).items() & self._blocks.items()
            if inode != self._inode and len(kept) < len(self._blocks):
                raise HolotomoError("The file has been replaced while open. Open it again.")
            if 2 * len(kept) < len(self._blocks):
                raise HolotomoError("The file has been overwritten while open. Open it again.")
            self._inode, self._version = inode, version

    def _status(self) -> tuple[int, int, int]:
        status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _read(self, starts: list[int]) -> dict[int, bytes]:
        blocks = {}
        with self._path.open("rb", buffering=0) as stream:
            for start in starts:
                stream.seek(start)
                blocks[start] = stream.read(_BLOCK_BYTES)
        return blocks
