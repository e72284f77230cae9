"""Find our docks in napari's window. This module must import nothing heavy."""

from typing import Any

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


def remove_existing_dock(viewer: Any, title: str) -> None:
    """Call this while building a dock, so that the window never holds it twice."""
    if (frame := frame_of(viewer, title)) is not None:
        unwrapped(viewer).window.remove_dock_widget(frame)
