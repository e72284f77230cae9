"""Each replicate's mean over its cells, with the p-values: a SuperPlot (Lord et al. 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.statistics.text import p_statement, sentence, tests_text
from napari_holotomo.events.experiment.comparing import Answer, comparison_rows
from napari_holotomo.events.plotting.picture import COLOURS
from napari_holotomo.figures import drawing
from napari_holotomo.io.output import PathLike

_TABLES = ("", "comparison", "cells")
_CLOUD_WIDTH = 0.32  # to each side, where conditions are 1 apart
_MEANS_WIDTH = 0.12
_GREY = "#8a9aa6"


@dataclass(frozen=True)
class Replicate:
    """Points are rows of `(x, y)`. The means are in the order of the conditions."""

    name: str
    colour: str
    cells: np.ndarray
    means: np.ndarray


@dataclass(frozen=True)
class Layout:
    """Where everything goes, for the saved figure and for the dock. Condition n is at x = n."""

    conditions: list[str]
    replicates: list[Replicate]
    has_legend: bool  # with more replicates than colours, all are grey
    brackets: list[tuple[int, float, str]]  # from the reference to x, at a height, with a text
    y_range: tuple[float, float]
    name: str = ""

    @classmethod
    def of(cls, answer: Answer) -> "Layout":
        conditions = list(dict.fromkeys(condition for condition, _ in answer.groups))
        means = {key: group.mean for key, group in answer.groups.items() if group.count}
        names = list(dict.fromkeys(replicate for _, replicate in means))
        has_legend = len(names) <= len(COLOURS)
        low, high = _limits(np.concatenate([[], *answer.cells.values()]), list(means.values()))
        cells: dict[str, list[np.ndarray]] = {name: [np.empty((0, 2))] for name in names}
        marks: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
        rng = np.random.default_rng(0)
        for x, condition in enumerate(conditions):
            keys = [(condition, name) for name in names if (condition, name) in means]
            values = [answer.cells.get(key, np.empty(0)) for key in keys]
            # The cloud is as wide as the cells are dense, like a violin.
            counts, edges = np.histogram(np.concatenate([[], *values]), 40, (low, high))
            widths = np.convolve(counts, [1, 2, 3, 2, 1], "same")
            widths = _CLOUD_WIDTH * widths / max(widths.max(), 1)
            shifts = np.linspace(-1, 1, len(keys) + 2)[1:-1] * 2 * _MEANS_WIDTH
            for key, own, shift in zip(keys, values, shifts, strict=True):
                y = own[(own >= low) & (own <= high)]
                width = np.interp(y, (edges[1:] + edges[:-1]) / 2, widths)
                cells[key[1]].append(np.column_stack([x + width * rng.uniform(-1, 1, len(y)), y]))
                marks[key[1]].append((x + shift, means[key]))
        replicates = [
            Replicate(
                name, COLOURS[n] if has_legend else _GREY, np.vstack(cells[name]), np.array(own)
            )
            for n, (name, own) in enumerate(marks.items())
        ]
        step = 0.09 * (high - low)
        brackets = [
            (conditions.index(result.condition), high + (n + 0.5) * step, p_statement(result))
            for n, result in enumerate(answer.comparisons)
        ]
        y_range = low - step / 2, high + (len(brackets) + 0.5) * step
        return cls(conditions, replicates, has_legend and any(names), brackets, y_range)

    @property
    def x_range(self) -> tuple[float, float]:
        return -0.6, len(self.conditions) - 0.4

    def draw(self, axes: Any) -> None:
        axes.figure.set_figwidth(max(5.2, 2 + 0.9 * len(self.conditions)))
        marks = []
        for each in self.replicates:
            axes.scatter(*each.cells.T, 4, each.colour, alpha=0.3, lw=0, rasterized=True)
            axes.plot(*each.means.T, color="#444444", lw=0.7, zorder=2)
            marks.append(axes.scatter(*each.means.T, 55, each.colour, ec="black", lw=0.9, zorder=3))
        for x, y, text in self.brackets:
            axes.plot([0, x], [y, y], color="black", lw=0.8, marker=3, ms=3)
            axes.annotate(text, (x / 2, y), (0, 2), textcoords="offset points", ha="center")
        width = max(12, 44 // len(self.conditions))
        names = [drawing.wrapped(name, width) for name in self.conditions]
        axes.set_xticks(range(len(names)), names)
        if self.has_legend:
            names = [drawing.wrapped(each.name, 16) for each in self.replicates]
            place = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
            axes.legend(marks, names, title="Replicate", frameon=False, **place)


def caption_of(answer: Answer) -> str:
    if answer.question.is_share:
        return "Each dot is one replicate. Lines join pairs."
    centre = "median" if answer.question.reservoir else "mean"
    return (
        f"Large dots are each replicate's {centre} over all its cells, and lines join pairs. Small "
        "dots are a random selection of the cells, without the highest and lowest 0.5%."
    )


def replicate_plot_paths(path: PathLike) -> list[Path]:
    """All that `save_replicate_plot` writes."""
    return drawing.figure_paths(path, _TABLES, drawing.PAPER_FORMATS)


def save_replicate_plot(
    path: PathLike,
    answer: Answer,
    *,
    formats: Sequence[str] = drawing.PAPER_FORMATS,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """NAME.csv has the replicates, NAME-comparison.csv the tests, and NAME-cells.csv the dots."""
    layout, rows, keys = Layout.of(answer), comparison_rows([answer]), list(answer.groups)
    replicates = {
        "condition": [condition for condition, _ in keys],
        "replicate": [replicate for _, replicate in keys],
        "cells": [answer.counts[key] for key in keys],
        "value": [answer.groups[key].mean for key in keys],
    }
    dots = [(*key, value) for key, values in answer.cells.items() for value in values]
    cells = {n: [dot[i] for dot in dots] for i, n in enumerate(["condition", "replicate", "value"])}
    tests = {name: [row[name] for row in rows] for name in rows[0]}
    results = answer.comparisons
    said = [f"{sentence(results[0])}." if len(results) == 1 else "", tests_text(results)]
    return drawing.save_figure(
        path,
        [drawing.Panel([layout], "", answer.title, x_range=layout.x_range, y_range=layout.y_range)],
        dict(zip(_TABLES, (replicates, tests, cells), strict=True)),
        title=answer.population,
        caption=" ".join(filter(None, [caption_of(answer), *said])),
        formats=formats,
        inputs=answer.inputs,
        details=answer.details,
        overwrite=overwrite,
        progress=progress,
    )


def _limits(cells: np.ndarray, means: list[float]) -> tuple[float, float]:
    """All means, and the cells without the few outliers that would flatten the plot."""
    outliers = len(cells) // 200  # at each end, so a small sample keeps all its cells
    values = [*means, *np.sort(cells)[outliers : len(cells) - outliers]] or [0.0]
    low, high = float(min(values)), float(max(values))
    margin = 0.0 if high - low > 1e-9 * abs(high) else 0.1 * abs(high) or 1.0
    return low - margin, high + margin
