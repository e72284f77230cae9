"""Read plain, multi-page, ImageJ and OME TIFF files. Each page is one frame."""

import json
import math
from contextlib import suppress
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import micrometres_per
from napari_holotomo.io.provenance import SOFTWARE, parse_provenance
from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.contents import Contents, stated_optics
from napari_holotomo.io.recordings.cut_short import drop_unfinished
from napari_holotomo.io.recordings.frames import Frames, Source, check_pixels
from napari_holotomo.io.recordings.ome_planes import own_pixels, plane_counts
from napari_holotomo.io.recordings.tiff_pages import Pages

# Converters turn a printer's dots per inch into a "physical size", or write 1 for "not set".
PLACEHOLDERS_UM = [1.0, *(25_400 / dpi for dpi in (300, 350, 400, 600, 1200))]


def read_tiff(source: Source) -> Contents:
    tif = source.handles.enter_context(tifffile.TiffFile(source.path))
    first = tif.pages.first
    check_pixels((first.imagelength, first.imagewidth))
    check_pixels((first.tilelength, first.tilewidth))
    pages = Pages(tif)
    series = own_pixels(tif, source.path)
    pixel_um = _declared_pixel_um(tif, series)
    if tif.is_ome:
        ome = ElementTree.fromstring(tif.ome_metadata or "")
        record = parse_provenance(ome.findtext("{*}Image/{*}Description"))
        # Another program may have cropped our result and kept its description.
        if record and record["shape"] == [len(pages) // len(record["layers"]), *first.shape]:
            if "optics" not in record:  # as in the first crops
                record["optics"] = asdict(_stated_pixel(pixel_um))
            return _our_result(source, pages, record)
    elif first.software == SOFTWARE:  # our record is the file's last part
        raise DamagedFileError
    frames = _frames(source, tif, pages, _described_count(tif, series))
    drop_unfinished(source, frames)
    frames = _with_black_as_zero(source, tif, frames)
    return Contents(frames, optics=_stated_pixel(pixel_um), declared_pixel_um=pixel_um)


def same_pixel(a_um: float, b_um: float) -> bool:
    """Whether two declared sizes agree, but for rounding. 0 is not declared, and agrees."""
    return not (a_um and b_um) or math.isclose(a_um, b_um, rel_tol=0.01)


def _described_count(tif: tifffile.TiffFile, series: list[ElementTree.Element]) -> int:
    """The frames that the file says it holds. Hyperstacks, whose pages interleave, are refused."""
    axes = _tifffile_metadata(tif).get("shape", [])[: -len(tif.pages.first.shape)]
    count = math.prod(axes)
    if series:
        axes = list(plane_counts(series[0], tif.pages.first.samplesperpixel).values())
        files = {uuid.text for uuid in series[0].iterfind("{*}TiffData/{*}UUID")}
        count = math.prod(axes) if len(files) <= 1 else 1
    elif imagej := tif.imagej_metadata:
        axes = [imagej.get(axis, 1) for axis in ("frames", "slices", "channels")]
        if tif.pages.first.samplesperpixel > 1:
            axes.pop()
        count = imagej.get("images", 1)
    if sum(size > 1 for size in axes) > 1:
        raise HolotomoError(
            f"It is a hyperstack ({' × '.join(map(str, axes))} images). Save one channel and "
            "one plane as a stack (in Fiji: Image > Duplicate)."
        )
    return count


def _tifffile_metadata(tif: tifffile.TiffFile) -> dict[str, Any]:
    """The note of the array's shape that tifffile leaves in the files it writes."""
    note = tif.pages.first.shaped_description or ""
    return json.loads(note) if note.startswith("{") else {}


def _frames(source: Source, tif: tifffile.TiffFile, pages: Pages, described: int) -> Frames:
    first, count, read = pages.first, len(pages), pages.reader()
    shape, dtype = first.shape, first.dtype
    planar = first.axes == "SYX"
    if planar and count == described == 1 and _tifffile_metadata(tif):
        # tifffile stores a stack of three or four grey frames as the planes of one colour page.
        return Frames(source, lambda i: first.asarray()[i], shape[0], shape[1:], dtype)

    check_pixels((first.imagelength, first.imagewidth), described)
    if run := pages.unlisted_run(described):
        count, read = run, pages.read_in_run
    else:
        source.cut_short = bool(pages.missing) or described > count
        with suppress(tifffile.TiffFileError):  # a damaged page is dropped later
            count -= count > 1 and pages[count - 1].is_reduced  # a thumbnail

    if planar:
        return Frames(source, lambda i: np.moveaxis(read(i), 0, -1), count, (*shape[1:], 3), dtype)
    # ImageJ's palette is only a display colouring of the grey levels.
    if first.photometric == tifffile.PHOTOMETRIC.PALETTE and not tif.is_imagej:
        shift = 8 if first.colormap.max() > 255 and dtype == np.uint8 else 0
        levels = np.rint((first.colormap >> shift).mean(axis=0))
        return Frames(source, lambda i: levels[read(i)], count, shape, dtype)
    return Frames(source, read, count, shape, dtype)


def _with_black_as_zero(source: Source, tif: tifffile.TiffFile, frames: Frames) -> Frames:
    """A TIFF may declare that zero is white, so that its numbers fall as the light grows."""
    first, dtype = tif.pages.first, frames.stored_dtype
    if first.tags.valueof("PhotometricInterpretation") != tifffile.PHOTOMETRIC.MINISWHITE:
        return frames
    if dtype.kind not in "iu":
        if tif.is_imagej:  # it was only shown with an inverted lookup table
            return frames
        raise HolotomoError(
            "It declares that zero is white, but holds decimal numbers, among which no value is "
            "black. Save it again with zero as black."
        )
    black = dtype.type(2**first.bitspersample - 1 if dtype.kind == "u" else -1)
    return Frames(
        source, lambda i: black - frames.stored(i), len(frames), frames.stored_shape, dtype
    )


def _declared_pixel_um(tif: tifffile.TiffFile, series: list[ElementTree.Element]) -> float:
    """The calibration of OME or ImageJ, or 0. TIFF's own resolution is a printer's."""
    sizes = [
        [
            float(pixels.get(f"PhysicalSize{axis}", 0))
            * (micrometres_per(pixels.get(f"PhysicalSize{axis}Unit", "µm")) or 0)
            for axis in "XY"
        ]
        for pixels in series
        if _size_px(pixels) == _size_px(series[0])  # not a thumbnail or an overview
    ]
    if not series and (imagej := tif.imagej_metadata):
        unit = str(imagej.get("unit", "")).lower().replace("\\u00b5", "u")
        scale = micrometres_per(unit) or 0
        sizes = [[scale / dots if dots else 0 for dots in tif.pages.first.resolution]]
    first = next((x for x, _ in sizes if x), 0.0)
    for x, y in sizes:
        if not same_pixel(x, y):
            raise HolotomoError(
                f"Its pixels are {x:g} × {y:g} µm, and they must be square. Correct the "
                "calibration (in Fiji: Image > Properties)."
            )
        if not same_pixel(x, first):
            raise HolotomoError(
                f"It holds series with different pixel sizes ({first:g} and {x:g} µm). Save each "
                "series as a file of its own."
            )
    return first


def _size_px(pixels: ElementTree.Element) -> tuple[str | None, str | None]:
    return pixels.get("SizeX"), pixels.get("SizeY")


def _stated_pixel(pixel_um: float) -> Optics:
    if any(math.isclose(pixel_um, placeholder, rel_tol=1e-4) for placeholder in PLACEHOLDERS_UM):
        return Optics()
    return stated_optics({"pixel_size_um": pixel_um})


def _our_result(source: Source, pages: Pages, record: dict[str, Any]) -> Contents:
    count, *shape = record["shape"]
    layers = record["layers"]
    stacks = {
        name: Frames(source, pages.reader(i * count), count, tuple(shape), np.float32)
        for i, name in enumerate(layers)
    }
    angles = record.get("angles_rad")
    return Contents(
        stacks.get("phase", stacks[layers[0]]),
        "holograms" if layers == ["hologram"] else "phase",
        Optics(**record["optics"]),
        amplitude=stacks.get("amplitude"),
        angles=None if angles is None else np.array(angles, dtype=float),
        provenance=record,
    )
