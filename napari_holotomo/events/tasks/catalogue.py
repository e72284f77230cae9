"""All the tasks of one measurement, by name.

A task's entries form a log, which is filed under the task's first name for good. Logs that have the
same name today are one task. So to merge two tasks is to rename one, and both can be undone.
"""

import itertools
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.identities import Places, Rows
from napari_holotomo.events.shared import Shared
from napari_holotomo.events.tasks.classes import LabelClass, plain_name
from napari_holotomo.events.tasks.history import History, order
from napari_holotomo.io.store.database import Store
from napari_holotomo.io.store.schema import Entry
from napari_holotomo.io.user import user_name

_AGAIN = "\x1f"  # before a number, in the log of a task whose name a renamed task once had


def task_name(name: str) -> str:
    if not (name := plain_name(name).replace(_AGAIN, " ")):
        raise HolotomoError("A task needs a name, such as 'doublet'.")
    return name


class Catalogue:
    """Hold `lock` while you use it. `shared` is the experiment, if there is one.

    `on_change(of_classes)` is called for new entries: with False if they only label events.
    """

    def __init__(self, count: int, store: Store, identities: Rows | Places) -> None:
        self.count, self.store, self.identities = count, store, identities
        self.lock = threading.RLock()
        self.shared: Shared | None = None
        self.on_change: Callable[[bool], None] = lambda of_classes: None
        self._logs: dict[str, list[Entry]] = {}
        self._read_to = self._latest_ns = 0
        self._renamings: dict[str, Entry] = {}  # by id, with their undos and redos
        self._names: dict[str, str] = {}  # of the renamed logs, the latest last
        self._with_deletion: set[str] = set()
        self._histories: dict[str, History] = {}  # by name
        self._opened: set[str] = set()
        self._own: set[str] = set()

    def name_of(self, log: str) -> str:
        return self._names.get(log) or log.partition(_AGAIN)[0]

    def logs_of(self, name: str) -> list[str]:
        """A task's logs. New entries go into the first, which has had the name the longest."""
        logs = sorted(self._logs.keys() - self._names.keys()) + list(self._names)
        unused = itertools.chain([name], (f"{name}{_AGAIN}{n}" for n in itertools.count(2)))
        found = [log for log in logs if self.name_of(log) == name]
        return found or [next(log for log in unused if log not in self._names)]

    def names(self, started: Iterable[str], offered: Iterable[str]) -> list[str]:
        """The tasks: those of the logs `started`, those with entries, and those `offered`."""
        self.refresh()
        # An experiment goes on offering a name that has been given up here.
        changes = [json.loads(entry.details) for entry in self._renamings.values() if entry.details]
        former = {name for change in changes for name in (change["name"], *change["logs"])}
        offered = [name for name in offered if name not in former]
        names = dict.fromkeys([*map(self.name_of, [*started, *self._logs]), *offered])
        doubtful = {self.name_of(log) for log in self._with_deletion}
        return [n for n in names if n not in doubtful or not self.history(n).is_deleted]

    def history(self, name: str) -> History:
        offered = (
            [LabelClass(*each) for each in self.shared.classes_of(name)] if self.shared else []
        )
        known = self._histories.get(name)
        if known is None or (not known.steps and known.offered != offered):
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
        """Take in what has been stored since, by other windows too."""
        new, self._read_to = self.store.entries(self._read_to)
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
        if len(self._renamings) > renamings:
            self._rename()
        for name in by_name.keys() & self._histories.keys():
            self._histories[name].add(by_name[name])
            self._histories[name].revision = self._read_to
        if new:
            self.on_change(not all(entry.events for entry in new))

    def share(self, name: str) -> None:
        """Offer this task, with its classes, to the experiment's samples that lack it."""
        with self.lock:
            if self.shared and not (history := self.history(name)).is_deleted:
                self.shared.add_task(name, [] if history.table.is_yes_no else history.table.classes)

    def write(self, log: str, user: str, how: str, details: dict[str, Any], **content: Any) -> None:
        # Later than all that this window has seen, even if another computer's clock is ahead.
        time_ns = max(time.time_ns(), self._latest_ns + 1)
        text = json.dumps(details) if details else None
        entry = Entry(log, uuid.uuid4().hex, time_ns, user, how, details=text, **content)
        self._own.add(entry.id)
        self.store.add(entry)
        self.refresh()

    def _rename(self) -> None:
        entries = sorted(self._renamings.values(), key=order)
        live = {entry.target or entry.id: entry.how != "undo" for entry in entries}
        self._names, self._histories = {}, {}
        for entry in entries:
            if entry.details and live[entry.id]:
                details = json.loads(entry.details)
                for log in details["logs"]:
                    self._names.pop(log, None)
                    self._names[log] = details["name"]
