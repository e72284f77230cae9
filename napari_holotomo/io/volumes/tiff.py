"""Volumes in plain, ImageJ and OME TIFF files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import tifffile

from napari_holotomo.core.units import micrometres_per
from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.frames import Source, check_loadable, check_pixels
from napari_holotomo.io.recordings.ome_planes import own_pixels
from napari_holotomo.io.recordings.stated import Sides, Stated, length_um
from napari_holotomo.io.recordings.tiff import PLACEHOLDERS_UM
from napari_holotomo.io.volumes.stack import Stack, array_stack, ri_factor

_MOST_CHANNELS = 4


def tiff_stacks(source: Source) -> list[Stack]:
    """A stack for each channel. A hologram video can be huge, so a few pages are tried first."""
    tif = source.handles.enter_context(tifffile.TiffFile(source.path, _multifile=False))
    first, imagej = tif.pages.first, tif.imagej_metadata or {}
    check_pixels((first.imagelength, first.imagewidth))
    if first.samplesperpixel > 1:
        return []

    def calibrated(values: np.ndarray) -> np.ndarray:
        if imagej.get("cf") != 0 or values.dtype.kind != "u":  # 0 is ImageJ's straight line
            return values
        return values * np.float32(imagej["c1"]) + np.float32(imagej["c0"])

    channels = _MOST_CHANNELS if tif.is_ome else imagej.get("channels", 1)
    tried = [page.asarray() for page, _ in zip(tif.pages, range(channels), strict=False)]
    if not np.nan_to_num(tried[0]).any():  # padding
        tried.append(tif.pages[len(tif.pages) // 2].asarray())
    if not any(ri_factor(calibrated(page), most_spread=0.02) for page in tried):
        return []

    series = tif.series[0]
    if imagej.get("images", 0) > series.size // first.size:
        raise DamagedFileError

    @cache
    def whole() -> np.ndarray:
        check_loadable(series.shape, np.float32)
        return calibrated(series.asarray())

    arrays: list[Any] = [_Unread(series.shape, series.dtype, whole)]
    axes = series.axes.lower()
    if "c" in axes and len(axes) > 3:  # with three axes, "channels" is how tifffile saves slices
        arrays, axes = list(np.moveaxis(whole(), axes.index("c"), 0)), axes.replace("c", "")
    described = Stated({**(tif.shaped_metadata or [{}])[0], **imagej})
    stacks = []
    for number, array in enumerate(arrays, 1):
        if stack := array_stack(f"channel {number}", array, axes):
            stack.sides_um, stack.optics = _sides_um(tif, source, described), described.optics()
            if isinstance(array, _Unread):
                stack.sample = lambda: calibrated(np.concatenate([page.ravel() for page in tried]))
            stacks.append(stack)
    return stacks


@dataclass
class _Unread:
    """An array that is read when it is first indexed."""

    shape: tuple[int, ...]
    dtype: np.dtype
    whole: Callable[[], np.ndarray]

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.whole()[key]


def _sides_um(tif: tifffile.TiffFile, source: Source, described: Stated) -> Sides:
    """The calibration of OME or ImageJ. TIFF's own resolution is a printer's."""
    unit = described.text("unit").lower().replace("\\u00b5", "u")
    if pixels := own_pixels(tif, source.path):
        stated = pixels[0].attrib
        sides = [
            (float(stated.get(f"PhysicalSize{a}", 0)), stated.get(f"PhysicalSize{a}Unit", "µm"))
            for a in "ZYX"
        ]
    elif micrometres_per(unit) and (tif.is_imagej or tif.pages.first.resolution != (1, 1)):
        x, y = (1 / dots if dots else 0 for dots in tif.pages.first.resolution)
        z = (described.numbers("spacing") or [0])[0]
        sides = [
            (z, described.text("zunit") or unit),
            (y, described.text("yunit") or unit),
            (x, unit),
        ]
    else:
        return described.sides_um() if not tif.is_imagej else (None, None, None)
    z_um, y_um, x_um = (length_um(*side) if micrometres_per(side[1]) else None for side in sides)
    if x_um is None or np.isclose(x_um, PLACEHOLDERS_UM, rtol=1e-4).any():
        return None, None, None
    return z_um, y_um, x_um
