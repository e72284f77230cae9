"""The errors that users see, and the log of what they should know."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath

NOTES = logging.getLogger("napari_holotomo.notes")


class HolotomoError(Exception):
    """Bad input. The message names the file, the cause and what to do.

    Attributes
    ----------
    status : str
        The cause in a few words, for a cell's row in a table. It may be empty.
    """

    def __init__(self, *args: object, status: str = "") -> None:
        super().__init__(*args)
        self.status = status


class MachineError(HolotomoError):
    """The computer or a library failed, and the input is not at fault. A new attempt may work."""


class OutputExistsError(HolotomoError):
    """Results would be replaced. `conflict` says which, and `advice` what the user can do."""

    conflict = advice = ""

    @classmethod
    def of(cls, conflict: str, advice: str) -> "OutputExistsError":
        """The message also names the command's option, which a dock leaves out."""
        error = cls(f"{conflict}. {advice} with --overwrite.")
        error.conflict, error.advice = conflict, advice
        return error


@contextmanager
def about(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name on errors from code that only sees arrays."""
    try:
        yield
    except HolotomoError as error:
        if fspath(path) and f"{fspath(path)}:" not in str(error):
            error.args = (f"{fspath(path)}: {error}",)
        raise


def cause_of(error: HolotomoError, path: str | PathLike[str]) -> str:
    """The message without the file's name, for a place that already shows it."""
    return str(error).removeprefix(f"{fspath(path)}: ")
