"""The plots side by side, each with its title and its notes."""

import html
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QFrame, QGridLayout, QToolButton, QVBoxLayout, QWidget

from napari_holotomo.gui.gates.canvas import GateCanvas
from napari_holotomo.gui.gates.marks import legend_of
from napari_holotomo.gui.gates.plot_state import PlotState
from napari_holotomo.gui.gates.state import GatesState
from napari_holotomo.gui.widgets.basics import Line, Text, row
from napari_holotomo.gui.widgets.plots import BLUE

_MOST_COLUMNS = 3


class PlotCard(QFrame):
    def __init__(self, state: GatesState, own: PlotState) -> None:
        super().__init__()
        self._state, self._own = state, own
        self.title, self.notes, self.problem = Line(bold=True), Line(lines=3), Text()
        self.notes.setTextFormat(Qt.TextFormat.RichText)
        self.canvas = GateCanvas(state, own)
        self.close_button = QToolButton()
        self.close_button.setText("×")
        self.close_button.setToolTip("Remove this plot. Its gates stay.")
        self.close_button.setFixedSize(18, 18)
        self.close_button.clicked.connect(partial(state.remove_plot, own))
        self.notes.setStyleSheet("font-size: 11px;")
        self.problem.setAlignment(Qt.AlignmentFlag.AlignCenter)
        over = QVBoxLayout(self.canvas.viewport())
        over.setContentsMargins(50, 0, 16, 30)
        over.addWidget(self.problem)
        self.problem.setStyleSheet("background: transparent;")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 3, 4, 0)
        layout.setSpacing(0)
        layout.addWidget(row(self.title, self.close_button))
        layout.addWidget(self.canvas, 1)
        layout.addWidget(self.notes)

    def mousePressEvent(self, event: Any) -> None:
        self._state.activate(self._own)

    def resizeEvent(self, event: Any) -> None:
        self._fit_notes()

    def _fit_notes(self) -> None:
        """In a narrow card a legend needs more lines. It may take a third of the height."""
        self.notes.setMinimumHeight(0)  # or Qt would answer with at least the last height
        needed = min(self.notes.heightForWidth(self.notes.width()), self.height() // 3)
        self.notes.setMinimumHeight(max(needed, self.notes.sizeHint().height()))

    def refresh(self) -> None:
        picture, several = self._own.picture, len(self._state.plots) > 1
        self.canvas.refresh()
        self.title.say(picture.title if picture else "")
        lines = []
        if picture is not None:
            lines = [
                legend_of(picture),
                "Grey lines join cells of equal stiffness." if picture.isoelastics else "",
                html.escape(f"{picture.unseen} {picture.explanation}".strip()),
            ]
        self.notes.say("<br>".join(filter(None, lines)))
        self.notes.setToolTip(f"<qt>{self.notes.said}</qt>" if self.notes.said else "")
        self._fit_notes()
        self.problem.say(self._own.problem or self._own.drawing.error)
        self.close_button.setVisible(several)
        border = BLUE if several and self._own is self._state.active else "transparent"
        if (style := f"PlotCard {{ border: 1px solid {border}; }}") != self.styleSheet():
            self.setStyleSheet(style)


class PlotGrid(QWidget):
    """`tool` is the shape that the next clicks draw, on whichever plot they are made."""

    tool_changed = Signal()

    def __init__(self, state: GatesState) -> None:
        super().__init__()
        self._state, self._theme = state, None
        self.tool = ""
        self.cards: dict[PlotState, PlotCard] = {}
        self._order: list[PlotState] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)

    def use(self, tool: str) -> None:
        self.tool = tool
        for own, card in self.cards.items():
            card.canvas.use(tool if tool == "range" or own.plot.y else "")
            if tool and own is self._state.active:
                card.canvas.setFocus()
        self.tool_changed.emit()

    def set_theme(self, theme: Any) -> None:
        self._theme = theme

    def refresh(self) -> None:
        if (plots := self._state.plots) != self._order:
            self._order = list(plots)
            self._arrange()
        for card in self.cards.values():
            card.refresh()

    def refresh_view(self) -> None:
        for card in self.cards.values():
            card.canvas.refresh_view()

    def refresh_event(self) -> None:
        for card in self.cards.values():
            card.canvas.refresh_event()

    def _arrange(self) -> None:
        for own, card in list(self.cards.items()):
            self._grid.removeWidget(card)
            if own not in self._order:
                card.hide()
                self.cards.pop(own).deleteLater()
        rows = max(1, -(-len(self._order) // _MOST_COLUMNS))
        columns = -(-len(self._order) // rows)
        for number, own in enumerate(self._order):
            if own not in self.cards:
                self.cards[own] = card = PlotCard(self._state, own)
                card.canvas.tool_ended.connect(partial(self.use, ""))
                if self._theme is not None:
                    card.canvas.set_theme(self._theme)
            self._grid.addWidget(self.cards[own], *divmod(number, columns))
        for number in range(_MOST_COLUMNS):
            self._grid.setColumnStretch(number, int(number < columns))
            self._grid.setRowStretch(number, int(number < rows))
        self.use("")
