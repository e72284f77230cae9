"""Find a table's delimiter, header and first row from the lines at its top."""

import csv
import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.tables.text import NO_VALUE, is_comment, split_number, words

_DELIMITERS = ",;\t| "
_TITLE_LINES = 300
_SPLIT_DECIMAL = re.compile(r"[+-]?\d+(,\d+([eE][+-]?\d+)?)?\s*[^\d\s.,;]*")
_ONE_NUMBER_IN_TEXT = re.compile(r"\D*?([+-]?\d+([.,]\d+)?)\D*")


@dataclass(frozen=True)
class Layout:
    """`names` has an entry for each column, empty where the file gives no name.

    `skipped` counts the lines above the first row, and `notes` are the titles and comments.
    """

    delimiter: str
    names: list[str]
    skipped: int
    notes: list[str] = field(default_factory=list)


def layout_by_names(lines: list[str], wanted: Sequence[str]) -> Layout:
    """The header is the line that has the most of the `wanted` names."""
    lines, keys, found = lines[:_TITLE_LINES], set(map(name_key, wanted)), []
    for number, line in enumerate(lines, 1):
        uncommented = line.lstrip("#% ").strip() if line.startswith("#") else line
        for delimiter in _DELIMITERS:
            for text in dict.fromkeys([line, uncommented]):
                names = split_cells(text, delimiter)
                hits = len(keys & set(map(name_key, names)))
                if hits:  # a title may use the same words, but no data of its width follow it
                    below = next((t for t in lines[number:] if t.strip(" ,;\t")), "")
                    cells = split_cells(below, delimiter)
                    fits = len(cells) == len(names) and any(map(is_value, cells))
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
    return Layout(delimiter, names[: _filled_width(names)], -rank[-1])


def layout_by_numbers(lines: list[str], header_words: Set[str]) -> Layout:
    """For a table that needs no header: the data begin at the first row that holds a number.

    A row of the same width just above is the header, and anything further up is a title.
    `header_words` are likely in a header, and help to tell it from a mistyped first value.
    """
    notes = [line.lstrip("#% ") for line in lines if is_comment(line)]
    delimiter = _delimiter([line for line in lines if not is_comment(line)])
    rows = {
        index: cells
        for index, line in enumerate(lines)
        if not is_comment(line)
        and (any(cells := split_cells(line, delimiter)) or is_empty_cell(line))
    }
    numbered = {index: row for index, row in rows.items() if any(map(split_number, row))}
    if not numbered:
        raise HolotomoError("It holds no numbers. Choose a table with a row for each value.")
    widths = Counter(map(_filled_width, numbered.values()))
    usual = max(widths, key=lambda width: (widths[width], width))
    values = [number[0] for row in numbered.values() if (number := split_number(row[0]))]

    start = min(numbered)
    above = [index for index in rows if index < start]
    while above:
        higher = " ".join(rows[above[-2]] if above[1:] else notes[-1:])
        if not _is_mistyped_value(rows[above[-1]], higher, values, header_words):
            break
        start = above.pop()
    above = [index for index in above if any(rows[index])]
    header: list[str] = []
    if above and (usual == 1 or _filled_width(rows[above[-1]]) >= usual):
        header = rows[above.pop()]
    elif notes and len(names := re.split(r"\s*[,;\t]\s*|\s+(?![\[(])", notes[-1])) == usual:
        header = names  # NumPy writes its header as a comment
    width = max(usual, _filled_width(header))
    titles = [" ".join(rows[index]).strip() for index in above]
    return Layout(delimiter, (header + [""] * width)[:width], start, notes + titles)


def split_cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    row = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def is_value(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d.,eE%+-]+", cell))


def is_empty_cell(line: str) -> bool:
    """A table of one column has this line where a value is missing."""
    return line.strip() == '""'


def name_key(name: str) -> str:
    """Names match whatever their letter case, and with spaces for underscores."""
    return re.sub(r"[\s_]+", " ", name.strip().casefold())


def _filled_width(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _is_mistyped_value(
    row: list[str], line_above: str, values: list[float], header_words: Set[str]
) -> bool:
    """Whether a row with no number is data all the same, so that it must not pass as a title."""
    text, below_header = "".join(row), bool(words(line_above) & header_words)
    if not text:  # below a title, it is only a gap
        return below_header or not line_above
    if all(NO_VALUE.fullmatch(cell) for cell in row if cell):
        return True
    if not any(map(str.isalpha, text)):
        return any(map(str.isdigit, text))
    if _filled_width(row) != 1 or not (number := _ONE_NUMBER_IN_TEXT.fullmatch(text)):
        return False
    if line_above and number[2]:
        return True
    if below_header != bool(words(text) & header_words):
        return below_header
    if len(values) < 2:
        return False
    step = values[1] - values[0]  # does it continue the series upwards?
    return abs(float(number[1].replace(",", ".")) - (values[0] - step)) <= abs(step) / 2


def _delimiter(lines: list[str]) -> str:
    """What separates the cells. It is a tab if there is only one column."""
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
        return " "
    if 2 * sum("," in line for line in data) > len(data):
        return ","
    spaced = sum(sum(bool(split_number(word)) for word in line.split()) > 1 for line in data)
    return " " if 2 * spaced > len(data) else "\t"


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
