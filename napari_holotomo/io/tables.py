"""Tables as spreadsheets and people save them, and clean CSV out."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from napari_holotomo.errors import HolotomoError, about
from napari_holotomo.io.frames import reading
from napari_holotomo.io.output import PathLike

MAX_TABLE_BYTES = 500 * 2**20

# In order of trust: a column of numbers holds no language to tell them apart by.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_NO_VALUE = re.compile(r"[+-]?(nan|inf\w*|n/?a|null|none)|#(n/a|\S+[!?])", re.IGNORECASE)
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*([^\d\s.,;]*)")
_SPLIT_DECIMAL = re.compile(r"[+-]?\d+(,\d+([eE][+-]?\d+)?)?\s*[^\d\s.,;]*")


@dataclass
class Table:
    """Text cells in rows of one length. `header` is empty where the file names no columns.

    `notes` are the titles and comments, and `lines` gives each row's line in the file.
    """

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    notes: list[str]

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def numbers(self, column: int, units: Iterable[str] = ()) -> np.ndarray:
        """A column's values, each perhaps followed by one of `units`."""
        allowed, values = {"", *units}, []
        for line, row in zip(self.lines, self.rows, strict=True):
            number = split_number(row[column])
            if number is None or number[1] not in allowed:
                found = f'"{row[column][:40]}"' if row[column] else "an empty cell"
                raise HolotomoError(
                    f"{self.path}: Line {line} has {found} where a number should be. Correct "
                    "or remove that line."
                )
            values.append(number[0])
        return np.array(values)


def split_number(cell: str) -> tuple[float, str] | None:
    """The value and unit of a cell such as "1,5" or "90°", or None if it is no number."""
    match = _NUMBER.fullmatch(cell)
    return (float(match[1].replace(",", ".")), match[2].lower()) if match else None


def read_table(path: PathLike) -> Table:
    """Read text separated by commas, semicolons, tabs, bars or spaces.

    The data begin at the first row that holds a number. A row of the same width just above it
    is the header, and anything further up is a title.
    """
    path = Path(path)
    with reading(path):
        lines = _text(path).splitlines()
        notes = [line.lstrip("#% ") for line in lines if _is_comment(line)]
        lines = ["" if _is_comment(line) else line for line in lines]
        rows = _split(lines, _delimiter(lines))
    with about(path):
        return _arrange(path, rows, notes)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise HolotomoError(f"A table may have {MAX_TABLE_BYTES // 2**20} MB at most. Split it.")
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1.0)
    text = min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if text is None or "\0" in str(text):
        raise HolotomoError("This is not a text table. Save it as CSV.")
    plain = unicodedata.normalize("NFC", str(text))
    if listed := re.fullmatch(r"\s*\[([^][]*)\]\s*", plain):  # pasted from Python or MATLAB
        plain = listed[1]
    return plain.translate({0x2212: "-", 0xA0: " ", 0xFEFF: None, 0x200B: None, 0x1A: None})


def _is_comment(line: str) -> bool:
    text = line.lstrip('" ')
    return text.startswith(("#", "%")) and not _NO_VALUE.match(text)  # #N/A is a cell


def _delimiter(lines: list[str]) -> str | None:
    """What separates the cells: None for spaces, and a tab if there is only one column."""
    filled = [line.strip() for line in lines if line.strip()]
    if filled and (stated := re.fullmatch(r'"?sep=(.)"?', filled[0], re.IGNORECASE)):
        return stated[1]
    bare = [re.sub(r'"[^"]*"', "0", line) for line in lines if line.strip()]
    data = [line for line in bare if re.search(r"(^|[\t;|, ])[+-]?\.?\d", line)][-200:]
    for mark in "\t;|":
        if 2 * sum(mark in line for line in data) > len(data):
            return mark
    body = [line for line in filled if re.match(r"[+-]?\d", line)]
    if any("," in line for line in body) and all(map(_SPLIT_DECIMAL.fullmatch, body)):
        return "," if _are_two_columns(filled, body) else "\t"
    if body and all(re.fullmatch(r"[+-]?\d+(,\d+)?( +[+-]?\d+(,\d+)?)+", line) for line in body):
        return None
    if 2 * sum("," in line for line in data) > len(data):
        return ","
    spaced = sum(sum(bool(split_number(word)) for word in line.split()) > 1 for line in data)
    return None if 2 * spaced > len(data) else "\t"


