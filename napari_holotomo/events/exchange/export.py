"""Selected events out, as a measurement or a table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.contents import rtdc_contents, table_columns
from napari_holotomo.events.exchange.origin import note_table
from napari_holotomo.events.exchange.output import (
    Report,
    as_subset,
    chosen_suffix,
    export_record,
    protected_files,
)
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import Inputs
from napari_holotomo.io.rtdc.writer import write_rtdc
from napari_holotomo.io.tables.fcs import write_fcs
from napari_holotomo.io.tables.writer import saving_table, write_columns


def export_events(
    events: Events,
    mask: ArrayLike,
    path: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    features: Iterable[str] = (),
    inputs: Inputs | None = None,
    **details: Any,
) -> Report:
    """Save selected events as a measurement or as a table.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    mask : array of bool
        One value for each event. Those that are True are saved.
    path : str or Path
        Its ending chooses the format: .rtdc, .csv or .fcs.
    overwrite : bool
        Replace a file that exists. An input is never replaced.
    progress : callable
        Called as `progress(done, total)` while the work goes on.
    features : iterable of str
        Features that take long to derive from images. A table of a large measurement gets only
        those that are named here, or that have been read before.
    inputs : mapping of str to Path, optional
        Other files that the selection came from, by role. They go into the provenance record.
    **details
        More entries for the provenance record, such as the gate.

    Returns
    -------
    Report
        `count` is the number of events, `paths` are the files written, and `message` is a sentence
        for the user.

    Raises
    ------
    HolotomoError
        If the mask or the ending is wrong, or if the file exists or cannot be written.
    """
    path, mask = Path(path), np.asarray(mask)
    if mask.dtype != bool or mask.shape != (len(events),):
        raise HolotomoError("Select the events with one True or False each.")
    suffix, rows = chosen_suffix(path, ".rtdc", ".csv", ".fcs"), np.flatnonzero(mask)
    record = export_record("events", events, inputs, table=suffix == ".csv", **details)
    protected = [*protected_files(events), *filter(None, (inputs or {}).values())]
    message = f"{path}: {len(rows):,} of {len(events):,} events."
    if suffix == ".rtdc":
        with atomic_outputs([path], overwrite=overwrite, inputs=protected) as (draft,):
            write_rtdc(
                draft, as_subset(rtdc_contents(events, with_scores=True)), rows, record, progress
            )
        return Report(len(rows), [path], message)
    columns, record["features_left_out"] = table_columns(events, rows, features)
    if suffix == ".csv":
        if events.names:
            names = np.array([events.names[row] for row in rows.tolist()], object)
            columns["file_name" if events.channels else "row_name"] = names
        with saving_table(path, record, overwrite=overwrite, inputs=protected) as draft:
            write_columns(draft, columns, progress)
        note_table(events)
    else:
        with atomic_outputs([path], overwrite=overwrite, inputs=protected) as (draft,):
            write_fcs(draft, columns, {n: events.title_of(n) for n in columns}, record, progress)
    if left_out := record["features_left_out"]:
        message += (
            f" Left out, as they take long to derive from images: {', '.join(left_out)}. To export "
            "one of them, plot it first, or use --all-features in the command."
        )
    return Report(len(rows), [path], message)


def export_gated(
    events: Events,
    gates: Sequence[Gate],
    path: PathLike,
    features: Iterable[str] = (),
    **options: Any,
) -> Report:
    """As `export_events`, for those that pass all the gates, which go into the record."""
    features = [*features, *(feature for gate in gates for feature in gate.features)]
    mask, stored = events.gates.select(gates), [gate.to_json() for gate in gates]
    return export_events(events, mask, path, features=features, gates=stored, **options)
