"""Drop-down lists that mirror the workspace."""

from collections.abc import Callable, Sequence
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget

from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.widgets.basics import ignore_wheel, row


class Choice(QComboBox):
    """Calls `chosen(value)` only when the user picks. Long texts never widen the dock."""

    def __init__(self, tip: str, chosen: Callable[[Any], None]) -> None:
        super().__init__()
        self.options: list[tuple[str, Any]] = []
        self.setToolTip(tip)
        self.setMaxVisibleItems(20)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # else later keys would pick from it
        self.activated.connect(lambda index: chosen(self.options[index][1]))
        ignore_wheel(self)

    @property
    def value(self) -> Any:
        """The value of the selected option."""
        return self.options[self.currentIndex()][1]

    def offer(self, options: Sequence[tuple[str, Any]], value: Any) -> None:
        """Show `(text, value)` pairs, and select one by its value."""
        if list(options) != self.options:
            self.options = list(options)
            self.clear()
            self.addItems([text for text, _ in options])
            if (view := self.view()) is not None:
                view.setMinimumWidth(min(view.sizeHintForColumn(0) + 40, 500))
        self.setCurrentIndex(next((n for n, (_, v) in enumerate(options) if v == value), -1))


class GateChoice(Choice):
    def __init__(self, state: EventsState) -> None:
        super().__init__("The gate whose cells are shown and labelled", state.select_gate)
        self._state = state

    def refresh(self) -> None:
        options: list[tuple[str, str | None]] = [("All events", None)]
        if (events := self._state.current) is not None:
            for gate in events.gates:
                depth = len(events.gates.lineage(gate.id)) - 1
                options.append((f"{'   ' * depth}In {gate.label}", gate.id))
        self.offer(options, self._state.gate)


def named(name: str, *widgets: QWidget) -> QWidget:
    """A row with a short name, in line with others of its kind."""
    label = QLabel(name)
    label.setFixedWidth(64)
    return row(label, *widgets, stretch=1)
