"""Helpers for the text that users read and type."""

import unicodedata
from collections.abc import Mapping, Sequence


def plural(noun: str, count: float) -> str:
    """The noun, with an "s" unless `count` is 1."""
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """Such as "1 cell" or "1,200 cells"."""
    return f"{count:,} {plural(noun, count)}"


def some_of(names: Sequence[str], most: int | None = 5) -> str:
    """The first `most` names, and how many more there are. None lists all."""
    shown = names[:most]
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def left_out_notes(reasons: Mapping[str, str], most: int | None = None) -> list[str]:
    """From each name's reason, a note for each reason that lists up to `most` of its names."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return [f"Left out: {some_of(each, most)}. {reason}" for reason, each in names.items()]


def tidied(text: object) -> str:
    """Typed text as it is stored, so that what looks the same is the same."""
    return " ".join(unicodedata.normalize("NFC", "" if text is None else str(text)).split())


def folded(text: str) -> str:
    """The form in which two spellings of a name are equal, whatever their letter case."""
    return tidied(text).casefold()
