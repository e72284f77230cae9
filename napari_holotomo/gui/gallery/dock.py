"""The Gallery dock, under the canvas: the queue's cells, a page at a time."""

import math
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QBoxLayout, QDockWidget, QLabel, QMainWindow, QScrollBar, QWidget

from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE
from napari_holotomo.gui.events.queue import CustomOrder
from napari_holotomo.gui.gallery.page import Gallery
from napari_holotomo.gui.groups.state import GroupsState
from napari_holotomo.gui.label.assist_panel import ORDERS
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.shell.dock_table import stage_of
from napari_holotomo.gui.widgets.basics import button, row
from napari_holotomo.gui.widgets.choice import Choice, GateChoice

_SHARE, _GRID_SHARE, _BARE_SHARE = 0.36, 0.74, 0.1  # of the window's height
_COLUMN_SHARE = 0.45  # beside a wide stage
_LEAST_PX, _ONE_ROW_PX = 240, 560  # widths


class GalleryDock(Dock):
    title = "Gallery"
    can_be_front = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._state, self._queue = state, queue = workspace.events, workspace.queue
        self._height, self._groups = 0, workspace.state_of(GroupsState)

        self.gallery = gallery = Gallery(workspace)
        gallery.clicked.connect(self._clicked)
        self.gate = GateChoice(state)
        self.only = Choice("Show cells by the label that they have now", queue.set_only)
        self.sort = Choice("The order of the cells", self._sort_by)
        self.reverse_button = button("", lambda: queue.set_sort(queue.sort, not queue.descending))
        self.smaller_button = button("−", lambda: gallery.zoom(-1), "Smaller tiles")
        self.larger_button = button("+", lambda: gallery.zoom(1), "Larger tiles")
        self.place = QLabel()
        self.place.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.bar = QScrollBar(Qt.Orientation.Vertical)
        self.bar.actionTriggered.connect(lambda: queue.go(self.bar.sliderPosition()))

        buttons = self.reverse_button, self.smaller_button, self.larger_button
        for each in buttons:
            each.setFixedWidth(24)
        self._header = QWidget()
        self._header_layout = header = QBoxLayout(QBoxLayout.Direction.TopToBottom, self._header)
        header.setContentsMargins(0, 0, 0, 0)
        header.setSpacing(4)
        header.addWidget(row(self.gate, self.only, stretch=None), 2)
        header.addWidget(row(self.sort, *buttons, self.place), 3)
        self.setMinimumWidth(_LEAST_PX)
        self.body.addWidget(self._header)
        self.body.addWidget(row(gallery, self.bar), 1)
        self.scroll_area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

        for signal in (queue.changed, state.gates_changed):
            self.listen(signal, self._refresh_choices)
        for signal in (queue.moved, workspace.labelling.changed, workspace.pictures.crops_changed):
            self.listen(signal, self._refresh)
        self.listen(self._groups.changed, self._refresh)
        self.watch(self._refresh, queue.ordering, workspace.pictures.loading)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self.workspace.pictures.drawn_crops = self.gallery.on_screen if self.is_shown else list
        self._refresh()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        ways = QBoxLayout.Direction
        fits = self.width() >= _ONE_ROW_PX
        self.place.setVisible(fits)
        self._header_layout.setDirection(ways.LeftToRight if fits else ways.TopToBottom)
        QTimer.singleShot(0, self._make_room)  # the window may have another size now

    def _clicked(self, event: int, right: bool) -> None:
        labelling = self.workspace.labelling
        if self._groups.is_active:
            self._groups.strike(event)
        elif not labelling.grid:
            self._state.go_to(event)
        elif self.workspace.front != "Label":
            self.workspace.pictures.peek(event)
        elif not labelling.obstacle() and self.workspace.pictures.crops.get(event) is not None:
            labelling.mark(event, unsure=right)

    def _sort_by(self, feature: str | CustomOrder | None) -> None:
        if not isinstance(feature, CustomOrder):
            self._queue.set_sort(feature, self._queue.descending)

    def _refresh_choices(self) -> None:
        events, queue = self._state.current, self._queue
        self._header.setEnabled(events is not None)
        self.gate.refresh()
        titles = sorted((f"By {events.title_of(f)}", f) for f in events.features) if events else []
        order, guided = queue.custom_order, []
        if order is not None:
            sought = self.workspace.assist.sought
            guided = [
                (ORDERS[order.name].format(sought) if order.name in ORDERS else order.name, order)
            ]
        options = [*guided, ("In the file's order", None), *titles]
        self.sort.offer(options, queue.custom_order or queue.sort)
        self.reverse_button.setEnabled(not guided)
        self.reverse_button.setText("↓" if queue.descending else "↑")
        self.reverse_button.setToolTip("Largest first" if queue.descending else "Smallest first")

    def _refresh(self) -> None:
        queue = self._queue
        self.gallery.refresh()
        count = len(queue.rows)
        size = queue.page_size  # pages, as a tile's place could be taken for its cell's number
        before = math.ceil(queue.start / size)
        pages = before + max(1, math.ceil((count - queue.start) / size))
        self.place.setText(f"Page {before + 1:,} of {pages:,}" if count else "")
        widest = self.place.fontMetrics().horizontalAdvance(f"Page {pages:,} of {pages:,}")
        self.place.setFixedWidth(widest + 8)  # or each page would shift the lists beside it
        self._refresh_filter()
        self.bar.setRange(0, max(0, count - 1))
        self.bar.setPageStep(queue.page_size)
        self.bar.setSingleStep(queue.page_size)
        if not self.bar.isSliderDown():
            self.bar.setValue(queue.start)
        self._make_room()

    def _refresh_filter(self) -> None:
        labelling, queue = self.workspace.labelling, self._queue
        filters: list[tuple[str, str | int | None]] = [("Any label", None)]
        filters.append(("Only unlabelled", NONE))
        filters += [(f"Only {name}", name) for name in map(labelling.word, labelling.listed)]
        filters.append(("Only unsure", UNSURE))
        if labelling.counts.get(DISPUTED) or queue.only == DISPUTED:
            filters.append(("Only disputed", DISPUTED))
        self.only.offer(filters, None if queue.custom_order else queue.only)
        is_blind = labelling.opinion is not None  # whose sample must stay fair
        self.only.setEnabled(bool(labelling.legend) and not queue.custom_order and not is_blind)
        self.gate.setEnabled(not is_blind)
        self.sort.setEnabled(not is_blind and not self._groups.is_active)

    def _make_room(self) -> None:
        """In grid mode, take most of the window. Otherwise keep the size that the user set."""
        grid = self.workspace.labelling.grid and self.workspace.front == "Label"
        grid |= self._groups.is_active
        bare = self._state.current is not None and self._state.channel is None
        usual = _COLUMN_SHARE if stage_of(self.workspace.front).is_wide else _SHARE
        share = _BARE_SHARE if bare else _GRID_SHARE if grid else usual
        frame, window = self.parentWidget(), self.window()
        height = round(share * window.height()) if window is not None else 0
        if height == self._height or not self.is_shown or not isinstance(frame, QDockWidget):
            return
        if isinstance(window, QMainWindow):
            self._height = height
            # napari lets a bottom dock span the window, which would cut the side docks short.
            window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
            window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
            window.resizeDocks([frame], [height], Qt.Orientation.Vertical)
