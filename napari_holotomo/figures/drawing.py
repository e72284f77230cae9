"""Plots for publication, from plain data: PNG and SVG, with their numbers as CSV."""

import re
import textwrap
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import without_warnings
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import Inputs, input_files, provenance, write_json
from napari_holotomo.io.tables.writer import sidecar, write_columns, write_rows

Columns = Mapping[str, Any]  # of one length, by name

# Text stays text: editable in the SVG, and a user's "$" is no formula.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}
_STYLE |= {"pdf.fonttype": 42}  # journals refuse the default, Type 3
PAPER_FORMATS = ("png", "svg", "pdf")
_drawing = threading.Lock()  # matplotlib's settings are global


class Layer(Protocol):
    """Whatever a panel shows. `draw` returns the artist that the legend shows beside `name`."""

    @property
    def name(self) -> str: ...
    def draw(self, axes: Any) -> Any: ...


@dataclass(frozen=True)
class Line:
    """A curve or a gate's outline, with a shaded `band` (low, high). `name` goes in the legend."""

    x: Any
    y: Any
    name: str = ""
    colour: str = "black"
    band: tuple[Any, Any] | None = None
    dashed: bool = False

    def draw(self, axes: Any) -> Any:
        if self.band is not None:
            axes.fill_between(self.x, *self.band, color=self.colour, alpha=0.2, lw=0)
        return axes.plot(self.x, self.y, "--" if self.dashed else "-", color=self.colour, lw=1.3)[0]


@dataclass(frozen=True)
class Marker:
    """A vertical line, such as a threshold or the end of a range gate."""

    x: float
    name: str = ""
    colour: str = "black"

    def draw(self, axes: Any) -> Any:
        return axes.axvline(self.x, color=self.colour, ls="--", lw=1)


@dataclass(frozen=True)
class Histogram:
    edges: Any
    counts: Any
    name: str = ""
    colour: str = "grey"

    def draw(self, axes: Any) -> Any:
        style = {"fc": (self.colour, 0.35), "ec": self.colour, "lw": 1}
        return axes.stairs(self.counts, self.edges, fill=True, **style)


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix. Each count is also given as a share of its row."""

    counts: Any
    rows: Sequence[str]
    columns: Sequence[str]
    name: str = ""

    def draw(self, axes: Any) -> None:
        shares = np.divide(self.counts, np.maximum(np.sum(self.counts, 1, keepdims=True), 1))
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, ec="white")
        for (row, column), share in np.ndenumerate(shares):
            text = f"{self.counts[row][column]:,}\n{share:.1%}"
            ink = "white" if share > 0.55 else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink)
        axes.set_xticks(np.arange(len(self.columns)) + 0.5, map(plain_text, self.columns))
        axes.set_yticks(np.arange(len(self.rows)) + 0.5, map(plain_text, self.rows))
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)


@dataclass(frozen=True)
class Panel:
    """One pair of axes. All values are in the features' own units, also on log axes."""

    layers: Sequence[Layer]
    x_title: str = ""
    y_title: str = ""
    x_log: bool = False
    y_log: bool = False
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    title: str = ""


def figure_paths(
    path: PathLike, tables: Iterable[str] = ("",), formats: Sequence[str] = ("png", "svg")
) -> list[Path]:
    """All that `save_figure` writes: each format, a CSV for each table, and the provenance."""
    stem = re.sub(r"\.(png|svg|pdf|csv)$", "", str(path), flags=re.IGNORECASE)
    endings = [f".{format}" for format in formats]
    endings += [f"-{name}.csv" if name else ".csv" for name in tables]
    typed = str(path)[len(stem) :]  # keeps its capitals
    paths = [Path(stem + (typed if typed.lower() == ending else ending)) for ending in endings]
    return [*paths, sidecar(paths[len(formats)])]


def save_figure(
    path: PathLike,
    panels: Sequence[Panel],
    tables: Mapping[str, Columns],
    *,
    title: str = "",
    caption: str = "",
    inputs: Inputs | None = None,
    details: Mapping[str, Any] | None = None,
    formats: Sequence[str] = ("png", "svg"),
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Save the panels side by side. The table named "" is NAME.csv, and "x" is NAME-x.csv."""
    paths = figure_paths(path, tables, formats)
    with atomic_outputs(paths, overwrite=overwrite, inputs=input_files(inputs)) as drafts:
        *table_drafts, record = drafts[len(formats) :]
        _draw(dict(zip(formats, drafts, strict=False)), panels, title, caption)
        for draft, columns in zip(table_drafts, tables.values(), strict=True):
            write_table(draft, columns, progress)
        write_json(record, provenance("plot", inputs, **(details or {})))
    return paths


@contextmanager
def drawing(size_inches: tuple[float, float]) -> Iterator[Any]:
    """A matplotlib figure in our style. Draw and save it before the block ends."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # matplotlib warns of each letter that its font lacks, though the SVG keeps it.
    with _drawing, rc_context(_STYLE), without_warnings():  # type: ignore[arg-type]
        yield Figure(size_inches, layout="constrained")


def _draw(targets: Mapping[str, Path], panels: Sequence[Panel], title: str, caption: str) -> None:
    with drawing((1.4 + 3.8 * len(panels), 4.4)) as figure:
        if title:
            figure.suptitle(wrapped(title, 45 * len(panels)), weight="bold")
        if caption:
            figure.supxlabel(wrapped(caption, 65 * len(panels)), size=8, color="#444444")
        for number, panel in enumerate(panels, 1):
            _draw_panel(figure.add_subplot(1, len(panels), number), panel)
        for format, target in targets.items():
            figure.savefig(target, format=format, dpi=300)


def _draw_panel(axes: Any, panel: Panel) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    for name, log in (("x", panel.x_log), ("y", panel.y_log)):
        if log:
            axes.set(**{f"{name}scale": "log"})
            _plain_ticks(getattr(axes, f"{name}axis"))
    drawn = [(layer.draw(axes), layer.name) for layer in panel.layers]
    axes.set(xlabel=plain_text(panel.x_title), ylabel=plain_text(panel.y_title))
    axes.set_title(plain_text(panel.title), size=9)
    for limits, apply in ((panel.x_range, axes.set_xlim), (panel.y_range, axes.set_ylim)):
        if limits is not None:
            apply(limits)
    if named := [
        (artist, plain_text(name)) for artist, name in drawn if name and artist is not None
    ]:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}
        columns = 2 if max(len(name) for _, name in named) < 28 else 1
        axes.legend(*zip(*named, strict=True), frameon=False, ncols=columns, **place)


def _plain_ticks(axis: Any) -> None:
    """matplotlib's own log ticks are formulas, which are switched off."""
    from matplotlib.ticker import LogFormatter

    class Plain(LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return super().__call__(x, pos) and f"{x:g}"

    axis.set_major_formatter(Plain())
    axis.set_minor_formatter(Plain(labelOnlyBase=False))


def plain_text(text: str) -> str:
    """XML has no control characters, nor the stand-ins for a file name's undecodable bytes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def wrapped(text: str, width: int) -> str:
    """Break text into lines. matplotlib's own wrapping would read "$" as a formula."""
    return textwrap.fill(plain_text(text), width)


def write_table(path: Path, columns: Columns, progress: Progress) -> None:
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    if all(v.dtype.kind in "biuf" or set(map(type, v)) == {str} for v in arrays.values()):
        write_columns(path, arrays, progress)
    else:  # slower, but it takes lists of anything, with gaps
        rows = zip(*columns.values(), strict=True)
        write_rows(path, list(columns), (dict(zip(columns, row, strict=True)) for row in rows))
