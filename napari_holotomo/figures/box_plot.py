"""A histogram's box plots saved as PNG and SVG, with their numbers as CSV."""

import textwrap
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.boxes import Box
from napari_holotomo.events.plots import COLOURS, Picture
from napari_holotomo.figures import drawing
from napari_holotomo.io.output import PathLike


@dataclass(frozen=True)
class _Boxes:
    boxes: list[tuple[str, Box]]
    name: str = ""

    def draw(self, axes: Any) -> None:
        for place, (_, box) in enumerate(self.boxes):
            if not box.count:
                continue
            numbers = {"q1": box.lower_quartile, "med": box.median, "q3": box.upper_quartile}
            numbers |= {"whislo": box.lower_whisker, "whishi": box.upper_whisker}
            axes.bxp(
                [numbers | {"fliers": box.outliers}],
                [place],
                widths=0.5,
                patch_artist=True,
                manage_ticks=False,
                boxprops={"facecolor": (COLOURS[place % len(COLOURS)], 0.5)},
                medianprops={"color": "black"},
                flierprops={"markersize": 2},
            )
        width = max(8, 54 // len(self.boxes))
        names = [
            f"{textwrap.fill(drawing.plain_text(name), width)}\nn = {box.count:,}"
            for name, box in self.boxes
        ]
        axes.set_xticks(range(len(names)), names)
        axes.set_xlim(-0.6, len(names) - 0.4)


def save_box_plot(
    path: PathLike, picture: Picture, *, overwrite: bool = False, progress: Progress = no_progress
) -> list[Path]:
    """One box for each compared measurement, of its events in the selected gate."""
    axis, boxes = picture.axes[0], picture.boxes
    gate = " / ".join(gate.label for gate in picture.selected) or "All events"
    table: dict[str, list[Any]] = {
        "measurement": [name for name, _ in boxes],
        "gate": [gate] * len(boxes),
        "feature": [axis.feature] * len(boxes),
    }
    for name in (field.name for field in fields(Box) if field.name != "outliers"):
        table[name] = [getattr(box, name) for _, box in boxes]
    layers: list[Any] = [_Boxes(boxes)]
    others = {f"compared {n}": each.events.path for n, each in enumerate(picture.compared, 1)}
    return drawing.save_figure(
        path,
        [drawing.Panel(layers, y_title=picture.events.title_of(axis.feature), y_log=axis.log)],
        {"": table},
        title=gate,
        caption="Median, quartiles, and whiskers within 1.5 box lengths.",
        inputs={"measurement": picture.events.path, **others},
        details={"axes": picture.axes, "gates": [gate.to_json() for gate in picture.selected]},
        overwrite=overwrite,
        progress=progress,
    )
