"""`holotomo info`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from napari_holotomo.cli import options

_OPTICS = {
    "Wavelength": ("wavelength_nm", " nm"),
    "Pixel size": ("pixel_size_um", " µm"),
    "Medium index": ("medium_index", ""),
}


def info(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording or a saved result.")],
    as_json: options.Json = False,
) -> None:
    """Say what a file holds."""
    from napari_holotomo.workflows.describe import describe

    found = describe(file)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    count, height, width = found["shape"]
    planes = options.counted(count, "slice" if found["kind"] == "tomogram" else "frame")
    fields = {"File": found["path"], "Holds": found["kind"]}
    fields["Size"] = f"{planes} of {width} × {height} px, {found['dtype']}"
    for label, (key, unit) in _OPTICS.items():
        fields[label] = "not stated" if found[key] is None else f"{found[key]:g}{unit}"
    if found["kind"] == "holograms":
        fields["References"] = str(found["references"] or "none")
    fields["Angles"] = str(found["angles"] or "none")
    if record := found["provenance"]:
        fields["Made by"] = f"{record['software']} {record['version']}, {record['created']}"
        fields |= {f"From {role}": item["path"] for role, item in record["inputs"].items()}
    options.print_fields(fields)
