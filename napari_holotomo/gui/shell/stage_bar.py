"""The bar above the window: the stages of the work, and the name of what is shown.

The Start dock builds it before the libraries load, so it must import nothing heavy.
"""

from collections.abc import Collection
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QPushButton, QSizePolicy, QTabBar, QToolBar

from napari_holotomo.gui.shell.dock_table import DOCKS, STAGES, stage_of
from napari_holotomo.gui.shell.napari_window import unwrapped
from napari_holotomo.gui.widgets.basics import Line, ignore_wheel

_PURPOSES = {dock.title: dock.purpose for dock in DOCKS}
_PAGE_TITLES = {"CAN": "Neural network (CAN)"}  # where a dock's title says too little
_STYLE = """
QToolBar { border: none; spacing: 14px; padding: 2px 6px; }
QTabBar::tab { background: transparent; border: none; border-bottom: 3px solid transparent;
    padding: 4px 12px; }
QTabBar::tab:selected { border-bottom-color: #3d8fd6; }
QTabBar::tab:hover:!selected { border-bottom-color: #808080; }
QTabBar::tab:disabled { color: #808080; }
QTabBar#stages { font-weight: bold; }
QTabBar#pages::tab { padding: 4px 8px; }
"""


def stage_bar_of(viewer: Any) -> "StageBar":
    window = unwrapped(viewer).window
    return window._qt_window.findChild(StageBar) or StageBar(window)


class StageBar(QToolBar):
    """Stages never move. One that has nothing to work on is greyed, and says what it needs."""

    chosen = Signal(str)  # a dock's title

    def __init__(self, window: Any) -> None:
        super().__init__("Holotomo stages")
        self.offered: list[str] = []
        self._last_pages: dict[str, str] = {}  # by stage
        self.stages, self.pages = _tab_bar("stages"), _tab_bar("pages")
        for stage in STAGES:
            self.stages.addTab(stage.title)
        self.stages.tabBarClicked.connect(self._choose_stage)
        self.pages.tabBarClicked.connect(self._choose_page)
        self.name = _ElidedLine(bold=True)
        self.name.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.name.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._layer_docks = window._qt_viewer.dockLayerControls, window._qt_viewer.dockLayerList
        self.layers_button = QPushButton("Layer controls")
        self.layers_button.setToolTip("Show or hide napari's contrast, colours and layer list")
        self.layers_button.setCheckable(True)
        self.layers_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.layers_button.setChecked(not self._layer_docks[0].isHidden())
        self.layers_button.clicked.connect(self.show_layer_controls)
        self._layer_docks[0].visibilityChanged.connect(self.layers_button.setChecked)
        self.addWidget(self.stages)
        self.addSeparator()
        for widget in (self.pages, self.name, self.layers_button):
            self.addWidget(widget)
        self.setObjectName("holotomo stages")
        self.setMovable(False)
        self.setStyleSheet(_STYLE)
        if (action := self.toggleViewAction()) is not None:
            action.setVisible(False)  # nothing else leads from stage to stage
        window._qt_window.addToolBar(self)
        self.offer((), "Start")

    def offer(self, docks: Collection[str], shown: str) -> None:
        """Let the user choose among these docks, and mark the one that is `shown`."""
        available = {"Start", shown, *docks}
        self.offered = [dock for stage in STAGES for dock in stage.docks if dock in available]
        current = stage_of(shown)
        self._last_pages[current.title] = shown
        for index, stage in enumerate(STAGES):
            enabled = not available.isdisjoint(stage.docks)
            self.stages.setTabEnabled(index, enabled)
            self.stages.setTabToolTip(index, stage.purpose if enabled else stage.needs)
        self.stages.setCurrentIndex(STAGES.index(current))
        pages = [dock for dock in current.docks if dock in available and len(current.docks) > 1]
        if pages != [self.pages.tabData(index) for index in range(self.pages.count())]:
            while self.pages.count():
                self.pages.removeTab(0)
            for dock in pages:
                index = self.pages.addTab(_PAGE_TITLES.get(dock, dock))
                self.pages.setTabData(index, dock)
                self.pages.setTabToolTip(index, _PURPOSES[dock])
        if pages:
            self.pages.setCurrentIndex(pages.index(shown))

    def show_layer_controls(self, shown: bool) -> None:
        self.layers_button.setChecked(shown)
        for dock in self._layer_docks:
            dock.setVisible(shown)

    def _choose_stage(self, index: int) -> None:
        if index >= 0 and self.stages.isTabEnabled(index):
            pages = [dock for dock in STAGES[index].docks if dock in self.offered]
            last = self._last_pages.get(STAGES[index].title)
            self.chosen.emit(last if last in pages else pages[0])

    def _choose_page(self, index: int) -> None:
        if index >= 0:
            self.chosen.emit(self.pages.tabData(index))


class _ElidedLine(Line):
    """Shortens its text in the middle, as names differ at either end."""

    def say(self, text: str) -> None:
        super().say(text)
        self.resizeEvent(None)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        middle, width = Qt.TextElideMode.ElideMiddle, self.contentsRect().width() - 4
        self.setText(self.fontMetrics().elidedText(self.said, middle, width))


def _tab_bar(name: str) -> QTabBar:
    bar = QTabBar()
    bar.setObjectName(name)
    bar.setDrawBase(False)
    bar.setExpanding(False)
    bar.setUsesScrollButtons(False)
    bar.setElideMode(Qt.TextElideMode.ElideNone)
    bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrow keys belong to the cells
    ignore_wheel(bar)
    return bar
