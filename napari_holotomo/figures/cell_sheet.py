"""A sheet of cells: a row for each sample, drawn at random from a gate, at one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.experiment.comparing import input_paths, population_name
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.figures import drawing
from napari_holotomo.io.output import PathLike

_COLUMNS = 8
_MOST_ROWS = 12
_WIDTH_INCHES = 7.2
_FILLED = 0.95  # of a column's width


@dataclass(frozen=True)
class Row:
    """The images run from 0 for black to 1 for white."""

    sample: Sample
    events: list[int]
    images: list[np.ndarray]
    pixel_size_um: float | None


@dataclass(frozen=True)
class _Sheet:
    rows: Sequence[Row]
    name: str = ""

    def draw(self, axes: Any) -> None:
        # Without every pixel size, the images can only share a scale in pixels.
        has_scale = all(row.pixel_size_um for row in self.rows)
        pixels = [row.pixel_size_um or 1 if has_scale else 1 for row in self.rows]
        sizes = [
            [np.multiply(image.shape[:2], pixel) for image in row.images]
            for row, pixel in zip(self.rows, pixels, strict=True)
        ]
        height, width = np.max(list(chain(*sizes)), axis=0)
        pitch = max(width, height) / _FILLED
        row_pitch = height + pitch * (1 - _FILLED)
        for r, row in enumerate(self.rows):
            for c, (image, (tall, wide)) in enumerate(zip(row.images, sizes[r], strict=True)):
                x, y = c * pitch, r * row_pitch
                extent = x - wide / 2, x + wide / 2, y + tall / 2, y - tall / 2
                axes.imshow(image, "gray", vmin=0, vmax=1, extent=extent, interpolation="none")
        left, bottom = -pitch / 2, (len(self.rows) - 0.5) * row_pitch + 0.3 * pitch
        if has_scale:
            power = 10 ** np.floor(np.log10(pitch))
            length = max(step * power for step in (1, 2, 5) if step * power <= pitch)
            start, y = -width / 2, bottom - 0.15 * pitch
            axes.plot([start, start + length], [y, y], color="black", lw=2, solid_capstyle="butt")
            axes.text(start + length + 0.08 * pitch, y, f"{length:g} µm", va="center")
        axes.set(xlim=(left, left + _COLUMNS * pitch), ylim=(bottom, -row_pitch / 2), xticks=[])
        names = [drawing.wrapped(row.sample.name, 22) for row in self.rows]
        axes.set_yticks(np.arange(len(names)) * row_pitch, names, size=8)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        inches = (_WIDTH_INCHES - 1.3) / _COLUMNS / pitch
        axes.figure.set_size_inches(_WIDTH_INCHES, 1.1 + inches * (bottom + row_pitch / 2))


def example_cells(
    study: Experiment, gate: str | None, progress: Progress = no_progress
) -> list[Row]:
    """Rows for the ticked samples that have images. Of many, each condition gets its turn."""
    by_condition: dict[str, list[Sample]] = {}
    for sample in study.ticked:
        by_condition.setdefault(sample.condition, []).append(sample)
    rows: list[Row] = []
    for sample in filter(None, chain(*zip_longest(*by_condition.values()))):
        progress(len(rows), min(_MOST_ROWS, len(study.ticked)))
        if not sample.lacks((), gate) and (row := _row_of(sample, gate)):
            rows.append(row)
        if len(rows) == _MOST_ROWS:
            break
    return sorted(rows, key=lambda row: list(by_condition).index(row.sample.condition))


def cell_sheet_paths(path: PathLike) -> list[Path]:
    """All that `save_cell_sheet` writes."""
    return drawing.figure_paths(path, formats=drawing.PAPER_FORMATS)


def save_cell_sheet(
    path: PathLike,
    study: Experiment,
    gate: str | None = None,
    rows: Sequence[Row] | None = None,
    *,
    formats: Sequence[str] = drawing.PAPER_FORMATS,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """NAME.csv says which event is where. `rows` are from `example_cells`."""
    rows = example_cells(study, gate, progress) if rows is None else rows
    if not rows:
        raise HolotomoError("No ticked sample has images of cells in this gate.")
    cells = [
        (r, c, row.sample.name, row.sample.condition, row.sample.replicate, event)
        for r, row in enumerate(rows, 1)
        for c, event in enumerate(row.events, 1)
    ]
    names = ("row", "column", "sample", "condition", "replicate", "event")
    return drawing.save_figure(
        path,
        [drawing.Panel([_Sheet(rows)])],
        {"": dict(zip(names, zip(*cells, strict=True), strict=True))},
        title=population_name(study, gate),
        caption="Cells drawn at random. Each sample has its own contrast.",
        formats=formats,
        inputs=input_paths(study),
        details={"gates": [each.to_json() for each in study.gates.lineage(gate)]},
        overwrite=overwrite,
    )


def _row_of(sample: Sample, gate: str | None) -> Row | None:
    with sample.opened() as events:
        if not events.channels:
            return None
        inside = np.flatnonzero(sample.mask(gate)[: len(events.images)])
        crops = {}
        for event in map(int, np.random.default_rng(0).permutation(inside)):
            if (crop := events.crop(event)) is not None:  # not every cell has a tomogram
                crops[event] = np.nan_to_num(crop.astype(float))
            if len(crops) == _COLUMNS:
                break
        if not crops:
            return None
        chosen, (black, white) = sorted(crops), events.contrast()
        images = [np.clip((crops[event] - black) / (white - black), 0, 1) for event in chosen]
        return Row(sample, chosen, images, events.channel().pixel_size_um)
