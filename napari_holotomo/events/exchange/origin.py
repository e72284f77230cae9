"""Record which events an exported table is about, so its labels never go to other cells."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.io.provenance import parse_provenance
from napari_holotomo.io.reading import reading
from napari_holotomo.io.tables.writer import sidecar


def origin(events: Events, *, table: bool) -> dict[str, Any]:
    """The entries for an export's record. For cells that we found, a table gets their places."""
    record: dict[str, Any] = {"fingerprint": events.fingerprint, "event_count": len(events)}
    record["events_kind"] = events.kind
    if table and events.kind != "rtdc":
        record["places"] = _places(events)
    return record


def note_table(events: Events) -> None:
    """Remember that a table with this numbering exists, in case its .json file gets lost."""
    if events.kind != "rtdc":
        with suppress(HolotomoError):
            events.store.put("numbering", {_numbering(_places(events)): {}})


def record_of(table: Path) -> dict[str, Any] | None:
    """The record that lies beside an exported table."""
    if not (path := sidecar(table)).is_file():
        return None
    with reading(path):
        return parse_provenance(path.read_text(encoding="utf-8-sig", errors="replace"))


def rows_now(events: Events, table: Path) -> np.ndarray:
    """For each event of the table's numbering, its row today, or -1 if it is no longer found."""
    path, record = sidecar(table), record_of(table)
    if record is None or "fingerprint" not in record:
        if events.kind != "rtdc" and _had_another_numbering(events):
            raise HolotomoError(
                f"{table}: Another analysis numbered these cells differently, and without "
                f"{path.name} it is not known which this table is from. Put that file beside it."
            )
        return np.arange(len(events))
    if record["fingerprint"] != events.fingerprint:
        other = record.get("inputs", {}).get("measurement", {}).get("path", "another measurement")
        raise HolotomoError(
            f"{table}: These labels are for another file: {path.name} says {other}, whose events "
            f"are not those of {events.path.name}. Import them there."
        )
    if "places" not in record or record["places"] == _places(events):
        return np.arange(len(events))
    with reading(path):
        return events.decode_rows(record["places"])


def _places(events: Events) -> str:
    return events.encode_rows(np.arange(len(events)))


def _numbering(places: str) -> str:
    return hashlib.sha256(places.encode()).hexdigest()[:32]


def _had_another_numbering(events: Events) -> bool:
    if not (noted := set(events.store.documents("numbering"))):
        return False
    return bool(noted - {_numbering(_places(events)), _numbering(events.version_1_names() or "")})
