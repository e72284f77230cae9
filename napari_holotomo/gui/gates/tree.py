"""The tree of gates, with each one's count, percentage and medians."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from qtpy.QtCore import QEvent, QModelIndex, Qt
from qtpy.QtGui import QFontMetrics, QKeyEvent
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from napari_holotomo.events.plotting.numbers import Statistics
from napari_holotomo.gui.gates.state import GatesState
from napari_holotomo.gui.widgets.basics import tooltip

COLUMNS = ("Events", "%", "Median x", "Median y")
_DELETE_KEYS = Qt.Key.Key_Delete, Qt.Key.Key_Backspace  # a Mac's "delete" key is Backspace
_ID = Qt.ItemDataRole.UserRole
_CONDITION = re.compile(r" [<>≤≥] \S+$")
_MARGINS_PX = 8  # that Qt keeps free around a cell's text
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def cells_of(numbers: Statistics) -> list[str]:
    """One text for each of `COLUMNS` that applies."""
    percent = f"{numbers.percent:.2g}" if 0 < numbers.percent < 1 else f"{numbers.percent:.1f}"
    if numbers.unmeasured:
        percent += "*"
    return [
        "–" if numbers.count is None else f"{numbers.count:,}",
        "–" if math.isnan(numbers.percent) else percent,
        *(
            "–" if math.isnan(m) else f"{m:,.0f}" if 1000 <= abs(m) < 1e7 else f"{m:.4g}"
            for m in numbers.medians
        ),
    ]


def unmeasured_footnote(rows: Iterable[tuple[str, Statistics]]) -> str:
    """Explains the stars of `cells_of`, for rows with these names. Empty if there is no star."""
    counts = [
        f"{numbers.unmeasured:,} for “{name}”" for name, numbers in rows if numbers.unmeasured
    ]
    if not counts:
        return ""
    return f"* No value, so not counted: {', '.join(counts)}."


def shortened(name: str, metrics: QFontMetrics, width_px: int) -> str:
    """Shorten a name so that it fits. An ending such as "≤ 0.5" stays, as it says what is kept."""
    if (condition := _CONDITION.search(name)) is None:
        return metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, width_px)
    room_px = width_px - metrics.horizontalAdvance(condition[0])
    start = metrics.elidedText(name[: condition.start()], Qt.TextElideMode.ElideRight, room_px)
    return (start + condition[0]).lstrip()


class _ShortNames(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem | None, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        if option is not None and option.text:
            width_px = option.rect.width() - _MARGINS_PX
            option.text = shortened(option.text, QFontMetrics(option.font), width_px)


class GateTree(QTreeWidget):
    """Selecting a row selects the gate for all docks. A double click renames it."""

    def __init__(self, state: GatesState) -> None:
        super().__init__()
        self._state = state
        self.rows: dict[str | None, QTreeWidgetItem] = {}
        self._structure: list[tuple[str, str | None]] | None = None
        self.setHeaderLabels(["Gate", *COLUMNS, ""])
        self.setIndentation(9)
        self.setRootIsDecorated(False)
        self.setItemsExpandable(False)
        self.setUniformRowHeights(True)
        self.setItemDelegateForColumn(0, _ShortNames(self))
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QHeaderView::section { padding: 1px 2px; }")
        if (header := self.header()) is not None:
            header.setStretchLastSection(False)
            header.setMinimumSectionSize(20)
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.currentItemChanged.connect(self._chosen)
        self.itemDoubleClicked.connect(self.rename)
        self.itemChanged.connect(self._renamed)

    def refresh(self) -> None:
        events, nudged = self._state.events.current, self._state.nudged
        gates = {} if events is None else {gate.id: gate for gate in events.gates}
        self.blockSignals(True)
        if (structure := [(g.id, g.parent) for g in gates.values()]) != self._structure:
            self._structure = structure
            self.clear()
            self.rows = {None: QTreeWidgetItem(self, ["All events"])}
            for id, parent in structure:
                self.rows[id] = item = QTreeWidgetItem(self.rows[parent])
                item.setData(0, _ID, id)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.expandAll()
        for key, item in self.rows.items():
            numbers = self._state.statistics.get(key)
            cells = cells_of(numbers) if numbers else []
            for column, text in enumerate([*cells, *[""] * len(COLUMNS)][: len(COLUMNS)], 1):
                item.setText(column, text)
                item.setTextAlignment(column, _RIGHT)
            if numbers and numbers.count is not None:
                item.setToolTip(2, f"Of its parent; {numbers.percent_of_all:.3g}% of all events")
            if events is not None and key is not None:
                gate = gates[key]
                where = " and ".join(map(events.title_of, gate.features))
                about = (
                    f"{gate.label}: {'outside' if gate.inverted else 'inside'} the line, on {where}"
                )
                item.setText(0, gate.label)
                item.setText(len(COLUMNS) + 1, "nudged" if key in nudged else "")
                font = item.font(0)
                font.setItalic(gate.inverted)
                item.setFont(0, font)
                item.setToolTip(
                    0, tooltip(numbers.problem if numbers and numbers.problem else about)
                )
        self.setColumnHidden(len(COLUMNS), len(self._state.axes) < 2)
        self.setColumnHidden(len(COLUMNS) + 1, not nudged)
        self.setCurrentItem(self.rows.get(self._state.events.gate))
        self.blockSignals(False)

    def rename(self, *_: object) -> None:
        if self._state.selected is not None:
            self.editItem(self.currentItem(), 0)

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            keys = Qt.Key
            if event.key() in (*_DELETE_KEYS, keys.Key_F2, keys.Key_Up, keys.Key_Down):
                event.accept()  # before the window's own use of these keys
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event is not None and event.key() in _DELETE_KEYS:
            if not event.isAutoRepeat():  # a held key would go on to the parents
                self._state.delete()
        elif event is not None and event.key() == Qt.Key.Key_F2:
            self.rename()
        else:
            super().keyPressEvent(event)

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        if item is not None:
            self._state.events.select_gate(item.data(0, _ID))

    def _renamed(self, item: QTreeWidgetItem) -> None:
        events, id = self._state.events.current, item.data(0, _ID)
        if events is not None and id in events.gates and (name := item.text(0).strip()):
            gate = events.gates[id]
            self._state.put(replace(gate, name=name, named_inverted=gate.inverted))
        else:
            self.refresh()
