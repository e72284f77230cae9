"""The Classify dock's other pages: doublets, and checks of a model and of the cells."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.gui.gates.avalanche_plot import AvalanchePlot
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, ask_to_save_as, button, enable, named_after
from napari_holotomo.gui.widgets.table import Table


class DoubletPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.classify
        self._plotted: object = None
        self.find_button = button("Find doublets", lambda: self._state.find_doublets(self._sort))
        self.find_button.setMinimumHeight(30)
        self.hint = Text()
        self.avalanches = AvalanchePlot(workspace.events.gates_edited)
        _stack(
            self,
            self.hint,
            self.find_button,
            Text("Bursts of cells", bold=True),
            self.avalanches,
        )

    def refresh(self) -> None:
        state = self._state
        self.hint.say(
            state.image_obstacle()
            or "A model that was trained on simulated cells scores doublets, and cells with a "
            "neighbour within 15 µm. The gallery shows the likeliest first. Nothing is removed: "
            "gate on the score to do that."
        )
        busy = "It is under way." if state.doublet_scoring.doing else ""
        enable(self.find_button, state.image_obstacle() or busy, "This needs no labels")
        if state.events.current is not self._plotted:
            self._plotted = state.events.current
            self.avalanches.show_events(state.events.current)

    def _sort(self, score: str) -> None:
        if self._workspace.front == "Classify":  # never under the eyes of one who is labelling
            self._workspace.queue.set_sort(score, descending=True)


class CheckPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.classify
        self.map_button = button("Make a map", lambda: self._state.make_map(self._show_map))
        self.check_button = button("Check the model", self._state.check_robustness)
        self.table, self.notes = Table(most_rows=12), Text()
        self.table.setToolTip(
            "AUC tells how well the scores keep the classes apart: 1 is perfect, and 0.5 is chance."
        )
        self.save_button = button("Save the table…", self._save)
        _stack(
            self,
            Text("Map of the cells", bold=True),
            Text("Cells that look alike lie together (t-SNE). Gate it to remove debris."),
            self.map_button,
            Text("Robustness", bold=True),
            Text("How the model fares with other brightness, speckle and fringes."),
            self.check_button,
            self.table,
            self.notes,
            self.save_button,
        )

    def refresh(self) -> None:
        state, busy = self._state, ("It is under way." if self._state.checking.doing else "")
        enable(self.map_button, state.image_obstacle() or busy, "This needs no labels")
        enable(self.check_button, state.model_obstacle() or busy, "On cells it did not train on")
        for widget in (self.table, self.save_button):
            widget.setVisible(state.table is not None)
        self.notes.say("" if state.table is None else " ".join(state.table.notes))
        if state.table is not None:
            texts = (each.texts() for each in state.table.rows)
            rows = [[name, accuracy, auc] for name, accuracy, _, auc in texts]
            if rows != self.table.rows:
                self.table.fill(rows, ["Images", "Accuracy [%]", "AUC"])
                self.table.fit_columns()

    def _show_map(self, x: str, y: str) -> None:
        self._workspace.gates.set_axes([Axis(x), Axis(y)])
        if self._workspace.front == "Classify":  # else the user is at work elsewhere
            self._workspace.open_dock("Gates")

    def _save(self) -> None:
        if (model := self._state.model_path) is not None:
            suggestion = named_after(model, " robustness.csv")
            if path := ask_to_save_as(self, "Save the table", suggestion, ".csv"):
                self._state.save_table(path)


def _stack(page: QWidget, *widgets: QWidget) -> None:
    layout = QVBoxLayout(page)
    layout.setContentsMargins(0, 4, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch(1)
