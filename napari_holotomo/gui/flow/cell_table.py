"""The list of a flow video's cells, which grows while a run goes on."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QTableView

from napari_holotomo.flow.cell import OK
from napari_holotomo.gui.flow.text import COLUMN_TIPS, reason
from napari_holotomo.gui.widgets.basics import tooltip
from napari_holotomo.gui.widgets.table import ROW_HEIGHT
from napari_holotomo.io.results.folder import Row
from napari_holotomo.workflows.selection import frames_text

_Role = Qt.ItemDataRole
# (column, heading, format, width in pixels)
_FIRST = (("cell", "Cell", "d", 36), ("dry_mass_pg", "Mass\n[pg]", ".1f", 46))
_3D = (
    ("sphericity", "Spher-\nicity", ".3f", 46),
    ("coverage", "Cover-\nage", ".0%", 46),
    ("misfit", "Misfit", ".1%", 42),
    ("resolution_um", "Resol.\n[µm]", ".2f", 44),
)
_2D = (("area_um2", "Area\n[µm²]", ".1f", 60),)
_STATUS = ("status", "Status", "s", 40)


class _Cells(QAbstractTableModel):
    """A Qt table model. One item for each of many thousands of cells would be too slow."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self.count = 0
        self.columns: tuple[tuple[str, str, str, int], ...] = (*_FIRST, *_3D, _STATUS)

    def rowCount(self, parent: Any = None) -> int:
        return self.count

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def lacks_tomogram(self, row: Row) -> bool:
        """Such a cell has no 3D readouts, so its status gets their room."""
        return _3D[0] in self.columns and row["status"] != OK

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        name, heading, *_ = self.columns[section]
        texts = {_Role.DisplayRole: heading, _Role.ToolTipRole: tooltip(COLUMN_TIPS.get(name, ""))}
        return texts.get(_Role(role)) or None

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        row, (name, _, form, _) = self.rows[index.row()], self.columns[index.column()]
        if index.column() == len(_FIRST) and self.lacks_tomogram(row):
            name, _, form, _ = _STATUS
        if role == _Role.DisplayRole:
            return "–" if row.get(name) is None else format(row[name], form)
        if role == _Role.TextAlignmentRole and name != "status":
            return Qt.AlignmentFlag.AlignCenter
        if role != _Role.ToolTipRole:
            return None
        if name in COLUMN_TIPS and index.column() >= len(_FIRST) and row.get(name) is not None:
            return tooltip(COLUMN_TIPS[name])
        fallen = frames_text(map(int, str(row.get("classical_frame_numbers") or "").split()))
        return tooltip(
            reason(row["status"]) + (f"; classical in frames {fallen}" if fallen else "")
        )


class CellTable(QTableView):
    chosen = Signal(int)  # a cell's number

    def __init__(self) -> None:
        super().__init__()
        self.cells = _Cells(self)
        self._marking = False
        self.setModel(self.cells)
        self.setMinimumHeight(7 * ROW_HEIGHT)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QHeaderView::section { padding: 1px; }")
        if (lines := self.verticalHeader()) is not None:
            lines.setMinimumSectionSize(ROW_HEIGHT)
            lines.setDefaultSectionSize(ROW_HEIGHT)
            lines.hide()
        if (header := self.horizontalHeader()) is not None:
            header.setHighlightSections(False)
            header.setMinimumSectionSize(30)
            header.setStretchLastSection(True)

    def show_cells(self, rows: list[Row], tomograms: bool) -> None:
        cells = self.cells
        first_new = cells.count if rows is cells.rows else 0
        if rows is not cells.rows:
            self.clearSpans()
            cells.beginResetModel()
            cells.rows, cells.count = rows, len(rows)
            cells.columns = (*_FIRST, *(_3D if tomograms else _2D), _STATUS)
            cells.endResetModel()
            for number, (*_, width) in enumerate(cells.columns):
                self.setColumnWidth(number, width)
        elif len(rows) > cells.count:
            bar = self.verticalScrollBar()
            was_at_end = bar is not None and bar.value() == bar.maximum()
            cells.beginInsertRows(QModelIndex(), cells.count, len(rows) - 1)
            cells.count = len(rows)
            cells.endInsertRows()
            if was_at_end and not self.selectedIndexes():
                self.scrollToBottom()
        for place in range(first_new, cells.count):
            if cells.lacks_tomogram(rows[place]):
                self.setSpan(place, len(_FIRST), 1, len(_3D) + 1)

    def mark(self, number: int | None) -> None:
        """Select a cell without reporting it as the user's choice."""
        place = next((n for n, row in enumerate(self.cells.rows) if row["cell"] == number), None)
        self._marking = True
        if place is None:
            self.clearSelection()
        elif [place] != [index.row() for index in self.selectedIndexes()[:1]]:
            self.selectRow(place)
        self._marking = False

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        if not self._marking and (indexes := selected.indexes()):
            self.chosen.emit(self.cells.rows[indexes[0].row()]["cell"])
