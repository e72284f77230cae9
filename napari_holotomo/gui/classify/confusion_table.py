"""A confusion matrix whose boxes can be clicked."""

from collections.abc import Callable, Sequence

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView

from napari_holotomo.gui.widgets.basics import tooltip
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE
from napari_holotomo.gui.widgets.table import Table

_MOST_NAMED = 3  # more classes head their columns by number
_NAME_WIDTH, _BOX_WIDTH = 104, 30


class ConfusionTable(Table):
    """Rows are labels, and columns predictions. A click calls `opened(label, predicted)`."""

    def __init__(self, opened: Callable[[int, int], None]) -> None:
        super().__init__(most_rows=12)
        self._shown: object = None
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.setStyleSheet(self.styleSheet() + "QTableView::item { padding: 0; }")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.cellClicked.connect(lambda row, column: opened(row, column - 1) if column else None)

    def show_counts(self, classes: Sequence[str], counts: list[list[int]] | None) -> None:
        self.setVisible(counts is not None)
        if counts is None or (classes, counts) == self._shown:
            return
        self._shown, named = (classes, counts), len(classes) <= _MOST_NAMED
        heads = list(classes) if named else [str(n + 1) for n in range(len(classes))]
        names = classes if named else [f"{n + 1} {name}" for n, name in enumerate(classes)]
        rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
        self.fill(rows, ["Label \\ model", *heads])
        self._columns.setMinimumSectionSize(_BOX_WIDTH)
        self._columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        self._columns.resizeSection(0, _NAME_WIDTH)
        if not named and (bar := self.horizontalScrollBar()):
            self.setFixedHeight(self.minimumHeight() + bar.sizeHint().height())
        for label, row in enumerate(counts):
            if item := self.item(label, 0):
                item.setTextAlignment(Qt.AlignmentFlag.AlignVCenter)
                item.setToolTip(tooltip(classes[label]))
            for called, count in enumerate(row):
                if count and (item := self.item(label, called + 1)):
                    colour = QColor(BLUE if label == called else ORANGE)
                    colour.setAlphaF(0.15 + 0.55 * count / sum(row))
                    item.setBackground(colour)
                    what = f"{count:,} labelled {classes[label]}, and called {classes[called]}"
                    item.setToolTip(tooltip(f"{what}. Click to see them."))
