"""The base class of the docks: scrolling, the status line, the theme, and closing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QDockWidget, QSizePolicy, QVBoxLayout, QWidget

from napari_holotomo.gui.shell.dock_table import NOT_BLIND
from napari_holotomo.gui.shell.drops import DropTarget
from napari_holotomo.gui.shell.jobs import Job
from napari_holotomo.gui.shell.napari_window import ShortTitle, remove_existing_dock
from napari_holotomo.gui.shell.session import session_of
from napari_holotomo.gui.widgets.basics import DOCK_WIDTH, Text, scrolling
from napari_holotomo.gui.widgets.status import StatusLine

_BLIND = (
    "This is hidden during a second opinion, because it can show other people's answers or the "
    "sample's condition. Press Finish in the Label dock to see it again."
)


class Dock(DropTarget):
    """A scrolling column, `body`, above a `status` line that always stays in sight.

    A dock only shows the workspace and passes on what the user does. It keeps no results, so
    closing it loses nothing and stops nothing.
    """

    title = ""  # as in napari.yaml
    can_be_front = True  # False for one that serves the others

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        remove_existing_dock(napari_viewer, self.title)
        self.is_shown = False  # not hidden, closed or behind another tab
        self.session = session_of(napari_viewer)
        self.workspace = self.session.workspace
        self._connections: list[tuple[Any, Callable[..., None]]] = []
        self._delayed: dict[Callable[[], None], None] = {}
        self._slots: set[Callable[[], None]] = set()

        self.status = StatusLine()
        layout = QVBoxLayout(self)
        self.scroll_area, self.body = scrolling(layout)
        layout.addWidget(self.status)  # below, so that a message pushes no form down
        self.setMinimumWidth(DOCK_WIDTH)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.destroyed.connect(_disconnector(self._connections))
        self.listen(self.workspace.front_changed, self._on_front_changed)
        if self.title in NOT_BLIND:
            self.blind = Text(bold=True)
            self.blind.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self.blind.setMargin(24)
            layout.insertWidget(0, self.blind, 1)
            for signal in (
                self.workspace.labelling.changed,
                self.workspace.events.measurement_changed,
            ):
                self.listen(signal, self._follow_opinion)

    @property
    def in_front(self) -> bool:
        return self.is_shown and self.workspace.front == self.title

    def on_visibility_changed(self) -> None:
        """Called when `is_shown` or `in_front` may have changed."""

    def listen(self, signal: Any, slot: Callable[[], None]) -> None:
        """Call `slot` now, and on each psygnal or napari `signal` until the dock is closed.

        A slot that listens to several signals is called now for the first of them only. A hidden
        dock delays the signals that every labelling key sends, until it is shown.
        """

        def when_shown() -> None:
            if self.is_shown:
                slot()
            else:
                self._delayed[slot] = None

        events = self.workspace.events
        heard = when_shown if signal in (events.event_changed, events.labels_changed) else slot
        signal.connect(heard)
        self._connections.append((signal, heard))
        if slot not in self._slots:
            self._slots.add(slot)
            slot()

    def watch(self, refresh: Callable[[], None], *jobs: Job) -> None:
        """Report on these jobs in the status line, and call `refresh` as they start and end."""
        self.status.watch(*jobs)
        self._slots -= {self.status.refresh, refresh}
        for job in jobs:
            self.listen(job.changed, self.status.refresh)
            self.listen(job.changed, refresh)

    def follow_theme(self) -> None:
        """Pass the theme to each child that has a `set_theme`. Call it once all are added."""
        self.listen(self.session.viewer.events.theme, self._apply_theme)

    def open_dropped(self, paths: list[Path]) -> None:
        self.session.open(paths)

    def event(self, event: QEvent | None) -> bool:
        # napari never calls closeEvent: it takes the widget out of its frame.
        if event is not None and event.type() == QEvent.Type.ParentChange:
            frame = self.parent()
            if frame is None:
                self._on_visibility(False)
                _disconnector(self._connections)()
                self.deleteLater()
            elif isinstance(frame, QDockWidget):
                ShortTitle(frame, self.title)
                frame.visibilityChanged.connect(self._on_visibility)
        elif event is not None and event.type() == QEvent.Type.Show:
            docks = self.session.docks
            if self.can_be_front and not docks.is_arranging and not event.spontaneous():
                self.session.post(partial(docks.follow_user, self.title))
        elif event is not None and event.type() == QEvent.Type.MouseButtonPress:
            self._on_visibility(True)  # for docks that the user has put side by side
        return super().event(event)

    def _on_visibility(self, visible: bool) -> None:
        if not self._connections:
            return
        self.is_shown = visible
        while visible and self._delayed:
            self._delayed.popitem()[0]()
        if visible and self.can_be_front and not self.session.docks.is_arranging:
            self.workspace.show(self.title)
        self.on_visibility_changed()

    def _follow_opinion(self) -> None:
        is_blind = self.workspace.labelling.opinion is not None
        self.scroll_area.setHidden(is_blind)
        self.blind.say(_BLIND if is_blind else "")

    def _on_front_changed(self) -> None:
        if self.parentWidget() is not None:
            self.on_visibility_changed()

    def _apply_theme(self) -> None:
        theme = get_theme(self.session.viewer.theme)
        for child in self.findChildren(QWidget):
            if hasattr(child, "set_theme"):
                child.set_theme(theme)


def _disconnector(connections: list[tuple[Any, Callable[..., None]]]) -> Callable[..., None]:
    def disconnect(*_: object) -> None:
        while connections:
            signal, slot = connections.pop()
            signal.disconnect(slot)

    return disconnect
