"""`holotomo info`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import print_fields
from napari_holotomo.core.wording import counted

_HOLDS = {
    "off-axis": "holograms, off-axis",
    "in-line": "holograms, in-line (no fringes from a tilted beam)",
    "pictures": "pictures (no fringes and no rings)",
}
_OPTICS = {
    "Wavelength": ("wavelength_nm", " nm"),
    "Pixel size": ("pixel_size_um", " µm"),
    "Medium index": ("medium_index", ""),
}


def info(
    file: Annotated[Path, Argument(metavar="FILE", help="A measurement, recording or result.")],
    as_json: options.Json = False,
) -> None:
    """Say what a file holds."""
    from napari_holotomo.events.summary import summarise

    found = summarise(file)
    if as_json:
        print(json.dumps(found, indent=2, default=str))
        return
    fields = {
        "File": found["path"],
        "Holds": _HOLDS.get(found.get("looks_like", ""), found["kind"]),
    }
    if "shape" in found:
        fields |= _frames(found)
    if "events" in found:
        fields |= _events(found)
    print_fields(fields)
    for note in found.get("notes", ()):
        print("Note:", note)


def _events(found: dict[str, Any]) -> dict[str, str]:
    fields = {"Events": f"{found['events']:,}"}
    if sample := found["metadata"].get("experiment", {}).get("sample"):
        fields["Sample"] = sample
    fields["Features"] = ", ".join(found["features"])
    for name, channel in found["images"].items():
        (count, height, width), pixel_um = channel["shape"], channel["pixel_size_um"]
        scale = f" of {pixel_um:.4g} µm" if pixel_um else ""
        fields[name.capitalize()] = f"{count:,} with {width} × {height} px{scale}"
    if not found["images"]:
        fields["Images"] = "none"
    if found["traces"]:
        fields["Traces"] = ", ".join(found["traces"])
    for task, counts in found["tasks"].items():
        fields[f"Task {task}"] = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    if not found["tasks"]:
        fields["Tasks"] = "none"
    return fields


def _frames(found: dict[str, Any]) -> dict[str, str]:
    count, height, width = found["shape"]
    planes = counted(count, "slice" if found["kind"] in ("tomogram", "sections") else "frame")
    fields = {"Size": f"{planes} of {width} × {height} px, {found['dtype']}"}
    for label, (key, unit) in _OPTICS.items():
        fields[label] = "not stated" if found[key] is None else f"{found[key]:g}{unit}"
    if "voxel_um" in found:
        z_um, y_um, x_um = found["voxel_um"]
        if y_um and x_um and y_um != x_um:
            fields["Pixel size"] = f"{x_um:g} × {y_um:g} µm"
        fields["Slice spacing"] = f"{z_um:g} µm" if z_um else "not stated"
        return fields | {"Time points": str(found["time_points"])}
    if found["kind"] == "holograms":
        fields["References"] = str(found["references"] or "none")
    fields["Angles"] = str(found["angles"] or "none")
    if record := found["provenance"]:
        fields["Made by"] = f"{record['software']} {record['version']}, {record['created']}"
        fields |= {f"From {role}": item["path"] for role, item in record["inputs"].items()}
    return fields
