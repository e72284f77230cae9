"""The table of samples, with their ticks, conditions and replicates."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QFont
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QStyle, QTableView

from napari_holotomo.core.wording import plural
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.gui.samples.state import SamplesState
from napari_holotomo.gui.widgets.basics import tooltip

TICK, NAME, CONDITION, REPLICATE = range(4)
_FIELDS = ("ticked", "name", "condition", "replicate")
_HEADINGS = ("✓", "Sample", "Condition", "Replicate")
_TIPS = (
    "Ticked samples are plotted together, compared and exported. Click to tick all or none.",
    "Click a sample to see it. Double-click to rename it.",
    "What was done to the sample, such as “control”.",
    "The donor, animal or day that the sample came from.",
)
_HOW_TO_EDIT = "Double-click to change it, for all selected samples."
_WIDTHS_PX = {TICK: 24, CONDITION: 72, REPLICATE: 68}
_ROW_PX = 22
_ROLES = Qt.ItemDataRole
_TOP = QModelIndex()


def description(state: SamplesState, sample: Sample) -> str:
    """What a sample lacks, or else how large it is and which of its gates are nudged."""
    if reason := state.lacking.get(sample):
        return f"{sample.name}: {reason}"
    count, gates = sample.event_count, state.events.experiment.gates
    size = "not opened yet" if count is None else f"{count:,} {plural('cell', count)}"
    nudged = ", ".join(f"“{gate.label}”" for gate in gates if gate.id in sample.nudged)
    return f"{sample.name}: {size}." + (f" It has its own version of {nudged}." if nudged else "")


class SampleTable(QTableView):
    """Shows the sample that is clicked. A typed condition goes to all selected samples."""

    moved = Signal()  # to another row

    def __init__(self, state: SamplesState) -> None:
        super().__init__()
        self._state, self._is_following = state, False
        self._shown: Sample | None = None
        self._model = _Model(state, self)
        self.setModel(self._model)
        columns, rows = QHeaderView(Qt.Orientation.Horizontal), QHeaderView(Qt.Orientation.Vertical)
        self.setHorizontalHeader(columns)
        self.setVerticalHeader(rows)
        columns.setMinimumSectionSize(20)
        columns.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        columns.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for column, width in _WIDTHS_PX.items():
            columns.resizeSection(column, width)
        columns.setSectionsClickable(True)
        columns.sectionClicked.connect(self._on_heading_clicked)
        rows.setMinimumSectionSize(_ROW_PX)
        rows.setDefaultSectionSize(_ROW_PX)
        rows.hide()
        triggers = QAbstractItemView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # names differ at either end
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setMinimumHeight(3 * _ROW_PX)
        self.setStyleSheet(
            "QHeaderView::section { padding: 1px 3px; }"
            # White text would make the tick white too, which the light theme does not show.
            "QTableView::item:selected { background: rgba(47, 130, 210, 130); }"
            "QTableView::indicator:unchecked { border: 1px solid gray; }"
        )

    @property
    def current(self) -> Sample | None:
        row = self.currentIndex().row()
        return self._model.samples[row] if row >= 0 else None

    @property
    def selected(self) -> list[Sample]:
        rows = sorted({index.row() for index in self.selectedIndexes()})
        return [self._model.samples[row] for row in rows]

    def refresh(self) -> None:
        events = self._state.events
        samples, self._is_following = events.samples, True
        if samples != self._model.samples:
            self._model.replace(samples)
        has_changed, self._shown = events.sample is not self._shown, events.sample
        is_elsewhere = self.current is None or (has_changed and self.current is not events.sample)
        if events.sample is not None and events.sample in samples and is_elsewhere:
            self.setCurrentIndex(self._model.index(samples.index(events.sample), NAME))
        self._is_following = False
        if (viewport := self.viewport()) is not None:
            viewport.update()  # `dataChanged` would wipe what is being typed

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:
        super().currentChanged(current, previous)
        sample = self.current
        if sample is not None and not self._is_following and not sample.problem:
            self._state.events.select(sample)
        self.moved.emit()

    def _on_heading_clicked(self, column: int) -> None:
        if column == TICK:
            self._state.tick_all(not all(sample.ticked for sample in self._model.samples))


class _Model(QAbstractTableModel):
    def __init__(self, state: SamplesState, table: SampleTable) -> None:
        super().__init__(table)
        self._state, self._table = state, table
        self.samples: list[Sample] = []

    def replace(self, samples: list[Sample]) -> None:
        self.beginResetModel()
        self.samples = samples
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self.samples)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return len(_FIELDS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        texts = {_ROLES.DisplayRole: _HEADINGS, _ROLES.ToolTipRole: _TIPS}.get(role)  # type: ignore[call-overload]
        return texts[section] if texts and orientation == Qt.Orientation.Horizontal else None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = Qt.ItemFlag
        change = flags.ItemIsUserCheckable if index.column() == TICK else flags.ItemIsEditable
        return flags.ItemIsEnabled | flags.ItemIsSelectable | change

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        sample, column = self.samples[index.row()], index.column()
        field = _FIELDS[column]
        if column == TICK:
            tick = Qt.CheckState.Checked if sample.ticked else Qt.CheckState.Unchecked
            return tick if role == _ROLES.CheckStateRole else None
        if role in (_ROLES.DisplayRole, _ROLES.EditRole):
            return getattr(sample, field)
        if column == NAME:
            if role == _ROLES.ToolTipRole:
                return tooltip(f"{description(self._state, sample)} It is {sample.path}.")
            return self._icon(sample) if role == _ROLES.DecorationRole else None
        is_suggested = field in sample.suggested and bool(getattr(sample, field))
        if role == _ROLES.ToolTipRole:
            source = "is suggested from the file's name. " if is_suggested else ""
            return tooltip(f"{getattr(sample, field)} {source}{_HOW_TO_EDIT}")
        if role == _ROLES.FontRole and is_suggested:
            font = QFont(self._table.font())
            font.setItalic(True)
            return font
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        sample, column, selected = self.samples[index.row()], index.column(), self._table.selected
        if column == TICK:
            value = Qt.CheckState(value) == Qt.CheckState.Checked
        targets = selected if column != NAME and sample in selected else [sample]
        self._state.edit({each: {_FIELDS[column]: value} for each in targets})
        return True

    def _icon(self, sample: Sample) -> Any:
        style, icons = self._table.style(), QStyle.StandardPixmap
        if style is not None and sample in self._state.lacking:
            return style.standardIcon(icons.SP_MessageBoxWarning)
        if style is not None and sample.nudged:
            return style.standardIcon(icons.SP_MessageBoxInformation)
        return None
