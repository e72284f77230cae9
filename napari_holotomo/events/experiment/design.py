"""Read each sample's condition and replicate from a user's table."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from napari_holotomo.core.wording import folded, tidied
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.io.output import bare_name
from napari_holotomo.io.tables.reader import read_table
from napari_holotomo.io.tables.text import NO_VALUE
from napari_holotomo.io.tables.values import Table

_FIELDS = ("condition", "replicate")
_KEPT_AS_TEXT = re.compile(r"""'([-=+@\d].*)|="(.*)["]""")  # how spreadsheets protect a cell


def read_design(
    path: Path, samples: Sequence[Sample], experiment: Path
) -> dict[Sample | Path, dict[str, str]]:
    """The condition and replicate of each sample, or of a path that is no sample yet."""
    table = read_table(path, ["file", *_FIELDS], optional=["sample"])
    key = "sample" if "sample" in table and "file" not in table else "file"
    columns = {field: _texts(table, field) for field in _FIELDS}
    index = _index(samples)
    found: dict[Sample | Path, dict[str, str]] = {}
    for row, cell in enumerate(table[key]):
        fields = {field: texts[row] for field, texts in columns.items()}
        cell = _unprotected(cell).strip('"').replace("\\", "/")
        if not cell:
            raise table.fault(key, row, "Name the sample's file there, or remove that line.")
        named = _named_by(cell, index, [path.parent, Path.cwd(), experiment.parent])
        if not named:
            raise table.fault(key, row, "There is no such file or sample. Correct it.")
        if len(named) > 1:
            raise table.fault(key, row, f"{len(named)} samples fit that. Add the file's folder.")
        if found.setdefault(named[0], fields) != fields:
            raise table.fault(key, row, "An earlier line says something else of it. Remove one.")
    return found


def _texts(table: Table, field: str) -> list[str]:
    """The column, with one spelling for what differs only in letter case or spaces."""
    texts = [tidied(_unprotected(cell)) for cell in table[field]]
    texts = [re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text) for text in texts]
    if any(texts) and not all(texts):  # as from merged cells
        raise table.fault(field, texts.index(""), "Fill it in, or remove that line.")
    for row, text in enumerate(texts):  # "none" may be a condition, but "#REF!" is not
        if NO_VALUE.fullmatch(text) and (field == "replicate" or text.startswith("#")):
            raise table.fault(field, row, f"Put the {field} there, or remove that line.")
    keys = [normalize("NFKC", text).casefold().replace(" ", "").rstrip(".") for text in texts]
    spelling = dict(zip(reversed(keys), reversed(texts), strict=True))
    return [spelling[key] for key in keys]


def _unprotected(cell: str) -> str:
    match = _KEPT_AS_TEXT.fullmatch(cell)
    return (match[1] or match[2] or "") if match else cell


def _index(samples: Sequence[Sample]) -> dict[tuple[str, str], list[Sample]]:
    """The samples by their real path, by their name, and by each end of their path."""
    index: dict[tuple[str, str], list[Sample]] = {}
    for sample in samples:
        keys = {("name", folded(sample.name))}
        for path in filter(None, (sample.path, sample.video)):
            keys.add(("real", os.path.realpath(path)))
            folders = path.parent.parts
            for parts in ((*folders, path.name), (*folders, bare_name(path)), folders):
                keys |= {("end", folded("/".join(parts[n:]))) for n in range(1, len(parts))}
        for key in keys:
            index.setdefault(key, []).append(sample)
    return index


def _named_by(
    cell: str, index: dict[tuple[str, str], list[Sample]], folders: list[Path]
) -> Sequence[Sample | Path]:
    paths = [Path(os.path.normpath(folder / cell)) for folder in folders]
    path = next(filter(os.path.exists, paths), None)
    if path and (same := index.get(("real", os.path.realpath(path)))):
        return same
    if path:  # a new file, or a folder of samples
        return [path]
    if named := index.get(("name", folded(cell))):
        return named
    parts = folded(cell).removeprefix("./").strip("/").split("/")
    # A whole path may be from another computer. Its file's name alone proves nothing then.
    is_whole = re.match(r"/|[a-zA-Z]:/", cell)
    for start in range(len(parts) - 1 if is_whole else 1):
        if fitting := index.get(("end", "/".join(parts[start:]))):
            return fitting
    return []
