"""The labelling actions, as buttons that show their keys."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from napari_holotomo.events.labels import NONE, UNSURE, LabelClass
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, column, row, tooltip
from napari_holotomo.gui.widgets.choice import Choice

# By action: the button's text, and the keys, which are DCTag's.
KEYS = {
    "unsure": ("Unsure\nU", ("U", "?")),
    "clear": ("Clear\nDelete", ("Del", "Backspace")),
    "confirm": ("Confirm the page\nEnter", ("Return", "Enter")),
    "back": ("Back\n←", ("Left",)),
    "skip": ("Skip\n→  Space", ("Right", "Space")),
    "unlabelled": ("Next unlabelled\nShift+→", ("Shift+Right",)),
    "undo": ("Undo\nCtrl+Z", ("Ctrl+Z", "Z")),
    "redo": ("Redo\nCtrl+Y", ("Ctrl+Y", "Ctrl+Shift+Z")),
    "grid": ("Grid\nG", ("G",)),
}
# No's and yes's further keys. T, F, 1 and 0 are YouLabel's; the rest DCTag's.
_YES_NO_KEYS = (("F", "N", "0", "Down"), ("T", "Y", "J", "1", "Up"))
_MOST_IN_TWO_COLUMNS = 14


class LabelButtons(QWidget):
    """`by_key` gives each key's action. It changes with the task's classes."""

    def __init__(self, workspace: Workspace, other_keys: dict[str, Callable[[], object]]) -> None:
        super().__init__()
        self._workspace, self._labelling = workspace, workspace.labelling
        labelling = self._labelling
        actions: dict[str, Callable[[], object]] = {
            "unsure": partial(labelling.label, UNSURE),
            "clear": partial(labelling.label, NONE),
            "confirm": labelling.confirm_page,
            "back": partial(labelling.skip, -1),
            "skip": partial(labelling.skip, 1),
            "unlabelled": labelling.next_unlabelled,
            "undo": labelling.undo,
            "redo": labelling.redo,
            "grid": lambda: labelling.set_grid(not labelling.grid),
        }
        keys = {key: actions[name] for name, (_, keys) in KEYS.items() for key in keys}
        keys["Shift+Left"] = partial(labelling.next_unlabelled, -1)
        keys["PgUp"] = partial(workspace.queue.turn, -1)
        keys["PgDown"] = partial(workspace.queue.turn, 1)
        for key in (*"23456789", *_YES_NO_KEYS[0], *_YES_NO_KEYS[1]):  # or napari would take them
            keys[key] = partial(labelling.say, f"Not labelled. No class has the key {key}.")
        self._fixed_keys = keys | other_keys
        self.by_key = dict(self._fixed_keys)

        self.buttons = b = {
            name: self._button(KEYS[name][0], action, f"Keys: {', '.join(KEYS[name][1])}")
            for name, action in actions.items()
        }
        b["confirm"].setMinimumHeight(48)
        b["confirm"].setStyleSheet("font-weight: bold;")
        self.class_buttons: dict[int, QPushButton] = {}
        self._legend: list[LabelClass] = []
        self._classes = QWidget()
        self._class_layout = QGridLayout(self._classes)
        self._class_layout.setContentsMargins(0, 0, 0, 0)
        self._class_layout.setSpacing(3)
        self.usual = Choice("What the cells get if not clicked", partial(labelling.set_grid, True))
        self._hint = Text()
        self._grid = column(self._hint, self.usual, b["confirm"])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self._classes)
        layout.addWidget(self._grid)
        layout.addWidget(
            row(row(b["back"], b["skip"], stretch=None), b["unlabelled"], stretch=None)
        )
        layout.addWidget(
            row(b["unsure"], b["clear"], b["undo"], b["redo"], b["grid"], stretch=None)
        )

    def refresh(self) -> None:
        labelling, grid = self._labelling, self._labelling.grid
        if labelling.legend != self._legend:
            self._follow_classes()
        self._classes.setVisible(not grid or labelling.chooses_brush)
        self._grid.setVisible(grid)
        for name in ("unsure", "clear"):
            self.buttons[name].setVisible(not grid)
        self.buttons["grid"].setText("One by one\nG" if grid else KEYS["grid"][0])
        brush = labelling.brush if grid else NONE
        for index, widget in self.class_buttons.items():
            if not labelling.is_yes_no:
                widget.setText(self._class_text(index))
            widget.setCheckable(grid)
            widget.setChecked(index == brush)
        if grid and labelling.legend:
            self._refresh_grid()
        self.setEnabled(not labelling.failure)

    def _refresh_grid(self) -> None:
        labelling, word = self._labelling, self._labelling.word
        hint = "Right-click for unsure. Cells with a label keep it, unless you click them."
        options = [(f"The rest are {word(n)}", n) for n in labelling.listed]
        if labelling.is_yes_no:
            options = [
                (f"Click the {word(1 - n)} cells; the rest are {word(n)}", n) for n in (0, 1)
            ]
        else:
            options.insert(0, ("The rest stay unlabelled", NONE))
            hint = f"A click gives “{word(labelling.brush)}”; a key chooses another class. {hint}"
        self._hint.say(hint)
        self.usual.offer(options, labelling.usual)
        clicked = sum(event in labelling.marks for event in self._workspace.queue.page)
        text = f"{clicked} clicked"
        if labelling.usual != NONE:
            text = f"{f'{text}, the rest' if clicked else 'all'} {word(labelling.usual)}"
        self.buttons["confirm"].setText(f"Confirm: {text.replace('&', '&&')}\nEnter")

    def _class_text(self, index: int) -> str:
        (name, _, key), count = self._legend[index], self._labelling.counts[index]
        return f"{key or ' '}  {name.replace('&', '&&')}" + (f" ({count:,})" if count else "")

    def _follow_classes(self) -> None:
        labelling = self._labelling
        self._legend = labelling.legend
        while self.class_buttons:
            widget = self.class_buttons.popitem()[1]
            self._class_layout.removeWidget(widget)
            widget.hide()
            widget.deleteLater()
        self.by_key.clear()
        self.by_key |= self._fixed_keys
        count = len(self._legend)
        columns = 2 if count <= _MOST_IN_TWO_COLUMNS else 3
        for place, index in enumerate(labelling.listed):
            name, colour, key = self._legend[index]
            action, further = partial(labelling.label, index), list[str]()
            text, style = self._class_text(index), "text-align: left; padding: 2px 4px;"
            style += f"border: 2px solid transparent; border-left: 8px solid {colour};"
            if labelling.is_yes_no:
                taken = {each.key for each in self._legend}
                further = [each for each in _YES_NO_KEYS[index] if each not in taken]
                text = f"{name.title()} ({key})"
                style = f"font-weight: bold; border: 2px solid {colour};"
            keys = [each for each in (key, *further) if each]
            self.by_key |= dict.fromkeys(keys, action)
            tip = f"{name}. Keys: {', '.join(keys) or 'none'}"
            widget = self._button(text, action, tip)
            widget.setStyleSheet(
                f"QPushButton {{{style}}} "
                f"QPushButton:checked {{background: {colour}; color: black;}}"
            )
            widget.setMinimumHeight(48 if count == 2 else 30 if count <= 8 else 0)
            self._class_layout.addWidget(widget, *divmod(place, columns))
            self.class_buttons[index] = widget

    def _button(self, text: str, action: Callable[[], object], tip: str) -> QPushButton:
        def act() -> None:
            self._workspace.show("Label")
            action()

        widget = button(text, act, tooltip(tip))
        widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        return widget
