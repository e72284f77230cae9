"""Plots of one or many samples as a figure for a paper: PNG, SVG and PDF, with their data."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.density import Cloud
from napari_holotomo.cytometry.gate_shapes import outline_on
from napari_holotomo.events.plotting.picture import GREY, Picture, Series
from napari_holotomo.events.plotting.plotter import Plotter
from napari_holotomo.events.plotting.sources import Data, sources_of
from napari_holotomo.events.plotting.spec import TWO_AXES, Plot
from napari_holotomo.events.plotting.tables import TABLES, tables_of
from napari_holotomo.figures import drawing
from napari_holotomo.figures.drawing import PAPER_FORMATS, plain_text, wrapped
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import input_files, provenance, write_json

_PANEL_INCHES = (3.6, 3.7)  # two fill the width of a page
_MOST_COLUMNS = 3
_MOST_LEGEND_ENTRIES = 16
_GATE_COLOURS = ("#000000", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f")


def save_plots(
    path: PathLike,
    data: Data,
    plots: Plot | Sequence[Plot],
    *,
    isoelastics: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Save plots side by side as one figure, in PNG, SVG and PDF, with their data.

    NAME.csv has the plotted events, bars or boxes, and NAME-gates.csv each sample's counts.
    The tables of several plots are NAME-A.csv, NAME-A-gates.csv, NAME-B.csv and so on.

    Parameters
    ----------
    path : str or Path
        The figure's name, with or without its ending.
    data : Experiment, Events or sequence of Events
        A sample that lacks a feature is left out, and the figure says so.
    plots : Plot or sequence of Plot
        One for each panel.
    isoelastics : bool
        Draw the isoelasticity lines of the first sample, if it is an RT-DC measurement.
    overwrite : bool
        Replace files that exist.
    progress : callable
        Called as `progress(done, total)`.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    HolotomoError
        If no sample has what a plot needs, or if a file exists or cannot be written.

    Examples
    --------
    >>> plot = ht.Plot("contour", "area_um", "deform", colour="condition")
    >>> ht.save_plots("figure.pdf", study, plot)  # doctest: +SKIP
    """
    pictures = pictures_of(data, plots, isoelastics=isoelastics, progress=progress)
    return save_pictures(path, pictures, overwrite=overwrite, progress=progress)


def plots_svg(data: Data, plots: Plot | Sequence[Plot], progress: Progress = no_progress) -> str:
    """The figure of `save_plots` as an `<svg>` element, for a web page."""
    text = io.StringIO()
    _draw(pictures_of(data, plots, progress=progress), {"svg": text})
    return text.getvalue()[text.getvalue().index("<svg") :]


def pictures_of(data: Data, plots: Plot | Sequence[Plot], **options: Any) -> list[Picture]:
    pictures = []
    for plot in [plots] if isinstance(plots, Plot) else plots:
        # The first one's gates are drawn, and these should be the shared ones.
        sources = sorted(sources_of(data, plot.samples), key=lambda source: bool(source.nudged))
        pictures.append(Plotter().draw(plot, sources, **options))
    return pictures


def plot_paths(path: PathLike, count: int) -> list[Path]:
    """All that is written for a figure of `count` plots."""
    letters = [""] if count == 1 else map(_letter, range(count))
    names = ["-".join(filter(None, [letter, name])) for letter in letters for name in TABLES]
    return drawing.figure_paths(path, names, PAPER_FORMATS)


