"""A summary of what any file holds, for `holotomo info`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.labels import DISPUTED, UNSURE, Labels
from napari_holotomo.events.opening import open_events
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.workflows.kinds.files import EVENT_KINDS, FileKind, file_kind


def summarise(path: Path) -> dict[str, Any]:
    """A JSON-ready summary of any file. Nothing is written, nor any recording analysed."""
    kind = file_kind(path)
    if kind in EVENT_KINDS:
        return _summarise_events(path, kind)
    from napari_holotomo.io.recordings.recording import open_recording  # these are slow to load
    from napari_holotomo.workflows.describe import describe

    summary = describe(path)
    if summary["kind"] == "holograms":
        from napari_holotomo.workflows.kinds.frames import kind_of  # slow to load

        with open_recording(path) as recording:
            summary["looks_like"] = kind_of(recording)
    elif (summary["provenance"] or {}).get("format") == "sections":
        summary["kind"] = "sections"
    return summary


def _counts(labels: Labels) -> dict[str, int]:
    counts, indices = labels.class_counts, labels.indices
    if labels.is_yes_no:
        counts = dict(reversed(counts.items()))
    others = {"disputed": indices == DISPUTED, "of these, filled in": labels.filled}
    counts["unsure"] = counts.get("unsure", 0) + int((indices == UNSURE).sum())
    return counts | {f"({word})": int(mask.sum()) for word, mask in others.items() if mask.any()}


def _summarise_events(path: Path, kind: FileKind) -> dict[str, Any]:
    with open_events(path, read_only=True) as events:
        summary = {
            "path": str(path),
            "kind": kind.value,
            "events": len(events),
            "features": events.features,
            "images": {
                name: {"shape": channel.frames.shape, "pixel_size_um": channel.pixel_size_um}
                for name, channel in events.channels.items()
            },
            "traces": list(events.traces(0)),
            "tasks": {task: _counts(events.labels(task)) for task in events.tasks},
            "fingerprint": events.fingerprint,
            "metadata": events.metadata,
            "notes": events.notes,
        }
        if events.kind == "rtdc" and {"hologram", "phase"} & set(events.channels):
            from napari_holotomo.workflows.describe import describe

            with suppress(HolotomoError):  # holograms in a basin are no recording of this file
                summary |= describe(path)
    return dict(json_ready(summary))
