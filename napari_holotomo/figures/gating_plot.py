"""A gating plot saved as PNG and SVG, with its numbers as CSV."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.density import Axis, Cloud
from napari_holotomo.cytometry.gate_shapes import outline_on
from napari_holotomo.events.plots import COLOURS, Compared, Picture, Statistics
from napari_holotomo.figures import drawing
from napari_holotomo.io.output import PathLike

_GREY, _BLUE = "#b0b0b0", "#1f77b4"
_GATE_COLOURS = ("#000000", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f")


def plot_paths(path: PathLike, picture: Picture) -> list[Path]:
    """All that `save_plot` writes."""
    tables = ["", "gates", "comparison"] if picture.compared else ["", "gates"]
    return drawing.figure_paths(path, tables)


def save_plot(
    path: PathLike, picture: Picture, *, overwrite: bool = False, progress: Progress = no_progress
) -> list[Path]:
    """NAME.csv holds the plotted events or bars, and NAME-gates.csv each gate's statistics."""
    axes, events = picture.axes, picture.events
    paths = {id: " / ".join(gate.label for gate in line) for id, line in picture.lineages.items()}
    tables = {
        "": _points_table(picture) if len(axes) == 2 else _bars_table(picture),
        "gates": _numbers_table(
            "gate",
            [(paths.get(id or "", "All events"), s) for id, s in picture.statistics.items()],
            axes,
        ),
    }
    if picture.compared:
        rows = [(each.name, each.statistics) for each in picture.compared]
        tables["comparison"] = _numbers_table("measurement", rows, axes)
    ranges = [(float(a.value(a.ends[0])), float(a.value(a.ends[1]))) for a in axes]
    counted = "Events [%]" if picture.compared else "Events"
    panel = drawing.Panel(
        [*_event_layers(picture), *_gate_layers(picture)],
        events.title_of(axes[0].feature),
        events.title_of(axes[1].feature) if len(axes) == 2 else counted,
        axes[0].log,
        len(axes) == 2 and axes[1].log,
        ranges[0],
        ranges[1] if len(axes) == 2 else None,
    )
    population = picture.shown[-1].label if picture.shown else "All events"
    counts = [f"{each.name}: {each.cloud.total:,}" for each in picture.compared if each.cloud]
    others = {f"compared {n}": each.events.path for n, each in enumerate(picture.compared, 1)}
    return drawing.save_figure(
        path,
        [panel],
        tables,
        title=population if counts else f"{events.path.stem}: {population}",
        caption=f"{', '.join(counts or [f'{picture.backdrop.total:,}'])} events. {picture.unseen}",
        inputs={"measurement": events.path, **others},
        details={
            "axes": axes,
            "gates": [line[-1].to_json() for line in picture.lineages.values()],
            "selected": picture.selected[-1].id if picture.selected else None,
            "elasticity": getattr(events, "elasticity", None),
        },
        overwrite=overwrite,
        progress=progress,
    )


def _values(places: np.ndarray, axes: tuple[Axis, ...]) -> tuple[np.ndarray, np.ndarray]:
    return axes[0].value(places[:, 0]), axes[1].value(places[:, 1])


def _event_layers(picture: Picture) -> list[Any]:
    axes, backdrop = picture.axes, picture.backdrop
    edges = [axis.value(e) for axis, e in zip(axes, picture.grid.edges, strict=True)]
    layers: list[Any] = [
        drawing.Line(line[:, 0], line[:, 1], "" if n else "Isoelasticity", _GREY, dashed=True)
        for n, (_, line) in enumerate(picture.isoelastics)
    ]
    for number, each in enumerate(picture.compared):
        name, colour = each.name, COLOURS[number % len(COLOURS)]
        if each.cloud is None:
            continue
        if len(axes) == 1:
            layers.append(drawing.Histogram(edges[0], each.cloud.percents, name, colour))
        elif each.contours:
            for n, line in enumerate(each.contours):
                layers.append(drawing.Line(*_values(line, axes), "" if n else name, colour))
        elif each.cloud.dots is not None:
            layers.append(drawing.Points(*_values(each.cloud.dots, axes), name, colour))
    if picture.compared:
        return layers
    if len(axes) == 1:
        if backdrop is not picture.cloud:
            layers.append(drawing.Histogram(edges[0], backdrop.counts, colour=_GREY))
        return [*layers, drawing.Histogram(edges[0], picture.cloud.counts, colour=_BLUE)]
    if backdrop.dots is None or backdrop.shades is None:
        return [drawing.Density(edges[0], edges[1], backdrop.counts), *layers]
    shades = backdrop.shades if len(backdrop.dots) > 100 else _BLUE
    return [drawing.Points(*_values(backdrop.dots, axes), colour=shades), *layers]


def _gate_layers(picture: Picture) -> list[Any]:
    layers: list[Any] = []
    for number, gate in enumerate(reversed(picture.gates)):
        colour = _GATE_COLOURS[number % len(_GATE_COLOURS)]
        name = gate.label
        if not picture.compared and np.isfinite(percent := picture.statistics[gate.id].percent):
            name += f": {percent:.3g}%"
            if unmeasured := picture.statistics[gate.id].unmeasured:
                name += f" ({unmeasured:,} without a value not counted)"
        if len(picture.axes) == 2:
            outline = _values(outline_on(gate, picture.axes), picture.axes)
            layers.append(drawing.Line(*outline, name, colour))
        else:
            limits = [value for (value,) in gate.points if np.isfinite(value)]
            layers += [drawing.Marker(x, "" if n else name, colour) for n, x in enumerate(limits)]
    return layers


def _plotted(picture: Picture) -> list[Compared]:
    alone = Compared(picture.events, picture.events.path.stem, Statistics(), picture.backdrop)
    return [each for each in picture.compared or [alone] if each.cloud is not None]


def _points_table(picture: Picture) -> dict[str, np.ndarray]:
    parts = []
    for each in _plotted(picture):
        events = each.events
        rows = np.flatnonzero(picture.plotted(events))
        part = {"measurement": np.full(len(rows), each.name, object)} if picture.compared else {}
        part |= {"event": rows} | {a.feature: events[a.feature][rows] for a in picture.axes}
        if picture.selected != picture.shown:
            part["in_gate"] = events.gates.select(picture.selected)[rows].view(np.uint8)
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _bars_table(picture: Picture) -> dict[str, np.ndarray]:
    axis = picture.axes[0]
    edges = axis.value(picture.grid.edges[0])
    clouds: dict[str, Cloud | None] = {"events": picture.backdrop}
    if picture.compared:
        clouds = {f"events in {each.name}": each.cloud for each in picture.compared}
    elif picture.selected != picture.shown:
        clouds["events_in_gate"] = picture.cloud
    counts = {name: cloud.counts for name, cloud in clouds.items() if cloud is not None}
    return {f"{axis.feature}_from": edges[:-1], f"{axis.feature}_to": edges[1:], **counts}


def _numbers_table(
    first: str, rows: list[tuple[str, Statistics]], axes: tuple[Axis, ...]
) -> dict[str, Any]:
    return {
        first: [name for name, _ in rows],
        "events": [numbers.count for _, numbers in rows],
        "percent_of_parent": [numbers.percent for _, numbers in rows],
        "percent_of_all": [numbers.percent_of_all for _, numbers in rows],
        **{f"median_{a.feature}": [s.medians[n] for _, s in rows] for n, a in enumerate(axes)},
        "unmeasured": [numbers.unmeasured for _, numbers in rows],
    }
