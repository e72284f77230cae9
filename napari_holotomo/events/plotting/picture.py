"""All that one plot shows. The window and the figures paint the same picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.core.wording import left_out_notes, some_of
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.boxes import Box
from napari_holotomo.cytometry.contours import Contour
from napari_holotomo.cytometry.density import Cloud, Grid
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.gates import Lineage
from napari_holotomo.events.plotting.sources import Source
from napari_holotomo.events.plotting.spec import Plot

# They read on dark and light, and apart for colour-blind users.
COLOURS = ("#2fa4e7", "#f28e2b", "#20b28a", "#d77fb4", "#b5a822", "#e15759", "#9c82e0", "#8a9aa6")
GREY = "#a0a4aa"
_MOST_NAMES = 4  # of samples, in a note under a plot


@dataclass(frozen=True)
class Part:
    """One sample's events on a plot. The masks are those of the picture's two clouds."""

    source: Source
    grid: Grid
    lineages: Mapping[str, Lineage]
    selected: np.ndarray
    shown: np.ndarray
    trained: int  # events that would be shown, and that an axis's model trained on


@dataclass
class Series:
    """The selected gate's events of one colour. What is filled in depends on the kind of plot."""

    name: str
    colour: str
    count: int
    dots: np.ndarray | None = None  # places `(event, 2)`
    values: np.ndarray | None = None  # of the feature that colours the dots
    contours: list[Contour] = field(default_factory=list)
    bars: np.ndarray | None = None
    backdrop_bars: np.ndarray | None = None
    violin: np.ndarray | None = None  # see `contours.profile`
    box: Box | None = None


@dataclass(frozen=True)
class Picture:
    """`cloud` is the selected gate's events in all samples. `backdrop` is those of `shown`.

    Where the gate or an ancestor lies on these axes, `shown` is the population that it was cut
    from. Otherwise it is the selected gate again. The gates are those of the first part.
    """

    plot: Plot  # with its axes fitted
    parts: list[Part]
    selected: Lineage
    shown: Lineage
    cloud: Cloud
    backdrop: Cloud
    series: list[Series]
    isoelastics: list[tuple[float | None, np.ndarray]]
    left_out: dict[str, str]  # the reason, by the sample's name
    with_trained: bool

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.plot.axes

    @property
    def source(self) -> Source:
        return self.parts[0].source

    @property
    def edges(self) -> Sequence[np.ndarray]:
        return self.parts[0].grid.edges

    @property
    def trained(self) -> int:
        return sum(part.trained for part in self.parts)

    @property
    def gates(self) -> list[Gate]:
        """Those to draw: on these axes, and cut from the events shown. The selected one is last."""
        depths = range(len(self.shown), len(self.selected) + 1)
        parents = {self.selected[depth - 1].id if depth else None for depth in depths}
        gates = [line[-1] for line in self.parts[0].lineages.values()]
        gates = [gate for gate in gates if gate.parent in parents and lies_on(gate, self.axes)]
        return sorted(gates, key=lambda gate: gate in self.selected)

    def gate_label(self, gate: Gate) -> str:
        """Its name and, in a plot of one sample, its share of its parent."""
        gates, line = self.source.gates, self.parts[0].lineages[gate.id]
        if len(self.parts) > 1 or not np.isfinite(percent := gates.percent(line)):
            return gate.label
        text = f"{gate.label}: {percent:.3g}%"
        if unmeasured := gates.count_unmeasured(line):
            text += f" ({unmeasured:,} without a value not counted)"
        return text

    def dots(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of all series' dots, and for each its feature's value or its series' number.

        They are shuffled, so that no colour covers another. Grey ones lie at the bottom.
        """
        places, colours, depths = [np.empty((0, 2))], [np.empty(0, int)], [np.empty(0)]
        rng = np.random.default_rng(0)
        for number, each in enumerate(self.series):
            if each.dots is not None:
                places.append(each.dots)
                colours.append(
                    np.full(len(each.dots), number) if each.values is None else each.values
                )
                depths.append(rng.random(len(each.dots)) + (each.colour != GREY))
        order = np.argsort(np.concatenate(depths))
        return np.concatenate(places)[order], np.concatenate(colours)[order]

    @property
    def population(self) -> str:
        return self.selected[-1].label if self.selected else "All events"

    @property
    def title(self) -> str:
        samples = self.source.name if len(self.parts) == 1 else f"{len(self.parts)} samples"
        return f"{samples}: {self.population}"

    @property
    def count_title(self) -> str:
        """Of a histogram's bars. Groups of different sizes are compared by their shares."""
        return "Events [%]" if len(self.series) > 1 else "Events"

    @property
    def colour_limits(self) -> tuple[float, float]:
        """The ends of the colour scale of a feature."""
        values = np.concatenate([[], *(s.values for s in self.series if s.values is not None)])
        known = values[np.isfinite(values)]
        low, high = np.percentile(known, [1, 99]).tolist() if known.size else (0, 1)
        return low, high if high > low else low + (abs(low) or 1)

    @property
    def explanation(self) -> str:
        """What the marks mean, where that is not plain to see."""
        if self.plot.kind == "contour" and any(each.contours for each in self.series):
            shares = " and ".join(f"{100 * share:g}%" for share in self.plot.shares)
            text = f"Lines enclose the densest {shares} of the events."
            found = [contour for each in self.series for contour in each.contours]
            if (error := max(abs(each.held - each.share) for each in found)) > 0.02:
                text += f" Equal values put them off by up to {100 * error:.0f} points."
            return text
        if self.plot.kind == "scatter":
            drawn = sum(len(each.dots) for each in self.series if each.dots is not None)
            if drawn < self.cloud.total - self.cloud.no_value - self.cloud.not_positive:
                return f"A random {drawn:,} of {self.cloud.total:,} events are drawn."
        return {
            "violin": "Boxes show the median and quartiles.",
            "box": "Median, quartiles, and whiskers within 1.5 box lengths.",
        }.get(self.plot.kind, "")

    @property
    def unseen(self) -> str:
        """Sentences on the events and samples that the plot does not show, if there are any."""
        causes = (
            (0 if self.with_trained else self.trained, "that the model trained on"),
            (self.cloud.not_positive, "at or below 0 (log axis)"),
            (self.cloud.no_value, "without a value"),
            (self.cloud.outside, "beyond the axes"),
        )
        counts = [f"{count:,} {cause}" for count, cause in causes if count]
        sentences = [f"Not shown: {', '.join(counts)}."] if counts else []
        sentences += left_out_notes(self.left_out, _MOST_NAMES)
        ids = {gate.id for gate in self.selected}
        nudged = [part.source.name for part in self.parts if part.source.nudged & ids]
        if nudged and len(self.parts) == 1:
            sentences.append("The gate is nudged in this sample.")
        elif nudged:
            sentences.append(f"Samples with a nudged gate: {some_of(nudged, _MOST_NAMES)}.")
        return " ".join(sentences)


def lies_on(gate: Gate, axes: Sequence[Axis]) -> bool:
    return set(gate.features) <= {axis.feature for axis in axes}


def colour_of(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
