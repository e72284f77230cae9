"""Named columns of a table from any spreadsheet. A million rows take seconds."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from napari_holotomo.errors import HolotomoError
from napari_holotomo.io.frames import reading
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.table_text import NO_VALUE, is_comment, table_text

UNSURE = 2  # among the 1, 0 and NaN of `Columns.labels`

_YES = "true t yes y wahr ja j vrai oui verdadero sí si vero sì waar verdadeiro sim sant prawda"
_NO = "false f no n falsch nein faux non falso onwaar nee não falskt fałsz"
_WORDS = dict.fromkeys(_YES.split(), 1) | dict.fromkeys(_NO.split(), 0) | {"unsure": UNSURE}
_DELIMITERS = ",;\t| "
_FILLER = " \t-–—:=`"  # rules and empty rows hold nothing else
_TITLE_LINES = 300
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a thousand, or about one?
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’ ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")


@dataclass
class Columns:
    """The text below a header. `lines` gives each row's line in the file."""

    path: Path
    names: list[str]
    cells: list[list[str]]  # by column
    lines: list[int]
    delimiter: str

    def __contains__(self, name: str) -> bool:
        return _key(name) in map(_key, self.names)

    def __getitem__(self, name: str) -> list[str]:
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if _key(own) == _key(name)]
        if not found:
            raise HolotomoError(
                f'{self.path}: It has no column "{name}". Its columns are '
                f"{', '.join(filter(None, self.names))[:300]}."
            )
        if any(self.cells[i] != self.cells[found[0]] for i in found[1:]):
            raise HolotomoError(f'{self.path}: Two columns are named "{name}". Rename one.')
        return self.cells[found[0]]

    def fault(self, name: str, row: int, advice: str) -> HolotomoError:
        """The error for one cell."""
        cell = self[name][row]
        found = f'"{cell[:40]}"' if cell else "an empty cell"
        return HolotomoError(
            f'{self.path}: Line {self.lines[row]} has {found} in the column "{name}". {advice}'
        )

    def numbers(self, name: str, *, whole: bool = False) -> np.ndarray:
        """Floats, with NaN where a cell holds no value. `whole` says that none has a fraction."""
        cells = self[name]
        grouped = next((row for row, cell in enumerate(cells) if _GROUPED.fullmatch(cell)), None)
        thousands = "" if grouped is None else self._thousands_mark(name, grouped, whole)
        if thousands != ".":
            try:
                return np.array(cells, dtype=float)
            except ValueError:
                pass
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = _number(cell, thousands)
            except ValueError:
                raise self.fault(name, row, "Put a number there, or remove that line.") from None
        return values

    def labels(self, name: str) -> np.ndarray:
        """1, 0, UNSURE, or NaN for unlabelled, from numbers or from words such as TRUE."""
        cells, meaning = self[name], dict[str, float]()
        for cell in dict.fromkeys(cells):
            try:
                value = _WORDS.get(cell.casefold().removeprefix("=").removesuffix("()"))
                meaning[cell] = number = _number(cell, "") if value is None else value
            except ValueError:
                number = -1
            if cell.startswith("#") and cell.endswith(("!", "?")):  # a formula failed: #REF!
                number = -1
            if value is None and number not in (0, 1) and not np.isnan(number):
                cause = "That is a probability, and is never rounded. " if 0 < number < 1 else ""
                advice = "A label is 1 or 0, TRUE or FALSE, yes or no, or empty for unlabelled."
                raise self.fault(name, cells.index(cell), cause + advice)
        return np.array([meaning[cell] for cell in cells], dtype=float)

    def _thousands_mark(self, name: str, example: int, whole: bool) -> str:
        """What groups the digits in a column that has cells such as 1,234, if anything does."""
        mark, bare, decimal_marks = self[name][example][-4], False, set()
        for cell in self[name]:
            if _GROUPED.fullmatch(cell):
                continue
            place = max(cell.rfind("."), cell.rfind(","))
            if place < 0:
                bare = bare or cell.lstrip("+-").isdigit()
            elif cell.count(cell[place]) > 1:
                return cell[place]
            elif cell[place] == mark:
                return ""
            else:
                decimal_marks.add(cell[place])
        if whole and bare:
            return mark
        usual = "," if self.delimiter == ";" else "."
        if decimal_marks and mark != usual:
            return mark
        if not (whole or decimal_marks) and (mark == usual or (not bare and self.delimiter != ",")):
            return ""
        raise self.fault(
            name,
            example,
            f'The "{mark}" could mark thousands or decimals. Save the numbers with no thousands '
            "separator, and with another count of decimals than three.",
        )


