"""A cell's status, its readouts and its angles, in plain words."""

import textwrap
from collections.abc import Mapping
from typing import Any

from napari_holotomo.flow import cell
from napari_holotomo.holography.torn import torn_note
from napari_holotomo.tomography.recovery import FEATURELESS
from napari_holotomo.workflows.tomogram import readout_texts

_REASONS = {
    cell.OK: "measured",
    cell.OVERLAPS: "overlapped another cell for too long",
    cell.TOUCHES: "touched another cell",
    cell.LEAVES: "left the view before rolling far enough",
    cell.AT_EDGE: "never came wholly into the frame",
    "barely rolls": "rolled too little for a tomogram",
    "no steady roll": "tumbled or changed shape",
}


def reason(status: str) -> str:
    return _REASONS.get(status, status)


def cell_caption(row: Mapping[str, Any], error: str = "") -> str:
    lines = [f"Cell {row['cell']:.0f}"]
    if row["status"] != cell.OK:
        lines[0] += f": {reason(row['status'])}"
    lines += [f"{name}: {text}" for name, text in readout_texts(row).items()]
    if row.get("dry_mass_pg") is None and row.get("dry_mass_2d_pg") is not None:
        lines.append(f"Dry mass in 2D: {row['dry_mass_2d_pg']:.1f} pg")
    if row.get("angles") == FEATURELESS:
        lines.append("Featureless sphere: no angles")
    return "\n".join([*lines, *textwrap.wrap(error, 60)])


def angles_text(settings: Mapping[str, Any]) -> str:
    """Where a tomogram's angles came from, and how far it can be trusted."""
    source, sentences = settings.get("angles"), []
    if source == FEATURELESS:
        sentences.append(
            "This cell is a featureless sphere, so no angle can be recovered. It looks the same "
            "from every side, and its readouts do not depend on the angles."
        )
    elif source:
        span = settings.get("angular_coverage_deg")
        covered = "" if span is None else f", and cover {span:.0f}°"
        sentences.append(f"The angles were {source}{covered}.")
    if (error := settings.get("view_error")) is not None:
        sentences.append(f"The tomogram explains the views to within {error:.1%}.")
    if torn := settings.get("torn_frames"):
        sentences.append(torn_note(torn))
    return " ".join(sentences)
