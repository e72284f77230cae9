"""Join a table of features to pictures, by their file names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.wording import some_of
from napari_holotomo.io.listing import IMAGE_SUFFIXES
from napari_holotomo.io.tables.features import Features
from napari_holotomo.io.tables.text import words

_NAME_WORDS = {"file", "filename", "name", "image", "img", "picture", "crop", "path", "id"}
_LOOKED_AT = 500  # rows
_NONE = -1


class PictureIndex:
    """Finds the pictures of a folder by their names, as tables spell them."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._names = names
        self._pictures: dict[str, int] = {}  # by each end of the path, with and without its suffix
        own = _parts(Path(os.path.abspath(folder)).name)  # noqa: PTH100 links keep their names
        for picture, name in enumerate(names):
            *folders, file = own + _parts(name)
            for end in (file, _stem(file)):
                for folder_name in ("", *reversed(folders)):
                    end = f"{folder_name}/{end}" if folder_name else end
                    if self._pictures.setdefault(end, picture) != picture:
                        self._pictures[end] = _NONE  # several have that name

    def name_column(self, table: Features) -> str | None:
        """The column that names the pictures. Bare numbers count only under a fitting heading."""
        ranks = {}
        for name, cells in table.cells.items():
            is_called_so = bool(words(name) & _NAME_WORDS)
            some = cells[:: 1 + len(cells) // _LOOKED_AT]
            bare = all(cell.isdecimal() for cell in some if cell) or name in table.numbers
            if is_called_so or not bare:
                found = {self._find(cell)[0] for cell in some if cell} - {_NONE}
                if found:
                    ranks[name] = not bare, len(found), is_called_so
        return max(ranks, key=ranks.__getitem__, default=None)

    def joined(self, table: Features) -> Features:
        """The table with a row for each picture, which is NaN if the table has none."""
        if (column := self.name_column(table)) is None:
            raise HolotomoError(
                f"{table.path}: No column names the pictures. Add a column “file” with names such "
                f"as {self._names[0]}."
            )
        cells = table.cells[column]
        pictures, in_folder = np.array([self._find(cell) for cell in cells]).T
        if in_folder.any():  # then "other/1.png" is not our "1.png"
            pictures[(in_folder == 0) & [len(_parts(cell)) > 1 for cell in cells]] = _NONE
        rows, used = np.full(len(self._names), _NONE), np.flatnonzero(pictures != _NONE)
        rows[pictures[used]] = used
        table.note_text(column)
        result = Features(table.path, {}, notes=table.notes)
        repeated = used[rows[pictures[used]] != used]
        for name, values in table.numbers.items():
            one, other = values[repeated], values[rows[pictures[repeated]]]
            if (differ := ~np.isclose(one, other, 0, 0, equal_nan=True)).any():
                raise HolotomoError(
                    f"{table.path}: Two rows give different values for "
                    f"{self._names[pictures[repeated[differ][0]]]}. Keep one row for each picture."
                )
            if name != column:
                result.numbers[name] = np.where(rows == _NONE, np.nan, values[rows])
        if strays := [cells[row] or "(no name)" for row in np.flatnonzero(pictures == _NONE)]:
            result.notes.append(
                f"Rows of {table.path.name} that name no picture, or several, are left out: "
                f"{some_of(strays)}."
            )
        if lacking := [self._names[int(row)] for row in np.flatnonzero(rows == _NONE)]:
            result.notes.append(f"Pictures without a row in {table.path.name}: {some_of(lacking)}.")
        return result

    def _find(self, cell: str) -> tuple[int, bool]:
        """The picture that a cell names, and whether a folder's name agreed too."""
        *folders, file = _parts(cell)
        for start in range(len(folders) + 1):
            for end in (file, _stem(file)):
                if (picture := self._pictures.get("/".join([*folders[start:], end]))) is not None:
                    return picture, start < len(folders)
        return _NONE, False


def _parts(name: str) -> list[str]:
    name = normalize("NFC", name).casefold().replace("\\", "/").replace("\xa0", " ")
    return name.removeprefix("=").strip("\"' ").removeprefix("./").split("/")


def _stem(file: str) -> str:
    """Without its suffix, and without the zeros that a spreadsheet drops from a number."""
    stem = file.rpartition(".")[0] if file.endswith(IMAGE_SUFFIXES) else file
    return re.sub(r"^0+(?=\d+$)", "", stem) if stem.startswith("0") else stem
