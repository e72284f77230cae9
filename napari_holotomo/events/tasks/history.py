"""A task's steps in order of time, and the classes and answers that they leave."""

from collections import defaultdict

from napari_holotomo.events.identities import Places, Rows
from napari_holotomo.events.tasks.answers import Answers
from napari_holotomo.events.tasks.classes import ClassTable, LabelClass
from napari_holotomo.events.tasks.steps import Step
from napari_holotomo.io.store.schema import Entry


class History:
    """The result depends only on the set of entries, not on the order in which they arrive.

    `own` holds the ids of the entries that this window may undo. A task `is_blank` if it has no
    step or has been deleted. It then has the classes that its experiment has `offered`.
    """

    def __init__(
        self, count: int, identities: Rows | Places, own: set[str], offered: list[LabelClass]
    ) -> None:
        self.revision, self.offered = 0, offered
        self._count, self._identities, self._own = count, identities, own
        self._entries: list[Entry] = []
        self._read: dict[str, Step] = {}
        self._replay()

    @property
    def standing(self) -> list[Step]:
        """The steps that are neither undone nor deleted with the task."""
        return [step for step in self.steps if self._stands(step)]

    @property
    def is_deleted(self) -> bool:
        standing = self.standing
        return bool(standing) and all("delete" in step.details for step in standing)

    def add(self, entries: list[Entry]) -> None:
        new = sorted(entries, key=order)
        in_order = bool(self._entries) and order(new[0]) > order(self._entries[-1])
        self._entries += new
        if not (in_order and all(map(self._apply, new))):
            self._replay()

    def to_undo(self, by: str | None) -> Step | None:
        own = (s for s in reversed(self.steps) if s.entry.id in self._own and s.by == by)
        return next((s for s in own if self._stands(s) and "start" not in s.details), None)

    def to_redo(self, by: str | None) -> Step | None:
        return self.steps[self._undone[by][-1]] if self._undone[by] else None

    def _stands(self, step: Step) -> bool:
        return step.live and step.entry.id not in self._deleted

    def _replay(self) -> None:
        self._entries.sort(key=order)
        self.steps: list[Step] = []
        self._number_of: dict[str, int] = {}
        self._undone: dict[str | None, list[int]] = defaultdict(list)
        for entry in self._entries:
            self._record(entry)
        self._deleted = {id for s in self.steps if s.live for id in s.details.get("delete", ())}
        self.is_blank = not self.steps or self.is_deleted
        self.table = ClassTable(self.standing, self.offered if self.is_blank else ())
        self.answers = Answers(self._count)
        for number, step in enumerate(self.steps):
            if step.has_labels and self._stands(step):
                self._apply_step(number)
        self.answers.resolve(slice(None))

    def _apply(self, entry: Entry) -> bool:
        """Apply one new entry. False if it changes more than its own events, so all is replayed."""
        if (number := self._record(entry)) is None:
            return True
        step = self.steps[number]
        if (
            self.is_blank
            or not step.has_labels
            or step.entry.id in self._deleted
            or self.table.depends_on_labels
            or not self.table.knows(step)
            or any(later.live for later in self.steps[number + 1 :])
        ):
            return False
        if step.live:
            self._apply_step(number)
        else:
            self.answers.revert(step)
        self.answers.resolve(step.rows)
        return True

    def _record(self, entry: Entry) -> int | None:
        """Record an entry, and return the number of the step that it adds, undoes or redoes."""
        mine = entry.id in self._own
        if entry.target is None:
            if (step := self._read.get(entry.id)) is None:
                step = self._read[entry.id] = Step.read(entry, self._identities)
            step.live, self._number_of[entry.id] = True, len(self.steps)
            self.steps.append(step)
            if mine:
                self._undone[step.by].clear()
            return len(self.steps) - 1
        number, live = self._number_of.get(entry.target), entry.how == "redo"
        if number is None or self.steps[number].live == live:  # two windows did the same
            return None
        self.steps[number].live, undone = live, self._undone[self.steps[number].by]
        if live and number in undone:
            undone.remove(number)
        elif not live and mine:
            undone.append(number)
        return number

    def _apply_step(self, number: int) -> None:
        step, known = self.steps[number], self._number_of
        seen = [known[id] for id in step.details.get("settles", ()) if id in known]
        self.answers.apply(step, number, self.table.indices(step), seen)


def order(entry: Entry) -> tuple[int, str]:
    return entry.time_ns, entry.id
