"""Optics that the user has saved under a name."""

import os
from pathlib import Path

import platformdirs

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.io.output import atomic_outputs
from napari_holotomo.io.provenance import SOFTWARE, parse_provenance, provenance, write_json
from napari_holotomo.io.reading import reading


def microscopes_file() -> Path:
    folder = os.environ.get("HOLOTOMO_CONFIG_DIR") or platformdirs.user_config_path(SOFTWARE, False)
    return Path(folder) / "microscopes.json"


def saved_microscopes() -> dict[str, Optics]:
    """List the microscopes that this user has saved.

    Returns
    -------
    dict of str to Optics
        The optics by name, in alphabetical order. It is empty if none has been saved.

    Raises
    ------
    HolotomoError
        If the list is damaged or is from a newer release.
    """
    path = microscopes_file()
    if not path.exists():
        return {}
    with reading(path):
        record = parse_provenance(path.read_text(encoding="utf-8-sig"))
        if record is None:
            raise HolotomoError("The list of microscopes is damaged. Repair or delete this file.")
        saved = record["microscopes"]
        return {name: Optics(**saved[name]) for name in sorted(saved, key=str.casefold)}


def load_microscope(name: str) -> Optics:
    saved = saved_microscopes()
    if name.strip() not in saved:
        choices = f"Choose one of: {', '.join(saved)}." if saved else "None has been saved yet."
        raise HolotomoError(f'There is no microscope called "{name}". {choices}')
    return saved[name.strip()]


def save_microscope(name: str, optics: Optics) -> None:
    """Save optics under a name, for the window, the commands and scripts.

    Parameters
    ----------
    name : str
        A microscope that already has this name is replaced.
    optics : Optics
        The wavelength (nm), pixel size (µm) and medium index, or some of them.

    Raises
    ------
    HolotomoError
        If the name or the optics are empty, or if the list cannot be written.
    """
    if not name.strip():
        raise HolotomoError("The microscope needs a name.")
    if optics == Optics():
        raise HolotomoError("There is nothing to save. Give a wavelength, pixel size or medium.")
    _store(saved_microscopes() | {name.strip(): optics})


def delete_microscope(name: str) -> None:
    load_microscope(name)
    _store({key: optics for key, optics in saved_microscopes().items() if key != name.strip()})


def _store(microscopes: dict[str, Optics]) -> None:
    with atomic_outputs([microscopes_file()], overwrite=True) as (draft,):
        write_json(draft, provenance("microscopes", microscopes=microscopes))
