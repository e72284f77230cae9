"""Ask which of the tested comparisons go into the report."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from napari_holotomo.events.experiment.comparing import Question, population_name
from napari_holotomo.events.experiment.differential import share_titles
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.gui.widgets.basics import Text

_HINT = (
    "You have tested several things. Which go into the report? Its p-values are corrected for the "
    "number that you tick, so they can be larger than in the Compare tab. The report gives both."
)


class ReportDialog(QDialog):
    def __init__(self, parent: QWidget, study: Experiment, questions: Sequence[Question]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Comparisons in the report")
        self._questions, self.list = questions, QListWidget()
        self.list.setStyleSheet("QListView::indicator:unchecked { border: 1px solid gray; }")
        titles = study.titles | share_titles(study.ticked)
        self.items = []
        for question in questions:
            title = titles[question.feature] if question.feature else "The gate's share"
            where = population_name(study, question.gate)
            item = QListWidgetItem(f"{title}: {where}, against {question.reference}", self.list)
            item.setCheckState(Qt.CheckState.Checked)
            self.items.append(item)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        if (ok := buttons.button(kinds.Ok)) is not None:
            self.list.itemChanged.connect(lambda _: ok.setEnabled(bool(self.ticked)))
        layout = QVBoxLayout(self)
        for widget in (Text(_HINT), self.list, buttons):
            layout.addWidget(widget)
        self.setMinimumWidth(560)

    @property
    def ticked(self) -> list[Question]:
        pairs = zip(self._questions, self.items, strict=True)
        return [question for question, item in pairs if item.checkState() == Qt.CheckState.Checked]
