"""Helpers for the text that users read."""


def plural(noun: str, count: float) -> str:
    """The noun, with an "s" unless `count` is 1."""
    return noun if count == 1 else f"{noun}s"
