"""Where label files are kept, and the index through which a moved measurement finds them."""

import errno
import hashlib
import os
import sqlite3
import stat
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from napari_holotomo.io.drafts import try_writing_in
from napari_holotomo.io.provenance import SOFTWARE

SUFFIX = ".holotomo.sqlite"


def data_folder() -> Path:
    return Path(os.environ.get("HOLOTOMO_DATA_DIR") or platformdirs.user_data_path(SOFTWARE, False))


def beside(measurement: Path) -> Path:
    """The path of a label file. It is never inside a folder, as results folders get replaced."""
    measurement = measurement.resolve()
    return measurement.with_name(measurement.name + SUFFIX)


def measurement_of(store: Path) -> Path:
    """The measurement that a label file, or a sync client's conflict copy, is named after."""
    return store.with_name(store.name.rpartition(".holotomo")[0] or store.name)


def is_copy(store: Path, own: Path) -> bool:
    """Whether it is `own`, or a conflict copy of it."""
    return measurement_of(store) == measurement_of(own)


def is_orphan(store: Path) -> bool:
    return not os.path.exists(measurement_of(store))  # noqa: PTH110 never raises


def in_user_folder(fingerprint: str) -> Path:
    return data_folder() / "labels" / f"{fingerprint}{SUFFIX}"


def can_write(store: Path) -> bool:
    """False if the place is read-only. A full disk gives True, and the write then reports it."""
    try:
        if sys.platform == "win32":
            # Only an attempt tells here: Documents has the read-only bit, yet can be written.
            if store.is_file():
                store.open("r+b").close()
        else:
            # The file is not opened, as closing it would drop this process's SQLite locks. The
            # bits are for an administrator, who could write, but is not meant to.
            paths = [path for path in (store.parent, store) if path.exists()]
            if not all(path.stat().st_mode & 0o222 and os.access(path, os.W_OK) for path in paths):
                return False
        try_writing_in(store.parent)
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return True


def create_data_folder(store: Path) -> None:
    """Create the user's data folder, but never a measurement's folder that has gone."""
    if store.is_relative_to(data_folder()):
        store.parent.mkdir(parents=True, exist_ok=True)


def create(store: Path) -> None:
    """An empty label file. Colleagues who may write to its folder may add their labels to it."""
    create_data_folder(store)
    if not store.parent.is_dir():
        raise FileNotFoundError("its folder has been moved, renamed or disconnected")
    sqlite3.connect(store).close()  # closing it in any other way would drop this process's locks
    with suppress(OSError):  # many network drives have no such permissions
        folder, file = store.parent.stat(), store.stat()
        shared = 0o022 if folder.st_gid == file.st_gid else 0o002
        if not folder.st_mode & stat.S_ISVTX:  # else they could not replace it either
            store.chmod(file.st_mode | (folder.st_mode & shared & file.st_mode >> 1))


def identity(store: Path) -> tuple[int, int] | None:
    """The file's device and inode, which change when it is replaced. None if there is no file."""
    try:
        status = store.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def is_missing(store: Path) -> bool:
    return not os.path.isfile(store)  # noqa: PTH113 never raises


def candidates(own: Path, fingerprint: str, listed: list[Path]) -> list[Path]:
    """The existing files that may hold labels for these events.

    Those in the same folder count too, for a file that was renamed on another computer. So do a
    sync client's conflict copies, which have some words before or after ".sqlite".
    """
    known = [own, in_user_folder(fingerprint), *listed]
    with suppress(OSError):
        near = own.parent.glob("[!.]*.holotomo*.sqlite*")
        known += sorted(path for path in near if ".sqlite-journal" not in path.name)
    return [path for path in dict.fromkeys(known) if not is_missing(path)]


def indexed(fingerprint: str) -> list[Path]:
    """The label files that the index lists for this fingerprint."""
    paths = []
    with suppress(OSError):  # the stores beside the measurement need no index
        for card in sorted((data_folder() / "index" / fingerprint).glob("*.path")):
            paths.append(Path(os.fsdecode(card.read_bytes())))
    return paths


def add_to_index(fingerprint: str, store: Path) -> bool:
    """Add a label file to the index. Each entry is a file of its own, so no lock is needed."""
    path = os.fsencode(store)
    card = data_folder() / "index" / fingerprint / f"{hashlib.sha256(path).hexdigest()[:16]}.path"
    with suppress(OSError):  # labelling goes on without it
        if not card.exists() or card.read_bytes() != path:
            card.parent.mkdir(parents=True, exist_ok=True)
            card.write_bytes(path)
        return True
    return False
