"""Split a plot's events by colour, and work out each group's dots, lines, bars or violin."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.cytometry.boxes import box_of
from napari_holotomo.cytometry.contours import MOST_EVENTS, contours, profile
from napari_holotomo.cytometry.density import MOST_DOTS, cloud_of
from napari_holotomo.events.plotting.picture import GREY, Part, Series, colour_of
from napari_holotomo.events.plotting.spec import LABEL, Plot

LEAST_FOR_CONTOURS = 100  # fewer events are drawn as dots
_LEAST_FOR_VIOLINS = 10


@dataclass
class Members:
    """The events of one colour. For each part that has some: its selected and its shown mask."""

    name: str
    colour: str
    masks: list[tuple[Part, np.ndarray, np.ndarray]] = field(default_factory=list)


def split(plot: Plot, parts: Sequence[Part]) -> list[Members]:
    """Group the events by the plot's colour."""
    groups: dict[str, Members] = {}
    by = plot.colour

    def add(name: str, colour: str, part: Part, within: np.ndarray | None = None) -> None:
        masks = [m if within is None else m & within for m in (part.selected, part.shown)]
        groups.setdefault(name, Members(name, colour)).masks.append((part, masks[0], masks[1]))

    for part in sorted(parts, key=lambda part: part.source.number):
        source = part.source
        if by == "sample":
            add(source.name, colour_of(source.number), part)
        elif by == "condition":
            add(source.condition or "No condition", colour_of(source.condition_number), part)
        elif by.startswith(LABEL):
            with source.opened() as events:
                task = events.task_once_called(by.removeprefix(LABEL))
                labels = events.labels(task)
                values, legend = labels.values, labels.legend
                names = [f"Not {task}", task] if labels.is_yes_no else labels.classes
            add("Unlabelled", GREY, part, np.isnan(values))
            for number, (name, each) in enumerate(zip(names, legend, strict=True)):
                add(name, each.colour, part, values == number)
        else:
            add("", colour_of(0), part)
    return list(groups.values())


def series_of(plot: Plot, members: Members, group_count: int, total: int) -> Series:
    """`total` counts the selected events of all groups."""
    count = sum(int(np.count_nonzero(selected)) for _, selected, _ in members.masks)
    series = Series(members.name, members.colour, count)
    if plot.kind == "scatter":
        most = MOST_DOTS if total <= MOST_DOTS else max(MOST_DOTS // group_count, 200)
        series.dots, series.values = _chosen(members, most, plot.colour_feature)
    elif plot.kind == "contour":
        places, _ = _chosen(members, MOST_EVENTS)
        if len(places) >= LEAST_FOR_CONTOURS:
            series.contours = contours(places, plot.shares)
        else:
            series.dots = places
    elif plot.kind == "histogram":
        inside = cloud_of([(part.grid, selected) for part, selected, _ in members.masks])
        shown = cloud_of([(part.grid, mask) for part, _, mask in members.masks])
        unit = 100 / max(shown.total, 1) if group_count > 1 else 1
        series.bars, series.backdrop_bars = inside.counts * unit, shown.counts * unit
    else:
        values = [part.grid.columns[0][selected] for part, selected, _ in members.masks]
        series.box = box_of(np.concatenate(values))
        series.count = series.box.count
        places = _chosen(members, MOST_EVENTS)[0][:, 0]
        if plot.kind != "box" and len(places) >= _LEAST_FOR_VIOLINS and np.ptp(places) > 0:
            series.violin = profile(places)
    return series


def _chosen(members: Members, most: int, feature: str = "") -> tuple[np.ndarray, np.ndarray | None]:
    """The places of up to `most` random events that have a place, and their `feature`."""
    rows = [np.flatnonzero(selected & part.grid.placed) for part, selected, _ in members.masks]
    starts = np.cumsum([0, *map(len, rows)])
    taken = np.sort(np.random.default_rng(0).choice(starts[-1], min(most, starts[-1]), False))
    pieces = np.split(taken, np.searchsorted(taken, starts[1:-1]))
    places, values = [], []
    for (part, _, _), own, piece, start in zip(members.masks, rows, pieces, starts, strict=False):
        places.append(part.grid.places(own[piece - start]))
        if feature:
            values.append(part.source.columns[feature][own[piece - start]])
    return np.concatenate(places), np.concatenate(values) if feature else None
