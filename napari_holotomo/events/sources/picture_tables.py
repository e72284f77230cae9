"""The table of features that belongs to a folder of pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.wording import some_of
from napari_holotomo.io.store.database import Store
from napari_holotomo.io.tables.features import Features, read_features
from napari_holotomo.io.tables.joining import PictureIndex
from napari_holotomo.io.tables.writer import sidecar

_SETTING = "feature table"


def given_table(folder: Path, names: Sequence[str], path: Path) -> Features:
    """A bare name is also looked for in the folder."""
    path = folder / path if not path.exists() and (folder / path).exists() else path
    return PictureIndex(folder, names).joined(read_features(path))


def remember_table(folder: Path, store: Store, path: Path) -> None:
    """Its path is kept from the folder's parent too, for when both are moved."""
    path, parent = path.resolve(), folder.resolve().parent
    stored = (path.relative_to(parent) if path.is_relative_to(parent) else path).as_posix()
    if store.documents("settings").get(_SETTING) != stored:
        store.put("settings", {_SETTING: stored})


def found_table(
    folder: Path, names: Sequence[str], store: Store, within: Sequence[Path]
) -> Features | None:
    """Last time's table, or else the one `within` the folder. A fault in it becomes a note."""
    paths = [path for path in within if not sidecar(path).exists()]  # else it is our own export
    if stored := store.documents("settings").get(_SETTING):
        if os.path.exists(earlier := folder.resolve().parent / stored):  # noqa: PTH110 never raises
            paths = [earlier]
        elif not paths:
            store.notes.append(f"Its table {stored} is gone. Open the folder with a table again.")
    index, tables = PictureIndex(folder, names if paths else []), []
    for path in paths:
        try:
            tables.append(index.joined(read_features(path)))
        except HolotomoError as error:
            store.notes.append(f"A table is not used. {error}")
    if len(tables) > 1:
        store.notes.append(
            f"Several tables name these pictures: {some_of([t.path.name for t in tables])}. Open "
            "the folder together with the one to use."
        )
    return tables[0] if len(tables) == 1 else None
