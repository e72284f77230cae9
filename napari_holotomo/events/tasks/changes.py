"""A change to a task or its classes, and what it means for one label store.

A change names tasks and classes as the user sees them, so that it holds in every sample of an
experiment. Each store turns it into an entry with its own ids.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from napari_holotomo.events.tasks.classes import LabelClass
from napari_holotomo.events.tasks.history import History

Classes = Sequence[Sequence[str]]  # each one's name, colour and key
RENAMINGS = ("rename task", "merge tasks")
_NO_CLASS = ("", "", "")


@dataclass(frozen=True)
class Change:
    """`how` is such as "merge classes", or else the "undo" or "redo" of the change `target`.

    The class `old` becomes `new`. The task gets another `name`, under which it has the `classes`.
    """

    how: str
    task: str
    user: str
    by: str | None = None
    old: Sequence[str] = _NO_CLASS
    new: Sequence[str] = _NO_CLASS
    name: str = ""
    classes: Classes = ()
    target: str = ""
    id: str = ""
    time_ns: int = 0

    def opposite(self) -> "Change | None":
        """What undoes it in a store that began the task after the change."""
        if self.how == "rename task":
            return replace(self, task=self.name, name=self.task)
        if self.how == "edit class":
            return replace(self, old=self.new, new=self.old)
        if self.how == "add class":  # at time 0, so that no label goes with it
            return replace(self, how="delete class", old=self.new, time_ns=0)
        if self.how in ("merge classes", "delete class"):
            return replace(self, how="add class", new=self.old)
        return None


def class_details(change: Change, history: History) -> dict[str, Any]:
    """The details of the entry that changes a class. Empty if there is nothing to change here."""
    table = history.table
    ids = dict(zip((name.casefold() for name in table.names), table.ids, strict=True))
    old, new = (ids.get(each[0].casefold(), []) for each in (change.old, change.new))
    if change.how == "add class":
        return {} if new else {"define": {new_class_id(): change.new}}
    if not old:
        return {}
    if change.how == "delete class":
        steps = (s for s in history.steps if s.entry.time_ns < change.time_ns)
        return {"remove": old, "seen": [s.entry.id for s in steps if s.classes.keys() & set(old)]}
    if not new or new == old:
        return {"define": dict.fromkeys(old, change.new)}
    # Removed and defined anew, its ids come last, so the class that stays keeps its place.
    return {"remove": old, "define": dict.fromkeys(new + old, change.new)}


def deletion_details(change: Change, history: History) -> dict[str, Any]:
    """What was labelled after the change, as on another computer, is not deleted with the task."""
    steps = [step.entry.id for step in history.steps if step.entry.time_ns < change.time_ns]
    return {"delete": steps} if steps else {}


def lacking(classes: Classes, present: Sequence[LabelClass]) -> list[LabelClass]:
    names = {each.name.casefold() for each in present}
    return [LabelClass(*each) for each in classes if each[0].casefold() not in names]


def new_class_id() -> str:
    return uuid.uuid4().hex[:12]
