"""The one exception that users see, and the log of what they should know."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath

NOTES = logging.getLogger("napari_holotomo.notes")


class HolotomoError(Exception):
    """Bad input. The message names the file, the cause and what to do."""


@contextmanager
def about(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name on errors from code that only sees arrays."""
    try:
        yield
    except HolotomoError as error:
        if fspath(path) and f"{fspath(path)}:" not in str(error):
            error.args = (f"{fspath(path)}: {error}",)
        raise
