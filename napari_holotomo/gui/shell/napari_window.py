"""Find our docks in napari's window. This module must import nothing heavy."""

from typing import Any

from qtpy.QtCore import QObject, Qt

PLUGIN = "napari-holotomo"


def unwrapped(viewer: Any) -> Any:
    """The viewer itself. napari gives each dock a different proxy of it."""
    return getattr(viewer, "__wrapped__", viewer)


def frame_of(viewer: Any, title: str) -> Any:
    """The QDockWidget round a dock, or None if the dock has not been built."""
    docks = unwrapped(viewer).window.dock_widgets
    # napari's menu and its scripting interface give the same dock different names.
    names = (f"{title} ({plugin})" for plugin in (PLUGIN, "Holotomo"))
    return next((docks[name].parent() for name in names if name in docks), None)


class ShortTitle(QObject):
    """Shows a dock's title without the plugin's name. napari makes a new title bar on each move."""

    def __init__(self, frame: Any, title: str) -> None:
        super().__init__(frame)
        self._title = title
        frame.setWindowTitle(title)
        for signal in (frame.visibilityChanged, frame.topLevelChanged, frame.dockLocationChanged):
            signal.connect(self._write, Qt.ConnectionType.QueuedConnection)

    def _write(self) -> None:
        frame: Any = self.parent()
        frame.titleBarWidget().title.setText(self._title)


def remove_existing_dock(viewer: Any, title: str) -> None:
    """Call this while building a dock, so that the window never holds it twice."""
    if (frame := frame_of(viewer, title)) is not None:
        unwrapped(viewer).window.remove_dock_widget(frame)
