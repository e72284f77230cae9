"""Outlines that replace the automatic ones: the user's corrections, or another program's masks."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from skimage.measure import label

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.io.mask_files import as_stack, mask_files_in, read_masks
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.frame_list import FrameList
from napari_holotomo.io.recordings.frames import size_text
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.store.masks import Corrections
from napari_holotomo.workflows.phase import PhaseSource

_MOST_PIECES_A_CELL = 20  # a picture's grey values fall into far more


def on_grid(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The same outlines on another grid that spans the same field."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(labels.shape, shape, strict=True)
    )
    return labels[np.ix_(rows, columns)]


def for_measuring(outlines: np.ndarray | None) -> dict[str, Any]:
    """The options of `measure_cells` for a frame's outlines.

    In corrected outlines, a cell that the user has confirmed as single has a negative number. So
    the confirmation is stored, and undone, like any other correction.
    """
    if outlines is None:
        return {}
    return {
        "outlines": np.abs(outlines),
        "confirmed": (-np.unique(outlines[outlines < 0])).tolist(),
    }


class CorrectedOutlines:
    """The frames whose outlines the user has corrected, in the recording's label file.

    Those of a sample without a file stay in memory, and so do those that could not be stored.
    """

    def __init__(self, recording: Recording, read_only: bool = False) -> None:
        self._stored = (
            Corrections(recording.path, recording, read_only, kind="outlines")
            if recording.files
            else None
        )
        self._in_memory: dict[int, np.ndarray] = {}
        self.path: Path | None = None  # as in `GivenOutlines`, which has input files
        self.files: list[Path] = []

    @property
    def frames(self) -> list[int]:
        return sorted({*self._in_memory, *(self._stored.frames if self._stored else ())})

    @property
    def digest(self) -> str:
        """A hash of all that is stored."""
        return self._stored.digest if self._stored else ""

    @property
    def record(self) -> dict[str, Any]:
        """For a result's provenance."""
        return {"from": "automatic", "corrected_frames": self.frames}

    def get(self, frame: int, shape: tuple[int, ...]) -> np.ndarray | None:
        """A frame's outlines on a map of this shape, or None if they are automatic."""
        labels = self._in_memory.get(frame)
        if labels is None and self._stored is not None:
            labels = self._stored.get(frame)
        return None if labels is None else on_grid(labels, shape)

    def put(self, by_frame: Mapping[int, np.ndarray]) -> None:
        """Store these, and any that failed before. They are on disk when this returns."""
        self._in_memory = self._in_memory | dict(by_frame)
        if self._stored is not None:
            self._stored.put_all(self._in_memory)
            self._in_memory = {}

    def remove(self, frame: int) -> None:
        if self._stored is not None:
            self._stored.remove(frame)
        self._in_memory.pop(frame, None)

    def close(self) -> None:
        if self._stored is not None:
            self._stored.close()


class GivenOutlines:
    """Masks for a recording: an array, a file, or a folder with a file for each frame.

    They are on the grid of the camera or of the phase map. A single mask serves all frames.
    """

    def __init__(self, masks: PathLike | ArrayLike, source: PhaseSource) -> None:
        self._source = source
        self.path = Path(masks) if isinstance(masks, str | os.PathLike) else None
        self.files = [self.path] if self.path else []
        self._stack: np.ndarray | None = None
        if self.path is not None and self.path.is_dir():
            self.files = _in_frame_order(mask_files_in(self.path), source.recording)
        else:
            self._stack = read_masks(self.path) if self.path else as_stack(masks)
        if len(self) != len(source) and (len(self) != 1 or self._stack is None):
            with about(self.path or source.recording.path):
                raise HolotomoError(
                    f"The number of masks ({len(self):,}) is not the number of frames "
                    f"({len(source):,}). Give one mask for each frame, or a single one."
                )
        self.get(0, source.map_shape)  # fails before any long work

    def __len__(self) -> int:
        return len(self.files if self._stack is None else self._stack)

    @property
    def record(self) -> dict[str, Any]:
        """For a result's provenance."""
        return {"from": "file" if self.path else "array", "masks": len(self)}

    def get(self, frame: int, shape: tuple[int, ...]) -> np.ndarray:
        """A frame's outlines on a map of this shape."""
        if self._stack is None:
            path, mask = self.files[frame], read_masks(self.files[frame])[0]
        else:
            path, mask = self.path or self._source.recording.path, self._stack[frame % len(self)]
        with about(path):
            self._check_size(mask.shape)
            return on_grid(_numbered(mask), shape)

    def _check_size(self, shape: tuple[int, ...]) -> None:
        source = self._source
        zoom = np.divide(shape, source.map_shape)
        is_map = zoom[0] == zoom[1] == round(zoom[0])  # the canvas shows small maps enlarged
        camera = source.recording.frames.shape[1:]
        if source.reconstructor is None:  # saved maps know only their scale
            is_camera = np.allclose(zoom, source.camera_pixels, rtol=0.002)
        else:
            is_camera = shape == camera
        if not (is_map or is_camera):
            sizes = dict.fromkeys(map(size_text, (camera, source.map_shape)))
            raise HolotomoError(
                f"The outlines are {size_text(shape)}, but must be {' or '.join(sizes)}. Draw "
                "them on the whole frame, or on its phase map."
            )


Outlines = CorrectedOutlines | GivenOutlines


@contextmanager
def chosen_outlines(
    outlines: PathLike | ArrayLike | Outlines | None, source: PhaseSource
) -> Iterator[Outlines]:
    """The outlines that were given, or else the recording's own corrections."""
    if outlines is None:
        with closing(CorrectedOutlines(source.recording, read_only=True)) as corrections:
            yield corrections
    else:
        yield outlines if isinstance(outlines, Outlines) else GivenOutlines(outlines, source)


def _numbered(mask: np.ndarray) -> np.ndarray:
    """A mask as cell numbers. In a black and white one, each patch is a cell."""
    values = np.unique(mask)
    if mask.dtype.kind not in "biuf" or not all(
        0 <= v < 2**31 and v % 1 == 0 for v in values.tolist()
    ):
        raise HolotomoError(
            "Outlines must be whole numbers: 0 for the background, and a number for each cell."
        )
    labels, numbers = mask.astype(np.int32), values[values > 0].tolist()
    patches, count = label(labels, return_num=True)
    if numbers in ([1], [255], [65535]):
        return patches.astype(np.int32)
    if len(numbers) > 1 and count > _MOST_PIECES_A_CELL * len(numbers):
        raise HolotomoError(
            "It looks like a picture, not a mask. Choose a label image, with 0 for the background "
            "and a number for each cell."
        )
    return labels


def _in_frame_order(files: list[Path], recording: Recording) -> list[Path]:
    """Masks that are named after the frames' files go by name. Others stay in their order."""
    frames = FrameList(recording)
    if not frames.are_files:
        return files
    stems = [Path(name).stem for name in frames.names]
    by_stem = {
        re.sub(r"_(cp_masks|seg|masks?|labels?)$", "", path.stem): path
        for path in files
        if not any(path.samefile(own) for own in recording.files if own.name == path.name)
    }
    missing = [stem for stem in stems if stem not in by_stem]
    if missing and len(missing) < len(stems):
        raise HolotomoError(f"{files[0].parent}: It has no mask for {missing[0]}. Add one.")
    return list(by_stem.values()) if missing else [by_stem[stem] for stem in stems]
