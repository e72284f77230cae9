"""The demo's picture: the video with its tracks, the tomograms, and readouts beside the truth."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row, Trail
from napari_holotomo.io.results.tomograms import read_tomogram
from napari_holotomo.simulate.phantoms import Truth
from napari_holotomo.simulate.samples import SimulatedFlow
from napari_holotomo.workflows.cells import COLUMN_LABELS

_PAPER, _INK, _FAINT, _RULE = "#14161c", "#f0f1f2", "#9aa0ab", "#30343f"
_COLOURS = ("#56b4e9", "#ffb000", "#3ddc97", "#ff7eb6", "#f0e442", "#b79cff")
_WIDTH, _HEIGHT, _MARGIN = 13.0, 8.6, 0.45  # inches
_TOP_ROW, _TOP_HEIGHT, _BOTTOM_ROW = 3.05, 4.4, 0.4
_CELL_UM = 16  # the side of a tomogram's panel
_COMPARED = {"dry_mass_pg": ".1f", "volume_fl": ".0f", "nucleus_volume_fl": ".0f"}
_OUTLINED = [withStroke(linewidth=3, foreground="black", alpha=0.7)]


def draw_summary(path: Path, sample: SimulatedFlow, recording: Recording, folder: Path) -> None:
    cells = results.read_cells(folder)
    figure = Figure((_WIDTH, _HEIGHT), dpi=120, facecolor=_PAPER)
    made = [row for row, _ in cells if row["status"] == "ok"]
    title = f"A simulated flow video: from {len(recording)} holograms to {len(made)} tomograms"
    figure.text(_MARGIN / _WIDTH, 0.945, title, color=_INK, size=18, weight="bold")
    given = "Only the optics were given: no reference hologram, no positions and no angles."
    figure.text(_MARGIN / _WIDTH, 0.912, given, color=_FAINT, size=11.5)
    width = _TOP_HEIGHT * recording.frames.shape[2] / recording.frames.shape[1]
    _video(_axes(figure, _MARGIN, _TOP_ROW, width, _TOP_HEIGHT), recording, cells)
    left = width + 2 * _MARGIN
    table = _axes(figure, left, _TOP_ROW, _WIDTH - left - _MARGIN, _TOP_HEIGHT)
    _table(table, [(row, _truth(sample, trail)) for row, trail in cells])
    _tomograms(figure, folder, made)
    figure.savefig(path, format="png")


def _truth(sample: SimulatedFlow, trail: Trail) -> Truth:
    video, (frame, *place) = sample.holograms, trail.path[len(trail.path) // 2]
    places = np.array([video.place_px(cell, video.times[int(frame)]) for cell in video.cells])
    return sample.truths[np.linalg.norm(places - place, axis=1).argmin()]


def _video(axes: Axes, recording: Recording, cells: list[tuple[Row, Trail]]) -> None:
    """The frame with the most cells well inside it, and the way that each has come."""
    margin = 8
    seen = [np.arange(row["first_frame"] + margin, row["last_frame"] - margin) for row, _ in cells]
    counts = np.bincount(np.concatenate(seen))
    frame = int(np.median(np.flatnonzero(counts == counts.max())))
    axes.imshow(recording.frames[frame], cmap="gray", interpolation="antialiased")
    axes.autoscale(False)
    _title(axes, f"Frame {frame}, with each cell's track so far")
    for row, trail in cells:
        if row["first_frame"] <= frame <= row["last_frame"]:
            _, y, x = trail.path[trail.path[:, 0] <= frame].T
            colour, radius = _colour(row), 1.1 * trail.radius_px
            behind = np.hypot(y - y[-1], x - x[-1]) > radius
            axes.plot(x[behind][-12:], y[behind][-12:], "o", color=colour, ms=3)
            turn = np.linspace(0, 2 * np.pi)
            axes.plot(x[-1] + radius * np.cos(turn), y[-1] + radius * np.sin(turn), color=colour)
            style: dict[str, Any] = {
                "color": colour,
                "size": 14,
                "weight": "bold",
                "path_effects": _OUTLINED,
            }
            axes.text(
                x[-1] + 0.8 * radius, y[-1] - 0.8 * radius, row["cell"], clip_on=True, **style
            )
    (pixel_um,) = recording.optics.require("A scale bar", "pixel_size_um")
    _scale_bar(axes, 10, 10 / pixel_um)


def _tomograms(figure: Figure, folder: Path, rows: list[Row]) -> None:
    pitch = min((_WIDTH - 2 * _MARGIN - 0.95) / max(len(rows), 1), 1.9)
    heading = "Refractive index: a slice through each tomogram"
    figure.text(_MARGIN / _WIDTH, (_BOTTOM_ROW + pitch) / _HEIGHT, heading, color=_INK, size=12)
    for column, row in enumerate(rows):
        tomogram = read_tomogram(folder / results.tomogram_name(row["cell"]))
        medium, half = tomogram.medium_index, _CELL_UM / 2
        plane = _best_slice(tomogram.ri)
        y, x = np.array(plane.shape) * tomogram.voxel_size_um / 2
        axes = _axes(figure, _MARGIN + column * pitch, _BOTTOM_ROW, pitch - 0.1, pitch - 0.1)
        style: dict[str, Any] = {"cmap": "magma", "vmin": medium, "vmax": medium + 0.06}
        image = axes.imshow(plane, extent=(-x, x, y, -y), interpolation="bicubic", **style)
        axes.set(xlim=(-half, half), ylim=(half, -half), xticks=[], yticks=[], facecolor="black")
        axes.text(0.8 - half, 2 - half, row["cell"], color=_colour(row), size=14, weight="bold")
        if not column:
            _scale_bar(axes, 5, 5)
            place = _axes(figure, _MARGIN + len(rows) * pitch, _BOTTOM_ROW, 0.12, pitch - 0.1)
            figure.colorbar(image, cax=place).ax.tick_params(colors=_FAINT, length=2)


def _best_slice(ri: np.ndarray) -> np.ndarray:
    """The slice near the middle with the most contrast, which is one that cuts droplets."""
    middle = ri[len(ri) * 7 // 16 : len(ri) * 9 // 16 + 1]
    return middle[np.argmax(((middle - ri.min()) ** 6).sum(axis=(1, 2)))]


def _table(axes: Axes, cells: list[tuple[Row, Truth]]) -> None:
    axes.axis("off")
    axes.set(xlim=(0, 1), ylim=(len(cells) + 1.3, 0))
    _title(axes, "Readouts, beside the simulated truth")

    def put(x: float, y: float, text: object, colour: str, **style: Any) -> None:
        style.setdefault("ha", "right")
        axes.text(x, y, str(text), color=colour, va="center", **style)

    put(0, 0.95, "Cell", _FAINT, ha="left", size=10)
    for line, (row, _) in enumerate(cells):
        axes.axhline(line + 1.3, color=_RULE, lw=1)
        put(0.01, line + 1.8, row["cell"], _colour(row), ha="left", size=14, weight="bold")
        if row["status"] != "ok":
            put(0.17, line + 1.8, f"No tomogram: {row['status']}", _FAINT, ha="left", size=12)
    for x, (name, form) in zip((0.37, 0.68, 1.0), _COMPARED.items(), strict=True):
        words, unit = COLUMN_LABELS[name]
        put(x, 0.45, f"{words} [{unit}]" if unit else words, _INK, size=11.5)
        put(x - 0.11, 0.95, "measured", _FAINT, size=10)
        put(x, 0.95, "truth", _FAINT, size=10)
        for line, (row, truth) in enumerate(cells):
            if row["status"] != "ok":
                continue
            put(x - 0.11, line + 1.8, _number(row.get(name), form), _INK, size=12, weight="bold")
            put(x, line + 1.8, _number(getattr(truth, name), form), _FAINT, size=12)


def _number(value: float | None, form: str) -> str:
    return "none" if value is None or np.isnan(value) else f"{value:{form}}"


def _scale_bar(axes: Axes, length_um: int, length: float) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    x, y = left + 0.04 * (right - left), bottom + 0.04 * (top - bottom)
    axes.plot([x, x + length], [y, y], color="white", lw=3, solid_capstyle="butt")
    style: dict[str, Any] = {"color": "white", "va": "bottom", "path_effects": _OUTLINED}
    axes.text(x, y + 0.012 * (top - bottom), f"{length_um} µm", size=9, **style)


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, color=_INK, loc="left", size=12)
    axes.axis("off")


def _colour(row: Row) -> str:
    return _COLOURS[row["cell"] % len(_COLOURS)]


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    return figure.add_axes((left / _WIDTH, bottom / _HEIGHT, width / _WIDTH, height / _HEIGHT))
