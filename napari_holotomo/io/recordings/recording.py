"""Open any file or folder of holograms or phase maps."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError, about
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.wording import some_of
from napari_holotomo.io.listing import IMAGE_SUFFIXES, VIDEO_SUFFIXES, FolderListing, images_in
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings import images
from napari_holotomo.io.recordings.colour import choose_grey
from napari_holotomo.io.recordings.contents import Contents, Kind
from napari_holotomo.io.recordings.empty_field import empty_fields, read_empty_fields
from napari_holotomo.io.recordings.frame_order import in_frame_order
from napari_holotomo.io.recordings.frames import Frames, Source, size_text
from napari_holotomo.io.recordings.hot_pixels import mend_hot_pixels
from napari_holotomo.io.recordings.ome_planes import DataSet, data_set_of
from napari_holotomo.io.recordings.stored_phase import holds_phase, load_phase

# Each format's reader, as "module:function" in this package. It loads only when it is needed.
_READERS = {
    **dict.fromkeys(IMAGE_SUFFIXES, "images:read_image"),
    ".npy": "numpy_files:read_npy",
    ".npz": "numpy_files:read_npz",
    ".mat": "matlab:read_matlab",
    **dict.fromkeys((".mrc", ".mrcs"), "mrc:read_mrc"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".rtdc"), "hdf5:read_hdf5"),
    **dict.fromkeys(VIDEO_SUFFIXES, "video:read_video"),
}
SUFFIXES = tuple(_READERS)


class Recording:
    """Frames, and what the file states about them. Use it in `with`, or call `close()`.

    Attributes
    ----------
    frames : Frames
        Indexed like an array of `(frame, y, x)`. Phase is in radians.
    kind : {"holograms", "phase"}
        What the frames are.
    optics : Optics
        What the file states. The other values are None.
    reference : ndarray, Frames or None
        The empty field: one frame, or one for each hologram.
    angles : ndarray or None
        Each frame's rolling angle in radians.
    files, set_aside : list of Path
        All files that are read, and those of them that show the empty field.
    cut_short : bool
        Whether the file ends early. Then `frames` holds the complete ones.
    notes : list of str
        What the user should know about this file. They are logged too.
    provenance : dict
        How the file was made. It is empty unless the file is one of our results.
    """

    def __init__(
        self,
        source: Source,
        contents: Contents,
        files: list[Path],
        set_aside: Sequence[Path] = (),
        listing: FolderListing | None = None,
    ) -> None:
        self._source, self._contents = source, contents
        self.path, self.files, self.set_aside = source.path, files, list(set_aside)
        self._listing = listing
        self.frames: Frames = contents.frames
        self.planes = contents.planes
        self.kind: Kind = contents.kind or ("phase" if holds_phase(self.frames) else "holograms")
        self.states_kind = contents.kind is not None or self.frames.dtype.kind == "c"
        self.cut_short = source.cut_short
        self.notes: list[str] = [*contents.provenance.get("notes", ()), *contents.notes]
        if self.cut_short:
            complete = f"{len(self):,} frames are" if len(self) > 1 else "frame is"
            self.notes.append(f"{self.path.name} is cut short: only its first {complete} complete.")
        if set_aside:
            use = "Left out of the frames" if contents.reference is None else "The empty field"
            self.notes.append(f"{use}: {some_of([file.name for file in set_aside], 1)}.")
        if self.kind == "holograms":
            for frames in filter(None, (self.frames, contents.reference)):
                mend_hot_pixels(frames)
                choose_grey(frames)
        self.optics: Optics = contents.optics
        self.angles: np.ndarray | None = contents.angles
        self.provenance: dict[str, Any] = contents.provenance
        self.reference: np.ndarray | Frames | None = None
        if (reference := contents.reference) is not None:
            if reference.shape[1:] != self.frames.shape[1:] or len(reference) not in (1, len(self)):
                raise HolotomoError(
                    f"It holds {len(self)} frames of {size_text(self.frames.shape)} and "
                    f"{len(reference)} references of {size_text(reference.shape)}. Save one "
                    "reference of the frames' size, or one for each frame."
                )
            if self.kind == "holograms":
                self.reference = reference[0] if len(reference) == 1 else reference

    def __len__(self) -> int:
        return len(self.frames)

    def optics_with(self, given: Optics | None, microscope: Optics | None = None) -> Optics:
        """What is `given`, else what the file states, else a saved `microscope`'s."""
        return (given or Optics()).over(self.optics).over(microscope or Optics())

    def phase_maps(
        self,
        indices: Sequence[int] | None = None,
        optics: Optics | None = None,
        progress: Progress = no_progress,
    ) -> PhaseMaps:
        """The stored phase of these frames (default: all), with `optics` over the file's own."""
        with about(self.path):
            if self.kind != "phase":
                raise HolotomoError("It holds holograms, not phase maps. Reconstruct them first.")
            chosen = range(len(self)) if indices is None else indices
            return load_phase(self._contents, chosen, self.optics_with(optics), progress)

    def has_grown(self) -> bool:
        """Whether it is a folder in which frames have been written since it was opened."""
        return self._listing is not None and self._listing.has_grown()

    @property
    def closed(self) -> bool:
        return self._source.closed

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def open_recording(path: PathLike | Sequence[PathLike], *, every_image: bool = False) -> Recording:
    """Open holograms, phase maps or pictures. Frames are read only when they are used.

    Images are put in the order that their names mean. An OME data set has its own order, and any
    one of its files opens all of them.

    Parameters
    ----------
    path : str, Path or a sequence of them
        An image, a TIFF stack, a video, an .npy, .npz, .h5, .mat, .mrc or .rtdc file, a folder of
        images, or a list of images.
    every_image : bool
        Treat all images as frames. By default, one that is named as the empty field, such as
        `background.tif`, becomes the reference.

    Returns
    -------
    Recording
        Its `frames` are indexed as `(frame, y, x)`. Use it in `with`, or call `close()`.

    Raises
    ------
    HolotomoError
        If the file is missing, damaged or of an unknown kind, or if its frames differ in size.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(p) for p in path]
    paths = without_strays(paths)
    if not paths:
        raise HolotomoError("No file was given. Choose a file or a folder of holograms.")
    source = Source(paths[0] if len(paths) == 1 else paths[0].parent)
    aside: list[Path] = []
    listing = None
    try:
        with reading(source.path):
            if len(paths) == 1 and not source.path.is_dir():
                if data_set := data_set_of(paths):
                    paths, contents = data_set.files, _read_data_set(source, data_set)
                else:
                    contents = _reader(source.path)(source)
            else:
                is_folder = len(paths) == 1
                paths, doubts = in_frame_order(_image_files(paths))
                aside = [] if every_image else empty_fields(paths)
                members = _without(paths, set(aside)) if aside else paths
                listing = FolderListing(members[-1], len(paths)) if is_folder else None
                if data_set := data_set_of(members):
                    paths, contents = data_set.files + aside, _read_data_set(source, data_set)
                else:
                    contents = images.read_sequence(source, members)
                    contents.notes += doubts
                if aside:
                    contents.reference = read_empty_fields(source, aside, contents.frames)
            if contents.provenance.get("format") == "tomogram":
                raise HolotomoError("This is a finished tomogram. Choose holograms or phase maps.")
            recording = Recording(source, contents, paths, aside, listing)
    except BaseException:
        source.close()
        raise
    for note in recording.notes:
        NOTES.warning(note)
    return recording


def without_strays(paths: Sequence[Path]) -> list[Path]:
    """Leave out `Thumbs.db`, notes and hidden files, which come with selecting a whole folder."""

    def is_stray(path: Path) -> bool:
        return (path.name.startswith(".") or path.suffix.lower() not in SUFFIXES) and path.is_file()

    return [path for path in paths if not is_stray(path)] or list(paths)


def _read_data_set(source: Source, data_set: DataSet) -> Contents:
    contents = images.read_sequence(source, data_set.files, data_set.planes)
    contents.planes = data_set.planes
    source.cut_short |= data_set.cut_short
    if missing := data_set.missing:
        contents.notes.append(
            f"Missing from the folder of this OME data set: {some_of(missing, 1)}."
        )
    return contents


def _without(paths: list[Path], others: set[Path]) -> list[Path]:
    return [path for path in paths if path not in others]


def _image_files(paths: list[Path]) -> list[Path]:
    if len(paths) == 1:
        paths = images_in(paths[0])
        if not paths:
            raise HolotomoError(
                "This folder holds no images (TIFF, PNG, JPEG or BMP). Choose a file in it, or "
                "another folder."
            )
        return paths
    for path in paths:
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            raise HolotomoError(f"{path} is not an image. Open it on its own.")
    return paths


def _reader(path: Path) -> Callable[[Source], Contents]:
    suffix = path.suffix.lower()
    with path.open("rb") as stream:  # a lock shows here; a decoder would take it for damage
        start = stream.read(4)
    if not start:
        raise HolotomoError("The file is empty. Copy or export it again.")
    if suffix in _READERS:
        reader: Callable[[Source], Contents] = resolve_name(f"{__package__}.{_READERS[suffix]}")
        return reader
    if start in (b"II*\0", b"II+\0"):  # -o lets our results have any name
        return images.read_image
    raise HolotomoError(
        "This kind of file cannot be opened. Choose an image, a folder of images, a video, or "
        "an .npy, .npz, .h5, .mat, .mrc or .rtdc file."
    )
