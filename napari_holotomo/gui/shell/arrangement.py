"""Lay out the window: the samples at the left, the cell in the middle, one stage at the right."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_holotomo.core.imports import collector_paused, import_in_turn
from napari_holotomo.gui.shell.dock_table import TAB_ORDER, module_of, stage_of
from napari_holotomo.gui.shell.late_imports import LateImports
from napari_holotomo.gui.shell.napari_window import PLUGIN, frame_of
from napari_holotomo.gui.shell.offers import offers, suitable_docks
from napari_holotomo.gui.shell.stage_bar import StageBar, stage_bar_of
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import DOCK_WIDTH
from napari_holotomo.gui.widgets.plots import prepare_a_plot

_CANVAS_SHARE = 0.23  # of the window's width, beside a wide stage
_SAMPLES_PX = 290


class Arrangement:
    """Builds the front dock at once, and the others one by one, once the first cell is drawn."""

    def __init__(
        self,
        viewer: Any,
        workspace: Workspace,
        imports: LateImports,
        wait_for_first_cell: Callable[[], None],
    ) -> None:
        self._viewer, self._workspace, self._imports = viewer, workspace, imports
        self._wait_for_first_cell = wait_for_first_cell
        self._window = viewer.window._qt_window
        self.is_arranging = False  # a dock that comes into sight meanwhile is not the user's choice
        self.shown = "Start"  # the dock at the right
        self._front = workspace.front
        self._bar: StageBar | None = None
        self._has_gallery = self._is_wide = False
        self._building = workspace.jobs.new()
        self._unbuilt: list[str] = []  # in the order of building
        workspace.docks_wanted.connect(self.show_suitable_docks)
        workspace.front_changed.connect(self._follow_front)
        workspace.events.event_changed.connect(self._name_view)
        workspace.events.samples_changed.connect(self._name_view)
        workspace.events.labels_changed.connect(self._name_view)  # a second opinion hides names
        workspace.imaging_added.connect(self._follow_imaging)
        self._show_docks_added_again()

    def show_suitable_docks(self) -> None:
        """Show the front dock if it suits what is open, and offer the others that do."""
        workspace = self._workspace
        wanted = suitable_docks(workspace, self._built())
        front = workspace.front if workspace.front in wanted else wanted[0]
        self.show(front)
        self._unbuilt = ["Samples", *wanted] if workspace.events.samples else wanted
        self._place_gallery(anew=True)
        if front != "Start":
            workspace.show(front)
        self._build_later()

    def show(self, name: str) -> None:
        """Show a dock. A stage's dock takes the place of the one before it."""
        with self._arranging():
            frame = self._frame(name)
            frame.show()
            frame.lower()  # Qt does not turn to the tab of one that was raised while hidden
            frame.raise_()
            if name not in TAB_ORDER:
                return
            for other in map(self._frame, self._built()):
                if other is not frame and not other.isFloating():
                    other.hide()
        self.shown = name
        self._offer_stages()
        self._name_view()
        if stage_of(name).is_wide != self._is_wide:
            self._is_wide = not self._is_wide
            self._set_width(DOCK_WIDTH)
        self.fit_width()

    def follow_user(self, name: str) -> None:
        """A dock has come into sight, perhaps from napari's menu."""
        if self._has(name) and not self._frame(name).isHidden():
            self.show(name)
            self._workspace.show(name)

    def fit_width(self) -> None:
        """Give a wide stage all that the samples and a small view of the cell leave."""
        if self._is_wide:
            left = self._window.centralWidget().x()
            self._set_width(round(self._window.width() * (1 - _CANVAS_SHARE)) - left)

    @property
    def any_open(self) -> bool:
        return bool(self._built()) or self._has("Gallery")

    def _show_docks_added_again(self) -> None:
        """napari gives a script the dock that is there already, but would leave it hidden."""
        add = self._viewer.window.add_plugin_dock_widget

        @wraps(add)
        def add_and_show(*arguments: Any, **options: Any) -> Any:
            frame, dock = add(*arguments, **options)
            for name in (*TAB_ORDER, "Gallery", "Samples"):
                if frame is frame_of(self._viewer, name) and not self.is_arranging:
                    self.show(name)
                    if name in TAB_ORDER[1:]:
                        self._workspace.show(name)
            return frame, dock

        self._viewer.window.add_plugin_dock_widget = add_and_show

    def _set_width(self, width: int) -> None:
        if self._has(self.shown):
            self._window.resizeDocks([self._frame(self.shown)], [width], Qt.Orientation.Horizontal)

    def _follow_front(self) -> None:
        front = self._workspace.front
        if front != self._front and self._has(front):
            self.show(front)
        self._front = front
        self._place_gallery()
        self._name_view()

    def _choose(self, name: str) -> None:
        if name == "Start":
            self.show(name)
        else:
            self._imports.after([module_of(name)], partial(self._workspace.open_dock, name))

    def _offer_stages(self) -> None:
        if self._bar is None:
            self._bar = stage_bar_of(self._viewer)
            self._bar.chosen.connect(self._choose)
        self._bar.offer(offers(self._workspace), self.shown)

    def _follow_imaging(self) -> None:
        self._workspace.tomogram.arrived.connect(self._name_view)
        self._workspace.holograms.opened.connect(self._name_view)

    def _name_view(self) -> None:
        if self._bar is not None:
            self._bar.name.say(self._workspace.shown_name)

    def _build_later(self) -> None:
        workspace = self._workspace
        shows_image = workspace.on_canvas == "Events" and not workspace.in_3d
        is_coming = shows_image and workspace.events.channel is not None
        self._unbuilt = [name for name in self._unbuilt if not self._has(name)]
        modules = [module_of(name) for name in self._unbuilt[:1]]

        def wait(_: object) -> None:
            if is_coming:
                self._wait_for_first_cell()
            for module in modules:
                import_in_turn(module)

        self._building.start("Opening", wait, lambda _: self._build_one())

    def _build_one(self) -> None:
        """Build the next dock, or a plot for it. The last plots are for docks that come later."""
        self.fit_width()
        name = self._unbuilt[0] if self._unbuilt else None
        focused = QApplication.focusWidget() or self._window.focusWidget()  # if it is not active
        if name is None:
            if self._workspace.events.opening.doing or not prepare_a_plot():
                return
        elif name == "Samples":
            self._place_samples()
        elif name == "Gallery":
            self.show(name)
        elif not prepare_a_plot() and not self._has(name):
            self._build_hidden(name)
        if focused is not None:
            focused.setFocus()
        self._build_later()

    def _build_hidden(self, name: str) -> None:
        """napari shows each new dock, and a wide one would leave the one before it as wide."""
        before = frame_of(self._viewer, self.shown)
        width = DOCK_WIDTH if before is None else before.width()
        with self._arranging():
            self._frame(name).hide()
        if before is not None:
            self.show(self.shown)
            if stage_of(name).is_wide and not self._is_wide:
                self._set_width(width)

    def _place_samples(self) -> None:
        """The sample list shares its room with the layer list."""
        layer_list = self._viewer.window._qt_viewer.dockLayerList
        with self._arranging():
            frame = self._frame("Samples")
            if self._window.dockWidgetArea(layer_list) == self._window.dockWidgetArea(frame):
                self._window.tabifyDockWidget(layer_list, frame)
        self.show("Samples")
        self._window.resizeDocks([frame], [_SAMPLES_PX], Qt.Orientation.Horizontal)

    def _place_gallery(self, anew: bool = False) -> None:
        """Show the gallery while the canvas shows an event, and hide it otherwise."""
        wanted = self._workspace.on_canvas == "Events"
        if anew or wanted != self._has_gallery:
            self._has_gallery = wanted
            self._unbuilt = [name for name in self._unbuilt if name != "Gallery"]
            if wanted and self._has("Gallery"):
                self.show("Gallery")
            elif wanted:  # after the sample list, which takes some of its width
                self._unbuilt.insert(self._unbuilt.count("Samples"), "Gallery")
                self._build_later()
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
        if frame := frame_of(self._viewer, name):
            return frame
        with collector_paused():  # a dock's many new objects would start a search for garbage
            return self._viewer.window.add_plugin_dock_widget(PLUGIN, name)[0]
