"""The user's name, which is stored with each label."""

import getpass
from contextlib import suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.microscopes import microscopes_file
from napari_holotomo.io.output import atomic_outputs
from napari_holotomo.io.provenance import parse_provenance, provenance, write_json
from napari_holotomo.io.reading import reading


def user_name() -> str:
    """The name that the user has saved, or else their login."""
    with suppress(HolotomoError), reading(_file()):
        if name := (parse_provenance(_file().read_text(encoding="utf-8")) or {}).get("name"):
            return str(name)
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's nameless user
        return "unknown"


def save_user_name(name: str) -> None:
    with atomic_outputs([_file()], overwrite=True) as (draft,):
        write_json(draft, provenance("user", name=name.strip()))


def _file() -> Path:
    return microscopes_file().with_name("user.json")
