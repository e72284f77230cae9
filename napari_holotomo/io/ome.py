"""Write OME-TIFF that Fiji opens at the right scale, with Bio-Formats or without."""

import json
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import numpy as np
import tifffile

from napari_holotomo.io.provenance import SOFTWARE, json_ready

_CLASSIC_TIFF_BYTES = 2**32 - 2**26


def write_ome_tiff(
    path: Path,
    planes: Iterable[Sequence[np.ndarray]],
    *,
    layers: Sequence[str],
    shape: tuple[int, ...],
    axis: Literal["T", "Z"],
    pixel_size_um: float | None,
    record: dict[str, Any],
    display_range: tuple[float, float] | None = None,
    depth_um: float | None = None,
) -> None:
    """Stream float32 stacks of `shape` to `path`, as one OME image for each of `layers`.

    Each item of `planes` holds one plane of every layer. `record` is stored once the last plane
    has been taken, so that making the planes can still add to it. Z planes are `depth_um`
    apart, or else one pixel.
    """
    count, plane_bytes = shape[0], 4 * math.prod(shape[1:])
    options: dict[str, Any] = {"shape": shape, "dtype": "<f4", "photometric": "minisblack"}
    options |= {"metadata": None, "software": SOFTWARE}
    if pixel_size_um:  # pixels per µm, which is how ImageJ keeps its scale
        options |= {"resolution": (1 / pixel_size_um,) * 2, "resolutionunit": "none"}
    sizes_um = {"X": pixel_size_um, "Y": pixel_size_um} if pixel_size_um else {}
    if pixel_size_um and axis == "Z":
        sizes_um["Z"] = depth_um or pixel_size_um
    imagej = _imagej_description(count, axis, sizes_um, display_range)
    big = len(layers) * count * (plane_bytes + 512) > _CLASSIC_TIFF_BYTES

    # ImageJ needs the first layer in one piece, so the others wait in a temporary file.
    with (
        tifffile.TiffWriter(path, bigtiff=big, byteorder="<", ome=False) as tif,
        # Opened second: on Windows, tempfile hangs in a folder that denies writing.
        tempfile.TemporaryFile(dir=path.parent) as waiting,
    ):

        def first_layer() -> Iterator[bytes]:
            for first, *others in planes:
                waiting.writelines(np.asarray(plane, "<f4").tobytes() for plane in others)
                yield np.asarray(first, "<f4").tobytes()

        def later_layer(number: int) -> Iterator[bytes]:
            for index in range(count):
                waiting.seek((index * (len(layers) - 1) + number) * plane_bytes)
                yield waiting.read(plane_bytes)

        # Of two descriptions, OME readers take the first and ImageJ the last. tifffile
        # writes a tag twice only if it is given by name.
        tif.write(
            first_layer(),
            description="OME-XML follows",
            extratags=[("ImageDescription", "s", 0, imagej, True)],
            **options,
        )
        for number in range(len(layers) - 1):
            tif.write(later_layer(number), **options)
        full_record = record | {"shape": shape, "layers": layers}
        tif.overwrite_description(_ome_xml(layers, shape, axis, sizes_um, full_record))


def _imagej_description(
    count: int, axis: str, sizes_um: dict[str, float], display_range: tuple[float, float] | None
) -> str:
    entries: dict[str, Any] = {"ImageJ": "1.11a", "images": count}
    entries["slices" if axis == "Z" else "frames"] = count
    if sizes_um:
        entries |= {"unit": "micron"} | ({"spacing": sizes_um["Z"]} if axis == "Z" else {})
    if display_range:
        entries |= {"min": float(display_range[0]), "max": float(display_range[1])}
    return "".join(f"{key}={value}\n" for key, value in entries.items())


def _ome_xml(
    layers: Sequence[str],
    shape: tuple[int, ...],
    axis: str,
    sizes_um: dict[str, float],
    record: dict[str, Any],
) -> str:
    text = json.dumps(json_ready(record))
    for character in "&<>":  # tifffile leaves text alone that looks escaped already
        text = text.replace(character, f"\\u{ord(character):04x}")
    sizes: dict[str, Any] = {}
    for name, size_um in sizes_um.items():
        sizes |= {f"PhysicalSize{name}": size_um, f"PhysicalSize{name}Unit": "µm"}
    ome = tifffile.OmeXml(Creator=SOFTWARE, UUID=str(uuid4()))  # its own names the network card
    stored = (shape[0], 1, 1, shape[1], shape[2], 1)
    for number, layer in enumerate(layers):
        notes = {} if number else {"Description": text}
        ome.addimage("float32", shape, stored, axes=f"{axis}YX", Name=layer, **sizes, **notes)
    return ome.tostring(declaration=True).encode("ascii", "xmlcharrefreplace").decode()
