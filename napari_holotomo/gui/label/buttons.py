"""The labelling actions, as buttons that show their keys."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QPushButton, QVBoxLayout, QWidget

from napari_holotomo.events.labels import NONE, UNSURE
from napari_holotomo.gui.label.class_buttons import YES_NO_KEYS, Actions, ClassButtons
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, column, row
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.gui.widgets.keys import key_button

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


class LabelButtons(QWidget):
    """`by_key` gives each key's action. It changes with the task's classes."""

    def __init__(self, workspace: Workspace, other_keys: Actions) -> None:
        super().__init__()
        self._workspace, self._labelling = workspace, workspace.labelling
        labelling = self._labelling
        actions: Actions = {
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
        for key in (*"23456789", *YES_NO_KEYS[0], *YES_NO_KEYS[1]):  # or napari would take them
            keys[key] = partial(labelling.say, f"Not labelled. No class has the key {key}.")
        self.classes = ClassButtons(labelling, self._label, keys | other_keys)
        self.by_key = self.classes.by_key

        self.buttons = b = {
            name: self._button(KEYS[name][0], action, f"Keys: {', '.join(KEYS[name][1])}")
            for name, action in actions.items()
        }
        b["confirm"].setMinimumHeight(48)
        b["confirm"].setStyleSheet("font-weight: bold;")
        self.usual = Choice("What the cells get if not clicked", partial(labelling.set_grid, True))
        self._hint = Text()
        self._grid = column(self._hint, self.usual, b["confirm"])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.classes)
        layout.addWidget(self._grid)
        layout.addWidget(
            row(row(b["back"], b["skip"], stretch=None), b["unlabelled"], stretch=None)
        )
        layout.addWidget(
            row(b["unsure"], b["clear"], b["undo"], b["redo"], b["grid"], stretch=None)
        )

    def refresh(self) -> None:
        labelling, grid = self._labelling, self._labelling.grid
        self.classes.refresh(labelling.brush if grid else None, labelling.counts)
        self.classes.setVisible(not grid or labelling.chooses_brush)
        self._grid.setVisible(grid)
        for name in ("unsure", "clear"):
            self.buttons[name].setVisible(not grid)
        self.buttons["grid"].setText("One by one\nG" if grid else KEYS["grid"][0])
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

    def _label(self, index: int) -> None:
        self._workspace.show("Label")
        self._labelling.label(index)

    def _button(self, text: str, action: Callable[[], object], tip: str) -> QPushButton:
        def act() -> None:
            self._workspace.show("Label")
            action()

        return key_button(text, act, tip)
