"""Turn the errors of reading a file into messages for the user."""

import errno
import sqlite3
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError, about

DAMAGED = "The file is cut off or damaged. Copy or export it again."
_LOCKED = (
    "Another program, such as the camera's software, has locked this file. Stop the recording or "
    "close that program, and try again."
)

# What decoders raise when they meet bad bytes. Pillow uses SyntaxError.
_DECODING_ERRORS = (
    EOFError,
    LookupError,
    SyntaxError,
    ValueError,
    sqlite3.DatabaseError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


class DamagedFileError(HolotomoError):
    """The bytes of a file, or of one of its frames, are missing or wrong."""

    def __init__(self, message: str = DAMAGED) -> None:
        super().__init__(message)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into a message that names the file."""
    with about(path):
        try:
            yield
        except (HolotomoError, MemoryError):
            raise
        except (FileNotFoundError, NotADirectoryError):
            raise HolotomoError("There is no such file or folder. Check the path.") from None
        except IsADirectoryError:
            raise HolotomoError("This is a folder. Choose a file.") from None
        except BlockingIOError:
            raise HolotomoError(_LOCKED) from None
        except PermissionError:
            raise HolotomoError(_why_denied()) from None
        except Exception as error:
            raise _explain(error) from error


def _why_denied() -> str:
    if sys.platform != "win32":
        return "You may not read this file. Check its permissions."
    # On Windows, open() gives the same error for a lock as for a missing permission.
    return f"{_LOCKED} If no program has it open, check its permissions."


def _explain(error: Exception) -> HolotomoError:
    """Call a file damaged only for the errors that bad bytes are known to cause."""
    if isinstance(error, OSError):
        # Decoders give no error number. A wrong offset in the file gives EINVAL.
        if error.errno in (None, errno.EINVAL):
            return DamagedFileError()
        return HolotomoError(f"The system could not read it ({error.strerror}). Try again.")
    # imagecodecs has an error class for each codec, and no base class of its own.
    if isinstance(error, _DECODING_ERRORS) or type(error).__module__.startswith("imagecodecs"):
        return DamagedFileError()
    return HolotomoError(
        f"Reading it failed with an unexpected error ({type(error).__name__}: {error}). If other "
        "programs open this file, the fault is in napari-holotomo or in a library that it uses. "
        "Please report it."
    )
