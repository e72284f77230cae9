"""The Classify dock's page for the differential count of the ticked samples."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QVBoxLayout, QWidget

from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, ask_to_save_as, button, enable, named_after
from napari_holotomo.gui.widgets.choice import GateChoice, named
from napari_holotomo.gui.widgets.table import Table


class CountPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state = workspace.classify
        self._shown: object = None
        self.hint, self.notes, self.table = Text(), Text(), Table(most_rows=6, grows=True)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.gate = GateChoice(workspace.events)
        self.count_button = button("Count the classes", self._state.count_classes)
        self.count_button.setMinimumHeight(30)
        self.save_button = button("Save table…", self._save, "With each sample's number of cells")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(4)
        cells = named("Cells", self.gate)
        for widget in (self.hint, cells, self.count_button, self.table, self.notes):
            layout.addWidget(widget, 1000 * (widget is self.table))
        layout.addWidget(self.save_button)
        layout.addStretch(1)

    def refresh(self) -> None:
        state, found = self._state, self._state.differential
        self.hint.say(
            state.model_obstacle()
            or "Each class's share of every ticked sample, corrected for the mistakes that the "
            "model is known to make. To test a difference, choose a share in Compare."
        )
        self.gate.refresh()
        busy = "It is under way." if state.counting.doing else ""
        enable(self.count_button, state.model_obstacle() or busy, "Score the samples, and count")
        for widget in (self.table, self.save_button):
            widget.setVisible(found is not None)
        self.notes.say(" ".join(found.notes) if found else "")
        if found is not None and found is not self._shown:
            headings, rows = found.text()
            self.table.fill([row[:3] for row in rows], headings[:3])  # no room for the cells
            if header := self.table.horizontalHeader():
                header.setSectionResizeMode(2, QHeaderView.ResizeMode.ResizeToContents)
        self._shown = found

    def _save(self) -> None:
        if (model := self._state.model_path) is not None:
            suggestion = named_after(model, " counts.csv")
            if path := ask_to_save_as(self, "Save the table", suggestion, ".csv"):
                self._state.save_counts(path)
