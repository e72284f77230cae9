"""What one of our own .rtdc exports says of the measurement that it was cut from."""

from typing import Any, NamedTuple

import numpy as np

from napari_holotomo.io.provenance import parse_provenance
from napari_holotomo.io.rtdc.writer import RECORD_LOG, SOURCE_TABLE


class ExportSource(NamedTuple):
    """`table` has a row an event: its `event` there, and the features that dclab lacks."""

    fingerprint: str
    table: np.ndarray


def own_record(dataset: Any) -> dict[str, Any]:
    """Empty for a file that we did not write."""
    if RECORD_LOG not in dataset.logs:
        return {}
    return parse_provenance("".join(dataset.logs[RECORD_LOG])) or {}


def export_source(dataset: Any, count: int) -> ExportSource | None:
    """None for any other file, and for one that another program has cut again."""
    if SOURCE_TABLE not in dataset.tables:
        return None
    record = own_record(dataset)
    table = np.asarray(dataset.tables[SOURCE_TABLE])
    if record.get("events_kind") != "rtdc" or len(table) != count:
        return None
    return ExportSource(record["fingerprint"], table)
