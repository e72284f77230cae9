"""The labels, buttons, rows, forms and file dialogs that all docks use."""

import html
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, FloatSpinBox
from qtpy.QtCore import QEvent, QObject, QPoint, QSize, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap, QPolygon
from qtpy.QtWidgets import (
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

DOCK_WIDTH = 350  # pixels; leaves most of a 1366 px screen to the canvas
_LABEL_WIDTH = 102
_BREAK = "\u200b"  # a zero-width space, at which a long path may wrap


class Text(QLabel):
    """Wrapped plain text. File names and messages are never taken for HTML."""

    def __init__(self, text: str = "", bold: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        if bold:
            self.setStyleSheet("font-weight: bold;")
        self.say(text)

    def say(self, text: str) -> None:
        """Show the text. If it is empty, hide the label."""
        self.said = text
        self.setText(re.sub(r"([_/\\]|[^\s_/\\]{22})(?=\S)", rf"\1{_BREAK}", text))
        if not text or self.parent() is not None:
            self.setVisible(bool(text))


class Line(Text):
    """Text of a fixed height, for what changes with each key: nothing around it moves."""

    def __init__(self, bold: bool = False, lines: int = 1) -> None:
        super().__init__(bold=bold)
        self._lines = lines
        self.setWordWrap(lines > 1)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(0, self._lines * self.fontMetrics().lineSpacing() + 6)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def hasHeightForWidth(self) -> bool:
        return False

    def say(self, text: str) -> None:
        self.said = text
        self.setText(text)
        self.setToolTip(tooltip(text))


def button(text: str, action: Callable[[], Any], tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: action())
    return widget


def enable(widget: QWidget, unless: str, tip: str = "") -> None:
    """Disable the widget if there is a reason, `unless`, and give that as its tooltip."""
    widget.setEnabled(not unless)
    widget.setToolTip(tooltip(unless or tip))


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so always make it so."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def row(*widgets: QWidget, stretch: int | None = 0) -> QWidget:
    """Widgets side by side. The one at `stretch` takes the spare width; with None, all do."""
    box = QWidget()
    layout = QHBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(stretch in (index, None)))
    return box


def column(*widgets: QWidget) -> QWidget:
    box = QWidget()
    layout = QVBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def scrolling(layout: QVBoxLayout) -> tuple[QScrollArea, QVBoxLayout]:
    """Fill the rest of a dock's layout with a column that scrolls, as napari's docks do not."""
    content, area = QWidget(), QScrollArea()
    body = QVBoxLayout(content)
    body.setContentsMargins(6, 2, 6, 4)
    body.setSpacing(4)
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addWidget(area, 1)
    return area, body


def form(*widgets: Any) -> Container:
    """A compact magicgui form, whose values a scrolling mouse wheel cannot change in passing."""
    container = Container(widgets=widgets)
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(3)
    for label in container.native.findChildren(QLabel):
        label.setMinimumWidth(_LABEL_WIDTH)  # magicgui measures them before napari's font is set
    for widget in widgets:
        ignore_wheel(widget.native)
    return container


def number_box(label: str, tip: str, low: float, high: float, step: float) -> FloatSpinBox:
    """A number that changes when it has been typed, not with each digit."""
    box = FloatSpinBox(value=low, label=label, tooltip=tip, min=low, max=high, step=step)
    box.native.setKeyboardTracking(False)
    return box


def alpha_box() -> FloatSpinBox:
    tip = "The refractive-index increment, which turns phase into dry mass"
    return number_box("α (mL/g)", tip, 0.02, 1.0, 0.001)


def show_value(widget: Any, value: Any) -> None:
    """Set a magicgui widget's value without emitting `changed`."""
    with widget.changed.blocked():
        widget.value = value


def folded(title: str, *widgets: QWidget, tip: str = "") -> QCollapsible:
    """A section that starts closed."""
    down, right = _arrow((2, 6), (26, 6), (14, 24)), _arrow((6, 2), (6, 26), (24, 14))
    section = QCollapsible(title, expandedIcon=down, collapsedIcon=right)
    section.toggleButton().setIconSize(QSize(11, 11))
    section.toggleButton().setToolTip(tooltip(tip))
    section.setDuration(0)
    section.addWidget(column(*widgets))
    for layout in (section.layout(), section.content().layout()):
        if layout is not None:
            layout.setContentsMargins(0, 0, 0, 0)
    return section


def _arrow(*corners: tuple[int, int]) -> QIcon:
    """A grey triangle, which shows in both themes. superqt's own stays black."""
    pixmap = QPixmap(28, 28)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    painter.setPen(QColor("#202020"))
    painter.setBrush(QColor("#8f98a3"))
    painter.drawPolygon(QPolygon([QPoint(*corner) for corner in corners]))
    painter.end()
    return QIcon(pixmap)


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Wheel:
            event.ignore()  # passes on to the scroll area
            return True
        return False


def ignore_wheel(widget: QWidget) -> None:
    guard = _WheelGuard(widget)
    widget.installEventFilter(guard)
    for child in widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
        child.installEventFilter(guard)


def ask_for_file(parent: QWidget, title: str, near: Path | None) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(near.parent) if near else "")
    return Path(name) if name else None


def ask_to_save(parent: QWidget, title: str, suggestion: Path, kinds: str = "") -> Path | None:
    """Ask for a file name to save under. The dialog asks before it replaces a file."""
    name, _ = QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)
    return Path(name) if name else None


def ask_to_save_as(parent: QWidget, title: str, suggestion: Path, *suffixes: str) -> Path | None:
    """Ask for a file name with one of `suffixes`. If none is typed, add the chosen one."""
    kinds = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in suffixes}
    name, kind = QFileDialog.getSaveFileName(parent, title, str(suggestion), ";;".join(kinds))
    if not name or Path(name).suffix.lower() in suffixes:
        return Path(name) if name else None
    path = Path(name + kinds.get(kind, suffixes[0]))  # which the dialog has not asked about
    return path if may_replace(parent, [path]) else None


def confirm(parent: QWidget, question: str) -> bool:
    answers = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "", question, answers.Yes | answers.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(answers.Cancel)
    answer = box.exec()
    box.deleteLater()
    return answer == answers.Yes


def may_replace(parent: QWidget, paths: list[Path]) -> bool:
    existing = ", ".join(path.name for path in paths if path.exists())
    return not existing or confirm(parent, f"Replace {existing} in {paths[0].parent}?")


def named_after(path: Path, ending: str) -> Path:
    """A name for a result, beside its input."""
    return path.parent / (path.stem.removesuffix(".ome") + ending)
