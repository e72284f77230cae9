"""A cell's status, its readouts and its angles, in plain words."""

import textwrap
from collections.abc import Mapping
from typing import Any

from napari_holotomo.flow import cell
from napari_holotomo.holography.torn import torn_note
from napari_holotomo.tomography.errors import BARELY_ROLLS, CUT_OFF, NOT_RIGID
from napari_holotomo.tomography.poses.find import DECLARED_SPHERE
from napari_holotomo.workflows.tomogram import readout_texts

_REASONS = {
    cell.OK: "measured",
    cell.OVERLAPS: "overlapped another cell for too long",
    cell.TOUCHES: "touched another cell",
    cell.TWO_BODIES: "had a narrow neck, as two cells or a bud do",
    cell.LEAVES: "left the view before rolling far enough",
    CUT_OFF: "never came wholly into the frame",
    BARELY_ROLLS: "showed too little of a turn for a volume",
    NOT_RIGID: "changed its shape, or is several cells",
}


COLUMN_TIPS = {
    "dry_mass_pg": "The dry mass, which is the cell's mass without its water",
    "sphericity": "1 for a perfect ball, and less for any other shape",
    "coverage": "The share of all directions in the cell that its views show. 100% is a full turn.",
    "misfit": "How far the tomogram is from views that it was not fitted to. Lower is better.",
    "resolution_um": "The finest detail on which two halves of the views agree. Lower is better.",
}
# The rest are in the table, as they would cover the cell.
_CAPTION_COLUMNS = (
    "dry_mass_pg",
    "sphericity",
    "volume_fl",
    "mean_ri_inside",
    "inclusion_count",
    "nucleus_volume_fl",
    "area_um2",
)


def reason(status: str) -> str:
    return _REASONS.get(status, status)


def cell_caption(row: Mapping[str, Any], error: str = "") -> str:
    lines = [f"Cell {row['cell']:.0f}"]
    if row["status"] != cell.OK:
        lines[0] += f": {reason(row['status'])}"
    shown = {name: row.get(name) for name in _CAPTION_COLUMNS}
    lines += [f"{name}: {text}" for name, text in readout_texts(shown).items()]
    if row.get("dry_mass_pg") is None and row.get("dry_mass_2d_pg") is not None:
        lines.append(f"Dry mass in 2D: {row['dry_mass_2d_pg']:.1f} pg")
    if row.get("angles") == DECLARED_SPHERE:
        lines.append("Taken for a sphere")
    return "\n".join([*lines, *textwrap.wrap(error, 60)])


def angles_text(settings: Mapping[str, Any]) -> str:
    """Where a tomogram's angles came from, and how far it can be trusted."""
    source, sentences = settings.get("angles"), []
    if source == DECLARED_SPHERE:
        sentences.append("This object was declared a sphere, so it needs no angles.")
    elif source:
        span = settings.get("angular_coverage_deg")
        covered = "" if span is None else f", and cover {span:.0f}°"
        sentences.append(f"The angles were {source}{covered}.")
    if (misfit := settings.get("misfit")) is not None:
        sentences.append(f"The misfit on views that were left out is {misfit:.1%}.")
    elif (error := settings.get("view_error")) is not None:
        sentences.append(f"The tomogram explains the views to within {error:.1%}.")
    if (resolution_um := settings.get("resolution_um")) is not None:
        sentences.append(f"The resolution is {resolution_um:.2f} µm.")
    if torn := settings.get("torn_frames"):
        sentences.append(torn_note(torn))
    return " ".join(sentences)
