"""Start the plugin without freezing the window: its libraries load on a thread.

napari imports this on the first drop, so it must import nothing heavy itself.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, Qt, QTimer

from napari_holotomo.core.imports import keep_libraries, start_imports
from napari_holotomo.gui.shell.dock_table import IMAGING_MODULES, MEASUREMENT_MODULES
from napari_holotomo.gui.shell.napari_window import unwrapped

if TYPE_CHECKING:
    from napari_holotomo.gui.shell.session import Session

_TICK_MS = 5


def starter_of(viewer: Any) -> "Starter":
    viewer = unwrapped(viewer)
    return viewer.window._qt_window.findChild(Starter) or Starter(viewer)


class Starter(QObject):
    """Queues the user's requests until the libraries have loaded.

    A single RT-DC measurement needs few of them, so it does not wait for the rest.
    """

    def __init__(self, viewer: Any) -> None:
        self._window = viewer.window._qt_window  # napari has no public way to its window
        super().__init__(self._window)
        self._viewer = viewer
        self._actions: list[Callable[[Session], object]] = []
        self._paths: list[Path] = []
        self._loading = start_imports(_load_basics)
        self._is_prepared = self._needs_imaging = self._has_imaging = False
        self._timer = QTimer(self)
        self._timer.setInterval(_TICK_MS)
        self._timer.timeout.connect(self._step)

    @property
    def busy(self) -> bool:
        return self._timer.isActive()

    def ask(self, action: Callable[["Session"], object]) -> None:
        self._needs_imaging = True
        self._actions.append(action)
        self._timer.start()

    def open(self, paths: Sequence[Path]) -> None:
        """napari hands over the files of one drop one by one. They are opened together."""
        if not self._paths:
            self._actions.append(self._open)
        self._paths += paths
        self._window.setCursor(Qt.CursorShape.BusyCursor)
        self._timer.start()

    def open_sample(self, name: str) -> None:
        self._window.setCursor(Qt.CursorShape.BusyCursor)
        self.ask(lambda session: session.open_sample(name))

    def _open(self, session: "Session") -> None:
        paths, self._paths = self._paths, []
        session.open(paths)

    def _step(self) -> None:
        if not self._actions or not hasattr(self._viewer.window, "_qt_window"):
            self._timer.stop()
            self._window.unsetCursor()
        elif self._loading.is_alive():
            return
        elif not self._has_imaging and (self._needs_imaging or not _is_measurement(self._paths)):
            self._has_imaging, self._is_prepared = True, False
            self._loading = start_imports(partial(_load, IMAGING_MODULES))
        elif not self._is_prepared:
            self._is_prepared = True
            self._prepare()
        else:
            action = self._actions.pop(0)
            from napari_holotomo.gui.shell.session import session_of

            action(session_of(self._viewer))

    def _prepare(self) -> None:
        """The first dock's groundwork, in a turn of its own so that neither pause is long."""
        from napari_holotomo.gui.shell.session import session_of
        from napari_holotomo.gui.widgets.plots import prepare_a_plot

        if all("stands_in_for" in layer.metadata for layer in self._viewer.layers):
            keep_libraries()
        workspace = session_of(self._viewer).workspace
        if self._has_imaging:
            workspace.add_imaging()
        prepare_a_plot()


def _is_measurement(paths: Sequence[Path]) -> bool:
    from napari_holotomo.workflows.kinds.files import MEASUREMENT_SUFFIXES

    return len(paths) == 1 and paths[0].suffix.lower() in MEASUREMENT_SUFFIXES


def _load_basics() -> None:
    _load(MEASUREMENT_MODULES)
    _load_units()


def _load(modules: Sequence[str]) -> None:
    with suppress(Exception):  # the main thread will meet it, and report it
        for name in modules:
            import_module(name)


def _load_units() -> None:
    """napari would read pint's definitions with the first layer, which takes half a second."""
    import pint

    def is_lazy() -> bool:
        return isinstance(pint.get_application_registry().get(), pint.LazyRegistry)

    if is_lazy():
        registry: Any = pint.UnitRegistry(on_redefinition="raise")  # as the lazy one would be
        if is_lazy():  # else a layer has come meanwhile, with units of that one
            pint.set_application_registry(registry)
