"""What a measurement or a results folder holds."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.labels import Label
from napari_holotomo.events.opening import MEASUREMENT_SUFFIXES, is_results_folder, open_events
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.workflows.describe import describe

_COUNTED = (Label.YES, Label.NO, Label.UNSURE)


def summarise(path: Path) -> dict[str, Any]:
    """A JSON-ready summary of any file. Nothing is written, nor any recording analysed."""
    if path.suffix.lower() not in MEASUREMENT_SUFFIXES and not is_results_folder(path):
        return describe(path)
    with open_events(path, read_only=True) as events:
        counts = {task: events.labels(task).counts for task in events.tasks}
        summary = {
            "path": str(path),
            "kind": "measurement" if events.kind == "rtdc" else "results",
            "events": len(events),
            "features": events.features,
            "images": {
                name: {"shape": channel.frames.shape, "pixel_size_um": channel.pixel_size_um}
                for name, channel in events.channels.items()
            },
            "traces": list(events.traces(0)),
            "tasks": {
                task: {label.name.lower(): count[label] for label in _COUNTED}
                for task, count in counts.items()
            },
            "fingerprint": events.fingerprint,
            "metadata": events.metadata,
            "notes": events.notes,
        }
        if events.kind == "rtdc" and {"hologram", "phase"} & set(events.channels):
            with suppress(HolotomoError):  # holograms in a basin are no recording of this file
                summary |= describe(path)
    return dict(json_ready(summary))
