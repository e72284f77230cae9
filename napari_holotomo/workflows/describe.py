"""What a file holds."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.results.tomograms import tomogram_record
from napari_holotomo.io.volumes.reader import open_volume
from napari_holotomo.workflows.kinds.files import FileKind, file_kind


def describe(path: PathLike) -> dict[str, Any]:
    """A JSON-ready summary. Optics that the file does not state are None."""
    summary: dict[str, Any] = {"path": str(Path(path))}
    if record := tomogram_record(path):
        summary |= {"kind": "tomogram", "shape": record["shape"], "dtype": "float32"}
        summary |= record["optics"] | {"voxel_size_um": record["voxel_size_um"]}
        return summary | {"angles": len(record["angles_rad"]), "provenance": record}
    if file_kind(Path(path)) is FileKind.VOLUME:
        with open_volume(Path(path)) as stack:
            summary |= {"kind": "tomogram", "shape": list(stack.shape), "dtype": "float32"}
            summary |= json_ready(stack.optics) | {"pixel_size_um": stack.sides_um[2]}
            summary |= {"voxel_um": list(stack.sides_um), "time_points": stack.time_points}
            return summary | {"angles": 0, "provenance": None}
    with open_recording(path) as recording:
        frames, reference = recording.frames, recording.reference
        for index in {0, len(frames) - 1}:  # a damaged file should not look sound
            frames[index]
        summary |= {"kind": recording.kind, "frames": len(frames), "shape": list(frames.shape)}
        summary |= {"dtype": str(frames.dtype), **json_ready(recording.optics)}
        return summary | {
            "cut_short": recording.cut_short,
            "references": 0 if reference is None else int(np.prod(reference.shape[:-2])),
            "angles": 0 if recording.angles is None else len(recording.angles),
            "provenance": recording.provenance or None,
        }