def read_columns(path: PathLike, wanted: Iterable[str]) -> Columns:
    """The table whose header has the most of the `wanted` names. Titles above it are skipped."""
    path = Path(path)
    with reading(path):
        stream = io.StringIO(table_text(path), newline=None)
        start, delimiter, names = _header(list(islice(stream, _TITLE_LINES)), list(wanted))
        stream.seek(0)
        body = (
            "\n" if line[0] in '#%"' and _is_note(line, delimiter, len(names)) else line
            for line in islice(stream, start, None)
        )
        if delimiter == " ":
            body = (line.replace("\t", " ").strip() for line in body)
        reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
        flat: list[str] = []
        lines, width, last = [], len(names), 0
        for row in reader:
            if reader.line_num > last + 1:
                _check_quotes(row, delimiter, width, start + last + 1)
            last = reader.line_num
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise HolotomoError(
                        f"Line {start + last} has {len(row)} cells, and the header has {width}. "
                        "Correct that line; with decimal commas, save with semicolons."
                    )
                row = (row + [""] * width)[:width]
            if row != names and "".join(row).strip(_FILLER):  # joined tables repeat their header
                flat += row
                lines.append(start + last)
        if not lines:
            raise HolotomoError("It has a header but no rows. Choose another table.")
    cells = [list(map(str.strip, flat[i::width])) for i in range(width)]
    return Columns(path, names, cells, lines, delimiter)


def _header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names."""
    keys, found = set(map(_key, wanted)), []
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            text = line.lstrip("#% ").strip() if line.startswith(("# ", "#")) else line.rstrip("\n")
            for reading_of_it in dict.fromkeys([line.rstrip("\n"), text]):
                names = _cells(reading_of_it, delimiter)
                hits = len(keys & set(map(_key, names)))
                if hits:  # a title may use the same words, but no data of its width follow it
                    below = next((t for t in lines[number:] if t.strip(" \n,;\t")), "")
                    cells = _cells(below, delimiter)
                    fits = len(cells) == len(names) and any(map(_is_value, cells))
                    found.append(((hits, fits, delimiter != " ", -number), delimiter, names))
    if not found:
        first = next((line.strip() for line in lines if line.strip()), None)
        if first is None:
            raise HolotomoError("The file is empty. Choose another table.")
        raise HolotomoError(
            f"No line names the columns {' and '.join(wanted[:2])}. The table begins with "
            f'"{first[:80]}". Add a header, or correct the names.'
        )
    rank, delimiter, names = max(found, key=lambda candidate: candidate[0])
    while not names[-1]:
        names.pop()
    return -rank[-1], delimiter, names


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    row = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _is_value(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d.,eE%+-]+", cell))


def _is_note(line: str, delimiter: str, width: int) -> bool:
    """A row may begin with a cell such as "#12", so a comment is what does not fit the table."""
    if not is_comment(line):
        return False
    cells = _cells(line, delimiter)
    return len(cells) < width or delimiter == " " or not any(map(_is_value, cells[1:]))


def _check_quotes(row: list[str], delimiter: str, width: int, line: int) -> None:
    """A cell may have several lines, but a stray quotation mark would swallow whole rows."""
    for text in (text for cell in row for text in cell.splitlines()[1:]):
        cells = _cells(text, delimiter)
        if len(cells) >= width - 1 and len(cells) > 1 and any(map(_is_value, cells)):
            raise HolotomoError(f"Line {line} opens a quotation mark and does not close it.")


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip().casefold())


def _number(cell: str, thousands: str) -> float:
    if thousands and thousands in cell and _THOUSANDS.fullmatch(cell):
        cell = cell.replace(thousands, "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if not cell or cell in "-–—" or NO_VALUE.fullmatch(cell):
            return np.nan
        if cell.endswith("%") and any(map(str.isdigit, cell)):
            return float(f"{_number(cell[:-1].strip(), thousands):.15g}e-2")
        if text := re.fullmatch(r"""'(.+?)'?|="(.+)["]""", cell):  # a number kept as text
            return _number(text[1] or text[2], thousands)
        if grouped := _THOUSANDS.fullmatch(cell):
            return float(cell.replace(grouped[1], "").replace(",", "."))
        raise
