"""Optics and voxel sizes under the names that other programs give them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import micrometres_per
from napari_holotomo.io.recordings.contents import stated_optics

# A voxel's sides along (z, y, x). None is a side that is not stated.
Sides = tuple[float | None, float | None, float | None]

# Names are compared in lower case, without spaces and underscores.
_MEDIUM = (
    *("mediumindex", "mediumri", "rimedium", "nmedium", "nmed", "nm", "ribg", "nbg", "n0"),
    *("medium", "ri"),
)
_WAVELENGTH = ("wavelengthnm", "wavelengthum", "wavelength", "lambda")
_VOXEL = ("voxelsize", "elementsize", "spacing")
_ONE_SIDE = ("res{}", "resolution{}", "voxelsize{}", "pixelsize{}", "spacing{}", "{}spacing", "d{}")
# A length without a unit is in metres below the first, and could be in µm or nm from the second.
_LARGEST_IN_METRES, _LARGEST_BARE_UM = 1e-4, 20.0


class Stated:
    """The small values of a file, by name. Of two with the same name, the later one counts."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {plain_name(name): value for name, value in values.items()}

    def text(self, *names: str) -> str:
        for name in names:
            parts = np.ravel(self._values.get(name, [])).tolist()
            if parts and isinstance(parts[0], str | bytes):
                return "".join(
                    p.decode(errors="replace") if isinstance(p, bytes) else p for p in parts
                )
        return ""

    def numbers(self, name: str) -> list[float]:
        values = np.ravel(self._values.get(name, []))
        # Through text, so that a float32 of 0.1 stays 0.1.
        return [float(str(value)) for value in values] if values.dtype.kind in "uif" else []

    def optics(self) -> Optics:
        _, y_um, x_um = self.sides_um()
        found = [{"pixel_size_um": x_um}] if x_um == y_um else []
        found += [{"medium_index": value} for value in self._single(_MEDIUM) if value < 2]
        for value in self._single(_WAVELENGTH):  # light has a plausible one in only one unit
            found += [{"wavelength_nm": value * factor} for factor in (1, 1e3, 1e9)]
        optics = Optics()
        for values in found:
            optics = optics.over(stated_optics(values))
        return optics

    def sides_um(self, axes: str = "zyx") -> Sides:
        """A list of three sides is in the order of `axes`, but two equal ones are x and y."""
        sides: dict[str, float | None] = {}
        if pixel := self._lengths_um("pixelsize"):
            sides = dict.fromkeys("yx", pixel[-1])
        voxel = pixel if len(pixel) == 3 else self._lengths_um(*_VOXEL)
        if len(voxel) == 1:
            sides = dict.fromkeys("zyx", voxel[0])
        elif len(voxel) == 3:
            order = "xyz" if voxel[0] == voxel[1] else "zyx" if voxel[1] == voxel[2] else axes
            sides = dict(zip(order, voxel, strict=True))
        for axis in "zyx":
            if len(side := self._lengths_um(*(name.format(axis) for name in _ONE_SIDE))) == 1:
                sides[axis] = side[0]
        return sides.get("z"), sides.get("y"), sides.get("x")

    def _single(self, names: tuple[str, ...]) -> Iterator[float]:
        return (values[0] for values in map(self.numbers, names) if len(values) == 1)

    def _lengths_um(self, *names: str) -> list[float | None]:
        for name in names:
            for unit in ("um", "nm", ""):
                if values := self.numbers(name + unit):
                    given = unit or self.text(f"{name}unit", f"{name}units", "unit", "units")
                    return [length_um(value, given) for value in values]
        return []


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]", "", name.rsplit("/", 1)[-1].lower())


def length_um(value: float, unit: str = "") -> float | None:
    """A voxel's side in µm, or None if it cannot be one or its unit is in doubt."""
    scale = micrometres_per(unit)
    if scale is None:
        if value >= _LARGEST_BARE_UM or value == 1:  # programs write 1 for "not set"
            return None
        scale = 1e6 if value < _LARGEST_IN_METRES else 1.0
    return stated_optics({"pixel_size_um": float(f"{value * scale:.7g}")}).pixel_size_um
