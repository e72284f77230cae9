"""The smaller parts of the Gates dock: axes, exact limits, comparison and Young's modulus."""

from dataclasses import replace
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QHeaderView,
    QLabel,
    QLineEdit,
    QWidget,
)

from napari_holotomo.cytometry.density import Axis
from napari_holotomo.events.plots import COLOURS, names_of
from napari_holotomo.gui.gates.state import GatesState
from napari_holotomo.gui.gates.tree import COLUMNS, cells_of, unmeasured_footnote
from napari_holotomo.gui.widgets.basics import Text, button, confirm, enable, ignore_wheel, tooltip
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.io.tables.text import split_number


class _Panel(QWidget):
    def __init__(self, state: GatesState) -> None:
        super().__init__()
        self.state = state
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(0, 0, 0, 0)
        self.grid.setSpacing(4)

    def number_in(self, field: QLineEdit) -> float | None:
        """What was typed, with a decimal point or comma; or None, and a message."""
        number = split_number(field.text().strip())
        if number is None or number[1]:
            self.state.editing.fail(f"“{field.text()}” is not a number. Type one, such as 23.5.")
            return None
        return number[0]


def _menu() -> QComboBox:
    menu = QComboBox()
    menu.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    menu.setMaxVisibleItems(24)
    ignore_wheel(menu)
    return menu


class AxesPanel(_Panel):
    """A feature and a scale for each axis. With no y, the plot is a histogram."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.menus, self.logs = (_menu(), _menu()), (QCheckBox("log"), QCheckBox("log"))
        self._listed: list[tuple[str, str]] = []
        for line, (menu, log) in enumerate(zip(self.menus, self.logs, strict=True)):
            for column, widget in enumerate((QLabel("xy"[line]), menu, log)):
                self.grid.addWidget(widget, line, column)
            menu.activated.connect(self._chosen)
            log.clicked.connect(self._chosen)
        self.grid.setColumnStretch(1, 1)

    def refresh(self) -> None:
        events, axes = self.state.events.current, self.state.axes
        listed = [] if events is None else [(events.title_of(f), f) for f in events.features]
        if listed != self._listed:
            self._listed = listed
            for menu, first in zip(
                self.menus, ([], [("Histogram and box plots", "")]), strict=True
            ):
                menu.clear()
                for title, feature in (*first, *sorted(listed, key=lambda pair: pair[0].lower())):
                    menu.addItem(title, feature)
        for n, (menu, log) in enumerate(zip(self.menus, self.logs, strict=True)):
            axis = axes[n] if n < len(axes) else Axis("")
            menu.setCurrentIndex(menu.findData(axis.feature))
            log.setChecked(axis.log)
            log.setEnabled(bool(axis.feature))

    def _chosen(self) -> None:
        before = {(axis.feature, axis.scale): axis for axis in self.state.axes}  # with their zoom
        wanted = zip(self.menus, self.logs, strict=True)
        pairs = [
            (menu.currentData(), "log" if log.isChecked() else "linear") for menu, log in wanted
        ]
        self.state.set_axes([before.get(pair, Axis(*pair)) for pair in pairs if pair[0]])


class LimitsPanel(_Panel):
    """The selected rectangle's, range's or threshold's limits, to be typed."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.titles = Text(), Text()
        self.fields = {(end, side): QLineEdit() for side in (0, 1) for end in (0, 1)}
        for side, title in enumerate(self.titles):
            self.grid.addWidget(title, side, 0)
        for (end, side), field in self.fields.items():
            field.setFixedWidth(80)
            field.setToolTip(("From", "To")[end])
            field.editingFinished.connect(self._typed)
            self.grid.addWidget(field, side, end + 1)
        self.grid.setColumnStretch(0, 1)

    def refresh(self) -> None:
        gate, events = self.state.selected, self.state.events.current
        self.setVisible(gate is not None and gate.shape != "polygon")
        if gate is None or events is None or gate.shape == "polygon":
            return
        for side, title in enumerate(self.titles):
            title.say(events.title_of(gate.features[side]) if side < len(gate.features) else "")
        for (end, side), field in self.fields.items():
            field.setVisible(used := end < len(gate.points) and side < len(gate.features))
            field.setText(f"{gate.points[end][side]:.6g}" if used else "")

    def _typed(self) -> None:
        for (end, side), field in self.fields.items():
            if field.isModified() and (gate := self.state.selected) is not None:
                field.setModified(False)
                if (number := self.number_in(field)) is not None:
                    points = [list(point) for point in gate.points]
                    points[end][side] = number
                    self.state.put(replace(gate, points=tuple(map(tuple, points))))


class ComparePanel(_Panel):
    """The selected gate, applied to every open measurement."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.switch = QCheckBox("Compare measurements")
        self.switch.setToolTip("Lines enclose the densest 50% and 90% of each one's events")
        self.switch.clicked.connect(lambda on: state.set_options(state.isoelastics, on))
        self.copy_button = button("Copy gate to all", self._copy)
        self.table, self.footnote = Table(6), Text()
        self.grid.addWidget(self.switch, 0, 0)
        self.grid.addWidget(self.copy_button, 0, 1)
        self.grid.addWidget(self.table, 1, 0, 1, 2)
        self.grid.addWidget(self.footnote, 2, 0, 1, 2)

    def refresh(self) -> None:
        state = self.state
        self.setVisible(len(state.events.measurements) > 1)
        self.switch.setChecked(state.comparing)
        self.table.setVisible(state.comparing)
        tip = "Store the selected gate with every open measurement"
        enable(self.copy_button, "" if state.selected else "Select a gate first", tip)
        compared = state.picture.compared if state.picture else []
        self.footnote.say(unmeasured_footnote((each.name, each.statistics) for each in compared))
        if not compared:
            self.table.blank()
            return
        rows = [[f"● {each.name}", *cells_of(each.statistics)] for each in compared]
        self.table.fill(rows, ["File", *COLUMNS][: len(rows[0])])
        if (header := self.table.horizontalHeader()) is not None:
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for number, each in enumerate(compared):
            if (item := self.table.item(number, 0)) is not None:
                item.setTextAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
                item.setForeground(QColor(COLOURS[number % len(COLOURS)]))
                item.setToolTip(tooltip(each.statistics.problem or str(each.events.path)))

    def _copy(self) -> None:
        names = ", ".join(names_of(self.state.differing_copies()))
        if not names or confirm(self, f"This gate is different in {names}. Replace it there?"):
            self.state.copy_to_all()


class ElasticityPanel(_Panel):
    """What Young's modulus needs, where the file does not say it or says it wrongly."""

    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.about = Text()
        self.medium, self.temperature = _menu(), QLineEdit()
        self.temperature.setPlaceholderText("as measured")
        self.apply_button = button("Apply", self._apply)
        self.lines = QCheckBox("Isoelasticity lines")
        self.lines.setToolTip("On plots of deformation against area or volume")
        self.lines.clicked.connect(lambda on: state.set_options(on, state.comparing))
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
