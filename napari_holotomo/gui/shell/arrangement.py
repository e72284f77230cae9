"""Build, show, hide and order the docks, without freezing the window."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QTabBar

from napari_holotomo.gui.shell.dock_table import TAB_ORDER
from napari_holotomo.gui.shell.napari_window import PLUGIN, frame_of
from napari_holotomo.gui.shell.offers import suitable_docks
from napari_holotomo.gui.shell.workspace import Workspace

_FIRST_CELL_S = 2


class Arrangement:
    """Builds the front dock at once, and one more dock in each turn of the event loop."""

    def __init__(self, viewer: Any, workspace: Workspace, first_cell: Event) -> None:
        self._viewer, self._workspace, self._first_cell = viewer, workspace, first_cell
        self.is_arranging = False  # a dock that comes into sight meanwhile is not the user's choice
        self._has_gallery = False
        self._building = workspace.jobs.new()
        workspace.docks_wanted.connect(self.show_suitable_docks)
        workspace.front_changed.connect(self._place_gallery)

    def show_suitable_docks(self) -> None:
        """Show the docks that suit what is open, and hide the others."""
        workspace = self._workspace
        wanted = suitable_docks(workspace, self._built())
        front = workspace.front if workspace.front in wanted else wanted[0]
        with self._arranging():
            self._frame(front)
            for name in self._built():
                self._frame(name).setVisible(name in wanted)
            self.show(front)
            self._place_gallery(anew=True)
        if front != "Start":
            workspace.show(front)
        self._build_later([name for name in wanted if name not in self._built()])

    def show(self, name: str) -> None:
        frame = self._frame(name)
        frame.show()
        frame.lower()  # Qt does not turn to the tab of one that was raised while hidden
        frame.raise_()

    @property
    def any_open(self) -> bool:
        return bool(self._built()) or self._has("Gallery")

    def _build_later(self, names: list[str]) -> None:
        workspace = self._workspace
        coming = workspace.on_canvas == "Events" and workspace.events.channel is not None

        def build(_: object) -> None:
            self.tidy_tabs()
            if not names:
                return
            focused = QApplication.focusWidget()
            with self._arranging():
                self._frame(names[0])
                if workspace.front in self._built():
                    self.show(workspace.front)  # napari raises each new dock
            if focused is not None:
                focused.setFocus()
            self._build_later(names[1:])

        def wait(_: object) -> None:
            """Let the first cell be drawn before the hidden docks are built."""
            if coming:
                self._first_cell.wait(_FIRST_CELL_S)
                self._first_cell.set()

        self._building.start("Opening", wait, build)

    def tidy_tabs(self) -> None:
        """Put the tabs in their usual order, and widen the docks until all titles fit."""
        window, front = self._viewer.window._qt_window, self._workspace.front
        for bar in window.children():
            if not isinstance(bar, QTabBar) or not bar.isVisible():
                continue
            ours = [name for name in TAB_ORDER if name in _titles(bar)]
            with self._arranging():
                for place, name in enumerate(ours):
                    bar.moveTab(_titles(bar).index(name), place)
            needed = min(bar.sizeHint().width() + 4, window.width() * 2 // 5)
            if front in ours and bar.width() < needed:
                window.resizeDocks([self._frame(front)], [needed], Qt.Orientation.Horizontal)

    def _place_gallery(self, anew: bool = False) -> None:
        """Show the gallery while the canvas shows an event, and hide it otherwise."""
        wanted = self._workspace.on_canvas == "Events"
        if anew or wanted != self._has_gallery:
            self._has_gallery = wanted
            if wanted:
                self.show("Gallery")
            elif self._has("Gallery"):
                self._frame("Gallery").hide()

    @contextmanager
    def _arranging(self) -> Iterator[None]:
        before, self.is_arranging = self.is_arranging, True
        try:
            yield
        finally:
            self.is_arranging = before

    def _has(self, name: str) -> bool:
        return frame_of(self._viewer, name) is not None

    def _built(self) -> list[str]:
        return list(filter(self._has, TAB_ORDER))

    def _frame(self, name: str) -> Any:
        frame = frame_of(self._viewer, name)
        return frame or self._viewer.window.add_plugin_dock_widget(PLUGIN, name)[0]


def _titles(bar: QTabBar) -> list[str]:
    return [bar.tabText(index) for index in range(bar.count())]
