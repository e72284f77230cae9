"""Adding, renaming, merging and deleting classes and tasks. Each change is one undo step."""

from collections.abc import Callable

from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QLineEdit, QVBoxLayout, QWidget

from napari_holotomo.events.labels import LabelClass, Labels
from napari_holotomo.events.tasks.classes import KEYS
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, confirm, enable, row
from napari_holotomo.gui.widgets.choice import Choice, named

_MERGE = ("Merge into…", None)


class ClassesPanel(QWidget):
    """`typed` is called when the user has finished with a text box."""

    def __init__(self, workspace: Workspace, typed: Callable[[], None]) -> None:
        super().__init__()
        self._state, self._labelling, self._typed = workspace.events, workspace.labelling, typed
        self._index = 0
        self.new_name = self._field("A new class's name", self._add)
        self.add_button = button("Add", self._add, "Add this class, or several with commas")
        self.chosen = Choice("The class to change", self._choose)
        self.name = self._field("The class's new name, then Enter", self._rename)
        self.key = Choice("The class's key", self._set_key)
        self.colour_button = button("Colour…", self._ask_for_colour)
        self.merge = Choice("Give its cells to another class", self._merge)
        self.delete_button = button("Delete", self._delete)
        self.task_name = self._field("The task's new name, then Enter", self._rename_task)
        self.merge_task = Choice("Make this task a part of another", self._merge_task)
        self.delete_task_button = button("Delete", self._delete_task, "Delete the whole task")
        self.refusal = Text(bold=True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (
            named("New", self.new_name, self.add_button),
            named("Class", row(self.chosen, self.key, stretch=None), self.colour_button),
            named("Rename", self.name),
            named("", self.merge, self.delete_button),
            named("Task", self.task_name),
            named("", self.merge_task, self.delete_task_button),
            self.refusal,
        ):
            layout.addWidget(widget)

    @property
    def _class(self) -> LabelClass:
        return self._labelling.legend[self._index]

    def refresh(self) -> None:
        labelling = self._labelling
        self.refusal.say(labelling.refusal)
        self.setEnabled(bool(labelling.legend))
        if not labelling.legend:
            return
        self._index = min(self._index, len(labelling.legend) - 1)
        self.chosen.offer([(labelling.word(n), n) for n in labelling.listed], self._index)
        others = [each for each in labelling.legend if each != self._class]
        taken = {each.key for each in others}
        free = [(f"Key {key}", key) for key in sorted(KEYS) if key not in taken]
        self.key.offer(free, self._class.key)
        self.merge.offer([_MERGE, *((each.name, each.name) for each in others)], None)
        too_few = "A task needs two classes." if len(others) < 2 else ""
        enable(self.merge, too_few, "Give its cells to another class")
        enable(self.delete_button, too_few, "Delete the class. Its cells become unlabelled.")
        tasks = [(task, task) for task in labelling.tasks if task != self._state.task]
        self.merge_task.offer([_MERGE, *tasks], None)
        self.merge_task.setEnabled(bool(tasks))

    def _field(self, placeholder: str, entered: Callable[[], None]) -> QLineEdit:
        field = QLineEdit()
        field.setPlaceholderText(placeholder)
        field.returnPressed.connect(entered)
        return field

    def _edit_from(self, field: QLineEdit, change: Callable[[Labels], object], done: str) -> None:
        if field.text().strip() and self._labelling.edit(change, done):
            field.clear()
            self._typed()

    def _choose(self, index: int) -> None:
        self._index = index
        self.refresh()

    def _add(self) -> None:
        if self._labelling.add_classes(self.new_name.text()):
            self.new_name.clear()
            self._typed()

    def _rename(self) -> None:
        old, new = self._class.name, self.name.text().strip()
        done = f"“{old}” is now “{new}”."
        self._edit_from(self.name, lambda labels: labels.edit_class(old, name=new), done)

    def _set_key(self, key: str) -> None:
        name = self._class.name
        done = f"“{name}” has the key {key}."
        self._labelling.edit(lambda labels: labels.edit_class(name, key=key), done)

    def _ask_for_colour(self) -> None:
        name, task = self._class.name, self._labelling.labels
        colour = QColorDialog.getColor(QColor(self._class.colour), self)
        if colour.isValid() and task is self._labelling.labels:
            done = f"“{name}” has a new colour."
            self._labelling.edit(lambda labels: labels.edit_class(name, colour=colour.name()), done)

    def _merge(self, into: str | None) -> None:
        if into is not None:
            name = self._class.name
            done = f"Merged “{name}” into “{into}”."
            self._labelling.edit(lambda labels: labels.merge_classes(name, into), done)

    def _delete(self) -> None:
        name, count = self._class.name, self._labelling.counts[self._index]
        if not count or self._agrees(f"Delete “{name}”? Its {count:,} cells become unlabelled."):
            self._labelling.edit(lambda labels: labels.delete_class(name), f"Deleted “{name}”.")

    def _rename_task(self) -> None:
        name = self.task_name.text().strip()
        self._edit_from(self.task_name, lambda labels: labels.rename(name), "Renamed the task.")

    def _merge_task(self, into: str | None) -> None:
        task = self._state.task
        question = f"Merge “{task}” into “{into}”? A cell that is in both keeps its later label."
        if into is not None and self._agrees(question):
            done = f"Merged “{task}” into “{into}”."
            self._labelling.edit(lambda labels: labels.merge_into(into), done)
        self.refresh()

    def _delete_task(self) -> None:
        if self._agrees(f"Delete the task “{self._state.task}”, with everyone's labels?"):
            self._labelling.delete_task()

    def _agrees(self, question: str) -> bool:
        asked = self._labelling.labels  # another file may finish opening meanwhile
        return confirm(self, question) and asked is self._labelling.labels
