"""Hidden drafts of output files. Each name tells its writer, so that old ones can be removed."""

import hashlib
import os
import platform
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

# Drafts of the first release have the random part only.
_NAME = re.compile(r"\.holotomo-(?:(?P<computer>[0-9a-f]{8})-(?P<pid>\d+)-)?[0-9a-f]{12}\.part")
_ABANDONED_AFTER_S = 7 * 24 * 3600  # for a writer on another computer, which we cannot see


def draft_in(folder: Path) -> Path:
    """A new name for a draft that this process writes."""
    return folder / f".holotomo-{_computer()}-{os.getpid()}-{secrets.token_hex(6)}.part"


def try_writing_in(folder: Path) -> None:
    """Raise OSError if no file can be made in the folder.

    Permission bits do not tell on Windows or on network drives. `tempfile` is no help either:
    on Windows it retries "access denied" two billion times.
    """
    probe = draft_in(folder)
    probe.touch(exist_ok=False)
    with suppress(OSError):  # a virus scanner may hold it for a moment
        probe.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts of processes that were killed. Those of running processes stay."""
    with suppress(OSError):
        for path in folder.glob(".holotomo-*.part"):
            with suppress(OSError):  # another user's, or just removed
                if _is_abandoned(path):
                    path.unlink()


def _is_abandoned(draft: Path) -> bool:
    name = _NAME.fullmatch(draft.name)
    if name is None:
        return False
    if name["computer"] == _computer():
        import psutil

        return not psutil.pid_exists(int(name["pid"]))
    return time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S


def _computer() -> str:
    return hashlib.sha256(platform.node().encode()).hexdigest()[:8]
