"""Files that are dropped on the window or on a dock. It imports nothing heavy."""

from pathlib import Path

from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QWidget


class DropTarget(QWidget):
    """A widget that takes local files, and hands them to `open_dropped`."""

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)

    def open_dropped(self, paths: list[Path]) -> None:
        raise NotImplementedError

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event is not None and dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event is not None and (paths := dropped_paths(event)):
            event.acceptProposedAction()
            self.open_dropped(paths)


def dropped_paths(event: QDropEvent) -> list[Path]:
    mime = event.mimeData()
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()] if mime else []
