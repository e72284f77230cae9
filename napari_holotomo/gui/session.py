"""What ties one workspace to one napari window, for as long as the window lives."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QCloseEvent, QDropEvent
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_holotomo.gui.hologram_layers import HologramLayers
from napari_holotomo.gui.state.workspace import Workspace
from napari_holotomo.gui.tomogram_layers import TomogramLayers
from napari_holotomo.gui.widgets.basics import confirm
from napari_holotomo.io.recording import SUFFIXES

PLUGIN = "napari-holotomo"
HOLOGRAM_DOCKS = ("Holograms", "Tomogram")
EVENT_DOCKS: tuple[str, ...] = (
    # shown while a measurement is open, in this order
    "Gates",
    "Threshold",
)
DOCKS = (*HOLOGRAM_DOCKS, *EVENT_DOCKS)

_sessions: dict[int, "Session"] = {}


def session_of(viewer: Any) -> "Session":
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari gives each dock its own proxy
    if id(viewer) not in _sessions:
        _sessions[id(viewer)] = Session(viewer)
    return _sessions[id(viewer)]


class Session(QObject):
    """Brings results to the main thread, keeps the layers up to date, and takes drops."""

    _posted = Signal(object)

    def __init__(self, viewer: Any) -> None:
        window = viewer.window._qt_window  # napari has no public way to its window
        super().__init__(window)
        self.viewer = viewer
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]
        self.workspace = workspace = Workspace(self.post)
        self.hologram_layers = HologramLayers(viewer, workspace)
        self.tomogram_layers = TomogramLayers(viewer, workspace)
        for child in window.centralWidget().findChildren(QWidget):
            if child.acceptDrops():
                child.installEventFilter(self)
        window.installEventFilter(self)
        key = id(viewer)

        def end(*_: object) -> None:
            workspace.close()
            _sessions.pop(key, None)

        self.destroyed.connect(end)

    def show_docks(self) -> None:
        front = self.workspace.front
        frames = {
            name: self.viewer.window.add_plugin_dock_widget(PLUGIN, name)[0] for name in DOCKS
        }
        for frame in frames.values():
            frame.show()
        frames[front].raise_()
        self.workspace.show(front)

    def open(self, paths: Sequence[Path]) -> None:
        self.show_docks()
        self.workspace.open(paths)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QDropEvent) and event.type() == QEvent.Type.Drop:
            return self._take_drop(event)
        if isinstance(event, QCloseEvent) and isinstance(watched, QMainWindow):
            # A script's viewer.close() removes the layers first, and must not meet a question.
            loss = self.workspace.at_stake() if event.spontaneous() or self.viewer.layers else ""
            if loss and not confirm(watched, f"{loss} Close anyway?"):
                event.ignore()
                return True
        return False

    def _take_drop(self, event: QDropEvent) -> bool:
        """While a dock is open, take our files without napari's question about which reader."""
        paths = dropped_paths(event)
        if (
            not paths
            or event.modifiers() & Qt.KeyboardModifier.AltModifier  # napari's "let me choose"
            or not all(map(_is_ours, paths))
            or not any(PLUGIN in name for name in self.viewer.window.dock_widgets)
        ):
            return False
        event.acceptProposedAction()
        self.open(paths)
        return True

    def post(self, call: Callable[[], None]) -> None:
        """Run `call` on the main thread, soon."""
        with suppress(RuntimeError):  # the window has gone
            self._posted.emit(call)

    def _deliver(self, call: Callable[[], None]) -> None:
        if hasattr(self.viewer.window, "_qt_window"):  # else closed, and about to be deleted
            call()


def dropped_paths(event: QDropEvent) -> list[Path]:
    mime = event.mimeData()
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()] if mime else []


def _is_ours(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in (*SUFFIXES, ".txt") or (path.is_dir() and suffix != ".zarr")
