"""Connect one workspace to one napari window, for as long as the window is open."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtGui import QCloseEvent, QDropEvent, QResizeEvent
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_holotomo.core.imports import import_in_background
from napari_holotomo.events.experiment.file import SUFFIX as EXPERIMENT_SUFFIX
from napari_holotomo.gui.shell.arrangement import Arrangement
from napari_holotomo.gui.shell.canvas import Canvas
from napari_holotomo.gui.shell.dock_table import DOCKS, IMAGING_MODULES, module_of
from napari_holotomo.gui.shell.drops import dropped_paths
from napari_holotomo.gui.shell.late_imports import LateImports
from napari_holotomo.gui.shell.napari_window import unwrapped
from napari_holotomo.gui.shell.opening import open_paths, open_sample
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import confirm
from napari_holotomo.workflows.kinds.files import (
    COMPANION_SUFFIXES,
    MEASUREMENT_SUFFIXES,
    TABLE_SUFFIXES,
)

POLL_MS = 2000
_SETTLED_MS = 3000  # by then the first cell is drawn, and the other docks can load
_TURN_S = 0.01  # after this much posted work, the window may draw and take keys

_sessions: dict[int, "Session"] = {}


def session_of(viewer: Any) -> "Session":
    viewer = unwrapped(viewer)
    if id(viewer) not in _sessions:
        _sessions[id(viewer)] = Session(viewer)
    return _sessions[id(viewer)]


class Session(QObject):
    """Brings results to the main thread, keeps the layers up to date, and takes drops."""

    _posted = Signal()

    def __init__(self, viewer: Any) -> None:
        window = viewer.window._qt_window  # napari has no public way to its window
        super().__init__(window)
        self.viewer = viewer
        self._calls: deque[Callable[[], None]] = deque()
        self._turn = QTimer(self)
        self._turn.setSingleShot(True)
        self._turn.timeout.connect(self._deliver)
        self._posted.connect(self._ask_for_turn, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]
        self.workspace = workspace = Workspace(self.post)
        self.canvas = Canvas(viewer, workspace)
        self.imports = LateImports(workspace.jobs)
        self.docks = Arrangement(
            viewer, workspace, self.imports, self.canvas.events.wait_for_first_cell
        )
        timer = QTimer(self)
        timer.timeout.connect(lambda: self.post(workspace.poll))
        timer.start(POLL_MS)
        self._settled = QTimer(self)
        self._settled.timeout.connect(self._load_the_rest)
        self._settled.start(_SETTLED_MS)
        for child in window.centralWidget().findChildren(QWidget):
            if child.acceptDrops():
                child.installEventFilter(self)
        window.installEventFilter(self)
        key = id(viewer)

        def end(*_: object) -> None:
            workspace.close()
            _sessions.pop(key, None)

        self.destroyed.connect(end)

    def open(self, paths: Sequence[Path]) -> None:
        def open_now() -> None:
            open_paths(self.workspace, paths)
            self.docks.show_suitable_docks()

        is_light = all(path.suffix.lower() in (*MEASUREMENT_SUFFIXES, ".poly") for path in paths)
        self.imports.after(() if is_light else IMAGING_MODULES, open_now)

    def open_sample(self, name: str) -> None:
        open_sample(self.workspace, name)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QDropEvent) and event.type() == QEvent.Type.Drop:
            return self._take_drop(event)
        if isinstance(event, QResizeEvent) and isinstance(watched, QMainWindow):
            self.post(self.docks.fit_width)
        if isinstance(event, QCloseEvent) and isinstance(watched, QMainWindow):
            self.workspace.events.flush()
            # A script's viewer.close() removes the layers first, and must not meet a question.
            loss = (
                self.workspace.unsaved_work() if event.spontaneous() or self.viewer.layers else ""
            )
            if loss and not confirm(watched, f"{loss} Close anyway?"):
                event.ignore()
                return True
        return False

    def _load_the_rest(self) -> None:
        """Import what a later click may need, unless only one measurement is open.

        Each library makes garbage collections longer, and they would delay the labelling keys.
        """
        workspace = self.workspace
        # A running job may be importing the same libraries.
        if workspace.imaging or (len(workspace.events.samples) != 1 and not workspace.jobs.busy):
            self._settled.stop()
            docks = (module_of(dock.title) for dock in DOCKS)
            import_in_background(*IMAGING_MODULES, *docks, "matplotlib")  # for RI colours

    def _take_drop(self, event: QDropEvent) -> bool:
        """While a dock is open, take our files without napari's question about which reader."""
        paths = dropped_paths(event)
        if (
            not paths
            or event.modifiers() & Qt.KeyboardModifier.AltModifier  # napari's "let me choose"
            or not all(map(_is_ours, paths))
            or not self.docks.any_open
        ):
            return False
        event.acceptProposedAction()
        self.open(paths)
        return True

    def post(self, call: Callable[[], None]) -> None:
        """Run `call` on the main thread, soon."""
        with suppress(RuntimeError):  # the window has gone
            self._calls.append(call)
            self._posted.emit()

    def _ask_for_turn(self) -> None:
        if self._calls and not self._turn.isActive():
            self._turn.start(0)

    def _deliver(self) -> None:
        end = time.perf_counter() + _TURN_S
        while self._calls and hasattr(self.viewer.window, "_qt_window"):  # else it is closed
            call = self._calls.popleft()
            self._ask_for_turn()  # now, because the call may fail, or wait in a dialog
            call()
            if time.perf_counter() > end:
                return


def _is_ours(path: Path) -> bool:
    from napari_holotomo.io.recordings.recording import SUFFIXES  # slow to load

    suffix = path.suffix.lower()
    known = (
        *SUFFIXES,
        *MEASUREMENT_SUFFIXES,
        *COMPANION_SUFFIXES,
        *TABLE_SUFFIXES,
        EXPERIMENT_SUFFIX,
        ".txt",
        ".tcf",
    )
    return suffix in known or (path.is_dir() and suffix != ".zarr")
