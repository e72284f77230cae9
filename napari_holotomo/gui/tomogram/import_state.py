"""Another instrument's tomogram: what its file states, what the user adds, and its cells."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.units import parse_length_um, parse_optics
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.tomogram.state import Volume
from napari_holotomo.io.recordings.fingerprint import files_fingerprint
from napari_holotomo.io.volumes.reader import open_volume
from napari_holotomo.workflows.volumes import Scene, measure_volumes, read_scene

FIELDS = ("pixel size", "slice spacing", "medium index")


@dataclass(frozen=True)
class Header:
    stated: dict[str, float | None]  # by the names in FIELDS
    time_points: int


class ImportState:
    """Hands one cell at a time to the tomogram's state."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._tomogram, self._holograms = workspace.tomogram, workspace.holograms
        self.reading, self.saving = workspace.jobs.new(), workspace.jobs.new_save()
        self.path: Path | None = None
        self.header: Header | None = None
        self.scene: Scene | None = None
        self.typed: dict[str, str] = {}
        self.cell = self.time_point = 0
        self._holograms.closed.connect(self.close)
        self._tomogram.arrived.connect(self._leave_for_another)

    @property
    def missing(self) -> list[str]:
        stated = self.header.stated if self.header else {}
        return [name for name, value in stated.items() if not (value or self.typed.get(name))]

    def open(self, path: Path) -> None:
        def work(progress: Progress) -> Header:
            with open_volume(path) as stack:
                z_um, y_um, x_um = stack.sides_um
                values = (y_um and x_um, z_um, stack.optics.medium_index)
                return Header(dict(zip(FIELDS, values, strict=True)), stack.time_points)

        def done(header: Header) -> None:
            self.header = header
            self._read()

        self.close()
        self.path = path
        self.reading.start("Opening", work, done)
        self.changed.emit()

    def close(self) -> None:
        self.path = self.header = self.scene = self.saving.saved = None
        self.typed, self.cell, self.time_point = {}, 0, 0
        self.reading.cancel()
        self.changed.emit()

    def set_typed(self, typed: dict[str, str]) -> None:
        typed = {name: text.strip() for name, text in typed.items() if text.strip()}
        if typed != self.typed:
            self.typed = typed
            self._read()

    def set_time_point(self, time_point: int) -> None:
        if time_point != self.time_point:
            self.time_point = time_point
            self._read()

    def show_cell(self, number: int) -> None:
        path, scene = self.path, self.scene
        if path is None or scene is None or self.header is None:
            return
        self.cell = number
        self._tomogram.discard()
        self.reading.cancel()
        # The name keeps each cell's saved results apart, and the key its brush strokes.
        time = f" time {self.time_point}" if self.header.time_points > 1 else ""
        cell = f" cell {number}" if len(scene.cells) > 1 else ""
        named = path.with_stem(path.stem + time + cell)

        def work(progress: Progress) -> Volume:
            key = files_fingerprint([path]) + time + cell
            return Volume(scene.tomogram(scene.cells[number]), named, {"tomogram": path}, key)

        if not scene.cells:
            self.reading.fail("This tomogram shows no cell: nothing stands out from the medium.")
        elif not scene.cells[number].touches:
            self.reading.start("Opening", work, self._tomogram.take)
        self.changed.emit()

    def save_table(self, output: Path) -> None:
        if (path := self.path) is None:
            return
        optics, spacing_um = self._given()
        options: dict[str, Any] = {"slice_spacing_um": spacing_um, "overwrite": True}
        options["alpha_ml_per_g"] = self._holograms.alpha_ml_per_g
        self.saving.save(output, lambda _: measure_volumes([path], output, optics, **options))

    def _given(self) -> tuple[Optics, float | None]:
        pixel, spacing, medium = map(self.typed.get, FIELDS)
        optics = parse_optics(pixel_size=pixel, medium_index=medium)
        return optics, parse_length_um(spacing, "slice spacing") if spacing else None

    def _read(self) -> None:
        path, time_point = self.path, self.time_point
        self.scene = self.saving.saved = None
        self._tomogram.discard()
        self.reading.cancel()
        self.changed.emit()
        try:
            given = self._given()
        except HolotomoError as error:
            self.reading.fail(str(error))
            return
        if path is None or self.missing:
            return

        def work(progress: Progress) -> tuple[Scene, int]:
            with open_volume(path) as stack, about(path):
                scene = read_scene(stack, *given, time_point)
            return scene, next((n for n, cell in enumerate(scene.cells) if not cell.touches), 0)

        def done(result: tuple[Scene, int]) -> None:
            self.scene, first = result
            self.show_cell(first)

        self.reading.start("Finding the cells", work, done)

    def _leave_for_another(self) -> None:
        volume = self._tomogram.volume
        if volume is not None and volume.inputs.get("tomogram") != self.path:
            self.close()
