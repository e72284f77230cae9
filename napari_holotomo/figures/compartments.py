"""A cell, its nucleus and its inclusions for other programs: as meshes, and as masks."""

from pathlib import Path

import tifffile
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.figures.cut_away import mask_mesh
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.tomography.readout.compartments import find_compartments
from napari_holotomo.tomography.readout.corrections import PARTS
from napari_holotomo.tomography.tomogram import Tomogram


def part_paths(path: PathLike) -> list[Path]:
    """A file for each of `PARTS`: a.stl gives a-cell.stl, and so on."""
    path = Path(path)
    return [path.with_name(f"{path.stem}-{part}{path.suffix}") for part in PARTS]


def save_meshes(
    path: PathLike,
    tomogram: Tomogram,
    *,
    level: float | None = None,
    mask: ArrayLike | None = None,
    nucleus: ArrayLike | None = None,
    inclusions: ArrayLike | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Save the surfaces of the cell, its nucleus and its inclusions, as (x, y, z) in µm.

    The cell's mesh is the one that its volume and surface were measured on.

    Parameters
    ----------
    path : path
        A name that ends in .stl or .ply. "a.stl" gives a-cell.stl, a-nucleus.stl and
        a-inclusions.stl. A part that the cell does not have gets no file.
    tomogram : Tomogram
        A reconstructed or an opened tomogram.
    level, mask, nucleus, inclusions
        Corrections, as for `measure`.
    overwrite : bool
        Replace existing files, and remove that of a part which the cell no longer has.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    HolotomoError
        If the name has another ending, no cell is found, or a file cannot be written.
    """
    import trimesh

    if (kind := Path(path).suffix.lower()[1:]) not in ("stl", "ply"):
        raise HolotomoError(f"{path}: Meshes are STL or PLY files. End the name with .stl or .ply.")
    parts = find_compartments(
        tomogram, level=level, mask=mask, nucleus=nucleus, inclusions=inclusions
    )
    masks = parts.nucleus, parts.inclusions.labels > 0
    inner = [mask_mesh(each) if each.any() else None for each in masks]
    paths, meshes = part_paths(path), [(parts.surface.vertices, parts.surface.faces), *inner]
    with atomic_outputs(paths, overwrite=overwrite) as drafts:
        for draft, part in zip(drafts, meshes, strict=True):
            draft.touch()
            if part is not None:
                mesh = trimesh.Trimesh(part[0][:, ::-1] * tomogram.voxel_size_um, part[1])
                if mesh.volume < 0:  # other programs need the faces to look outwards
                    mesh.invert()
                mesh.export(draft, file_type=kind)
    for file, part in zip(paths, meshes, strict=True):
        if part is None:
            file.unlink()
    return [file for file in paths if file.exists()]


def save_masks(
    path: PathLike,
    tomogram: Tomogram,
    *,
    level: float | None = None,
    mask: ArrayLike | None = None,
    nucleus: ArrayLike | None = None,
    inclusions: ArrayLike | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Save the masks of the cell, its nucleus and its inclusions, as TIFF stacks with their scale.

    Parameters
    ----------
    path : path
        A name that ends in .tif. "a.tif" gives a-cell.tif and a-nucleus.tif, which are 1 inside,
        and a-inclusions.tif, in which each inclusion has its number.
    tomogram : Tomogram
        A reconstructed or an opened tomogram. The masks have the shape of its `ri`.
    level, mask, nucleus, inclusions
        Corrections, as for `measure`.
    overwrite : bool
        Replace existing files.

    Returns
    -------
    list of Path
        The three files.

    Raises
    ------
    HolotomoError
        If the name has another ending, no cell is found, or a file cannot be written.
    """
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise HolotomoError(f"{path}: Masks are TIFF files. End the name with .tif.")
    parts = find_compartments(
        tomogram, level=level, mask=mask, nucleus=nucleus, inclusions=inclusions
    )
    labels = parts.inclusions.labels.astype("u2")
    stacks = parts.surface.mask.astype("u1"), parts.nucleus.astype("u1"), labels
    paths, voxel_um = part_paths(path), tomogram.voxel_size_um
    with atomic_outputs(paths, overwrite=overwrite) as drafts:
        for draft, stack in zip(drafts, stacks, strict=True):
            tifffile.imwrite(
                draft,
                stack,
                imagej=True,
                compression="zlib",
                resolution=(1 / voxel_um, 1 / voxel_um),
                metadata={"axes": "ZYX", "spacing": voxel_um, "unit": "um", "min": 0, "max": 1},
            )
    return paths
