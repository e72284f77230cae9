"""The offer to import the labels that DCTag has stored in the open file."""

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, enable, row
from napari_holotomo.gui.widgets.choice import Choice

if TYPE_CHECKING:
    from napari_holotomo.events.exchange.importing import DctagLabels


class DctagOffer(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state, self._labelling = workspace.events, workspace.labelling
        self._looking = workspace.jobs.new()
        self._events: Events | None = None
        self._found: list[DctagLabels] = []
        self.feature = Choice("The feature that holds the labels", lambda _: None)
        self.import_button = button("Import", self._import, "As a task of its own")
        self.hide_button = button(
            "Hide", self._dismiss, "You can still import them later, under “Import and export”"
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 6)
        layout.setSpacing(4)
        layout.addWidget(Text("This file holds labels of the kind that DCTag writes."))
        layout.addWidget(row(self.feature, self.import_button, self.hide_button))

    def refresh(self) -> None:
        if (events := self._state.current) is not self._events:
            self._events, self._found = events, []
            self._looking.cancel()
            if events is not None and events.kind == "rtdc":
                self._looking.start("Looking for labels", partial(_find, events), self._take)
        hidden = self._state.recall("dctag-hidden", [])
        options = [
            (f"{each.feature}: {each.yes:,} yes, {each.no:,} no", each)
            for each in self._found
            if each.feature not in hidden
        ]
        if options != self.feature.options:
            self.feature.offer(options, options[0][1] if options else None)
        self.setVisible(bool(options) and self._labelling.opinion is None)
        enable(self.import_button, self._labelling.import_export.doing, "As a task of its own")

    def _take(self, found: list["DctagLabels"]) -> None:
        self._found = found
        self._labelling.changed.emit()

    def _dismiss(self) -> None:
        hidden = {*self._state.recall("dctag-hidden", []), *(f.feature for f in self._found)}
        self._state.remember("dctag-hidden", sorted(hidden))
        self.refresh()

    def _import(self) -> None:
        from napari_holotomo.events.exchange.importing import import_labels

        if (events := self._events) is None:
            return
        found, left = self.feature.value, self._found

        def work(progress: Progress) -> object:
            report = import_labels(events, found.task, events.path, found.feature)
            left.remove(found)
            return report

        self._labelling.exchange("Importing", work, found.task)


def _find(events: Events, progress: Progress) -> list["DctagLabels"]:
    from napari_holotomo.events.exchange.importing import find_dctag_labels

    return find_dctag_labels(events)
