"""A read-only table of results, which can be copied into a spreadsheet."""

import re
from collections.abc import Mapping, Sequence

from qtpy.QtCore import QSignalBlocker, QSize, Qt
from qtpy.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from napari_holotomo.gui.widgets.basics import tooltip
from napari_holotomo.io.tables.writer import as_text

ROW_HEIGHT = 19


class Table(QTableWidget):
    """As tall as its rows, up to `most_rows`. One that `grows` also takes any spare height."""

    def __init__(self, most_rows: int, grows: bool = False) -> None:
        super().__init__()
        self._most_rows, self._grows = most_rows, grows
        self.header: list[str] = []
        self.rows: list[list[str]] = []
        self._columns = QHeaderView(Qt.Orientation.Horizontal, self)
        self._columns.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self._columns.setMinimumSectionSize(20)
        self.setHorizontalHeader(self._columns)
        lines = QHeaderView(Qt.Orientation.Vertical, self)
        lines.setMinimumSectionSize(ROW_HEIGHT)
        lines.setDefaultSectionSize(ROW_HEIGHT)
        self.setVerticalHeader(lines)
        lines.hide()
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QHeaderView::section { padding: 1px; }")

    def fill(self, rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> None:
        self.header, self.rows = list(header), [list(row) for row in rows]
        self.setRowCount(len(rows))
        self.setColumnCount(len(rows[0]) if rows else len(header))
        self.setHorizontalHeaderLabels(header)
        self._columns.setVisible(bool(header))
        for r, row in enumerate(rows):
            for c, text in enumerate(row):
                item = QTableWidgetItem(text)
                if header:
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                self.setItem(r, c, item)
        top = self._columns.sizeHint().height() if header else 0
        self.setMinimumHeight(top + ROW_HEIGHT * min(len(rows), self._most_rows) + 6)
        if not self._grows:
            self.setMaximumHeight(self.minimumHeight())

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), self.minimumHeight())

    def fit_columns(self) -> None:
        """Give the first column all the width that the others do not need."""
        for column in range(1, self.columnCount()):
            self._columns.setSectionResizeMode(column, QHeaderView.ResizeMode.ResizeToContents)
        for r, row in enumerate(self.rows):
            if item := self.item(r, 0):
                item.setToolTip(tooltip(row[0]))
                item.setTextAlignment(Qt.AlignmentFlag.AlignVCenter)

    def explain(self, tips: Mapping[str, str]) -> None:
        """Give the headings their tooltips, by their text."""
        for column, heading in enumerate(self.header):
            if item := self.horizontalHeaderItem(column):
                item.setToolTip(tooltip(tips.get(heading, "")))

    def blank(self) -> None:
        """Take the values away but keep the size, so that nothing jumps while new ones come."""
        self.rows = []
        with QSignalBlocker(self.model()):  # else each value makes Qt measure all columns again
            for r in range(self.rowCount()):
                for c in range(0 if self.header else 1, self.columnCount()):  # names of rows stay
                    self.takeItem(r, c)
        if viewport := self.viewport():
            viewport.update()

    def copy(self) -> None:
        """Put the whole table on the clipboard."""
        lines = [self.header, *self.rows] if self.header else self.rows
        if clipboard := QGuiApplication.clipboard():
            clipboard.setText("".join("\t".join(map(_pasted, line)) + "\n" for line in lines))

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event is not None and event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)


def _pasted(text: str) -> str:
    """A negative number stays one; a name never becomes a formula."""
    return text if re.fullmatch(r"[+-][\d.,e+-]+ ?%?", text) else as_text(text)
