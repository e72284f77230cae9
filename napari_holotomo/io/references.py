"""The user's library of known organisms: a folder with one file for each reference."""

import hashlib
import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import folded, tidied
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.matching import NONE
from napari_holotomo.inline.recognition.specimen import Specimen
from napari_holotomo.inline.sections import Organism
from napari_holotomo.io.output import PathLike, atomic_outputs, writing
from napari_holotomo.io.provenance import parse_provenance, provenance
from napari_holotomo.io.reading import DamagedFileError, reading
from napari_holotomo.io.store.places import data_folder

SUFFIX = ".holoref"
_WAIT_S = 30


def read_reference(path: PathLike) -> Reference:
    with (
        reading(Path(path)),
        Path(path).open("rb") as stream,
        np.load(stream, allow_pickle=False) as arrays,
    ):
        record = parse_provenance(str(arrays["record"]))
        if record is None or record["format"] != "reference" or not record["specimens"]:
            raise DamagedFileError
        specimens = [
            Specimen(
                arrays[f"field_{number}"],
                Optics(**about["optics"]),
                Organism(**about["organism"]),
                arrays.get(f"hologram_{number}"),
                (about["corner_px"][0], about["corner_px"][1]),
                about["file"],
                about["frame"],
            )
            for number, about in enumerate(record["specimens"])
        ]
        return Reference(record["name"], tuple(specimens))


def save_reference(path: PathLike, reference: Reference, overwrite: bool = False) -> None:
    arrays: dict[str, Any] = {}
    listed = []
    for number, specimen in enumerate(reference.specimens):
        arrays[f"field_{number}"] = specimen.field
        if specimen.hologram is not None:
            arrays[f"hologram_{number}"] = specimen.hologram
        names = ("optics", "organism", "corner_px", "file", "frame")
        listed.append({name: getattr(specimen, name) for name in names})
    record = json.dumps(provenance("reference", name=reference.name, specimens=listed))
    with atomic_outputs([path], overwrite=overwrite) as (draft,), draft.open("wb") as stream:
        np.savez(stream, record=record, **arrays)


