"""Put image files in the order that their names mean.

One name cannot tell whether its dash is a minus sign, or its dot a decimal point. So the numbers
that stand in the same place in all names are read together.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

from napari_holotomo.core.imports import collector_paused
from napari_holotomo.io.listing import in_counted_order, natural_key

_DATE = r"(\d\d?)[-._](\d\d?)[-._]((?:19|20)\d\d)(?!\d)"
_NUMBER = re.compile(
    r"(?=[-+\d])"  # only saves time
    # A dash between two digits always separates, as in 2024-05-17.
    r"((?:(?<!\d)-?[-+])?(?:\d\d?[-._]\d\d?[-._](?:19|20)\d\d(?!\d)|\d+(?:[.,]\d+)*))"
)
_COPY = re.compile(r"( - copy| copy| ?\(copy\))?( ?\(\d+\)|(?<=copy) \d+)?$")

Value = tuple[int | Decimal, ...]
_Key = list[str | Value]


@dataclass(frozen=True)
class _Reading:
    """One way to read numbers: each text's value, and in `doubt` a note if another is possible."""

    values: dict[str, Value]
    doubt: str = ""


@collector_paused()
def in_frame_order(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The files in order, and a note for each reason why another order may be meant."""
    if paths and (counted := in_counted_order(paths)):
        return counted, []
    # A folder may hold 100,000 files. So the work is done on text, which is faster than on paths.
    folders, names = [path.parts[:-1] for path in paths], [path.name for path in paths]
    stems = [_stem(name) for name in names]
    keys, doubts = _sort_keys(stems, names)
    in_order = sorted(set(folders), key=lambda folder: natural_key(str(Path(*folder))))
    rank = {folder: n for n, folder in enumerate(in_order)}
    rows = sorted(zip(map(rank.__getitem__, folders), keys, names, range(len(paths)), strict=True))
    order = [row[-1] for row in rows]

    if same := next(((a[2], b[2]) for a, b in pairwise(rows) if a[:2] == b[:2]), None):
        doubts.append(f"{same[0]} and {same[1]} have the same place in it")
    if copy := _first_copy(stems, order):
        doubts.append(f"{names[copy[0]]} was put after {names[copy[1]]}, but may be a copy of it")
    advice = "If the order matters, number the files 1, 2, 3 and so on."
    notes = [f"The order of the frames is not certain: {doubt}. {advice}" for doubt in doubts[:3]]
    return [paths[index] for index in order], notes


def _stem(name: str) -> str:
    stem = name.rpartition(".")[0] or name
    return stem.casefold().removesuffix(".ome").replace("\N{MINUS SIGN}", "-")


def _sort_keys(stems: list[str], names: Sequence[str]) -> tuple[list[_Key], list[str]]:
    """Each stem's key, and the ways in which its numbers could also be read."""
    parts = [_NUMBER.split(stem) for stem in stems]  # text, number, text, ...
    by_texts: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, split in enumerate(parts):
        by_texts[tuple(split[::2])].append(index)

    # A number's place is known by the texts before it. Each number is kept with a name that has it.
    places: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for texts, indices in by_texts.items():
        for n in range(1, len(texts)):
            places[texts[:n]].update({parts[index][2 * n - 1]: names[index] for index in indices})
    readings = {before: _read(list(found), before[-1]) for before, found in places.items()}

    keys: list[list[Any]] = parts  # each number's text is now replaced by its value
    for texts, indices in by_texts.items():
        for n in range(1, len(texts)):
            values, at = readings[texts[:n]].values, 2 * n - 1
            for index in indices:
                keys[index][at] = values[keys[index][at]]
    doubts = [
        f"in names such as {max(places[before].values())}, {reading.doubt}"
        for before, reading in readings.items()
        if reading.doubt
    ]
    return keys, doubts


def _first_copy(stems: list[str], order: list[int]) -> tuple[int, int] | None:
    """The indices of the first file that is named like a copy of another, and of that other."""
    originals = [_COPY.sub("", s) if "copy" in s or s.endswith(")") else s for s in stems]
    if originals == stems or len(set(originals)) == 1:  # "img", "img (2)", "img (3)" is counting
        return None
    index_of = {stem: index for index, stem in enumerate(stems)}
    for index in order:
        if originals[index] != stems[index] and originals[index] in index_of:
            return index, index_of[originals[index]]
    return None


def _read(numbers: list[str], before: str) -> _Reading:
    """Read the numbers that follow the same text, `before`."""
    if all(map(str.isdecimal, numbers)):
        return _Reading({number: (int(number),) for number in numbers})
    unsigned = [number.lstrip("+-") for number in numbers]
    is_date = all(re.fullmatch(_DATE, number) for number in unsigned)
    sizes = _read_dates(unsigned) if is_date else _read_sizes(unsigned)
    minus = "--" if any(number.startswith("--") for number in numbers) else "-"  # view--5, view-5
    dashed = {sizes.values[n.lstrip("+-")] for n in numbers if n.startswith(minus)}
    plain = {sizes.values[n.lstrip("+-")] for n in numbers if not n.startswith(minus)}
    doubt = ""
    if is_date or not dashed:
        is_minus = False
    elif plain:  # only some have the dash
        is_minus = True
        if (
            minus == "-"
            and before[-1:].isalpha()
            and _counts_up(dashed | plain)
            and not dashed & plain
        ):
            is_minus = min(plain) == (0,) and len(plain) == 1
            doubt = "" if is_minus else "the dash was not read as a minus sign"
    elif before[-1:] not in ("", "_", " ", "=", "("):  # frame-1, frame-2
        is_minus = False
    else:  # angle_-30, angle_-20; but frame_-1, frame_-2 may count
        is_minus = not _counts_up(dashed)
        doubt = "the dash was not read as a minus sign" if len(dashed) > 1 and not is_minus else ""
    values = {}
    for number, digits in zip(numbers, unsigned, strict=True):
        sign = -1 if is_minus and number.startswith(minus) else 1
        values[number] = tuple(sign * part for part in sizes.values[digits])
    return _Reading(values, sizes.doubt or doubt)


def _read_sizes(numbers: list[str]) -> _Reading:
    """0.25 is a decimal number, but 1.9, 1.10, 1.11 and 10.59.30 are whole numbers in a row."""
    groups = {number: re.split(r"\D", number) for number in numbers}
    counters: dict[str, Value] = {n: tuple(map(int, group)) for n, group in groups.items()}
    fractions = [group[1] for group in groups.values() if len(group) > 1]
    if not fractions or any(len(group) > 2 for group in groups.values()):
        return _Reading(counters)
    decimals: dict[str, Value] = {n: (Decimal(".".join(group)),) for n, group in groups.items()}
    # Decimals are written either with a fixed number of digits, or without zeros at the end.
    padded = any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
    if len(set(map(len, fractions))) == 1 or not padded:
        return _Reading(decimals)
    if _counts_up({(int(digits),) for digits in fractions}):
        return _Reading(counters)
    agree = _same_order(decimals, counters)
    return _Reading(
        decimals, "" if agree else "the numbers were read as decimals (0.10 before 0.5)"
    )


def _read_dates(numbers: list[str]) -> _Reading:
    """Dates that end in the year have the day or the month first."""
    fields = {number: [int(part) for part in re.split(r"\D", number)] for number in numbers}
    day_first: dict[str, Value] = {n: (year, b, a) for n, (a, b, year) in fields.items()}
    month_first: dict[str, Value] = {n: (year, a, b) for n, (a, b, year) in fields.items()}
    if any(month > 12 for _, month, _ in day_first.values()):
        return _Reading(month_first)
    certain = "." in numbers[0] or any(month > 12 for _, month, _ in month_first.values())
    if certain or _same_order(day_first, month_first):
        return _Reading(day_first)
    return _Reading(day_first, "the dates were read with the day before the month")


def _counts_up(values: set[Value]) -> bool:
    """Whether these are whole numbers with none missing between them."""
    firsts = sorted(value[0] for value in values)
    return firsts[0] % 1 == 0 and all(b - a == 1 for a, b in pairwise(firsts))


def _same_order(one: dict[str, Value], other: dict[str, Value]) -> bool:
    return sorted(one, key=one.__getitem__) == sorted(one, key=other.__getitem__)
