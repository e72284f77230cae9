"""Which file and page holds each frame of an OME-TIFF data set."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, XMLPullParser, fromstring

import tifffile

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.listing import TIFF_SUFFIXES
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.frames import check_pixels


class Plane(NamedTuple):
    file: Path
    page: int


@dataclass(frozen=True)
class DataSet:
    """The `planes` that are here, in order, and the names of the files that are `missing`."""

    planes: list[Plane]
    missing: list[str]
    cut_short: bool  # only the end is missing

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(plane.file for plane in self.planes))


def own_pixels(tif: tifffile.TiffFile, path: Path) -> list[Element]:
    """The `Pixels` element of each series that has frames in this file."""
    if not tif.is_ome:
        return []
    ome = fromstring(tif.ome_metadata or "")
    uuid = ome.get("UUID")
    if (link := ome.find("{*}BinaryOnly")) is not None:  # one file describes the whole set
        with suppress(FileNotFoundError):
            ome = _description(_beside(path, link.get("MetadataFile", "")))

    def is_own(pixels: Element) -> bool:
        links = pixels.findall("{*}TiffData/{*}UUID")
        return not links or any(_is_own(link, uuid, path) for link in links)

    every = ome.findall("{*}Image/{*}Pixels")
    return list(filter(is_own, every)) or every[:1]


def plane_counts(pixels: Element, samples: int) -> dict[str, int]:
    """The series' size in time, depth and channel. A colour page holds several channels."""
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "TZC"}
    return sizes | {"C": max(1, sizes["C"] // samples)}


def data_set_of(paths: Sequence[Path]) -> DataSet | None:
    """The data set of one file, or the part of a set that several files hold.

    None if the files are not of one set, or if one file simply holds its frames in order.
    """
    path = paths[0]
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return None
    try:
        with reading(path), tifffile.TiffFile(path) as tif:
            declared = list(_declared(tif, path))
    except HolotomoError:  # opening it will say what is wrong
        return None
    if all(place == (path, page) for page, place in enumerate(declared)):
        return None
    planes = [Plane(file, page) for file, page in declared if isinstance(file, Path)]
    missing = list(dict.fromkeys(file for file, _ in declared if isinstance(file, str)))
    given = set(paths)
    if not given <= {plane.file for plane in planes}:
        return None
    if len(paths) > 1:
        planes = [plane for plane in planes if plane.file in given]
    return DataSet(planes, missing, bool(missing) and planes == declared[: len(planes)])


def _declared(tif: tifffile.TiffFile, path: Path) -> Iterator[tuple[Path | str, int]]:
    """Each frame's file and page. A file that is not here is given by its name."""
    uuid_of = cache(_uuid_of)

    @cache
    def by_uuid() -> dict[str | None, Path]:
        files = (file for file in path.parent.iterdir() if file.suffix.lower() in TIFF_SUFFIXES)
        return {uuid_of(file): file for file in files}

    def file_of(link: Element | None) -> Path | str:
        if link is None or _is_own(link, uuid_of(path), path):
            return path
        named, uuid = _beside(path, link.get("FileName", "")), (link.text or "").strip()
        if named.is_file() and uuid_of(named) in (uuid, None):
            return named
        return by_uuid().get(uuid, named.name)  # it may have been renamed

    for pixels in own_pixels(tif, path):
        total = math.prod(plane_counts(pixels, tif.pages.first.samplesperpixel).values())
        check_pixels((1, 1), total)
        places: dict[int, tuple[Path | str, int]] = {}
        for part in pixels.iterfind("{*}TiffData"):
            # Hyperstacks are refused, so at most one of the three is not 0.
            first = sum(int(part.get(f"First{axis}", 0)) for axis in "TZC")
            count = int(part.get("PlaneCount", 1 if "IFD" in part.attrib else total))
            file, page = file_of(part.find("{*}UUID")), int(part.get("IFD", 0))
            places |= {first + i: (file, page + i) for i in range(min(count, total - first))}
        yield from (places[frame] for frame in sorted(places))


def _is_own(link: Element, uuid: str | None, path: Path) -> bool:
    return (link.text or "").strip() == uuid if uuid else link.get("FileName") == path.name


def _beside(path: Path, name: str) -> Path:
    """A file cannot lead us out of its own folder."""
    return path.parent / PureWindowsPath(name).name


def _description(path: Path) -> Element:
    if not path.is_file():
        raise FileNotFoundError(path)
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return fromstring(path.read_bytes())
    with tifffile.TiffFile(path) as tif:
        return fromstring(tif.ome_metadata or "")


def _uuid_of(path: Path) -> str | None:
    with suppress(HolotomoError), reading(path), tifffile.TiffFile(path) as tif:
        # Each file may repeat the description of thousands, so only its start is parsed.
        parser: XMLPullParser = XMLPullParser(["start"])
        parser.feed((tif.ome_metadata or "")[:4096])
        for event in parser.read_events():
            return event[-1].get("UUID")  # type: ignore[union-attr]
    return None
