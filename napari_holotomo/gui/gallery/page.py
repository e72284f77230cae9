"""A page of cells. It never scrolls: the page is as many whole tiles as there is room for."""

import time
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from qtpy.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPen,
    QPixmap,
    QRegion,
    QWheelEvent,
    qGray,
)
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_holotomo.events.labels import NONE, UNSURE
from napari_holotomo.events.sources.kinds import is_results
from napari_holotomo.gui.groups.state import GroupsState
from napari_holotomo.gui.shell.workspace import Workspace

TILE_PX, _TILE_RANGE_PX, _GAP = 80, (48, 240), 2
GLANCE_S = 0.3  # so that Enter, pressed twice by mistake, does not confirm the next page too
_NOTCH = 120  # one click of a mouse wheel


class Gallery(QWidget):
    """`tiles` are the page's events with their places."""

    clicked = Signal(int, bool)  # the event, and whether with the right button

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._queue, self._pictures = workspace.queue, workspace.pictures
        self._groups = workspace.state_of(GroupsState)
        self.tiles: dict[int, QRect] = {}
        self.notice = ""
        self._looks: dict[int, tuple[Any, ...]] = {}
        self._pixmaps: dict[int, tuple[Any, QPixmap]] = {}
        self._drawn: dict[int, tuple[np.ndarray, QRect, float]] = {}
        self._contrast: tuple[Any, Any] = (None, None)
        self._wheel, self._swiped = 0, False
        self._background, self._ink = QColor("black"), QColor("white")
        self.setMouseTracking(True)
        self.setMinimumHeight(_TILE_RANGE_PX[0])
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def set_theme(self, theme: Any) -> None:
        self._background, self._ink = QColor(theme.background.as_hex()), QColor(theme.text.as_hex())
        self.update()

    def on_screen(self) -> list[int]:
        """The events whose whole tile is visible, and has been for long enough to be seen."""
        sight, desktop, screen = self.visibleRegion(), QRegion(), self.screen()
        for each in screen.virtualSiblings() if screen else ():
            desktop += QRegion(each.geometry().translated(-self.mapToGlobal(QPoint())))
        return [
            event
            for event, (crop, tile, since) in self._drawn.items()
            if crop is self._pictures.crops.get(event)
            and tile == self.tiles.get(event)
            and time.monotonic() - since >= GLANCE_S
            and QRegion(tile).subtracted(sight & desktop).isEmpty()
        ]

    def refresh(self) -> None:
        """Paint again only the tiles that have changed."""
        size, columns, rows = self._layout()
        self._queue.set_page(columns * rows, self._workspace.labelling.grid)
        tiles = {
            event: QRect(QPoint(n % columns * size.width(), n // columns * size.height()), size)
            for n, event in enumerate(self._queue.page if self._pictures.look else ())
        }
        limits, colours = self._pictures.limits, self._pictures.colours
        if limits != self._contrast[0] or colours is not self._contrast[1]:
            self._contrast, self._pixmaps, self._looks = (limits, colours), {}, {}
        notice, looks = self._notice(), {event: self._look_of(event) for event in tiles}
        if (tiles, notice) != (self.tiles, self.notice):
            self._drawn = {}
            self._pixmaps = {e: made for e, made in self._pixmaps.items() if e in tiles}
            self.update()
        for event, look in looks.items():
            if look != self._looks.get(event):
                self.update(tiles[event])
        self.tiles, self.notice, self._looks = tiles, notice, looks

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(event.rect(), self._background)
        painter.setPen(self._ink)
        if self.notice:
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.rect(), int(flags), self.notice)
        font = painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        for row, tile in self.tiles.items():
            if event.region().intersects(tile):
                self._paint_tile(painter, row, tile)
        painter.end()

    def resizeEvent(self, event: Any) -> None:
        self.refresh()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and (row := self._at(event)) is not None:
            self.clicked.emit(row, event.button() == Qt.MouseButton.RightButton)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and (self._workspace.labelling.grid or self._groups.is_active):
            self._pictures.peek(self._at(event))

    def leaveEvent(self, event: QEvent | None) -> None:
        self._pictures.peek(None)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event is None:
            return
        phase = event.phase()  # a mouse wheel has none
        if phase == Qt.ScrollPhase.ScrollBegin:
            self._wheel, self._swiped = 0, False
        # One swipe of a trackpad is one step, however long it glides on.
        in_swipe = phase != Qt.ScrollPhase.NoScrollPhase
        if phase == Qt.ScrollPhase.ScrollMomentum or (in_swipe and self._swiped):
            return
        self._wheel += event.angleDelta().y()
        if abs(self._wheel) >= _NOTCH:  # a touchpad sends many small steps
            direction, self._wheel, self._swiped = int(np.sign(self._wheel)), 0, in_swipe
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.zoom(direction)
            else:
                self._queue.turn(-direction)

    def zoom(self, direction: int) -> None:
        state = self._workspace.events
        side = state.recall("tile", TILE_PX) * 1.25**direction
        state.remember("tile", int(np.clip(round(side), *_TILE_RANGE_PX)))
        self.refresh()

    def _layout(self) -> tuple[QSize, int, int]:
        look, side = self._pictures.look, self._workspace.events.recall("tile", TILE_PX)
        aspect = look.crop_shape[1] / look.crop_shape[0] if look else 1.0
        columns = max(1, round(self.width() / (side * aspect) - 0.3))
        rows = max(1, round(self.height() / side - 0.2))
        tallest = self.height() / rows
        # A further column that nearly fits is worth slightly smaller tiles.
        columns = max(columns, int(self.width() / max(1, tallest * aspect) + 0.5))
        height = max(2 * _GAP + 1, int(min(tallest, self.width() / columns / aspect)))
        width = max(2 * _GAP + 1, int(height * aspect))
        return QSize(width, height), max(1, self.width() // width), max(1, self.height() // height)

    def _notice(self) -> str:
        state = self._workspace.events
        if state.current is None:
            return "" if state.opening.doing else "Drop a measurement on napari to see its cells."
        if state.channel is None:
            return "This file holds no images, only features."
        return (
            "No cell matches the gate and the filter above."
            if self._queue.ready and not len(self._queue.rows)
            else ""
        )

    def _look_of(self, event: int) -> tuple[Any, ...]:
        labelling, values = self._workspace.labelling, self._queue.values
        crops, current = self._pictures.crops, self._workspace.events.event
        caption = str(event) if values is None else f"{values[event]:.4g}"
        if values is not None and self._queue.was_trained_on(event):
            caption = f"{values[event]:.2f} trained"
        events, channel = self._workspace.events.current, self._workspace.events.channel
        if is_results(events) and events.lacks_tomogram(event, channel):
            caption += " (phase)"
        mark = labelling.marks.get(event) if labelling.grid else None
        if in_group := self._groups.is_active:
            mark = self._groups.mark_of(event)
        label = labelling.label_of(event) if mark is None else mark
        badge, colour, _ = labelling.class_of(label)
        if label in (UNSURE, NONE):
            cleared = "stray" if in_group else "clear"
            badge = "?" if label == UNSURE else "" if mark is None else cleared
        return (
            event in crops and id(crops[event]),
            caption,
            badge,
            colour or "#c9c9c9",
            mark is not None,
            mark is None and labelling.is_filled(event),
            event == current and not labelling.grid and not in_group,
        )

    def _paint_tile(self, painter: QPainter, event: int, tile: QRect) -> None:
        read, caption, badge, colour, clicked, filled, current = self._looks[event]
        inner = tile.adjusted(_GAP, _GAP, -_GAP, -_GAP)
        if (crop := self._pictures.crops.get(event)) is None:
            painter.fillRect(inner, QColor(128, 128, 128, 40))
            painter.setPen(self._ink)
            painter.drawText(inner, int(Qt.AlignmentFlag.AlignCenter), "no image" if read else "")
        else:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawPixmap(inner, self._pixmap(event, crop))
            if self._drawn.get(event, (None,))[0] is not crop:
                self._drawn[event] = crop, tile, time.monotonic()
        _tag(painter, inner, caption, QColor(0, 0, 0, 120), QColor("white"), top=False)
        if badge:
            fill = QColor(colour)
            ink = QColor("black" if qGray(fill.rgb()) > 110 else "white")
            _frame(painter, inner, fill, 5 if clicked else 2, dashed=filled)
            _tag(painter, inner, badge, fill, ink, top=True)
        if current:
            _frame(painter, tile, self._background, 5)  # sets it off from a picture of its colour
            _frame(painter, tile, self._ink, 3)

    def _pixmap(self, event: int, crop: np.ndarray) -> QPixmap:
        if self._pixmaps.get(event, (None,))[0] is not crop:
            (low, high), colours = self._contrast
            shares = np.nan_to_num((crop.astype(np.float32) - low) / max(high - low, 1e-12))
            rgb = colours[(shares.clip(0, 1) * 255).round().astype(np.uint8)].tobytes()
            height, width = crop.shape
            image = QImage(rgb, width, height, 3 * width, QImage.Format.Format_RGB888)
            self._pixmaps[event] = crop, QPixmap.fromImage(image.copy())
        return self._pixmaps[event][1]

    def _at(self, event: QMouseEvent) -> int | None:
        point = event.position().toPoint()
        return next((row for row, tile in self.tiles.items() if tile.contains(point)), None)


def _frame(painter: QPainter, box: QRect, colour: QColor, width: int, dashed: bool = False) -> None:
    pen = QPen(colour, width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
    pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
    painter.setPen(pen)
    painter.drawRect(box.adjusted(width // 2, width // 2, -((width + 1) // 2), -((width + 1) // 2)))


def _tag(painter: QPainter, box: QRect, text: str, fill: QColor, ink: QColor, top: bool) -> None:
    width = min(painter.fontMetrics().horizontalAdvance(text) + 8, box.width())
    tag = QRect(box.left(), box.top() if top else box.bottom() - 13, width, 14)
    painter.fillRect(tag, fill)
    painter.setPen(ink)
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width - 2)
    painter.drawText(tag, int(Qt.AlignmentFlag.AlignCenter), text)
