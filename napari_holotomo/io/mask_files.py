"""Read the masks that other programs save: TIFF, PNG, NumPy, and cellpose's _seg.npy."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.listing import TIFF_SUFFIXES, natural_key
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.numpy_files import read_npy_header

MASK_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".bmp", ".npy")
_CELLPOSE_ENDINGS = ("_cp_masks", "_seg")


def read_masks(path: Path) -> np.ndarray:
    """The file's pixel values, as `(frame, y, x)`."""
    with reading(path):
        suffix = path.suffix.lower()
        if suffix not in MASK_SUFFIXES:
            raise HolotomoError("Outlines are read from TIFF, PNG and .npy files. Save them so.")
        if suffix == ".npy":
            return as_stack(_read_npy(path))
        if suffix in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as tiff:
                # A program that writes page by page leaves a series for each frame.
                parts = [(series.asarray(), series.axes) for series in tiff.series]
            return np.concatenate([as_stack(_grey(a) if x[-1] == "S" else a) for a, x in parts])
        with Image.open(path) as image:
            pixels = np.asarray(image)  # of a picture with a palette, the numbers
        return as_stack(_grey(pixels) if pixels.ndim == 3 else pixels)


def as_stack(masks: Any) -> np.ndarray:
    """`(y, x)`, `(frame, y, x)` or napari's `(frame, 1, y, x)`, as `(frame, y, x)`."""
    masks = np.asarray(masks)
    if masks.ndim < 2 or not masks.size or sum(size > 1 for size in masks.shape[:-2]) > 1:
        raise HolotomoError(
            f"The outlines have the shape {masks.shape}. Give one image, or one for each frame."
        )
    return masks.reshape(-1, *masks.shape[-2:])


def mask_files_in(folder: Path) -> list[Path]:
    """A folder's masks in order. cellpose's are told by name from the images beside them."""
    with reading(folder):
        files = [path for path in folder.iterdir() if path.suffix.lower() in MASK_SUFFIXES]
    files = [path for path in files if not path.name.startswith(".")]
    files.sort(key=lambda path: natural_key(path.name))
    for ending in _CELLPOSE_ENDINGS:
        if named := [path for path in files if path.stem.endswith(ending)]:
            return named
    return files


def _grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[-1] >= 3 and (pixels[..., :3] != pixels[..., :1]).any():
        raise HolotomoError(
            "It is a colour picture, not a mask. Save the labels themselves, with 0 for the "
            "background and a number for each cell."
        )
    return pixels[..., 0]


def _read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as stream:
        if not read_npy_header(stream)[2].hasobject:
            return np.load(path)
        content = _ArraysOnly(stream).load().item()
    if not isinstance(content, dict) or "masks" not in content:
        raise HolotomoError("It holds no masks. Choose a label image, or cellpose's _seg.npy.")
    return content["masks"]


class _Ignored:
    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _ArraysOnly(pickle.Unpickler):
    """cellpose saves a pickle, which could run any code. This builds nothing but arrays."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        if module.endswith("core.multiarray") and name == "_reconstruct":
            return np.empty(0).__reduce__()[0]
        return _Ignored
