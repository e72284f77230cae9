"""Events of any kind in the terms of an .rtdc file, and the features that a table gets."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events import timing
from napari_holotomo.events.base import Events
from napari_holotomo.events.sources.rtdc import RtdcEvents
from napari_holotomo.io.rtdc.library import FEATURES_RAPID
from napari_holotomo.io.rtdc.writer import Contents, Stack

# dclab derives these one image at a time, for the whole measurement, at about a millisecond each.
_SLOW = ("bright_", "inert_ratio_", "tilt", "volume")
MAX_EVENTS_TO_DERIVE = 5_000
SCORE_FEATURE = re.compile("ml_score_[a-z0-9]{3}")


def table_columns(
    events: Events, rows: np.ndarray, also: Iterable[str] = ()
) -> tuple[dict[str, np.ndarray], list[str]]:
    """`event` and the features at `rows`; and the derived features that were left out."""
    derived = set(events.features) - set(_stored(events)) - set(also)
    columns, left_out = {"event": rows}, []
    for name in events.features:
        is_slow = name.startswith(_SLOW) or events.kind == "pictures"
        is_slow = is_slow and name in derived and not events.has_read(name)
        if is_slow and len(events) > MAX_EVENTS_TO_DERIVE:
            left_out.append(name)
            continue
        try:
            columns[name] = _column(events, name, rows)
        except HolotomoError:
            if name not in derived:
                raise
            left_out.append(name)  # one empty mask is enough for dclab to give up
    return columns | {name: marks[rows] for name, marks in _trained_marks(events).items()}, left_out


def rtdc_contents(events: Events, with_scores: bool = False) -> Contents:
    """Our scores become dclab's features only `with_scores`: DCTag would round them to labels."""
    if isinstance(events, RtdcEvents):
        contents = _measured(events)
    else:
        from napari_holotomo.events.exchange.cells import cell_contents  # slow to load

        contents = cell_contents(events)
    added = {name: events[name] for name in events.added.names}
    contents.extras |= added | _trained_marks(events)
    for name in filter(SCORE_FEATURE.fullmatch, added if with_scores else ()):
        contents.scalars[name] = partial(_column, events, name)
        contents.scalars.pop("ml_class", None)  # dclab derives it from the scores
    return contents


def _trained_marks(events: Events) -> dict[str, np.ndarray]:
    marks = {f"{name}_trained": events.added.trained(name) for name in events.added.names}
    return {name: mask.astype(np.uint8) for name, mask in marks.items() if mask.any()}


def _stored(events: Events) -> list[str]:
    if events.kind == "pictures":  # without the shapes, unless they have been measured
        with suppress(HolotomoError):
            return list(events.values_at(0))
    if not isinstance(events, RtdcEvents):
        return events.features
    with events.reading() as dataset:
        return [*dataset.features_innate, *dataset.features_basin]


def _measured(events: RtdcEvents) -> Contents:
    """What the file and its basins store. dclab derives the rest again from the copy."""
    names = dict.fromkeys([*_stored(events), *FEATURES_RAPID])
    del names["index"]
    if events.modulus_corrected:
        names["emodulus"] = None
    scalars: dict[str, Callable[[], np.ndarray]] = {
        name: partial(_column, events, name) for name in names if name in events
    }
    with events.reading() as dataset:
        stacks = {n: dataset[n] for n in names if n in dataset and n not in dataset.features_scalar}
        traces = stacks.pop("trace", {})
        stacks |= {f"trace/{name}": traces[name] for name in traces}
        if (contours := stacks.get("contour")) is not None:
            count = len(getattr(contours, "h5group", contours))  # its own len() trusts the metadata
            stacks["contour"] = Stack(contours.__getitem__, count)
        cut_short = any(len(stack) < len(events) for stack in stacks.values())
        logs = {name: list(dataset.logs[name]) for name in dataset.logs.keys()}  # noqa: SIM118
        tables = {name: dataset.tables[name] for name in dataset.tables.keys()}  # noqa: SIM118
    if cut_short:  # then dclab can derive nothing from the copy's contours
        derived = table_columns(events, np.arange(0))[0]
        scalars |= {n: partial(_column, events, n) for n in derived if n.startswith(_SLOW)}
    metadata = {section: dict(values) for section, values in events.metadata.items()}
    for ours, theirs in (("medium", "medium"), ("temperature_c", "temperature")):
        if events.elasticity[ours] is not None:
            metadata.setdefault("setup", {})[theirs] = events.elasticity[ours]
    extras = {name: events[name] for name in timing.feature_titles(events)}
    return Contents(scalars, stacks, metadata, logs, tables, extras, events.reading)


def _column(events: Events, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Read a feature without caching it, so that an export does not keep all in memory."""
    return events.read_once(name, rows) if isinstance(events, RtdcEvents) else events[name][rows]
