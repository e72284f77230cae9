"""A table with a row for each cell and a column for each feature, from a CSV or an FCS file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.wording import some_of
from napari_holotomo.io.reading import reading
from napari_holotomo.io.tables.reader import read_table
from napari_holotomo.io.tables.spillover import compensated
from napari_holotomo.io.tables.values import Table

_UNCOMPENSATED = "_uncompensated"
_SUMMARIES = {"total", "sum", "mean", "average", "median", "sd", "min", "max"}
_LOOKED_AT = 200  # different cells of a column


@dataclass
class Features:
    """The columns of numbers by name, as stored. `cells` has every column of a CSV file as text."""

    path: Path
    numbers: dict[str, np.ndarray]
    cells: dict[str, list[str]] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    compensated: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, np.ndarray]:
        """As `numbers`, with the compensated channels of an FCS file under their own names."""
        stored = {name + _UNCOMPENSATED: self.numbers[name] for name in self.compensated}
        return self.numbers | self.compensated | stored

    def note_text(self, used: str | None) -> None:
        """Note the columns of text, other than the one that is `used` for the rows' names."""
        if texts := [name for name in self.cells if name not in (*self.numbers, used, "")]:
            self.notes.append(
                f"These columns of {self.path.name} hold text, so they are no features: "
                f"{some_of(texts)}."
            )

    def keep_apart_from(self, taken: Sequence[str]) -> None:
        """Rename the columns whose names already mean something else."""
        self.numbers = {f"{n}_in_table" if n in taken else n: v for n, v in self.numbers.items()}


def read_features(path: Path) -> Features:
    if path.suffix.lower() == ".fcs":
        return _read_fcs(path)
    table = _with_header(read_table(path))
    features = Features(path, {})
    first = table.columns[0]
    while len(first) > 1 and first[-1].casefold().rstrip(":") in _SUMMARIES:
        features.notes.append(f"The row “{first[-1]}” of {path.name} is no cell, and is left out.")
        for cells in table.columns.values():
            cells.pop()
    for place, name in enumerate(table.layout.names):
        if not name:  # as the row names of pandas and R
            features.cells.setdefault("", table.columns[place])
            continue
        if not any(table[name]):
            continue
        features.cells[name] = table[name]
        try:
            features.numbers[name] = table.numbers(name)
        except HolotomoError:
            if _mostly_numbers(table, name):  # a mistyped cell must not cost the whole column
                raise
    return features


def _with_header(table: Table) -> Table:
    """A header with a name such as "488" or "2D_area" has been read as the first row."""
    if any(table.layout.names):
        return table
    columns = table.columns.values()
    if len(table.lines) < 2 or not any(
        not _is_number(table, cells[0]) and _is_number(table, cells[1]) for cells in columns
    ):
        raise HolotomoError(f"{table.path}: Its columns have no names. Add them as a first line.")
    layout = replace(table.layout, names=[cells[0] for cells in columns])
    rest = {place: cells[1:] for place, cells in table.columns.items()}
    return Table(table.path, layout, rest, table.lines[1:])


def _mostly_numbers(table: Table, name: str) -> bool:
    cells = [cell for cell in dict.fromkeys(table[name]) if cell][:_LOOKED_AT]
    return 2 * sum(_is_number(table, cell) for cell in cells) > len(cells)


def _is_number(table: Table, cell: str) -> bool:
    # Beside a plain decimal number, no cell is in doubt between thousands and decimals.
    cells = {0: [cell, "0.5", "0,5"]}
    try:
        Table(table.path, replace(table.layout, names=["x"]), cells, np.arange(3)).numbers("x")
    except HolotomoError:
        return False
    return True


def _read_fcs(path: Path) -> Features:
    import flowio
    from flowio.exceptions import FlowIOException, MultipleDataSetsError

    with reading(path), path.open("rb") as stream:
        try:
            data = flowio.FlowData(stream)
        except MultipleDataSetsError:
            raise HolotomoError("It holds several data sets. Export each as a file.") from None
        except FlowIOException as error:
            raise HolotomoError(f"It cannot be read as FCS ({error}). Export it again.") from None
        if not data.event_count:
            raise HolotomoError("It holds no events. Choose another file.")
        values = data.as_array(preprocess=True)  # with the gain, log scale and time step it states
        if len(set(data.pnn_labels)) < len(data.pnn_labels):
            raise HolotomoError("Two of its channels have the same name. Export it again.")
    features = Features(path, dict(zip(data.pnn_labels, values.T.copy(), strict=True)))
    for name, stain in zip(data.pnn_labels, data.pns_labels, strict=True):
        if stain.strip() not in ("", name):
            features.titles[name] = f"{stain} ({name})"
    if matrix := data.text.get("spillover") or data.text.get("spill") or data.text.get("comp"):
        _compensate(features, matrix)
    return features


def _compensate(features: Features, matrix: str) -> None:
    """A file holds its values as they were measured. People gate on the compensated ones."""
    about = f"The spillover matrix of {features.path.name}"
    try:
        channels = compensated(matrix, features.numbers)
    except HolotomoError as error:
        features.notes.append(f"{about} is not applied, so the values are as stored. {error}")
        return
    for name, values in channels.items():
        title = features.titles.get(name, name)
        features.compensated[name], features.titles[name] = values, f"{title}, compensated"
        features.titles[name + _UNCOMPENSATED] = f"{title}, uncompensated"
    if channels:
        features.notes.append(f"{about} is applied to {some_of(list(channels))}.")
