"""Saved tomograms."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.ome import write_ome_tiff
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import Inputs, provenance
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.tiff import read_tiff

if TYPE_CHECKING:
    from napari_holotomo.tomography.tomogram import Tomogram


def write_tomogram(path: Path, tomogram: Tomogram, inputs: Inputs | None, **details: Any) -> None:
    """Write the volume to `path` as it is; `workflows.tomogram.save_tomogram` does it safely."""
    record = provenance(
        "tomogram",
        inputs,
        optics=tomogram.optics,
        voxel_size_um=tomogram.voxel_size_um,
        angles_rad=tomogram.angles,
        poses=tomogram.poses.round(6),
        settings=tomogram.settings,
        **details,
    )
    write_ome_tiff(
        path,
        ([plane] for plane in tomogram.ri),
        layers=["refractive index"],
        shape=tomogram.ri.shape,
        axis="Z",
        pixel_size_um=tomogram.voxel_size_um,
        record=record,
        display_range=(tomogram.ri.min(), tomogram.ri.max()),
    )


def tomogram_record(path: PathLike) -> dict[str, Any] | None:
    """The provenance of a tomogram that we saved, or None for any other path."""
    try:
        with closing(Source(Path(path))) as source, reading(source.path):
            record = read_tiff(source).provenance
    except HolotomoError:
        return None
    return record if record.get("format") == "tomogram" else None


def is_tomogram(path: PathLike) -> bool:
    return tomogram_record(path) is not None


def read_tomogram(path: PathLike) -> Tomogram:
    """Read a tomogram that napari-holotomo saved.

    Parameters
    ----------
    path : str or Path
        An .ome.tif file from `save_tomogram` or from a results folder.

    Returns
    -------
    Tomogram
        The refractive index `ri` as `(z, y, x)`, with `voxel_size_um`, the `angles` in radians, the
        `optics` and the `settings`.

    Raises
    ------
    HolotomoError
        If the file is missing or damaged, is not one of our tomograms, or is from a newer release.
    """
    from napari_holotomo.tomography.tomogram import Tomogram

    with closing(Source(Path(path))) as source, reading(source.path):
        with source.path.open("rb") as stream:
            contents = read_tiff(source) if stream.read(2) == b"II" else None
        if contents is None or contents.provenance.get("format") != "tomogram":
            raise HolotomoError(
                "This is not a tomogram saved by napari-holotomo. Choose a cell's .ome.tif "
                "from a results folder."
            )
        return Tomogram(
            ri=np.asarray(contents.frames),
            voxel_size_um=contents.provenance["voxel_size_um"],
            angles=np.array(contents.provenance["angles_rad"], dtype=float),
            optics=contents.optics,
            settings=contents.provenance["settings"],
            poses=np.array(contents.provenance.get("poses", []), dtype=float),
        )
