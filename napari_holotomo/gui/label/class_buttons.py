"""A button for each class of the task, for the Label and Groups docks."""

from collections.abc import Callable, Mapping
from functools import partial

from qtpy.QtWidgets import QGridLayout, QPushButton, QWidget

from napari_holotomo.events.labels import LabelClass
from napari_holotomo.gui.label.state import Labelling
from napari_holotomo.gui.widgets.keys import key_button

Actions = dict[str, Callable[[], object]]

# No's and yes's further keys. T, F, 1 and 0 are YouLabel's; the rest DCTag's.
YES_NO_KEYS = (("F", "N", "0", "Down"), ("T", "Y", "J", "1", "Up"))
_MOST_IN_TWO_COLUMNS = 14


class ClassButtons(QWidget):
    """A button or its key calls `chosen` with the class's index.

    `by_key` has the classes' keys and the `other_keys`. It changes in place with the classes.
    """

    def __init__(
        self, labelling: Labelling, chosen: Callable[[int], object], other_keys: Actions
    ) -> None:
        super().__init__()
        self._labelling, self._chosen, self._other_keys = labelling, chosen, other_keys
        self.by_key = dict(other_keys)
        self.buttons: dict[int, QPushButton] = {}
        self._legend: list[LabelClass] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)

    def refresh(self, checked: int | None, counts: Mapping[int, int]) -> None:
        """Mark the `checked` class, and show these `counts` beside the names."""
        if self._labelling.legend != self._legend:
            self._rebuild()
        for index, widget in self.buttons.items():
            widget.setText(self._text(index, counts.get(index, 0)))
            widget.setCheckable(index == checked)
            widget.setChecked(index == checked)

    def _text(self, index: int, count: int) -> str:
        name, _, key = self._legend[index]
        if self._labelling.is_yes_no:
            return f"{name.title()} ({key})"
        return f"{key or ' '}  {name.replace('&', '&&')}" + (f" ({count:,})" if count else "")

    def _rebuild(self) -> None:
        labelling = self._labelling
        self._legend = labelling.legend
        while self.buttons:
            widget = self.buttons.popitem()[1]
            self._grid.removeWidget(widget)
            widget.hide()
            widget.deleteLater()
        self.by_key.clear()
        self.by_key |= self._other_keys
        count, taken = len(self._legend), {each.key for each in self._legend}
        columns = 2 if count <= _MOST_IN_TWO_COLUMNS else 3
        for place, index in enumerate(labelling.listed):
            name, colour, key = self._legend[index]
            action, keys = partial(self._chosen, index), [key] if key else []
            style = "text-align: left; padding: 2px 4px; border: 2px solid transparent; "
            style += f"border-left: 8px solid {colour};"
            if labelling.is_yes_no:
                keys += [each for each in YES_NO_KEYS[index] if each not in taken]
                style = f"font-weight: bold; border: 2px solid {colour};"
            self.by_key |= dict.fromkeys(keys, action)
            widget = key_button("", action, f"{name}. Keys: {', '.join(keys) or 'none'}")
            widget.setStyleSheet(
                f"QPushButton {{{style}}} "
                f"QPushButton:checked {{background: {colour}; color: black;}}"
            )
            widget.setMinimumHeight(48 if count == 2 else 30 if count <= 8 else 0)
            self._grid.addWidget(widget, *divmod(place, columns))
            self.buttons[index] = widget
