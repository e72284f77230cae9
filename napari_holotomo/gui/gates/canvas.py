"""The gating plot under the mouse: draw, drag, pick, pan and zoom."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt, Signal
from qtpy.QtGui import QKeyEvent, QMouseEvent, QWheelEvent

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry import gate_shapes as shapes
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.gui.gates.density_plot import DensityPlot
from napari_holotomo.gui.gates.plot_state import PlotState
from napari_holotomo.gui.gates.state import GatesState

_LEAST_HEIGHT_PX = 110
_REACH_PX = 8
_DRAG_PX = 4  # a hand moves this much in a click
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
_Key, _Cursor = Qt.Key, Qt.CursorShape


class GateCanvas(DensityPlot):
    """`tool` is the shape that the next clicks draw, or "" while the mouse moves and picks."""

    tool_ended = Signal()

    def __init__(self, state: GatesState, own: PlotState) -> None:
        super().__init__(_LEAST_HEIGHT_PX)
        self.state, self._own = state, own
        self.tool = ""
        self._corners: list[np.ndarray] = []
        self._pressed: tuple[QPointF, np.ndarray] | None = None
        self._grip: Callable[[np.ndarray], Gate] | None = None
        self._dragging = False
        self._just_drawn = False  # a double click that closes a polygon must not also edit it
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def use(self, tool: str) -> None:
        self.tool, self._corners, self._pressed = tool, [], None
        self.show_sketch(None)
        self.viewport().setCursor(_Cursor.CrossCursor if tool else _Cursor.ArrowCursor)

    def set_theme(self, theme: Any) -> None:
        super().set_theme(theme)
        self.show_picture(self.picture)
        self.refresh_view()

    def refresh(self) -> None:
        if self._own.picture is not self.picture:
            if self._own.picture is None and (self.tool or self._pressed):
                self.tool_ended.emit()
            self.show_picture(self._own.picture)
        self.refresh_view()

    def refresh_view(self) -> None:
        """Limits and gates move at once; the events follow when they have been counted."""
        fitted = self.picture.axes if self.picture else ()
        pairs = zip(self._own.plot.axes, fitted, strict=False)
        self.show_axes([mine if mine.limits else theirs for mine, theirs in pairs])
        self._show_gates()
        self.refresh_event()

    def refresh_event(self) -> None:
        events, parts = self.state.events, self.picture.parts if self.picture else []
        grid = next((part.grid for part in parts if part.source.data is events.current), None)
        self.show_event(grid.places([events.event])[0] if grid else None)

    def _show_gates(self) -> None:
        gates, shared = self._gates(), self.state.events.experiment.gates
        nudged = self.state.nudged
        before = [shared[gate.id] for gate in gates if gate.id in nudged]
        self.show_gates(gates, self.state.events.gate, before)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place, self._just_drawn = self._place(event.position()), False
        self.state.activate(self._own)
        if event.button() == _RIGHT and self.tool:
            self._finish_polygon() if len(self._corners) >= 3 else self.tool_ended.emit()
        elif event.button() == _LEFT and self.axes:
            low, high = shapes.ends_of(self.axes)
            if ((place >= low - self._reach()) & (place <= high + self._reach())).all():
                self._pressed, self._dragging = (event.position(), place), False
                self._grip = None if self.tool else self._grip_at(place)[0]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self.axes:
            return
        place = self._place(event.position())
        if self._pressed is not None:
            self._dragging |= (event.position() - self._pressed[0]).manhattanLength() > _DRAG_PX
        if self.tool:
            self._sketch(place)
        elif self._pressed is None:
            self.viewport().setCursor(self._grip_at(place)[1])
        elif self._dragging and self._grip is not None:
            with suppress(HolotomoError):  # a log gate stops short of zero
                self.state.drag(self._grip(place))
                self._show_gates()
        elif self._dragging:
            self._set_limits(shapes.ends_of(self.axes) + self._pressed[1] - place)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() != _LEFT or self._pressed is None:
            return
        start, place, self._pressed = self._pressed[1], self._place(event.position()), None
        if self.tool == "polygon":
            self._add_corner(place)
        elif self.tool:  # one drag, or a click at each end
            self._corners = self._corners or [start]
            apart = np.abs(place - self._corners[0]) > self._reach() / 2
            if apart[0] and (apart[1] or self.tool == "range"):
                self._finish([self._corners[0], place])
        elif self.state.dragged is not None:
            self.state.put(self.state.dragged)
        elif not self._dragging:
            if (gate := self._gate_with_edge_at(place)) is not None:
                self.state.events.select_gate(gate.id)
            self.state.pick(place, self._reach())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        gate = self._selected() if event.button() == _LEFT else None
        if self.tool == "polygon":
            self._finish_polygon()
        elif not (self.tool or self._just_drawn) and gate and gate.shape == "polygon":
            place = self._place(event.position())
            with suppress(HolotomoError):
                self.state.put(shapes.with_corner_toggled(gate, self.axes, place, self._reach()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.axes and self._pressed is None:
            self.state.activate(self._own)
            place, factor = self._place(event.position()), 0.85 ** (event.angleDelta().y() / 120)
            self._set_limits(place + (shapes.ends_of(self.axes) - place) * factor)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and self._action(event) is not None:
            event.accept()  # before napari's own Delete and Escape
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (action := self._action(event)) is None:
            event.ignore()
        elif not event.isAutoRepeat():  # a held Delete would go on to the parents
            action()

    def _action(self, event: Any) -> Callable[[], None] | None:
        if event.key() in (_Key.Key_Delete, _Key.Key_Backspace):
            if self.tool:
                return self._drop_corner
            return self.state.delete if self._selected() else lambda: None
        if event.key() == _Key.Key_Escape and (self.tool or self._pressed):
            return self._abandon
        if event.key() in (_Key.Key_Return, _Key.Key_Enter) and self.tool == "polygon":
            return self._finish_polygon
        return None

    def _abandon(self) -> None:
        self.tool_ended.emit()
        self.state.drag(None)

    def _gates(self) -> list[Gate]:
        """The picture's gates, each as it is now."""
        if self.picture is None or not self.axes or (events := self.state.events.current) is None:
            return []
        now = {gate.id: gate for gate in events.gates}
        if self.state.dragged is not None:
            now[self.state.dragged.id] = self.state.dragged
        gates = [now[gate.id] for gate in self.picture.gates if gate.id in now]
        return [gate for gate in gates if {*gate.features} <= {a.feature for a in self.axes}]

    def _selected(self) -> Gate | None:
        return next((gate for gate in self._gates() if gate.id == self.state.events.gate), None)

    def _gate_with_edge_at(self, place: np.ndarray) -> Gate | None:
        for gate in reversed(self._gates()):
            if shapes.distance_to(shapes.outline_on(gate, self.axes), place, self._reach()) <= 0.6:
                return gate
        return None

    def _grip_at(self, place: np.ndarray) -> tuple[Callable[[np.ndarray], Gate] | None, Any]:
        """How a drag from here would change a gate, and the cursor to show for that."""
        gate = self._selected()
        if gate is not None:
            handles = shapes.handles_on(gate, self.axes)
            offsets = (handles - place) / self._reach()
            if len(gate.features) == 1:  # the whole line is its handle
                offsets[:, int(self.axes[0].feature == gate.features[0])] = 0
            if (distances := np.hypot(*offsets.T)).min() <= 1:
                grip = partial(shapes.with_handle, gate, self.axes, int(distances.argmin()))
                return grip, _Cursor.CrossCursor
            if not shapes.covers(replace(gate, inverted=False), self.axes, place):
                gate = None
        if (gate := self._gate_with_edge_at(place) or gate) is None:
            return None, _Cursor.ArrowCursor
        return partial(shapes.moved, gate, self.axes, place), _Cursor.SizeAllCursor

    def _add_corner(self, place: np.ndarray) -> None:
        near = [np.hypot(*((corner - place) / self._reach())) <= 1 for corner in self._corners]
        if len(near) >= 3 and near[0]:
            self._finish_polygon()
        elif not near or not near[-1]:
            self._corners.append(place)
            self._sketch(place)

    def _drop_corner(self) -> None:
        self._corners = self._corners[:-1]
        self.show_sketch(*[np.array(self._corners) if self._corners else None] * 2)

    def _sketch(self, place: np.ndarray) -> None:
        corners = self._corners or ([self._pressed[1]] if self._pressed else [])
        if corners and self.tool == "polygon":
            self.show_sketch(np.array([*corners, place]), np.array(corners))
        elif corners:
            gate = shapes.drawn(self.tool, np.array([corners[0], place]), self.axes, "")
            self.show_sketch(shapes.outline_on(gate, self.axes))

    def _finish_polygon(self) -> None:
        if len(self._corners) >= 3:
            self._finish(self._corners)

    def _finish(self, corners: list[np.ndarray]) -> None:
        shape, self._just_drawn = self.tool, True
        self.tool_ended.emit()
        self.state.add(shape, np.array(corners))

    def _set_limits(self, ends: np.ndarray) -> None:
        size = np.abs(ends).max(axis=0)
        most = [1e30 if axis.scale == "linear" else 50 for axis in self.axes]
        if (ends[1] - ends[0] > 1e-7 * size).all() and (size[: len(most)] < most).all():
            pairs = zip(self.axes, ends.T.tolist(), strict=False)
            self.state.set_axes([axis.between(*limits) for axis, limits in pairs])

    def _place(self, position: QPointF) -> np.ndarray:
        point = self.plotItem.vb.mapSceneToView(self.mapToScene(position.toPoint()))
        return np.array([point.x(), point.y()])

    def _reach(self) -> np.ndarray:
        return _REACH_PX * np.abs(self._place(QPointF(100, 100)) - self._place(QPointF(0, 0))) / 100
