"""Rolling angles from a file, in radians or degrees."""

import re
from pathlib import Path

import numpy as np

from napari_holotomo.errors import HolotomoError, about
from napari_holotomo.io.frames import reading
from napari_holotomo.io.number_tables import Table, read_table, split_number
from napari_holotomo.io.output import PathLike

_UNITS = dict.fromkeys(["rad", "rads", "radian", "radians"], "radians") | dict.fromkeys(
    ["°", "º", "deg", "degs", "degree", "degrees", "grad"], "degrees"
)
_ANGLE_WORDS = {"angle", "angles", "theta", "phi", "θ", "φ", "rotation", "winkel", *_UNITS}


def read_angles(path: PathLike) -> np.ndarray:
    """One angle a frame, in radians, from a column or row of a text table, or an .npy file."""
    path = Path(path)
    with about(path):
        if path.suffix.lower() == ".npy":
            with reading(path):
                values = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
            if values.ndim != 1 or values.dtype.kind not in "fiu":
                raise HolotomoError("It is not a list of angles. Save one angle for each frame.")
            return to_radians(np.array(values, dtype=float))
        table = read_table(path)
        if len(table.rows) == 1:
            table = _transposed(table)
        column = _angle_column(table)
        return to_radians(table.numbers(column, _UNITS), _stated_unit(table, column))


def to_radians(values: np.ndarray, unit: str | None = None) -> np.ndarray:
    """Convert from `unit`, "radians" or "degrees". If None, the values must leave no doubt."""
    if not np.isfinite(values).all():
        raise HolotomoError("An angle is NaN or infinite. Give a number for each frame.")
    if len(values) < 2:
        raise HolotomoError("It holds fewer than two angles. Give one for each frame.")
    span, step = np.ptp(values), np.median(np.diff(np.sort(values)))
    extent = f"The angles run from {values.min():g} to {values.max():g}"
    # As radians, these would be many turns in leaps; as degrees, those too narrow a sweep.
    surely_degrees = span >= 90 or (span > 30 and step >= 1)
    surely_radians = span <= 7 or (span <= 30 and step < 1)
    if unit == "radians" and span >= 90 and step >= 1:
        raise HolotomoError(f"{extent}, like degrees, but are called radians. Correct the unit.")
    if unit is None and not (surely_degrees or surely_radians):
        raise HolotomoError(
            f'{extent}, which could be radians or degrees. Add a first line that says "radians" '
            'or "degrees".'
        )
    return np.radians(values) if unit == "degrees" or (not unit and surely_degrees) else values


def _transposed(table: Table) -> Table:
    cells, names = table.rows[0], []
    if len(cells) > 1 and _words(cells[0]) & _ANGLE_WORDS and not split_number(cells[0]):
        names, cells = cells[:1], cells[1:]
    rows = [[cell] for cell in cells]
    return Table(table.path, names, rows, table.lines * len(rows), table.notes + table.header)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[°º]|[^\W\d_º]+", re.sub("([a-z])([A-Z])", r"\1 \2", text).lower()))


def _angle_column(table: Table) -> int:
    def counts_frames(column: int) -> bool:
        numbers = [split_number(row[column]) for row in table.rows]
        values = [number[0] for number in numbers if number]
        return not values or (values[0] % 1 == 0 and bool(np.all(np.diff(values) == 1)))

    named = [i for i, name in enumerate(table.header) if _words(name) & _ANGLE_WORDS]
    if table.width == 1 and not (table.header and counts_frames(0)):
        return 0
    columns = named or [i for i in range(table.width) if not counts_frames(i)]
    if len(columns) == 2 and {_stated_unit(table, i) for i in columns} == set(_UNITS.values()):
        first, second = (
            to_radians(table.numbers(i, _UNITS), _stated_unit(table, i)) for i in columns
        )
        if np.allclose(first, second, atol=0.01):  # the same angles in both units
            return columns[0]
    if len(columns) != 1:
        raise HolotomoError(
            'It is not clear which column holds the angles. Name just that one "angle" in the '
            "first line."
        )
    return columns[0]


def _stated_unit(table: Table, column: int) -> str | None:
    """The unit in the cells, else in the column's name, else in a title or comment."""
    in_cells = {number[1] for row in table.rows if (number := split_number(row[column]))}
    if len({_UNITS[word] for word in in_cells & set(_UNITS)}) > 1:
        raise HolotomoError("It mixes radians and degrees. Give all angles in one unit.")
    in_name = _words(table.header[column]) if table.header else set()
    # A title may speak of a "360° scan" or of 37 °C, and still list radians.
    in_notes = _words(re.sub(r"\d\s*(°|º|deg\w*)|[°º]\s*C", "", " ".join(table.notes)))
    for words in (in_cells, in_name, in_notes):
        if len(units := {_UNITS[word] for word in words & set(_UNITS)}) == 1:
            return units.pop()
    return None
