"""The Groups dock: name a page of like cells, strike out its strays, and let the group grow."""

from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QLabel, QLineEdit, QMainWindow

from napari_holotomo.events.labels import NONE
from napari_holotomo.gui.groups.state import TITLE, GroupsState
from napari_holotomo.gui.label.class_buttons import Actions, ClassButtons
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import Line, Text, column, confirm, row
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.gui.widgets.keys import Keys, key_button


class GroupsDock(Dock):
    title = TITLE

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._labelling = workspace.labelling
        self._groups = groups = workspace.state_of(GroupsState)

        self.task = Choice("The task whose classes the groups get", workspace.events.set_task)
        self.obstacle, self.heading, self.hint = Text(), Line(True), Line(lines=3)
        self.message, self.counts = Line(True, 2), Text()
        self.new_class = QLineEdit()
        self.new_class.returnPressed.connect(self._add_class)
        undo, redo = partial(groups.turn, "undo"), partial(groups.turn, "redo")
        keys: Actions = {
            **dict.fromkeys(("Return", "Enter"), groups.confirm),
            **dict.fromkeys(("Space", "Right"), groups.skip),
            **dict.fromkeys(("Ctrl+Z", "Z"), undo),
            **dict.fromkeys(("Ctrl+Y", "Ctrl+Shift+Z"), redo),
        }
        self.classes = ClassButtons(self._labelling, self._choose, keys)
        self.confirm_button = key_button("", groups.confirm, "Save this page, and go on")
        self.confirm_button.setStyleSheet("font-weight: bold;")
        self.skip_button = key_button("Skip\nSpace", groups.skip, "Leave these cells unlabelled")
        self.fill_button = key_button(
            "Fill in the rest…", self._fill_rest, "Give each unlabelled cell its likeliest class"
        )
        others = row(
            self.skip_button,
            key_button("Undo\nCtrl+Z", undo, "Take back the last group"),
            key_button("Redo\nCtrl+Y", redo, "Restore it"),
            stretch=None,
        )
        self._tasks = row(QLabel("Task"), self.task, stretch=1)
        self._answer = column(self.heading, self.hint, self.classes)
        self._actions = column(
            self.confirm_button, others, self.message, self.counts, self.fill_button
        )
        for widget in (self._tasks, self.obstacle, self._answer, self.new_class, self._actions):
            self.body.addWidget(widget)
        self.body.addStretch(1)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

        self._keys = Keys(self, self.classes.by_key)
        for signal in (groups.changed, self._labelling.changed):
            self.listen(signal, self._refresh)
        self.watch(self._refresh, groups.proposing, groups.filling)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        arrived = self.in_front and not self._keys.active
        self._keys.set_active(self.in_front)
        self._refresh()
        if arrived:
            (self if self._labelling.legend else self.new_class).setFocus()
            self.session.post(self._leave_room)

    def _leave_room(self) -> None:
        """The work is done in the gallery, so that gets all the width that can be spared."""
        frame, window = self.parentWidget(), self.window()
        if isinstance(frame, QDockWidget) and isinstance(window, QMainWindow):
            window.resizeDocks([frame], [self.minimumWidth()], Qt.Orientation.Horizontal)

    def _refresh(self) -> None:
        if not self.is_shown:  # every key of the Label dock comes here too
            return
        groups, labelling = self._groups, self._labelling
        obstacle, page = groups.obstacle(), groups.page
        self.task.offer([(task, task) for task in labelling.tasks], self.workspace.events.task)
        self._tasks.setVisible(bool(labelling.tasks))
        self.obstacle.say(labelling.refusal or obstacle)
        self._answer.setVisible(not obstacle)
        self._actions.setVisible(not obstacle)
        self.new_class.setPlaceholderText(
            "Add a class" if self._has_classes else "Classes, such as red cell, white cell, debris"
        )
        places = {name: index for index, name in enumerate(labelling.classes)}
        self.classes.refresh(places.get(groups.name or "") if page is not None else None, {})
        heading, hint = self._texts()
        self.heading.say(heading)
        self.hint.say(hint)
        text = "Confirm"
        if page is not None and groups.name is not None:
            text += f": {len(page.rows) - len(groups.strays)} {groups.name.replace('&', '&&')}"
            text += f", {len(groups.strays)} struck out" if groups.strays else ""
        self.confirm_button.setText(f"{text}\nEnter")
        for widget in (self.confirm_button, self.skip_button):
            widget.setEnabled(page is not None)
        self.message.say(groups.message)
        left, filled = labelling.counts.get(NONE, 0), int(labelling.filled.sum())
        seen = sum(labelling.counts.values()) - left - filled
        self.counts.say(f"{seen:,} seen   {filled:,} filled in   {left:,} unlabelled")
        is_ready = page is not None or groups.is_finished
        self.fill_button.setEnabled(bool(left) and is_ready and not groups.filling.doing)

    def _texts(self) -> tuple[str, str]:
        """What the page is, and what to do with it."""
        groups, page = self._groups, self._groups.page
        if groups.is_finished:
            return "No more groups", "Label any cells that are left one by one, or fill them in."
        if page is None and not groups.proposing.doing:
            return "Stopped", "Turn to another dock and back to try again."
        if page is None:
            return "Looking for like cells…", ""
        if groups.name is None:
            return "What are these cells?", "Press the key of the class that most of them have."
        hint = "Click the strays in the gallery. A key gives the whole page another class."
        if None in groups.strays.values():
            hint = "A key now names the strays that you struck out. Or leave them unlabelled."
        elif page.between and groups.name == page.suggestion:
            hint = (
                f"Click the strays. If there are few, the {page.between:,} cells that are more "
                "alike than these are filled in."
            )
        kind = "The least sure" if page.is_doubtful else "Growing" if page.between else "Like cells"
        return f"{kind}: {groups.name}", hint

    @property
    def _has_classes(self) -> bool:
        return bool(self._labelling.legend) and not self._labelling.is_yes_no

    def _choose(self, index: int) -> None:
        self._groups.choose(self._labelling.word(index))
        self._refresh()  # a click on the checked button has unchecked it

    def _add_class(self) -> None:
        if not (typed := self.new_class.text().strip()):
            return
        done = (self._labelling.add_classes if self._has_classes else self._labelling.add_task)(
            typed
        )
        if done:
            self.new_class.clear()
            self.setFocus()

    def _fill_rest(self) -> None:
        question = (
            "Let the model choose a class for each unlabelled cell? These are often the hardest "
            "cells. Their labels are marked as filled in, and Undo takes them back."
        )
        asked = self._labelling.labels
        if confirm(self, question) and asked is self._labelling.labels:
            self._groups.fill_rest()
