"""The plot of a learning-rate screening."""

from collections.abc import Sequence
from pathlib import Path

from napari_holotomo.classify.training import Screening
from napari_holotomo.figures.drawing import Line, Marker, Panel, save_figure
from napari_holotomo.io.output import PathLike


def save_screening(
    path: PathLike,
    screening: Screening,
    task: str,
    measurements: Sequence[PathLike] = (),
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Write PNG and SVG, and the curve as CSV."""
    rates, losses, best = screening
    layers = Line(rates, losses, colour="#2fa4e7"), Marker(best, f"Suggested: {best:g}")
    return save_figure(
        path,
        [Panel(layers, "Learning rate", "Training loss, smoothed", x_log=True)],
        {"": {"learning_rate": rates, "loss": losses}},
        title=f"Learning rates for {task}",
        inputs={f"measurement {number}": file for number, file in enumerate(measurements, 1)},
        details={"task": task, "suggested": best},
        overwrite=overwrite,
    )
