"""The CAN dock: compare the network with the classical method, and train one."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QTabBar

from napari_holotomo.gui.can.compare_panel import ComparePanel
from napari_holotomo.gui.can.compare_state import CompareState
from napari_holotomo.gui.can.train_panel import TrainPanel
from napari_holotomo.gui.can.training_state import TrainingState
from napari_holotomo.gui.holograms.method_panel import MODEL_TIP
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import column
from napari_holotomo.gui.widgets.file_row import FileRow


class CanDock(Dock):
    title = "CAN"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._method = method = workspace.holograms.method
        compare = workspace.state_of(CompareState)
        training = workspace.state_of(TrainingState)

        self.model = FileRow("Model", MODEL_TIP, method.set_model)
        self.compare, self.train = ComparePanel(workspace), TrainPanel(workspace)
        # Not a QTabWidget, in which each page is as tall as the tallest.
        self.tabs = QTabBar()
        self._pages = column(self.model, self.compare), self.train
        # Each tab has its own status, so that cancelling a comparison never ends a training.
        self._jobs = (method.choosing, compare.making, compare.comparing), (training.running,)
        self.body.addWidget(self.tabs)
        for name, page in zip(("Compare", "Train"), self._pages, strict=True):
            self.tabs.addTab(name)
            self.body.addWidget(page, 1)
        self.tabs.currentChanged.connect(lambda _: self.on_visibility_changed())

        self.listen(workspace.comparison_wanted, lambda: self.tabs.setCurrentIndex(0))
        for signal in (compare.changed, workspace.holograms.changed, workspace.flow.changed):
            self.listen(signal, self._refresh)
        self.listen(training.changed, self._refresh)
        self.watch(self._refresh, *self._jobs[0], *self._jobs[1])
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self.workspace.state_of(CompareState).want(self.is_shown and self.tabs.currentIndex() == 0)
        self._refresh()

    def open_dropped(self, paths: list[Path]) -> None:
        if self.tabs.currentIndex() == 1:
            self.workspace.state_of(TrainingState).choose(paths)
        else:
            super().open_dropped(paths)

    def _refresh(self) -> None:
        self.status.watch(*self._jobs[self.tabs.currentIndex()])
        self.status.refresh()
        for index, page in enumerate(self._pages):
            page.setVisible(index == self.tabs.currentIndex())
        if self.is_shown:
            self.model.show_file(self._method.model_path, "bundled", self._method.model_path)
            (self.compare, self.train)[self.tabs.currentIndex()].refresh()
