"""What one of our own .rtdc exports says of the measurement that it was cut from."""

from typing import Any, NamedTuple

import numpy as np

from napari_holotomo.io.provenance import parse_provenance
from napari_holotomo.io.rtdc.writer import RECORD_LOG, SOURCE_TABLE


class ExportSource(NamedTuple):
    """`table` has each event's row in the source (`event`), and the features that dclab lacks."""

    fingerprint: str
    table: np.ndarray


def own_record(dataset: Any) -> dict[str, Any]:
    """The file's provenance record. It is empty for a file that we did not write."""
    if RECORD_LOG not in dataset.logs:
        return {}
    return parse_provenance("".join(dataset.logs[RECORD_LOG])) or {}


def export_source(dataset: Any, count: int) -> ExportSource | None:
    """The source of an export. None for other files, and if another program has filtered it."""
    if SOURCE_TABLE not in dataset.tables:
        return None
    record = own_record(dataset)
    table = np.asarray(dataset.tables[SOURCE_TABLE])
    if record.get("events_kind") != "rtdc" or len(table) != count:
        return None
    return ExportSource(record["fingerprint"], table)
