"""Keys that work wherever the focus is in the window, except in text boxes."""

from collections.abc import Callable, Mapping

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QLineEdit,
    QMainWindow,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QTextEdit,
    QWidget,
)

from napari_holotomo.gui.widgets.basics import button, tooltip

_KEY_EVENTS = {QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress, QEvent.Type.KeyRelease}
_MODIFIERS = (
    (Qt.KeyboardModifier.ControlModifier, "Ctrl+"),
    (Qt.KeyboardModifier.AltModifier, "Alt+"),
    (Qt.KeyboardModifier.MetaModifier, "Meta+"),
    (Qt.KeyboardModifier.ShiftModifier, "Shift+"),
)


def is_text_box(widget: QObject | None) -> bool:
    if isinstance(widget, QComboBox):
        return widget.isEditable()
    return isinstance(widget, QLineEdit | QAbstractSpinBox | QTextEdit | QPlainTextEdit)


def key_button(text: str, action: Callable[[], object], tip: str) -> QPushButton:
    """A button that does what a key does. It never takes the focus, and never widens the dock."""
    widget = button(text, action, tooltip(tip))
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return widget


class Keys(QObject):
    """Runs `actions` by key name ("Ctrl+Z"), once a press, however long the key is held.

    It filters events, since a shortcut would clash with napari's own and fire only in turns.
    """

    def __init__(self, owner: QWidget, actions: Mapping[str, Callable[[], object]]) -> None:
        super().__init__(owner)
        self.active = False
        self._actions = actions
        self._typed = False

    def set_active(self, active: bool) -> None:
        if active != self.active and (application := QApplication.instance()) is not None:
            self.active, self._typed = active, False
            (application.installEventFilter if active else application.removeEventFilter)(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() not in _KEY_EVENTS:
            return False
        action = self._actions.get(_name(event))
        if action is None or not isinstance(watched, QWidget):
            return False
        if event.type() == QEvent.Type.ShortcutOverride:
            # Each press begins with this. The Enter that ends typing comes on to the box's
            # parents when the box has already lost the focus, and must not confirm a page.
            focused = (watched.window() or watched).focusWidget()
            self._typed = is_text_box(watched) or is_text_box(focused)
        if self._typed or not self._is_ours(watched):
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            action()
        return True

    def _is_ours(self, widget: QWidget) -> bool:
        window, owner = widget.window(), self.parent()
        while owner is not None and not isinstance(owner, QMainWindow):
            owner = owner.parent()
        if window is None or owner is None:
            return False
        if window is not owner and not (
            isinstance(window, QDockWidget) and window.parent() is owner
        ):
            return False  # a dialog, a menu or another viewer
        # A key that a text box has no use for comes again, to each of its parents.
        return not is_text_box(widget) and not is_text_box(window.focusWidget())


def _name(event: QKeyEvent) -> str:
    key = QKeySequence(event.key()).toString()
    held = "".join(name for modifier, name in _MODIFIERS if event.modifiers() & modifier)
    return key if held == "Shift+" and len(key) == 1 else held + key  # French digits need Shift
