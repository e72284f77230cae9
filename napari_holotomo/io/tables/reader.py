"""Read a table from any spreadsheet, in blocks, and keep only the columns that are wanted."""

import io
from collections.abc import Iterable, Set
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from napari_holotomo.core.errors import HolotomoError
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
from napari_holotomo.io.tables.text import is_comment, line_blocks
from napari_holotomo.io.tables.values import Table

_FILLER = ' \t-–—:=`"'  # rules and empty rows hold nothing else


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
        parts, line = [], layout.skipped + 1
        for block in chain([top[layout.skipped :]], blocks):
            parts.append(_read_rows(block, line, layout, kept))
            line += len(block)
        rows = pd.concat(parts)
        if rows.empty:
            raise HolotomoError("It has a header but no rows. Choose another table.")
    return Table(path, layout, {i: rows[i].tolist() for i in kept}, rows.index.to_numpy())


def _read_rows(lines: list[str], first_line: int, layout: Layout, kept: list[int]) -> pd.DataFrame:
    """The `kept` columns as text, indexed by line number."""
    delimiter, width = layout.delimiter, len(layout.names)
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    lines = ["" if is_comment(line) and _is_note(line, layout) else line for line in lines]
    # A first line as wide as any lets pandas take rows of any length.
    most = max([width, *(line.count(delimiter) + 1 for line in lines)])
    text = "\n".join([delimiter.join("0" * most), *lines, ""])
    quoted = '"' in text
    try:
        rows = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,
            usecols=range(most) if quoted else [*kept, *range(width, most)],
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).iloc[1:]
    except pd.errors.ParserError:
        opened = max((i for i, line in enumerate(lines) if line.count('"') % 2), default=0)
        raise _unclosed_quote(first_line + opened) from None
    starts = np.arange(len(rows))
    if len(rows) != len(lines):  # some cells hold line breaks
        heights = 1 + rows.map(lambda cell: cell.count("\n")).sum(axis=1).to_numpy()
        starts = np.cumsum(heights) - heights
        for row in np.flatnonzero(heights > 1):
            _check_quotes(rows.iloc[row].tolist(), layout, first_line + starts[row])
    rows = rows[[*kept, *range(width, most)]].map(str.strip).set_axis(first_line + starts)

    extra = rows.iloc[:, len(kept) :] != ""
    if (too_long := extra.any(axis=1)).any():
        line = too_long.idxmax()
        raise HolotomoError(
            f"Line {line} has {extra.columns[extra.loc[line]].max() + 1} cells, and the table has "
            f"{width} columns. Correct that line; with decimal commas, save with semicolons."
        )
    filler = _FILLER + delimiter
    filled = np.array([bool(lines[start].strip(filler)) for start in starts], bool)
    if width == 1 and filled.any():  # in one column, an empty cell above a value is a row
        last = np.flatnonzero(filled)[-1]
        filled[:last] |= np.array([is_empty_cell(lines[start]) for start in starts[:last]], bool)
    names = [layout.names[i] for i in kept]
    if any(names):  # joined tables repeat their header
        filled &= (rows[kept] != names).any(axis=1).to_numpy()
    return rows.loc[filled, kept]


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
