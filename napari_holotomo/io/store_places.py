"""Where label files are kept, and the index through which a moved measurement finds them."""

import errno
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from napari_holotomo.io.provenance import SOFTWARE

SUFFIX = ".holotomo.sqlite"


def data_folder() -> Path:
    return Path(os.environ.get("HOLOTOMO_DATA_DIR") or platformdirs.user_data_path(SOFTWARE, False))


def beside(measurement: Path) -> Path:
    """Beside a folder too, never in it: a results folder is replaced when the analysis is rerun."""
    measurement = measurement.resolve()
    return measurement.with_name(measurement.name + SUFFIX)


def in_user_folder(fingerprint: str) -> Path:
    return data_folder() / "labels" / f"{fingerprint}{SUFFIX}"


def can_write(store: Path) -> bool:
    """False for a read-only place. A full disk is not one: that is for the write to report."""
    try:
        if not all(path.stat().st_mode & 0o222 for path in (store.parent, store) if path.exists()):
            return False  # an administrator could, but is not meant to
        tempfile.NamedTemporaryFile(dir=store.parent, prefix=".holotomo-").close()
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return not store.exists() or os.access(store, os.W_OK)


def make_room(store: Path) -> None:
    """Create the user's data folder, but never a measurement's folder that has gone."""
    if store.is_relative_to(data_folder()):
        store.parent.mkdir(parents=True, exist_ok=True)


def candidates(own: Path, fingerprint: str) -> list[Path]:
    """The existing files that may hold labels for these events.

    Those in the same folder count too, for a file that was renamed on another computer.
    """
    known = [own, in_user_folder(fingerprint), *announced(fingerprint)]
    with suppress(OSError):
        known += sorted(own.parent.glob(f"[!.]*{SUFFIX}"))
    return [path for path in dict.fromkeys(known) if os.path.isfile(path)]  # noqa: PTH113 never raises


def announced(fingerprint: str) -> list[Path]:
    cards = sorted((data_folder() / "index" / fingerprint).glob("*.path"))
    return [Path(os.fsdecode(card.read_bytes())) for card in cards]


def announce(fingerprint: str, store: Path) -> bool:
    """Add a label file to the index. Each has a card of its own, so the index needs no lock."""
    path = os.fsencode(store)
    card = data_folder() / "index" / fingerprint / f"{hashlib.sha256(path).hexdigest()[:16]}.path"
    with suppress(OSError):  # labelling goes on without it
        if not card.exists() or card.read_bytes() != path:
            card.parent.mkdir(parents=True, exist_ok=True)
            card.write_bytes(path)
        return True
    return False
