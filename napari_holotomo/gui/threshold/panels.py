"""The Threshold dock's goal and its outcome."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtGui import QValidator
from qtpy.QtWidgets import (
    QDoubleSpinBox,
    QGridLayout,
    QLabel,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.units import parse_signed_number
from napari_holotomo.cytometry.threshold import Sort
from napari_holotomo.events.thresholds import number_text
from napari_holotomo.figures.threshold_plot import COLOURS, percent_text
from napari_holotomo.gui.threshold.state import ThresholdState
from napari_holotomo.gui.widgets.basics import ignore_wheel
from napari_holotomo.io.tables.text import split_number

FIELD_WIDTH = 90
_TIPS = {
    "concentration": "Concentration, or purity, is the targets' share of the selected cells.",
    "yield": "Yield is the share of all targets that is selected.",
}


class PercentBox(QDoubleSpinBox):
    """Shows a percentage and reports a fraction, once it has been typed."""

    def __init__(self, changed: Callable[[float], None], decimals: int, margin: float = 0) -> None:
        super().__init__()
        self.setDecimals(decimals)
        self.setRange(margin, 100 - margin)
        self.setSuffix("%")
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setFixedWidth(FIELD_WIDTH)
        self.valueChanged.connect(lambda percent: changed(percent / 100))
        ignore_wheel(self)

    def show_fraction(self, fraction: float) -> None:
        if round(100 * fraction, self.decimals()) != self.value() and not self._being_typed():
            self.blockSignals(True)
            self.setValue(100 * fraction)
            self.blockSignals(False)

    def textFromValue(self, value: float) -> str:
        return f"{value:.{self.decimals()}f}".rstrip("0").rstrip(".")

    def valueFromText(self, text: str | None) -> float:
        number = split_number((text or "").strip())
        return self.value() if number is None else number[0]

    def validate(self, text: str | None, position: int) -> tuple:
        """A decimal point and a decimal comma both count, whatever the computer's language."""
        number, states = split_number((text or "").strip()), QValidator.State
        valid = number is not None and self.minimum() <= number[0] <= self.maximum()
        return states.Acceptable if valid else states.Intermediate, text, position

    def _being_typed(self) -> bool:
        field = self.lineEdit()
        return field is not None and self.hasFocus() and field.isModified()


class GoalPanel(QWidget):
    """Three ways to set the threshold. Editing the field of one selects it."""

    def __init__(self, state: ThresholdState) -> None:
        super().__init__()
        self._state = state
        self.min_yield = PercentBox(lambda v: state.aim(kind="yield", min_yield=v), 2)
        self.min_concentration = PercentBox(
            lambda v: state.aim(kind="concentration", min_concentration=v), 2
        )
        self.value = QLineEdit()
        self.value.setFixedWidth(FIELD_WIDTH)
        self.value.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.value.setToolTip("Type a threshold, or drag it in either plot")
        self.value.editingFinished.connect(self._typed)
        self.kinds = {}
        layout = _grid(self)
        for line, (kind, text, field) in enumerate(
            (
                ("yield", "Purest with a yield of at least", self.min_yield),
                ("concentration", "Best yield at a concentration of", self.min_concentration),
                ("fixed", "", self.value),
            )
        ):
            self.kinds[kind] = choice = QRadioButton(text)
            choice.setToolTip(_TIPS.get(kind, self.value.toolTip()))
            choice.clicked.connect(lambda _=False, kind=kind: self._choose(kind))
            layout.addWidget(choice, line, 0)
            layout.addWidget(field, line, 1)
        layout.setColumnStretch(0, 1)

    def refresh(self) -> None:
        state = self._state
        self.kinds[state.goal.kind].setChecked(True)
        self.min_yield.show_fraction(state.goal.min_yield)
        self.min_concentration.show_fraction(state.goal.min_concentration)
        if state.assessment is not None and state.sort is not None:
            side = "below" if state.assessment.curve.low else "above"
            self.kinds["fixed"].setText(f"Threshold: select scores {side}")
            if not (self.value.isModified() and self.value.hasFocus()):
                self.value.setText(number_text(state.sort.threshold))
                self.value.setCursorPosition(0)

    def _choose(self, kind: str) -> None:
        if self._state.sort is not None:
            self._state.aim(kind=kind, value=self._state.sort.threshold)

    def _typed(self) -> None:
        if not self.value.isModified():
            return
        self.value.setModified(False)
        try:
            value, problem = parse_signed_number(self.value.text(), "threshold", "0.67"), ""
        except HolotomoError as error:
            problem = str(error)
        else:
            self._state.aim(kind="fixed", value=value)
        self._state.saving.fail(problem)
        self.refresh()


class OutcomePanel(QWidget):
    """Concentration and yield beside the confusion matrix. Its colours are the plots' legend."""

    def __init__(self) -> None:
        super().__init__()
        self.concentration, self.yield_ = QLabel(), QLabel()
        self.counts = [QLabel() for _ in range(4)]
        layout = _grid(self)
        for line, (name, value) in enumerate(
            (("concentration", self.concentration), ("yield", self.yield_))
        ):
            value.setStyleSheet("font-weight: bold;")
            value.setToolTip("The brackets give the 95% confidence interval.")
            legend = _legend("━", name)
            legend.setToolTip(_TIPS[name])
            layout.addWidget(legend, line, 0)
            layout.addWidget(value, line, 1, 1, 2, Qt.AlignmentFlag.AlignRight)
        for place, text in enumerate(("Selected", "Rejected"), 1):
            layout.addWidget(QLabel(text), 2, place, Qt.AlignmentFlag.AlignRight)
        for line, name in enumerate(("targets", "others")):
            layout.addWidget(_legend("■", name), 3 + line, 0)
            for place in (0, 1):
                count = self.counts[2 * line + place]
                layout.addWidget(count, 3 + line, 1 + place, Qt.AlignmentFlag.AlignRight)
        for place in range(3):
            layout.setColumnStretch(place, 1)

    def show_sort(self, sort: Sort, holds_here: bool) -> None:
        """The counts may be of another measurement's cells, which say nothing about this one."""
        for label, value, interval in (
            (self.concentration, sort.concentration, sort.concentration_interval),
            (self.yield_, sort.yield_, sort.yield_interval),
        ):
            label.setText(percent_text(value, interval) if holds_here else "not known")
        counts = (
            sort.true_positives,
            sort.false_negatives,
            sort.false_positives,
            sort.true_negatives,
        )
        for label, count in zip(self.counts, counts, strict=True):
            label.setText(f"{count:,}")


def _legend(mark: str, name: str) -> QLabel:
    return QLabel(f"<span style='color: {COLOURS[name]}'>{mark}</span> {name.title()}")


def _grid(parent: QWidget) -> QGridLayout:
    layout = QGridLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(4)
    layout.setVerticalSpacing(2)
    return layout
