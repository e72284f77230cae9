"""The Classify dock: train on the labels, score, find doublets, and check the result."""

from typing import Any

from qtpy.QtWidgets import QTabBar

from napari_holotomo.gui.classify.check_panels import CheckPanel, DoubletPanel
from napari_holotomo.gui.classify.classifier_panel import ClassifierPanel
from napari_holotomo.gui.classify.count_panel import CountPanel
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import Text


class ClassifyDock(Dock):
    title = "Classify"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.state = state = workspace.classify
        self.classifier = ClassifierPanel(workspace)
        self.doublets, self.checks = DoubletPanel(workspace), CheckPanel(workspace)
        self.counts = CountPanel(workspace)
        self._pages = self.classifier, self.doublets, self.checks, self.counts
        # Each page has its own status, so that cancelling a map never ends a training.
        self._jobs = (
            (state.training, state.loading, state.scoring, state.saving),
            (state.doublet_scoring,),
            (state.checking, state.saving),
            (state.counting, state.saving),
        )
        self.name, self.tabs = Text(bold=True), QTabBar()
        self.body.addWidget(self.name)
        self.body.addWidget(self.tabs)
        for name, page in zip(
            ("Classifier", "Doublets", "Check", "Count"), self._pages, strict=True
        ):
            self.tabs.addTab(name)
            self.body.addWidget(page, 1)
        self.tabs.currentChanged.connect(lambda _: self._refresh())

        events = workspace.events
        self.listen(state.loading.changed, self._show_model)
        for signal in (
            state.changed,
            events.labels_changed,
            events.features_changed,
            events.population_changed,
        ):
            self.listen(signal, self._refresh)
        self.watch(self._refresh, *dict.fromkeys(job for jobs in self._jobs for job in jobs))
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self._refresh()

    def _show_model(self) -> None:
        if self.state.loading.doing:  # it may have been dropped anywhere
            self.tabs.setCurrentIndex(0)

    def _refresh(self) -> None:
        chosen = self.tabs.currentIndex()
        self.name.say(self.workspace.events.name)
        self.status.watch(*self._jobs[chosen])
        self.status.refresh()
        for index, page in enumerate(self._pages):
            page.setVisible(index == chosen)
        if self.is_shown:
            self._pages[chosen].refresh()
