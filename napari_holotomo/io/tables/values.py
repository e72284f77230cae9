"""A table's cells as numbers and labels, with a message where they are ambiguous."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.wording import folded
from napari_holotomo.io.tables.layout import Layout, name_key
from napari_holotomo.io.tables.text import NO_VALUE

UNSURE = 2  # among the 1, 0 and NaN of `Table.labels`

_YES = "true t yes y wahr ja j vrai oui verdadero sí si vero sì waar verdadeiro sim sant prawda"
_NO = "false f no n falsch nein faux non falso onwaar nee não falskt fałsz"
_WORDS = dict.fromkeys(_YES.split(), 1) | dict.fromkeys(_NO.split(), 0) | {"unsure": UNSURE}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a thousand, or about one?
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’ ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")


@dataclass
class Table:
    """The text of the columns that were read. `lines` gives each row's line in the file."""

    path: Path
    layout: Layout
    columns: dict[int, list[str]]  # by their place in `layout.names`
    lines: np.ndarray

    def __contains__(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.layout.names)

    def __getitem__(self, name: str) -> list[str]:
        names = self.layout.names
        found = [i for i in self.columns if names[i] == name]
        found = found or [i for i in self.columns if name_key(names[i]) == name_key(name)]
        if not found:
            raise HolotomoError(
                f'{self.path}: It has no column "{name}". Its columns are '
                f"{', '.join(filter(None, names))[:300]}."
            )
        if any(self.columns[i] != self.columns[found[0]] for i in found[1:]):
            raise HolotomoError(f'{self.path}: Two columns are named "{name}". Rename one.')
        return self.columns[found[0]]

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
        likely = (cell for cell in cells if cell[-4:-3] in (".", ","))  # faster than the pattern
        grouped = next(filter(_GROUPED.fullmatch, likely), None)
        thousands = self._thousands_mark(name, cells.index(grouped), whole) if grouped else ""
        if thousands != ".":
            try:
                return np.array([cell or "nan" for cell in cells], dtype=float)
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
                value = _word(cell)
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
        usual = "," if self.layout.delimiter == ";" else "."
        if decimal_marks and mark != usual:
            return mark
        if not (whole or decimal_marks) and (
            mark == usual or (not bare and self.layout.delimiter != ",")
        ):
            return ""
        raise self.fault(
            name,
            example,
            f'The "{mark}" could mark thousands or decimals. Save the numbers with no thousands '
            "separator, and with another count of decimals than three.",
        )


def is_no_class(cell: str) -> bool:
    """Whether the cell says unlabelled or unsure."""
    return folded(cell) in ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "unsure")


def are_class_names(cells: list[str]) -> bool:
    """Whether these are names. Beside a number, yes or no, another word is more likely a slip.

    A single letter may be a name: T beside B means T cells, not true.
    """
    for cell in cells:
        if (len(cell) > 1 and _word(cell) is not None) or NO_VALUE.fullmatch(cell):
            return False
        with suppress(ValueError):
            _number(cell, "")
            return False
    return any(_word(cell) is None for cell in cells)


def _word(cell: str) -> int | None:
    return _WORDS.get(cell.casefold().removeprefix("=").removesuffix("()"))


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
