"""The smaller parts of the Gates dock: a gate's exact limits, formulas and Young's modulus."""

from dataclasses import replace
from typing import Any

from qtpy.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLabel, QLineEdit, QWidget

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.units import parse_signed_number
from napari_holotomo.cytometry.formulas import FORMULA_HELP
from napari_holotomo.gui.gates.state import GatesState
from napari_holotomo.gui.widgets.basics import Line, Text, button, ignore_wheel


class Panel(QWidget):
    def __init__(self, state: GatesState) -> None:
        super().__init__()
        self.state = state
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(0, 0, 0, 0)
        self.grid.setSpacing(4)

    def number_in(self, field: QLineEdit) -> float | None:
        """What was typed, with a decimal point or comma; or None, and a message."""
        try:
            return parse_signed_number(field.text(), "value", "23.5")
        except HolotomoError as error:
            self.state.editing.fail(str(error))
            return None


def menu(letters: int = 0) -> QComboBox:
    """A menu whose width does not depend on its entries."""
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(letters)
    box.setMaxVisibleItems(24)
    ignore_wheel(box)
    return box


class LimitsPanel(Panel):
    """The selected rectangle's, range's or threshold's limits, to be typed."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.titles = Line(), Line()
        self.fields = {(end, side): QLineEdit() for side in (0, 1) for end in (0, 1)}
        for side, title in enumerate(self.titles):
            self.grid.addWidget(title, side, 0)
        for (end, side), field in self.fields.items():
            field.setFixedWidth(84)
            field.setToolTip(f"Where the selected gate {('begins', 'ends')[end]}")
            field.editingFinished.connect(self._typed)
            self.grid.addWidget(field, side, end + 1)
        self.grid.setColumnStretch(0, 1)

    def refresh(self) -> None:
        gate, events = self.state.selected, self.state.events.current
        if gate is None or events is None or gate.shape == "polygon":
            self.hide()
            return
        self.show()
        for side, title in enumerate(self.titles):
            title.say(events.title_of(gate.features[side]) if side < len(gate.features) else "")
        for (end, side), field in self.fields.items():
            field.setVisible(used := end < len(gate.points) and side < len(gate.features))
            if not field.isModified():  # keep what is being typed
                field.setText(f"{gate.points[end][side]:.6g}" if used else "")
                field.setCursorPosition(0)

    def _typed(self) -> None:
        for (end, side), field in self.fields.items():
            if field.isModified() and (gate := self.state.selected) is not None:
                field.setModified(False)
                if (number := self.number_in(field)) is not None:
                    points = [list(point) for point in gate.points]
                    points[end][side] = number
                    self.state.put(replace(gate, points=tuple(map(tuple, points))))


class FormulaPanel(Panel):
    """Defines a feature by a formula, in all samples."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.name, self.formula, self.features = menu(), QLineEdit(), menu()
        self.name.setEditable(True)
        self.name.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.name.activated.connect(lambda: self.formula.setText(self.name.currentData()))
        self.formula.setPlaceholderText("area_um / size_x^2")
        self.formula.returnPressed.connect(lambda: self._define(self.formula.text()))
        self.features.activated.connect(self._insert)
        self.features.setToolTip("Put a feature's name into the formula")
        self.apply_button = button("Define and plot", lambda: self._define(self.formula.text()))
        self.delete_button = button(
            "Delete", lambda: self._define(None), "Delete the feature of this name"
        )
        self.message = Line(lines=3)
        fields = ("Name", self.name), ("Formula", self.formula), ("Insert", self.features)
        for line, (label, field) in enumerate(fields):
            self.grid.addWidget(QLabel(label), line, 0)
            self.grid.addWidget(field, line, 1, 1, 2)
        self.grid.addWidget(self.message, 3, 0, 1, 3)
        self.grid.addWidget(self.delete_button, 4, 1)
        self.grid.addWidget(self.apply_button, 4, 2)

    def refresh(self) -> None:
        experiment = self.state.events.experiment
        for box in (self.name, self.features):
            box.clear()
        for name, formula in experiment.formulas.items():
            self.name.addItem(name, formula)
        self.name.setCurrentIndex(-1)
        self.formula.clear()
        self.features.addItem("A feature…", "")
        for name, title in sorted(experiment.titles.items(), key=lambda pair: pair[1].lower()):
            self.features.addItem(title, name if name.isidentifier() else f"[{name}]")
        self.delete_button.setEnabled(bool(experiment.formulas))
        self.message.say(FORMULA_HELP)

    def _insert(self) -> None:
        self.formula.insert(self.features.currentData())
        self.features.setCurrentIndex(0)
        self.formula.setFocus()

    def _define(self, formula: str | None) -> None:
        try:
            self.state.define(self.name.currentText(), formula)
        except HolotomoError as error:
            self.message.say(str(error))
        else:
            if (dialog := self.parentWidget()) is not None:
                dialog.hide()


class ElasticityPanel(Panel):
    """What Young's modulus needs, where the file does not say it or says it wrongly."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.about = Text()
        self.medium, self.temperature = menu(), QLineEdit()
        self.temperature.setPlaceholderText("as measured")
        self.apply_button = button(
            "Apply", self._apply, "Calculate Young's modulus from these values"
        )
        self.lines = QCheckBox("Isoelasticity lines")
        self.lines.setToolTip(
            "Lines of equal stiffness, on plots of deformation against area or volume"
        )
        self.lines.clicked.connect(state.show_isoelastics)
        self._shown: Any = None
        self.grid.addWidget(self.about, 0, 0, 1, 2)
        for line, (label, field) in enumerate(
            (("Medium", self.medium), ("Temperature (°C)", self.temperature)), 1
        ):
            self.grid.addWidget(QLabel(label), line, 0)
            self.grid.addWidget(field, line, 1)
        self.grid.addWidget(self.lines, 3, 0)
        self.grid.addWidget(self.apply_button, 3, 1)

    def refresh(self) -> None:
        events = self.state.events.current
        self.lines.setChecked(self.state.isoelastics)
        used = getattr(events, "elasticity", None)
        if events is None or used is None or used is self._shown:  # keep what is being typed
            return
        from napari_holotomo.events.elasticity import MEDIA  # loads dclab

        self._shown = used
        self.medium.clear()
        self.medium.addItems(list(dict.fromkeys(filter(None, [*MEDIA, used["medium"]]))))
        self.medium.setCurrentIndex(self.medium.findText(used["medium"] or ""))
        self.temperature.setText(
            "" if used["temperature_c"] is None else f"{used['temperature_c']:g}"
        )
        if used["stored"]:
            self.about.say("The file stores Young's modulus. Apply calculates it again.")
        elif "emodulus" in events:
            self.about.say("Young's modulus is among the features, from these values.")
        else:
            self.about.say("Give the medium and its temperature to get Young's modulus.")

    def _apply(self) -> None:
        if not self.medium.currentText():
            self.state.editing.fail("Choose the medium that the cells were measured in.")
        elif not self.temperature.text().strip():
            self.state.set_elasticity(self.medium.currentText(), None)
        elif (temperature_c := self.number_in(self.temperature)) is not None:
            self.state.set_elasticity(self.medium.currentText(), temperature_c)