def _are_two_columns(filled: list[str], body: list[str]) -> bool:
    """Whether lines such as "3,25" are two whole numbers or one with a decimal comma."""
    if not all("," in line for line in body):
        return False
    if start := filled.index(body[0]):
        return "," in filled[start - 1]
    wholes = [int(line.split(",")[0]) for line in body]
    if len(set(np.diff(wholes))) > 1 or len(set(wholes)) < len(wholes):
        return False
    raise HolotomoError(
        f'"{body[-1]}" could be two columns, or one number with a decimal comma. Add a first '
        "line that names the columns."
    )


def _split(lines: list[str], delimiter: str | None) -> dict[int, list[str]]:
    """The rows that hold anything, by line number."""
    if delimiter is None:
        rows = {number: line.split() for number, line in enumerate(lines, 1)}
    else:
        text = io.StringIO("\n".join(lines))
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        rows = {}
        for row in reader:
            rows[reader.line_num] = [cell.strip() for cell in row]
    return {number: row for number, row in rows.items() if any(row)}


def _arrange(path: Path, rows: dict[int, list[str]], notes: list[str]) -> Table:
    def has_number(row: list[str]) -> bool:
        return any(map(split_number, row))

    def extent(row: list[str]) -> int:
        return max(i for i, cell in enumerate(row) if cell) + 1

    extents = Counter(extent(row) for row in rows.values() if has_number(row))
    if not extents:
        raise HolotomoError("It holds no numbers. Choose a table with a row for each value.")
    usual = max(extents, key=lambda size: (extents[size], size))
    start = next(n for n, row in rows.items() if has_number(row))
    earlier = [number for number in rows if number < start]
    while earlier and _is_spoilt_value(rows[earlier[-1]], below_a_name=len(earlier) > 1):
        start = earlier.pop()
    above = [row for number, row in rows.items() if number < start]
    body = {number: row for number, row in rows.items() if number >= start}
    header: list[str] = []
    if above and (usual == 1 or extent(above[-1]) >= usual):
        header = above.pop()
    elif notes and len(names := re.split(r"\s*[,;\t]\s*|\s+(?![\[(])", notes[-1])) == usual:
        header = names  # NumPy writes its header as a comment
    width = max(usual, extent(header) if any(header) else 0)
    for number, row in body.items():
        if extent(row) > width:
            raise HolotomoError(
                f"Line {number} has {extent(row)} cells, and the others have {usual}. "
                "Correct or remove that line."
            )
    padded = [(row + [""] * width)[:width] for row in [header, *body.values()]]
    used = [i for i in range(width) if any(row[i] for row in padded)]
    names, *cells = ([row[i] for i in used] for row in padded)
    titles = [" ".join(row).strip() for row in above]
    return Table(path, names if header else [], cells, list(body), notes + titles)


def _is_spoilt_value(row: list[str], *, below_a_name: bool) -> bool:
    """Whether a row with no number is data all the same, so that it must not pass as a header."""
    text = "".join(row)
    if all(_NO_VALUE.fullmatch(cell) for cell in row if cell):
        return True
    if not any(map(str.isalpha, text)):
        return any(map(str.isdigit, text))
    return below_a_name and len(row) == 1 and bool(re.fullmatch(r"\D*\d+[.,]\d+\W*", text))


def sidecar(path: PathLike) -> Path:
    """Where the provenance of a CSV file goes."""
    return Path(f"{Path(path)}.json")


@contextmanager
def csv_rows(path: Path, columns: Sequence[str]) -> Iterator[Any]:
    """Yield a function that adds a row, given as a mapping. What it lacks is left empty."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_cell, columns))

        def add(row: Mapping[str, Any]) -> None:
            writer.writerow(_cell(row.get(name)) for name in columns)

        yield add


def _cell(value: Any) -> str:
    if isinstance(value, str):  # a spreadsheet would run these as formulas
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if value is None or (isinstance(value, float | np.floating) and not math.isfinite(value)):
        return ""
    return str(int(value) if isinstance(value, bool | np.bool_) else value)