class Library:
    """The user's library of known organisms.

    Each change is on disk when it returns, and other windows may use the same folder. Names that
    differ only in case are the same name. `library[name]` gives one reference.

    Parameters
    ----------
    folder : str or Path, optional
        Where the .holoref files are. The default is in the user's data folder.

    Attributes
    ----------
    problems : list of str
        A message for each file that could not be read the last time.
    """

    def __init__(self, folder: PathLike | None = None) -> None:
        self.folder = Path(folder or data_folder() / "references")
        self.problems: list[str] = []
        self._read: dict[tuple[Any, ...], Reference] = {}  # keeps their calibration

    def references(self) -> list[Reference]:
        """Read the references as they are on disk now.

        Returns
        -------
        list of Reference
            In alphabetical order.
        """
        return [reference for _, (reference, _) in sorted(self._scan().items())]

    def __getitem__(self, name: str) -> Reference:
        return self._find(name)[0]

    def add(self, name: str, specimens: Sequence[Specimen]) -> int:
        """Add specimens to a reference. A new name starts a new reference.

        Parameters
        ----------
        name : str
            The name of the reference.
        specimens : sequence of Specimen
            What `read_specimens` returned.

        Returns
        -------
        int
            How many of the specimens the reference did not have yet.

        Raises
        ------
        HolotomoError
            If the name is empty or reserved, or if the library cannot be written.
        """
        name = clean_name(name)
        with self._locked():
            old, files = self._scan().get(folded(name), (Reference(name, ()), []))
            together = _distinct([*old.specimens, *specimens])
            if added := len(together) - len(old.specimens):
                self._replace(files, Reference(old.name, together))
            return added

    def rename(self, name: str, new_name: str) -> None:
        """Give a reference another name.

        Parameters
        ----------
        name, new_name : str
            Its present name and its new one.

        Raises
        ------
        HolotomoError
            If there is no such reference, or if the new name is empty, reserved or taken.
        """
        new_name = clean_name(new_name)
        with self._locked():
            reference, files = self._find(name)
            if folded(new_name) != folded(name) and folded(new_name) in self._scan():
                raise HolotomoError(f'There is a reference "{new_name}" already. Choose another.')
            self._replace(files, Reference(new_name, reference.specimens))

    def remove(self, name: str, specimens: Sequence[Specimen] | None = None) -> Path:
        """Move a reference, or some of its specimens, to the subfolder `removed`.

        Parameters
        ----------
        name : str
            The name of the reference.
        specimens : sequence of Specimen, optional
            The default is all of them.

        Returns
        -------
        Path
            The file that now holds them.

        Raises
        ------
        HolotomoError
            If there is no such reference, or if the library cannot be written.
        """
        with self._locked():
            reference, files = self._find(name)
            gone = tuple(specimens or reference.specimens)
            kept = self.folder / "removed" / _new_file_name(reference.name)
            save_reference(kept, Reference(reference.name, gone))
            digests = set(map(_digest, gone))
            rest = tuple(s for s in reference.specimens if _digest(s) not in digests)
            self._replace(files, Reference(reference.name, rest))
            return kept

    def _find(self, name: str) -> tuple[Reference, list[Path]]:
        found = self._scan()
        if folded(name) not in found:
            names = ", ".join(reference.name for reference, _ in found.values())
            choices = f"Choose one of: {names}." if names else "The library is empty."
            raise HolotomoError(f'There is no reference called "{name}". {choices}')
        return found[folded(name)]

    def _scan(self) -> dict[str, tuple[Reference, list[Path]]]:
        """Each name's reference and files. A colleague's file may bring a name that is here."""
        found: dict[str, tuple[Reference, list[Path]]] = {}
        read, problems = {}, []
        for path in sorted(self.folder.glob(f"[!.]*{SUFFIX}")):
            try:
                with reading(path):
                    status = path.stat()
                version = path, status.st_ino, status.st_mtime_ns, status.st_size
                read[version] = reference = self._read.get(version) or read_reference(path)
            except HolotomoError as error:
                if path.exists():  # else another window has just removed it
                    problems.append(f"A reference was left out. {error}")
                continue
            first, files = found.get(folded(reference.name), (None, []))
            if first is not None:
                reference = Reference(first.name, _distinct(first.specimens + reference.specimens))
            found[folded(reference.name)] = reference, [*files, path]
        self._read, self.problems = read, problems
        return found

    def _replace(self, files: list[Path], reference: Reference) -> None:
        if reference.specimens:
            path = files[0] if files else self.folder / _new_file_name(reference.name)
            save_reference(path, reference, overwrite=bool(files))
            files = files[1:]
        for path in files:
            path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(self.folder / ".lock", timeout=_WAIT_S):
                    self._read = {}  # a coarse clock may hide another window's last change
                    yield
            except Timeout:
                raise HolotomoError(
                    f"{self.folder}: Another window is changing the library. Try again."
                ) from None


def clean_name(name: str) -> str:
    name = tidied(name)
    if not name:
        raise HolotomoError("The reference needs a name.")
    if folded(name) == NONE:
        raise HolotomoError(f'"{NONE}" is the answer when nothing matches. Choose another name.')
    return name


def _new_file_name(name: str) -> str:
    """The name proper is inside the file, as file systems differ in the letters that they take."""
    hint = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in name[:30])
    return f"{hint.strip('-') or 'reference'}-{secrets.token_hex(4)}{SUFFIX}"


def _digest(specimen: Specimen) -> bytes:
    return hashlib.sha256(specimen.field.tobytes()).digest()


def _distinct(specimens: Sequence[Specimen]) -> tuple[Specimen, ...]:
    return tuple({_digest(specimen): specimen for specimen in specimens}.values())
