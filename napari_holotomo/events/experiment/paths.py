"""How an experiment refers to other files, so that it finds them after a move."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from napari_holotomo.io.output import PathLike


def absolute(path: PathLike) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 keeps links


def link_to(path: Path, experiment: Path) -> dict[str, str]:
    """The way from the experiment's file, and the whole path in case only that file is moved."""
    try:
        relative = os.path.relpath(path, experiment.parent)
    except ValueError:  # on another Windows drive
        relative = str(path)
    return {"relative": PurePath(relative).as_posix(), "absolute": str(path)}


def follow(link: Mapping[str, Any], experiment: Path, size: int | None = None) -> Path:
    """Where the file is now, or else where it was. Of two files, the one of this `size` wins."""
    near, far = Path(os.path.normpath(experiment.parent / link["relative"])), Path(link["absolute"])
    found = [path for path in (near, far) if os.path.exists(path)]  # noqa: PTH110 never raises
    same = [path for path in found if path.is_file() and path.stat().st_size == size]
    return (same or found or [far])[0]
