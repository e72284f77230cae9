"""Writing CSV: commas, decimal points and no comments.

Excel reads a file as UTF-8 only if it starts with a byte-order mark. Other programs can take that
mark for part of the first heading, so a table that is all ASCII gets none.
"""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import write_json

_BLOCK_ROWS = 4000
# Where decimals have commas, Excel starts a new cell at each semicolon. In East Asia it also takes
# the full-width forms of these signs for the start of a formula.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def sidecar(path: PathLike) -> Path:
    """Where the provenance of a CSV file goes."""
    return Path(f"{Path(path)}.json")


def table_outputs(path: PathLike) -> list[Path]:
    """The files that `saving_table` writes, for `check_outputs`."""
    return [Path(path), sidecar(path)]


@contextmanager
def saving_table(
    path: PathLike, record: Mapping[str, Any], *, overwrite: bool, inputs: Iterable[PathLike]
) -> Iterator[Path]:
    """Yield a draft for the CSV file. It appears with its provenance beside it, or not at all."""
    with atomic_outputs(table_outputs(path), overwrite=overwrite, inputs=inputs) as (table, about):
        yield table
        write_json(about, record)


@contextmanager
def csv_rows(path: Path, columns: Sequence[str]) -> Iterator[Any]:
    """Yield a function that adds a row, given as a mapping. What it lacks is left empty."""
    all_ascii = True
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")

        def add(row: Mapping[str, Any]) -> None:
            nonlocal all_ascii
            cells = [_cell(row.get(name)) for name in columns]
            all_ascii = all_ascii and all(map(str.isascii, cells))
            writer.writerow(cells)

        add({name: name for name in columns})
        yield add
    if not all_ascii:  # known only after the last row
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with csv_rows(path, columns) as add:
        for row in rows:
            add(row)


def write_columns(
    path: Path, columns: Mapping[str, np.ndarray], progress: Progress = no_progress
) -> None:
    """Long columns of numbers or of text. Numbers read back exactly, and NaN is left empty."""
    texts = (column for column in columns.values() if _written_type(column) is object)
    with path.open("wb") as stream:
        stream.write(_heading(list(columns), chain(*texts)))
        stream.writelines(lines + b"\n" for lines in _line_blocks(columns, progress))


def write_column_groups(
    path: Path,
    names: Sequence[str],
    texts: Sequence[Sequence[str]],
    groups: Iterable[Mapping[str, np.ndarray]],
) -> int:
    """As `write_columns` for groups of rows, which start with their `texts`. Counts the rows."""
    count = 0
    with path.open("wb") as stream:
        stream.write(_heading(names, chain(*texts)))
        for start, columns in zip(_text_lines(texts), groups, strict=True):
            count += len(next(iter(columns.values())))
            for lines in _line_blocks(columns, no_progress):
                stream.write(start + b"," + lines.replace(b"\n", b"\n" + start + b",") + b"\n")
    return count


def _heading(names: Sequence[str], later_texts: Iterable[str]) -> bytes:
    mark = b"" if all(map(str.isascii, chain(names, later_texts))) else codecs.BOM_UTF8
    return mark + _text_lines([names])[0] + b"\n"


def _text_lines(rows: Iterable[Sequence[str]]) -> list[bytes]:
    keys, text = list(map(tuple, rows)), io.StringIO()
    distinct = dict.fromkeys(keys)  # a column of classes has only a few
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in distinct)
    lines = text.getvalue().encode(errors="replace").split(b"\n")
    return list(map(dict(zip(distinct, lines, strict=False)).__getitem__, keys))


def _line_blocks(columns: Mapping[str, np.ndarray], progress: Progress) -> Iterator[bytes]:
    count = len(next(iter(columns.values())))
    runs = [(dtype, list(run)) for dtype, run in groupby(columns.values(), _written_type)]
    for start in range(0, count, _BLOCK_ROWS):
        progress(start, count)
        part = slice(start, start + _BLOCK_ROWS)
        blocks: list[np.ndarray] = [
            np.stack([column[part] for column in run], 1, dtype=dtype) for dtype, run in runs
        ]
        pieces = (
            _text_lines(b.tolist()) if b.dtype == object else _number_lines(b) for b in blocks
        )
        yield b"\n".join(map(b",".join, zip(*pieces, strict=True)))
    progress(count, count)


def _written_type(column: np.ndarray) -> type:
    """Single precision is widened: readers take its shortest digits for another number."""
    types = {"f": np.float64, "u": np.uint64, "i": np.int64, "b": np.int64}
    return types.get(column.dtype.kind, object)


def _number_lines(block: np.ndarray) -> list[bytes]:
    """A JSON array has commas between its numbers too, and orjson is ten times as fast as repr."""
    text = orjson.dumps(np.ascontiguousarray(block), option=orjson.OPT_SERIALIZE_NUMPY)
    if len(nulls := block[~np.isfinite(block)]):
        words = np.select([nulls > 0, nulls < 0], [b"inf", b"-inf"], b"")
        text = text.replace(b"null", b"%b") % tuple(words.tolist())
    return text[2:-2].split(b"],[")


def as_text(text: str) -> str:
    """Put text on one line, and add a quote where a spreadsheet would run it as a formula."""
    return _FORMULA_START.sub(r"\1'", re.sub(r"[\t\r\n]", " ", text))


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float | np.floating) and not math.isfinite(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return str(value) if isinstance(value, Number) else as_text(str(value))
