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

from napari_holotomo.io.listing import natural_key

_DATE = r"(\d\d?)[-._](\d\d?)[-._]((?:19|20)\d\d)(?!\d)"
_NUMBER = re.compile(
    # A dash between two digits always separates, as in 2024-05-17.
    r"((?:(?<!\d)-?[-+])?(?:\d\d?[-._]\d\d?[-._](?:19|20)\d\d(?!\d)|\d+(?:[.,]\d+)*))"
)
_COPY = re.compile(r"( - copy| copy| ?\(copy\))?( ?\(\d+\)|(?<=copy) \d+)?$")

Value = tuple[int | Decimal, ...]


@dataclass(frozen=True)
class _Reading:
    """The value of each number's text. `doubt` says how else they could be read."""

    values: dict[str, Value]
    doubt: str = ""


def in_frame_order(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The files in order, and a note for each reason why another order may be meant."""
    stems = {path: _stem(path) for path in paths}
    parts = {path: _NUMBER.split(stem) for path, stem in stems.items()}  # text, number, text, ...
    places: dict[tuple[str, ...], dict[str, Path]] = defaultdict(dict)
    for path, split in parts.items():
        for i in range(1, len(split), 2):
            places[tuple(split[:i:2])][split[i]] = path
    readings = {before: _read(list(found), before[-1]) for before, found in places.items()}

    def key(split: list[str]) -> list[str | Value]:
        return [
            readings[tuple(split[:i:2])].values[part] if i % 2 else part
            for i, part in enumerate(split)
        ]

    folders = {folder: natural_key(str(folder)) for folder in {path.parent for path in paths}}
    keys = {path: (folders[path.parent], key(split)) for path, split in parts.items()}
    ordered = sorted(paths, key=lambda path: (keys[path], path.name))

    doubts = []
    for before, reading in readings.items():
        if reading.doubt:
            doubts.append(f"in names such as {max(places[before].values()).name}, {reading.doubt}")
    if same := next(((a, b) for a, b in pairwise(ordered) if keys[a] == keys[b]), None):
        doubts.append(f"{same[0].name} and {same[1].name} have the same place in it")
    originals = {path: _COPY.sub("", stem) for path, stem in stems.items()}
    if len(set(originals.values())) > 1:  # "img", "img (2)", "img (3)" is plain counting
        named = {stem: path for path, stem in stems.items()}
        for path in ordered:
            if originals[path] != stems[path] and originals[path] in named:
                original = named[originals[path]].name
                doubts.append(f"{path.name} was put after {original}, but may be a copy of it")
                break
    advice = "If the order matters, number the files 1, 2, 3 and so on."
    return ordered, [f"The order of the frames is not certain: {d}. {advice}" for d in doubts[:3]]


def _stem(path: Path) -> str:
    return path.stem.casefold().removesuffix(".ome").replace("\N{MINUS SIGN}", "-")


def _read(numbers: list[str], before: str) -> _Reading:
    """Read the numbers that follow the same text, `before`."""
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
