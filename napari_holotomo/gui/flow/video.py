"""The open flow video, and the results that belong to it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.gui.flow.cell_list import CellList, usual_folder
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.workflows.resuming import frames_are_in_place
from napari_holotomo.workflows.stamps import fingerprint_of, frame_marks, has_followed


@dataclass(eq=False)
class Video:
    """`outdated` has the results folders that were made before its frames changed."""

    recording: Recording
    fingerprint: str
    marks: list[str]
    outdated: set[Path] = field(default_factory=set)

    @classmethod
    def of(cls, recording: Recording) -> "Video":
        return cls(recording, fingerprint_of(recording), frame_marks(recording))

    def owns(self, cells: CellList) -> bool:
        """Whether these cells come from this video, and their tracks still fit its frames."""
        if cells.record.get("settings", {}).get("recording") == self.fingerprint:
            return True
        with suppress(HolotomoError):
            return has_followed(cells.record, self.marks) and (
                self.recording.has_grown() or frames_are_in_place(self.recording, cells.folder)
            )
        return False

    def cells_in(self, folder: Path) -> CellList:
        """The folder's cells if they are from this video, or else an empty list."""
        with suppress(HolotomoError):
            cells = CellList.read(folder)
            if cells.record.get("flow") and self.owns(cells):
                return cells
            if (source := cells.video()) and source.resolve() == self.recording.path.resolve():
                self.outdated.add(folder)
        return CellList(folder)

    def find_cells(self, opened: Iterable[CellList | None]) -> CellList:
        """Its cells among the `opened` ones or in a usual folder, or else an empty list."""
        stored = [
            self.cells_in(usual_folder(self.recording.path, in_3d)) for in_3d in (True, False)
        ]
        own = (cells for cells in (*opened, *stored) if cells and cells.record and self.owns(cells))
        return next(own, stored[0])
