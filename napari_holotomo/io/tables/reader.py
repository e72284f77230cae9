"""Read a table from any spreadsheet, in blocks, and keep only the columns that are wanted."""

import csv
from collections.abc import Iterable, Set
from itertools import chain, compress
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.imports import collector_paused
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.reading import reading
from napari_holotomo.io.tables.layout import (
    Layout,
    is_empty_cell,
    is_value,
    layout_by_names,
    layout_by_numbers,
    name_key,
    split_cells,
)
from napari_holotomo.io.tables.text import COMMENT_SIGNS, is_comment, line_blocks
from napari_holotomo.io.tables.values import Table

_FILLER = ' \t-–—:=`"'  # rules and empty rows hold nothing else
_END = "end"  # an added last row, which a quotation mark that is never closed would swallow

# The kept columns as text, and where each row starts among the lines.
_Columns = tuple[list[list[str]], np.ndarray]


def read_table(
    path: PathLike,
    wanted: Iterable[str] = (),
    *,
    optional: Iterable[str] = (),
    header_words: Set[str] = frozenset(),
) -> Table:
    """Read text separated by commas, semicolons, tabs, bars or spaces, below any titles.

    With `wanted` names, the table needs a header, and only those columns and the `optional` ones
    are read. Without, all are read, and a header (likely with `header_words`) may be missing.
    """
    path, wanted = Path(path), list(wanted)
    with reading(path):
        blocks = line_blocks(path)
        top = next(blocks, [])
        layout = layout_by_names(top, wanted) if wanted else layout_by_numbers(top, header_words)
        keys = {name_key(name) for name in (*wanted, *optional)}
        kept = [i for i, name in enumerate(layout.names) if not wanted or name_key(name) in keys]
        columns: dict[int, list[str]] = {i: [] for i in kept}
        numbers, line = [], layout.skipped + 1
        for block in chain([top[layout.skipped :]], blocks):
            with collector_paused():  # each row is a list, and none is garbage
                cells, starts = _read_rows(block, line, layout, kept)
            for column, more in zip(columns.values(), cells, strict=True):
                column += more
            numbers.append(line + starts)
            line += len(block)
        if not any(columns.values()):
            raise HolotomoError("It has a header but no rows. Choose another table.")
    return Table(path, layout, columns, np.concatenate(numbers))


def _read_rows(lines: list[str], first_line: int, layout: Layout, kept: list[int]) -> _Columns:
    delimiter, width = layout.delimiter, len(layout.names)
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    if any(map("".join(lines).__contains__, COMMENT_SIGNS)):
        lines = ["" if is_comment(line) and _is_note(line, layout) else line for line in lines]
    split = _split_plain(lines, layout, kept) or _split_any(lines, first_line, layout, kept)
    columns, starts = [list(map(str.strip, column)) for column in split[0]], split[1]

    filler = _FILLER + delimiter
    filled = np.array([line.strip(filler) != "" for line in lines], bool)[starts]
    if width == 1 and filled.any():  # in one column, an empty cell above a value is a row
        for number in np.flatnonzero(~filled[: np.flatnonzero(filled)[-1]]).tolist():
            filled[number] = is_empty_cell(lines[starts[number]])
    names = tuple(layout.names[i] for i in kept)
    if any(names) and names[0] in columns[0]:  # joined tables repeat their header
        filled &= [cells != names for cells in zip(*columns, strict=True)]
    if not filled.all():
        columns = [list(compress(column, filled.tolist())) for column in columns]
    return columns, starts[filled]


def _split_plain(lines: list[str], layout: Layout, kept: list[int]) -> _Columns | None:
    """As `_split_any`, but much faster. None if a line has quotes, or too few or many cells."""
    delimiter, step = layout.delimiter, len(layout.names) + 1
    text = f"{delimiter}\n{delimiter}".join(lines)  # each line's end becomes a cell
    if delimiter == " " or '"' in text:
        return None
    cells = text.split(delimiter)
    ends = cells[step - 1 :: step]
    if len(cells) != step * len(lines) - 1 or ends.count("\n") != len(ends):
        return None
    return [cells[i::step] for i in kept], np.arange(len(lines))


def _split_any(lines: list[str], first_line: int, layout: Layout, kept: list[int]) -> _Columns:
    width = len(layout.names)
    rows, starts = _split(lines, first_line, layout)
    for number in np.flatnonzero(np.fromiter(map(len, rows), int) != width).tolist():
        row = rows[number]
        if extra := [place for place in range(width, len(row)) if row[place].strip()]:
            raise HolotomoError(
                f"Line {first_line + starts[number]} has {extra[-1] + 1} cells, and the table has "
                f"{width} columns. Correct that line; with decimal commas, save with semicolons."
            )
        row += [""] * (width - len(row))
    return [[row[i] for row in rows] for i in kept], starts


def _split(lines: list[str], first_line: int, layout: Layout) -> tuple[list[list[str]], np.ndarray]:
    """The cells of each row, and where it starts in `lines`. A quoted cell can span lines."""
    ended = [f"{line}\n" for line in (*lines, _END)]
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(ended, delimiter=layout.delimiter, skipinitialspace=True))
    except csv.Error:  # a cell of over 100,000 characters
        if not any('"' in line for line in lines):
            raise
        rows.append([])
    is_closed, heights = rows.pop() == [_END], np.ones(len(rows), int)
    if len(rows) != len(lines):
        heights += np.array(["".join(row).count("\n") for row in rows], int)
    starts = np.cumsum(heights) - heights
    for row in np.flatnonzero(heights > 1):
        _check_quotes(rows[row], layout, first_line + starts[row])
    if not is_closed:
        raise _unclosed_quote(first_line + heights.sum())
    return rows, starts


def _is_note(line: str, layout: Layout) -> bool:
    """A row may begin with a cell such as "#12", so a comment is what does not fit the table."""
    cells = split_cells(line, layout.delimiter)
    too_short = len(cells) < len(layout.names)
    return too_short or layout.delimiter == " " or not any(map(is_value, cells[1:]))


def _check_quotes(row: list[str], layout: Layout, line: int) -> None:
    """A cell may have several lines, but a stray quotation mark would swallow whole rows."""
    for text in (text for cell in row for text in cell.splitlines()[1:]):
        cells = split_cells(text, layout.delimiter)
        if len(cells) >= max(len(layout.names) - 1, 2) and any(map(is_value, cells)):
            raise _unclosed_quote(line)


def _unclosed_quote(line: int) -> HolotomoError:
    return HolotomoError(f"Line {line} opens a quotation mark and does not close it.")
