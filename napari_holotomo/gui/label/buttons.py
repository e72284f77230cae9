"""The labelling actions, as buttons that show their keys."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QPushButton, QSizePolicy, QVBoxLayout, QWidget

from napari_holotomo.events.labels import Label
from napari_holotomo.gui.gallery.page import COLOURS
from napari_holotomo.gui.label.state import WORDS
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, column, row
from napari_holotomo.gui.widgets.choice import Choice

# By action: the button's text, and the keys. T, F, 1 and 0 are YouLabel's; the rest DCTag's.
KEYS = {
    "yes": ("Yes (Y)", ("T", "Y", "J", "1", "Up")),
    "no": ("No (N)", ("F", "N", "0", "Down")),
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
_USUAL = [
    ("Click the yes cells; the rest are no", Label.NO),
    ("Click the no cells; the rest are yes", Label.YES),
]


class LabelButtons(QWidget):
    """`by_key` gives each key's action."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._labelling = workspace, workspace.labelling
        labelling = self._labelling
        actions: dict[str, Callable[[], object]] = {
            "yes": partial(labelling.label, Label.YES),
            "no": partial(labelling.label, Label.NO),
            "unsure": partial(labelling.label, Label.UNSURE),
            "clear": partial(labelling.label, Label.NONE),
            "confirm": labelling.confirm_page,
            "back": partial(labelling.skip, -1),
            "skip": partial(labelling.skip, 1),
            "unlabelled": labelling.next_unlabelled,
            "undo": labelling.undo,
            "redo": labelling.redo,
            "grid": lambda: labelling.set_grid(not labelling.grid),
        }
        self.by_key = {key: actions[name] for name, (_, keys) in KEYS.items() for key in keys}
        self.by_key["Shift+Left"] = partial(labelling.next_unlabelled, -1)
        self.by_key["PgUp"] = partial(workspace.queue.turn, -1)
        self.by_key["PgDown"] = partial(workspace.queue.turn, 1)
        for digit in "23456789":  # YouLabel's other classes; napari would start moving the layer
            self.by_key[digit] = partial(
                labelling.say, "Not labelled. Of the digits, 1 is yes and 0 is no."
            )

        self.buttons = b = {name: self._button(name, action) for name, action in actions.items()}
        for name, label in (("yes", Label.YES), ("no", Label.NO), ("confirm", Label.NO)):
            b[name].setMinimumHeight(48)
            b[name].setStyleSheet(f"font-weight: bold; border: 2px solid {COLOURS[label]};")
        self.usual = Choice("Which cells are the exceptions", partial(labelling.set_grid, True))
        self._single = row(b["yes"], b["no"], stretch=None)
        hint = Text("Right-click for unsure. Cells with a label keep it, unless you click them.")
        self._grid = column(self.usual, hint, b["confirm"])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self._single)
        layout.addWidget(self._grid)
        layout.addWidget(row(b["back"], b["skip"], b["unlabelled"], stretch=None))
        layout.addWidget(
            row(b["unsure"], b["clear"], b["undo"], b["redo"], b["grid"], stretch=None)
        )

    def refresh(self) -> None:
        labelling, grid = self._labelling, self._labelling.grid
        self._single.setVisible(not grid)
        self._grid.setVisible(grid)
        for name in ("unsure", "clear"):
            self.buttons[name].setVisible(not grid)
        self.buttons["grid"].setText("One by one\nG" if grid else KEYS["grid"][0])
        self.usual.offer(_USUAL, labelling.usual)
        if grid:
            page, marks = self._workspace.queue.page, labelling.marks
            clicked = sum(event in marks for event in page)
            rest = f"{clicked} clicked, the rest" if clicked else "all"
            self.buttons["confirm"].setText(f"Confirm: {rest} {WORDS[labelling.usual]}\nEnter")
        self.setEnabled(not labelling.failure)

    def _button(self, name: str, action: Callable[[], object]) -> QPushButton:
        def act() -> None:
            self._workspace.show("Label")
            action()

        text, keys = KEYS[name]
        widget = button(text, act, f"Keys: {', '.join(keys)}")
        widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        return widget
