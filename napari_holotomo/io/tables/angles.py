"""Rolling angles from a file, in radians or degrees."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.reading import reading
from napari_holotomo.io.tables.text import line_blocks, split_number, words

_UNITS = dict.fromkeys(["rad", "rads", "radian", "radians"], "radians") | dict.fromkeys(
    ["°", "º", "deg", "degs", "degree", "degrees", "grad"], "degrees"
)
_ANGLE_WORDS = {"angle", "angles", "theta", "phi", "θ", "φ", "rotation", "winkel", *_UNITS}
_MOST_COLUMNS = 4


def read_angles(path: PathLike) -> np.ndarray:
    """Read the rolling angle of each frame.

    Parameters
    ----------
    path : str or Path
        An .npy file, or a text table with the angles in a column or a row. They may be in radians
        or degrees. If the file names no unit, their range must leave no doubt.

    Returns
    -------
    ndarray
        One angle for each frame, in radians.

    Raises
    ------
    HolotomoError
        If the column or the unit is not clear, or if an angle is missing or is not a number.
    """
    path = Path(path)
    with about(path):
        if path.suffix.lower() == ".npy":
            with reading(path):
                values = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
            if values.ndim != 1 or values.dtype.kind not in "fiu":
                raise HolotomoError("It is not a list of angles. Save one angle for each frame.")
            return to_radians(np.array(values, dtype=float))
        return _angle_column(_read_columns(path)).radians()


def lists_cells(path: Path) -> bool:
    """Whether a text table has a row for each cell, and not the angle of each frame."""
    from napari_holotomo.io.tables.layout import layout_by_numbers

    with reading(path):
        layout = layout_by_numbers(next(line_blocks(path), [])[:500], _ANGLE_WORDS)
    if len(layout.names) > _MOST_COLUMNS:  # one of many features may well be an angle
        return True
    named = words(" ".join([*layout.names, *layout.notes]))
    return sum(map(bool, layout.names)) > 1 and named.isdisjoint(_ANGLE_WORDS)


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
    if unit == "radians" and span >= 90 and step >= 1 and not (values % 0.5).any():
        raise HolotomoError(f"{extent}, like degrees, but are called radians. Correct the unit.")
    if unit is None and not (surely_degrees or surely_radians):
        raise HolotomoError(
            f'{extent}, which could be radians or degrees. Add a first line that says "radians" '
            'or "degrees".'
        )
    return np.radians(values) if unit == "degrees" or (not unit and surely_degrees) else values


@dataclass(frozen=True)
class _Column:
    """`lines` gives each cell's line in the file, and `notes` are the table's titles."""

    name: str
    cells: list[str]
    lines: list[int]
    notes: list[str]

    def radians(self) -> np.ndarray:
        values = []
        for line, cell in zip(self.lines, self.cells, strict=True):
            number = split_number(cell)
            if number is None or number[1] not in ("", *_UNITS):
                found = f'"{cell[:40]}"' if cell else "an empty cell"
                raise HolotomoError(
                    f"Line {line} has {found} where a number should be. Correct or remove "
                    "that line."
                )
            values.append(number[0])
        return to_radians(np.array(values), self.stated_unit())

    def stated_unit(self) -> str | None:
        """The unit in the cells, else in the column's name, else in a title or comment."""
        in_cells = {number[1] for cell in self.cells if (number := split_number(cell))}
        if len({_UNITS[word] for word in in_cells & set(_UNITS)}) > 1:
            raise HolotomoError("It mixes radians and degrees. Give all angles in one unit.")
        # A title may speak of a "360° scan" or of 37 °C, and still list radians.
        in_notes = words(re.sub(r"\d\s*(°|º|deg\w*)|[°º]\s*C", "", " ".join(self.notes)))
        for found in (in_cells, words(self.name), in_notes):
            if len(units := {_UNITS[word] for word in found & set(_UNITS)}) == 1:
                return units.pop()
        return None

    def counts_frames(self) -> bool:
        values = [number[0] for cell in self.cells if (number := split_number(cell))]
        return not values or (values[0] % 1 == 0 and bool(np.all(np.diff(values) == 1)))


def _read_columns(path: Path) -> list[_Column]:
    """The columns that hold anything. A single row counts as a column."""
    from napari_holotomo.io.tables.reader import read_table  # pandas is slow to load

    table = read_table(path, header_words=_ANGLE_WORDS)
    names, notes, lines = table.layout.names, table.layout.notes, table.lines.tolist()
    columns = [
        _Column(names[i], cells, lines, notes)
        for i, cells in table.columns.items()
        if names[i] or any(cells)
    ]
    if len(lines) > 1:
        return columns
    cells, name = [column.cells[0] for column in columns], ""
    if len(cells) > 1 and words(cells[0]) & _ANGLE_WORDS and not split_number(cells[0]):
        name = cells.pop(0)
    return [_Column(name, cells, lines * len(cells), notes + names)]


def _angle_column(columns: list[_Column]) -> _Column:
    if len(columns) == 1 and not (columns[0].name and columns[0].counts_frames()):
        return columns[0]
    named = [column for column in columns if words(column.name) & _ANGLE_WORDS]
    likely = named or [column for column in columns if not column.counts_frames()]
    in_both_units = len(likely) == 2 and {c.stated_unit() for c in likely} == set(_UNITS.values())
    if in_both_units and np.allclose(likely[0].radians(), likely[1].radians(), atol=0.01):
        return likely[0]
    if len(likely) != 1:
        raise HolotomoError(
            'It is not clear which column holds the angles. Name just that one "angle" in the '
            "first line."
        )
    return likely[0]
