"""The demo's picture: hologram, phase, slices, and readouts beside the simulated truth."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke

from napari_holotomo.maps import PhaseMaps
from napari_holotomo.simulate.samples import SimulatedRecording
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.tomogram import readout_texts

_PAPER, _INK, _FAINT = "#14161c", "#f0f1f2", "#9aa0ab"
_WIDTH, _HEIGHT, _PANEL = 12.0, 8.3, 3.2  # inches
_LEFT = (0.45, 3.85, 7.25)
_TOP_ROW, _BOTTOM_ROW = 4.0, 0.3
_BAR_UM = 5


def draw_summary(
    path: Path, sample: SimulatedRecording, maps: PhaseMaps, tomogram: Tomogram, row: dict[str, Any]
) -> None:
    figure = Figure((_WIDTH, _HEIGHT), dpi=120, facecolor=_PAPER)
    title = f"A simulated cell: from {len(maps)} holograms to refractive index in 3D"
    figure.text(_LEFT[0] / _WIDTH, 0.945, title, color=_INK, size=18, weight="bold")
    field_um = tomogram.ri.shape[2] * tomogram.voxel_size_um

    def show(column: int, bottom: float, name: str, image: np.ndarray, **style: Any) -> AxesImage:
        axes = _axes(figure, _LEFT[column], bottom, _PANEL, _PANEL)
        axes.set_title(name, color=_INK, loc="left", size=12)
        axes.axis("off")
        axes.plot([1, 1 + _BAR_UM], [field_um - 1] * 2, color="white", lw=3, solid_capstyle="butt")
        label = axes.text(1 + _BAR_UM / 2, field_um - 1.5, f"{_BAR_UM} µm", color="w", ha="center")
        label.set_path_effects([withStroke(linewidth=3, foreground="black", alpha=0.6)])
        return axes.imshow(image, extent=(0, field_um, field_um, 0), **style)

    show(0, _TOP_ROW, "Hologram", sample.holograms[0], cmap="gray", interpolation="lanczos")
    phase = show(1, _TOP_ROW, "Phase", maps.phase[0], cmap="viridis", interpolation="bicubic")
    _colour_bar(figure, phase, _LEFT[1] + _PANEL + 0.1, _TOP_ROW, "rad")

    ri = tomogram.ri
    style = {"cmap": "magma", "vmin": tomogram.medium_index, "vmax": np.quantile(ri, 0.9998)}
    for axis, name in enumerate(("XY", "XZ", "ZY")):
        plane = _best_slice(ri, axis)
        plane = plane.T if name == "ZY" else plane
        image = show(axis, _BOTTOM_ROW, f"{name} slice", plane, interpolation="bicubic", **style)
    _colour_bar(figure, image, _LEFT[2] + _PANEL + 0.1, _BOTTOM_ROW, "Refractive index")

    table = _axes(figure, _LEFT[2] + 0.75, _TOP_ROW, 3.65, _PANEL)
    droplets = sample.truth.droplet_volumes_fl
    truth = {"inclusion_count": len(droplets), "inclusion_volume_fl": sum(droplets)}
    _table(table, readout_texts(row), readout_texts(asdict(sample.truth) | truth))
    figure.savefig(path, format="png")


def _best_slice(ri: np.ndarray, axis: int) -> np.ndarray:
    """The slice near the middle with the most contrast, which is one that cuts droplets."""
    planes = np.moveaxis(ri, axis, 0)
    middle = planes[len(planes) * 3 // 8 : len(planes) * 5 // 8]
    return middle[np.argmax(((middle - ri.min()) ** 6).sum(axis=(1, 2)))]


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    return figure.add_axes((left / _WIDTH, bottom / _HEIGHT, width / _WIDTH, height / _HEIGHT))


def _colour_bar(figure: Figure, image: AxesImage, left: float, bottom: float, label: str) -> None:
    bar = figure.colorbar(image, cax=_axes(figure, left, bottom, 0.12, _PANEL))
    bar.ax.tick_params(colors=_FAINT, length=2)
    bar.set_label(label, color=_FAINT)


def _table(axes: Axes, measured: dict[str, str], truth: dict[str, str]) -> None:
    axes.axis("off")
    axes.set(xlim=(0, 1), ylim=(len(measured), 0))
    for x, heading in ((0.71, "Measured"), (1.0, "Truth")):
        axes.text(x, -0.2, heading, color=_INK, ha="right", size=12)
    for line, (name, text) in enumerate(measured.items()):
        axes.axhline(line, color="#30343f", lw=1)
        place: dict[str, Any] = {"y": line + 0.55, "va": "center", "size": 10.5}
        axes.text(0, s=name, color=_FAINT, **place)
        axes.text(0.71, s=text, color=_INK, ha="right", weight="bold", **place)
        axes.text(1, s=truth.get(name, "–"), color=_FAINT, ha="right", **place)
