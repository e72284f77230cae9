"""All the tasks of one measurement, by name.

A task's entries form a log, which is filed under the task's first name for good. Logs that have the
same name today are one task. So to merge two tasks is to rename one, and both can be undone.
"""

import itertools
import json
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.identities import Places, Rows
from napari_holotomo.events.tasks import changes
from napari_holotomo.events.tasks.changes import Change, Classes
from napari_holotomo.events.tasks.classes import LabelClass, plain_name
from napari_holotomo.events.tasks.history import History, order
from napari_holotomo.events.tasks.sharing import SharedTasks
from napari_holotomo.events.tasks.steps import Step
from napari_holotomo.io.store.database import Store
from napari_holotomo.io.store.schema import Entry
from napari_holotomo.io.user import user_name

_AGAIN = "\x1f"  # before a number, in the log of a task whose name a renamed task once had
_OPPOSITE = {"undo": "redo", "redo": "undo"}


def task_name(name: str) -> str:
    if not (name := plain_name(name).replace(_AGAIN, " ")):
        raise HolotomoError("A task needs a name, such as 'doublet'.")
    return name


class Catalogue:
    """Hold `lock` while you use it. `shared` are the experiment's tasks, if there is one.

    `on_change(of_classes)` is called for new entries: with False if they only label events.
    """

    def __init__(self, count: int, store: Store, identities: Rows | Places) -> None:
        self.count, self.store, self.identities = count, store, identities
        self.lock = threading.RLock()
        self.shared: SharedTasks | None = None
        self.on_change: Callable[[bool], None] = lambda of_classes: None
        self._logs: dict[str, list[Entry]] = {}
        self._read_to = self._latest_ns = 0
        self._renamings: dict[str, Entry] = {}  # by id, with their undos and redos
        self._names: dict[str, str] = {}  # of the renamed logs, the latest last
        self._earlier_names: dict[str, str] = {}  # a log of each name that a task has had
        self._with_deletion: set[str] = set()
        self._histories: dict[str, History] = {}  # by name
        self._opened: set[str] = set()
        self._own: set[str] = set()
        self._followed: set[str] = set()  # the experiment's changes that have an entry here
        self._made_for: dict[str, list[tuple[Entry, bool]]] = {}  # by change; True for an opposite
        self._change_count = 0  # of the experiment, when it was last looked at

    def name_of(self, log: str) -> str:
        return self._names.get(log) or log.partition(_AGAIN)[0]

    def logs_of(self, name: str) -> list[str]:
        """A task's logs. New entries go into the first, which has had the name the longest."""
        logs = sorted(self._logs.keys() - self._names.keys()) + list(self._names)
        unused = itertools.chain([name], (f"{name}{_AGAIN}{n}" for n in itertools.count(2)))
        found = [log for log in logs if self.name_of(log) == name]
        return found or [next(log for log in unused if log not in self._names)]

    def names(self) -> list[str]:
        """The tasks that were started here, those with entries, and those of the experiment."""
        self.refresh()
        names = dict.fromkeys(map(self.name_of, [*self.store.documents("task"), *self._logs]))
        doubtful = {self.name_of(log) for log in self._with_deletion}
        own = [n for n in names if n not in doubtful or not self.history(n).is_deleted]
        return list(dict.fromkeys([*own, *(self.shared.names if self.shared else ())]))

    def earlier_names(self) -> dict[str, str]:
        """Today's name of each task, by the names that it had before."""
        names = self.names()
        found = {old: self.name_of(log) for old, log in self._earlier_names.items()}
        return {old: name for old, name in found.items() if old not in names and name in names}

    def history(self, name: str) -> History:
        if (known := self._histories.get(name)) and not known.is_blank:
            return known
        offered = [LabelClass(*c) for c in self.shared.classes_of(name)] if self.shared else []
        if known is None or known.offered != offered:
            logs, user = self.logs_of(name), user_name()
            entries = [entry for log in logs for entry in self._logs.get(log, ())]
            self._own |= {e.id for e in entries if e.user == user and e.task not in self._opened}
            self._opened.update(logs)
            history = History(self.count, self.identities, self._own, offered)
            if entries:
                history.add(entries)
            history.revision, self._histories[name] = self._read_to, history
        return self._histories[name]

    def refresh(self) -> None:
        """Take in what has been stored since, by other windows and by the experiment too."""
        self._take_in(read=True)
        if self.shared and self.shared.change_count != self._change_count:
            self._change_count = self.shared.change_count
            with suppress(HolotomoError):  # as on a full disk: the next opening tries again
                self._follow(self.shared)

    def share(self, name: str) -> None:
        """Offer this task, with its classes, to the experiment's samples that lack it."""
        with self.lock:
            if self.shared and not (history := self.history(name)).is_deleted:
                self.shared.offer(name, [] if history.table.is_yes_no else history.table.classes)

    def start_as_offered(self, name: str, user: str) -> None:
        """Store the classes that the experiment gave, as the label file must be whole by itself."""
        if (history := self.history(name)).is_blank and history.offered:
            define = {changes.new_class_id(): each for each in history.offered}
            self.write(self.logs_of(name)[0], user, "start task", {"start": True, "define": define})

    def change(self, change: Change, after: Mapping[str, Classes | None]) -> None:
        """Change a task here, and in its experiment, where it leaves the tasks `after`."""
        if not change.target:
            self.start_as_offered(change.task, change.user)
            if self.shared and self.history(change.task).is_blank:  # to have a step to undo
                self.write(self.logs_of(change.task)[0], change.user, "start task", {"start": True})
        change = replace(change, id=uuid.uuid4().hex, time_ns=self._now_ns())
        if self.shared is None:
            self._apply(change, {}, is_own=True)
        else:
            self.shared.publish(change, after)
            self._follow(self.shared, own=change.id)

    def undo_or_redo(self, how: str, step: Step, user: str) -> None:
        made_for = step.details.get("made for", "")
        if self.shared and (target := self.shared.change(made_for)):
            how = _OPPOSITE[how] if step.details.get("opposite") else how
            self.change(Change(how, target.task, user, target=target.id), {})
        else:
            self.write(step.entry.task, user, how, {}, target=step.entry.id)
            if not step.has_labels:
                self.share(self.name_of(step.entry.task))

    def write(
        self,
        log: str,
        user: str,
        how: str,
        details: dict[str, Any],
        is_own: bool = True,
        **content: Any,
    ) -> None:
        text = json.dumps(details) if details else None
        entry = Entry(log, uuid.uuid4().hex, self._now_ns(), user, how, details=text, **content)
        if is_own:
            self._own.add(entry.id)
        self.store.add(entry)
        self._take_in(read=False)

    def _now_ns(self) -> int:
        """Later than all that this window has seen, even if another computer's clock is ahead."""
        return max(time.time_ns(), self._latest_ns + 1)

    def _follow(self, shared: SharedTasks, own: str = "") -> None:
        """Make the experiment's changes that this store lacks."""
        if not (waiting := shared.waiting()):
            return
        # After a kill, the store may be further than the experiment knows.
        done = max((n + 1 for n, c in enumerate(waiting) if c.id in self._followed), default=0)
        for change in waiting[done:]:
            is_own = change.id == own or change.user == user_name()
            if target := shared.change(change.target):
                self._follow_undo(change, target, is_own)
            else:
                self._apply(change, {"change": change.id, "made for": change.id}, is_own)
        shared.has_followed(waiting[-1])

    def _follow_undo(self, change: Change, target: Change, is_own: bool) -> None:
        """Undo or redo the entry that was made for `target`, or else make one."""
        marks: dict[str, Any] = {"change": change.id}
        if target.id in self._made_for:
            for entry, is_opposite in self._made_for[target.id]:  # a copy's label file adds one
                how = _OPPOSITE[change.how] if is_opposite else change.how
                self.write(entry.task, change.user, how, marks, is_own, target=entry.id)
        elif change.how == "redo":
            self._apply(target, marks | {"made for": target.id}, is_own)
        elif opposite := target.opposite():
            self._apply(opposite, marks | {"made for": target.id, "opposite": True}, is_own)

    def _apply(self, change: Change, marks: dict[str, Any], is_own: bool) -> None:
        name, history = change.task, self.history(change.task)
        if self.shared and history.is_blank:  # nothing of it is stored here
            logs = set(self.logs_of(name)) & self.store.documents("task").keys()
            if logs:
                self.store.put("task", dict.fromkeys(logs))
            if change.how != "merge tasks":
                return
            name, details = change.name, self._merged_classes(change)
        elif change.how in changes.RENAMINGS:
            details = {"name": change.name, "logs": self.logs_of(name)}
            details |= self._merged_classes(change)
        elif change.how == "delete task":
            details = changes.deletion_details(change, history)
            details = details if self.shared else {"delete": []} | details
        else:
            details = changes.class_details(change, history)
        if details:
            details |= marks | ({"by": change.by} if change.by else {})  # undone where it was done
            self.write(self.logs_of(name)[0], change.user, change.how, details, is_own)

    def _merged_classes(self, change: Change) -> dict[str, Any]:
        """Define the classes of a merged task that neither of its parts has here."""
        stored = [h for h in map(self.history, (change.task, change.name)) if not h.is_blank]
        lacking = changes.lacking(change.classes, [c for h in stored for c in h.table.classes])
        return (
            {"define": {changes.new_class_id(): c for c in lacking}} if stored and lacking else {}
        )

    def _take_in(self, read: bool) -> None:
        new, self._read_to = self.store.entries(self._read_to, read=read)
        if not new:
            return
        renamings = len(self._renamings)
        by_name: dict[str, list[Entry]] = {}
        for entry in sorted(new, key=order):
            self._logs.setdefault(entry.task, []).append(entry)
            self._latest_ns = max(self._latest_ns, entry.time_ns)
            by_name.setdefault(self.name_of(entry.task), []).append(entry)
            details = json.loads(entry.details) if entry.details and not entry.events else {}
            if "name" in details or entry.target in self._renamings:
                self._renamings[entry.id] = entry
            if "delete" in details:
                self._with_deletion.add(entry.task)
            if "change" in details:
                self._followed.add(details["change"])
            if "made for" in details:
                made = self._made_for.setdefault(details["made for"], [])
                made.append((entry, "opposite" in details))
        if len(self._renamings) > renamings:
            self._rename()
        for name in by_name.keys() & self._histories.keys():
            self._histories[name].add(by_name[name])
            self._histories[name].revision = self._read_to
        self.on_change(not all(entry.events for entry in new))

    def _rename(self) -> None:
        entries = sorted(self._renamings.values(), key=order)
        live = {entry.target or entry.id: entry.how != "undo" for entry in entries}
        self._names, self._earlier_names, self._histories = {}, {}, {}
        for entry in entries:
            if entry.details and not entry.target:
                details = json.loads(entry.details)
                self._earlier_names[self.name_of(entry.task)] = entry.task
                self._earlier_names[details["name"]] = entry.task
                for log in details["logs"] if live[entry.id] else ():
                    self._names.pop(log, None)
                    self._names[log] = details["name"]
