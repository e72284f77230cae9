"""The record of input, settings and version that goes with every result."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo import __version__
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.listing import images_in
from napari_holotomo.io.output import PathLike

SOFTWARE = "napari-holotomo"
FORMAT_VERSIONS = {
    "phase": 1,
    "tomogram": 1,
    "cells": 1,
    "recordings": 1,
    "crop": 1,
    "phase-cells": 1,
    "volume-cells": 1,
    "microscopes": 1,
    "user": 1,
    "recent": 1,
    "plot": 1,
    "comparison": 1,
    "gate-statistics": 1,
    "labels": 1,
    "events": 1,
    "experiment-events": 1,
    "curve": 1,
    "can": 2,
    "classifier": 2,
    "detector": 1,
    "scores": 1,
    "differential": 1,
    "robustness": 1,
    "sections": 1,
    "reference": 1,
    "recognition": 1,
}

# What a result was made from, by role: "recording", "reference", "angles".
Inputs = Mapping[str, PathLike | None]


def provenance(kind: str, inputs: Inputs | None = None, **details: Any) -> dict[str, Any]:
    """A JSON-ready record for a result in the format `kind`."""
    record = {
        "software": SOFTWARE,
        "version": __version__,
        "format": kind,
        "format_version": FORMAT_VERSIONS[kind],
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "inputs": {role: _describe(Path(p)) for role, p in (inputs or {}).items() if p},
    }
    return json_ready(record | details)


def input_files(inputs: Inputs | None) -> list[Path]:
    """The files that a result must never replace. For a folder, these are its images."""
    paths = [Path(path) for path in (inputs or {}).values() if path]
    return [file for path in paths for file in (images_in(path) if path.is_dir() else [path])]


def parse_provenance(text: str | None) -> dict[str, Any] | None:
    """Our record in `text`, or None if it is anything else."""
    try:
        record = json.loads(text or "")
    except ValueError:
        return None
    if not isinstance(record, dict) or record.get("software") != SOFTWARE:
        return None
    if record["format_version"] > FORMAT_VERSIONS.get(record["format"], 0):
        raise HolotomoError(
            f"It was saved by a newer {SOFTWARE} ({record['version']}). Update the plugin."
        )
    return record


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(json_ready(record), indent=2) + "\n", encoding="utf-8")


def json_ready(value: Any) -> Any:
    """Plain lists, dicts and numbers, with None for NaN, which JSON does not have."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def _describe(path: Path) -> dict[str, Any]:
    if not path.exists():  # a sample's name, or a file that has been moved since
        return {"path": str(path)}
    status = path.stat()
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
    size = {"bytes": status.st_size} if path.is_file() else {}
    return {"path": str(path.absolute()), **size, "modified": modified}
