"""The list of recent experiments, and the place of those that have no name yet."""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.experiment.file import SUFFIX
from napari_holotomo.io.output import atomic_outputs
from napari_holotomo.io.provenance import parse_provenance, provenance
from napari_holotomo.io.store.places import data_folder, is_missing


@dataclass(frozen=True)
class Recent:
    """An experiment that was worked on. Give its `path` to `open_experiment`."""

    path: Path
    title: str
    sample_count: int
    used: datetime
    files_key: str  # the same for experiments of the same files

    @property
    def is_named(self) -> bool:
        return not is_unnamed(self.path)


def unnamed_path() -> Path:
    return _unnamed_folder() / f"{secrets.token_hex(8)}{SUFFIX}"


def is_unnamed(path: Path) -> bool:
    return path.parent == _unnamed_folder()


def files_key(files: list[Path]) -> str:
    return hashlib.sha256(b"\0".join(sorted(map(os.fsencode, files)))).hexdigest()[:16]


def recent_experiments(limit: int | None = 10) -> list[Recent]:
    """List the experiments that were opened or changed last, with or without a name.

    Parameters
    ----------
    limit : int or None
        The most that are listed.

    Returns
    -------
    list of Recent
        The newest comes first. Each has a `path`, a `title`, a `sample_count` and the time when it
        was `used`. One whose file is not there now is left out.
    """
    found = []
    for card in (data_folder() / "recent").glob("*.json"):
        with suppress(OSError, HolotomoError):
            record = parse_provenance(card.read_text(encoding="utf-8"))
            if record and not is_missing(path := Path(record["path"])):
                used = datetime.fromisoformat(record["used"])
                found.append(Recent(path, record["title"], record["samples"], used, record["key"]))
    return sorted(found, key=lambda recent: recent.used, reverse=True)[:limit]


def remember(path: Path, title: str, files: list[Path]) -> None:
    """Put an experiment at the top. Each has a file of its own, so no lock is needed."""
    used = datetime.now().astimezone().isoformat()
    record = provenance(
        "recent", path=path, title=title, samples=len(files), used=used, key=files_key(files)
    )
    with suppress(HolotomoError), atomic_outputs([_card(path)], overwrite=True) as (draft,):
        draft.write_text(json.dumps(record), encoding="utf-8")


def forget(path: Path) -> None:
    """Take an experiment off the list. Its file stays."""
    with suppress(OSError):
        _card(path).unlink()


def _card(path: Path) -> Path:
    return data_folder() / "recent" / f"{files_key([path])}.json"


def _unnamed_folder() -> Path:
    return (data_folder() / "experiments").absolute()