def save_pictures(
    path: PathLike,
    pictures: Sequence[Picture],
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """As `save_plots`, for what has been worked out already."""
    paths = plot_paths(path, len(pictures))
    sources = {part.source.name: part.source for each in pictures for part in each.parts}
    inputs = {name: source.data.path for name, source in sources.items()}
    details = {
        "plots": [picture.plot.to_json() for picture in pictures],
        "gates": {name: [g.to_json() for g in source.gates] for name, source in sources.items()},
        "corrections": {name: source.corrections for name, source in sources.items()},
    }
    with atomic_outputs(paths, overwrite=overwrite, inputs=input_files(inputs)) as drafts:
        _draw(pictures, dict(zip(PAPER_FORMATS, drafts, strict=False)))
        tables = (table for picture in pictures for table in tables_of(picture))
        for draft, table in zip(drafts[len(PAPER_FORMATS) : -1], tables, strict=True):
            drawing.write_table(draft, table, progress)
        write_json(drafts[-1], provenance("plot", inputs, **details))
    return paths


def _letter(number: int) -> str:
    return (_letter(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _draw(pictures: Sequence[Picture], targets: dict[str, Any]) -> None:
    if not pictures:
        raise HolotomoError("A figure needs at least one plot.")
    rows = -(-len(pictures) // _MOST_COLUMNS)
    columns = -(-len(pictures) // rows)
    with drawing.drawing((_PANEL_INCHES[0] * columns, (_PANEL_INCHES[1] + 0.7) * rows)) as figure:
        for number, picture in enumerate(pictures):
            axes = figure.add_subplot(rows, columns, number + 1)
            _Panel(axes, picture).draw()
            if len(pictures) > 1:
                place = {"xycoords": "axes fraction", "textcoords": "offset points"}
                axes.annotate(_letter(number), (0, 1), (-34, 8), size=12, weight="bold", **place)
        for format, target in targets.items():
            figure.savefig(target, format=format, dpi=300, bbox_inches="tight")


@dataclass
class _Panel:
    """Draws in places, as the window does, so that every scale is the same in both."""

    axes: Any
    picture: Picture

    def draw(self) -> None:
        axes, picture, kind = self.axes, self.picture, self.picture.plot.kind
        self._legend: list[tuple[Any, str]] = []
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(wrapped(picture.title, 40), size=9)
        if kind in TWO_AXES:
            self._two_features()
        elif kind == "histogram":
            self._histogram()
        else:
            self._distributions()
        if has_gates := kind in (*TWO_AXES, "histogram"):
            self._gates()
        for side, axis in zip("xy" if has_gates else "y", picture.axes, strict=False):
            self._scale(side, axis)
        self._explain()

    def _scale(self, side: str, axis: Axis) -> None:
        major, minor = axis.ticks(*axis.ends, 6)
        line = getattr(self.axes, f"{side}axis")
        line.set_ticks(axis.place(major), [f"{value:.10g}".replace("-", "−", 1) for value in major])
        line.set_ticks(axis.place(minor), minor=True)
        line.set_label_text(wrapped(self.picture.source.title_of(axis.feature), 42))
        self.axes.set(**{f"{side}lim": axis.ends})

    def _explain(self) -> None:
        """The legend, and under it what the plot shows and leaves out."""
        picture, below = self.picture, self.axes.xaxis.label
        if 0 < len(self._legend) <= _MOST_LEGEND_ENTRIES:
            names = [wrapped(name, 44) for _, name in self._legend]
            below = self.axes.legend(
                [artist for artist, _ in self._legend],
                names,
                frameon=False,
                fontsize=8,
                ncols=2 if max(map(len, names)) < 20 else 1,
                loc="upper center",
                bbox_to_anchor=(0.5, -0.17),
            )
        text = f"{picture.cloud.total:,} events. {picture.explanation} {picture.unseen}"
        self.axes.annotate(
            wrapped(" ".join(text.split()), 56),
            (0.5, 0),
            (0, -4),
            xycoords=("axes fraction", below),
            textcoords="offset points",
            ha="center",
            va="top",
            size=7,
            color="#444444",
        )

    def _name(self, artist: Any, series: Series) -> None:
        if len(self.picture.series) > 1:
            self._legend.append((artist, f"{series.name} (n = {series.count:,})"))

    def _two_features(self) -> None:
        axes, picture, kind = self.axes, self.picture, self.picture.plot.kind
        for number, (_, line) in enumerate(picture.isoelastics):
            places = (a.place(values) for a, values in zip(picture.axes, line.T, strict=True))
            (artist,) = axes.plot(*places, "--", color=GREY, lw=0.6)
            if not number:
                self._legend.append((artist, "Isoelasticity"))
        if picture.backdrop is not picture.cloud and kind != "contour":
            self._cloud(picture.backdrop, grey=True)
        if kind == "density":
            self._cloud(picture.cloud, grey=False)
        for series in picture.series:
            for number, contour in enumerate(series.contours):
                for line in contour.lines:
                    axes.plot(*line.T, color=series.colour, lw=0.8 if number else 1.5)
            style = "-" if series.contours else "."
            self._name(axes.plot([], [], style, color=series.colour)[0], series)
        dots, colours = picture.dots()
        if feature := picture.plot.colour_feature:
            low, high = picture.colour_limits
            marks = self._dots(dots, colours, vmin=low, vmax=high, plotnonfinite=True)
            marks.set_cmap(marks.get_cmap().with_extremes(bad=GREY))
            title = plain_text(picture.source.title_of(feature))
            axes.figure.colorbar(marks, ax=axes, label=title, extend="both")
        elif len(dots):
            self._dots(dots, [picture.series[number].colour for number in colours])

    def _dots(self, places: np.ndarray, colours: Any, **style: Any) -> Any:
        size = 12 if len(places) < 300 else 3
        return self.axes.scatter(
            *places.T, size, colours, lw=0, rasterized=len(places) > 2000, **style
        )

    def _cloud(self, cloud: Cloud, grey: bool) -> None:
        assert cloud.shades is not None
        if cloud.dots is not None:
            order = np.argsort(cloud.shades)
            self._dots(cloud.dots[order], "#d0d0d0" if grey else cloud.shades[order])
        else:
            style = {"cmap": "Greys", "vmin": -0.6, "vmax": 1.6} if grey else {"vmin": 0, "vmax": 1}
            self.axes.pcolormesh(*self.picture.edges, cloud.shades, rasterized=True, **style)

    def _histogram(self) -> None:
        axes, picture, edges = self.axes, self.picture, self.picture.edges[0]
        alone = len(picture.series) == 1
        for series in picture.series:
            if picture.backdrop is not picture.cloud:
                colour = GREY if alone else (series.colour, 0.4)
                axes.stairs(series.backdrop_bars, edges, color=colour, lw=0.7)
            style = {"fc": (series.colour, 0.4 if alone else 0.15), "ec": series.colour, "lw": 1}
            self._name(axes.stairs(series.bars, edges, fill=True, **style), series)
        axes.set_ylabel(picture.count_title)

    def _distributions(self) -> None:
        axes, picture, axis = self.axes, self.picture, self.picture.plot.x
        for x, series in enumerate(picture.series):
            if series.violin is not None:
                places, half = series.violin[:, 0], 0.42 * series.violin[:, 1]
                axes.fill_betweenx(places, x - half, x + half, color=series.colour, alpha=0.4, lw=0)
            if (box := series.box) is None or not box.count:
                continue
            alone = picture.plot.kind == "box"
            numbers = dict(
                zip(("whislo", "q1", "med", "q3", "whishi"), box.places(axis), strict=True)
            )
            axes.bxp(
                [numbers | {"fliers": axis.place(box.outliers if alone else [])}],
                [x],
                widths=0.5 if alone else 0.12,
                patch_artist=True,
                manage_ticks=False,
                showcaps=alone,
                boxprops={"facecolor": (series.colour, 0.5) if alone else "white"},
                medianprops={"color": "black"},
                flierprops={"markersize": 2},
            )
        names = [f"{wrapped(each.name, 16)}\nn = {each.count:,}".strip() for each in picture.series]
        style: dict[str, Any] = {}
        longest = max(len(line) for name in names for line in name.splitlines())
        if longest * len(names) > 34:  # they would run into each other
            names = [f"{wrapped(each.name, 40)} (n = {each.count:,})" for each in picture.series]
            style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "size": 7}
        axes.set_xticks(range(len(names)), names, **style)
        axes.set(xlim=(-0.6, len(names) - 0.4), xlabel=" ")

    def _gates(self) -> None:
        picture = self.picture
        for number, gate in enumerate(reversed(picture.gates)):
            style = {"color": _GATE_COLOURS[number % len(_GATE_COLOURS)], "lw": 1}
            outline = outline_on(gate, picture.axes)
            if len(picture.axes) == 1:  # y runs from 0 to 1
                style["transform"] = self.axes.get_xaxis_transform()
            (artist,) = self.axes.plot(*outline.T, scalex=False, scaley=False, **style)
            self._legend.append((artist, picture.gate_label(gate)))
