"""The data of a plot, as the tables that are saved with its figure."""

from dataclasses import fields
from typing import Any

import numpy as np

from napari_holotomo.cytometry.boxes import Box
from napari_holotomo.cytometry.gates import lineage_name
from napari_holotomo.events.plotting.numbers import statistics_of
from napari_holotomo.events.plotting.picture import Picture
from napari_holotomo.events.plotting.spec import LABEL, TWO_AXES

TABLES = ("", "gates")
Table = dict[str, Any]  # columns of one length


def tables_of(picture: Picture) -> tuple[Table, Table]:
    """What is plotted, and each gate's numbers in each sample."""
    if picture.plot.kind in TWO_AXES:
        return _events(picture), _gates(picture)
    plotted = _bars if picture.plot.kind == "histogram" else _boxes
    return plotted(picture), _gates(picture)


def _events(picture: Picture) -> Table:
    plot, pieces = picture.plot, []
    with_backdrop = picture.shown != picture.selected and plot.kind != "contour"
    for part in picture.parts:
        source, rows = part.source, np.flatnonzero(part.shown if with_backdrop else part.selected)
        piece = {}
        if len(picture.parts) > 1:
            names = {"sample": source.name, "condition": source.condition}
            piece = {key: np.full(len(rows), name, object) for key, name in names.items()}
        piece |= {"event": rows} | {name: source.columns[name][rows] for name in plot.features}
        if plot.colour.startswith(LABEL):
            with source.opened() as events:
                labels = events.labels(events.task_once_called(plot.colour.removeprefix(LABEL)))
                names_by_index = np.array([*labels.classes, ""], object)
                piece["label"] = names_by_index[np.maximum(labels.indices[rows], -1)]
        if with_backdrop:
            piece["in_gate"] = part.selected[rows].view(np.uint8)
        pieces.append(piece)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _bars(picture: Picture) -> Table:
    axis = picture.plot.x
    edges = axis.value(picture.edges[0])
    table: Table = {f"{axis.feature}_from": edges[:-1], f"{axis.feature}_to": edges[1:]}
    for series in picture.series:
        name = f"percent of {series.name}" if len(picture.series) > 1 else "events"
        table[name] = series.backdrop_bars
        if picture.shown != picture.selected:
            table[f"{name}_in_gate"] = series.bars
    return table


def _boxes(picture: Picture) -> Table:
    table: Table = {"group": [series.name for series in picture.series]}
    table["feature"] = [picture.plot.x.feature] * len(picture.series)
    for name in (field.name for field in fields(Box) if field.name != "outliers"):
        table[name] = [getattr(series.box, name) for series in picture.series]
    return table


def _gates(picture: Picture) -> Table:
    features = [axis.feature for axis in picture.axes]
    rows = [
        (part.source, line, statistics_of(part.source, line, features))
        for part in picture.parts
        for line in ((), *part.lineages.values())
    ]
    return {
        "sample": [source.name for source, _, _ in rows],
        "gate": [lineage_name(line) for _, line, _ in rows],
        "events": [numbers.count for *_, numbers in rows],
        "percent_of_parent": [numbers.percent for *_, numbers in rows],
        "percent_of_all": [numbers.percent_of_all for *_, numbers in rows],
        **{f"median_{f}": [s.medians[n] for *_, s in rows] for n, f in enumerate(features)},
        "unmeasured": [numbers.unmeasured for *_, numbers in rows],
        "nudged": [any(gate.id in source.nudged for gate in line) for source, line, _ in rows],
    }
