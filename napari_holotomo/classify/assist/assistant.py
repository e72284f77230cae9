"""Assisted labelling: which events to show next. Nothing here ever stores a label."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_holotomo.classify.assist.model import FOLDS, QuickModel
from napari_holotomo.classify.assist.table import Table, blocks
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.audit import (
    LIKELIEST,
    SIMILAR,
    UNCERTAIN,
    Audit,
    Share,
    audit_of,
    note_ordering,
    seen_indices,
)
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import NONE, Labels

LEAST_OF_EACH = 5  # labels, for the model to judge others by
_DISPUTED = 0.2  # another class scores this much more than the label's
# What one step of a search takes on, so that it ends within about a second.
_NEW_BLOCKS, _LABELLED_BLOCKS, _BEST, _OTHERS = 32, 4, 10_000, 30_000


@dataclass(frozen=True)
class AuditReport:
    """The share of yes, and how the quick model does on audited events that it did not learn from.

    `audit.shares` has each class's share. The last three are None until two classes have enough
    labels. `concentration` and `yield_` are those of yes, so other tasks have none.
    """

    audit: Audit
    accuracy: Share | None = None
    concentration: Share | None = None
    yield_: Share | None = None

    @property
    def share(self) -> Share:
        return self.audit.share


class Assistant:
    """Order a measurement's events so that the most useful ones are labelled first.

    Each call uses the task's labels as they are at that time. No label is ever stored. The methods
    take a `task`, an optional mask `within` that limits them to a gate, and a `progress` callback.
    All but `report` return an array of event numbers.

    Parameters
    ----------
    events : Events
        The measurement, from `open_events`. Its images are read once, and serve all tasks.
    channel : str, optional
        The channel of images to read. The default is the first that can be read.

    Raises
    ------
    HolotomoError
        From `similar`, if the event does not exist or has no image. From `disputed`, with fewer
        than 5 labels in each of two classes. From `likeliest`, if the task has no such class.
    """

    def __init__(self, events: Events, channel: str | None = None) -> None:
        self.events, self._channel = events, channel
        self._table: Table | None = None
        self._lock = threading.Lock()

    def table(self, progress: Progress = no_progress) -> Table:
        with self._lock:
            if self._table is None:
                self._table = Table(self.events, self._channel, progress)
            return self._table

    def likeliest(
        self,
        task: str,
        within: np.ndarray | None = None,
        progress: Progress = no_progress,
        *,
        of: str = "yes",
    ) -> np.ndarray:
        """The unlabelled events, the likeliest `of` that class first. One label is enough."""
        return Search(self, task, LIKELIEST, within, sought=of).finish(progress)

    def uncertain(
        self, task: str, within: np.ndarray | None = None, progress: Progress = no_progress
    ) -> np.ndarray:
        """The unlabelled events, those that the model is least sure of first."""
        return Search(self, task, UNCERTAIN, within).finish(progress)

    def similar(
        self,
        task: str,
        event: int,
        within: np.ndarray | None = None,
        progress: Progress = no_progress,
    ) -> np.ndarray:
        """The other unlabelled events, those most like `event` first."""
        return Search(self, task, SIMILAR, within, event).finish(progress)

    def disputed(
        self, task: str, within: np.ndarray | None = None, progress: Progress = no_progress
    ) -> np.ndarray:
        """The events whose label a model of the other labels contradicts, the worst first."""
        if (fitted := self._out_of_fold(task, progress)) is None:
            least = f"{LEAST_OF_EACH} labels in each of two classes"
            if self.events.labels(task).is_yes_no:
                least = f"{LEAST_OF_EACH} yes and {LEAST_OF_EACH} no"
            raise HolotomoError(
                f"The model needs {least} before it can dispute any. Label some more first."
            )
        model, rows, given = fitted
        scores = model.scores(rows, progress)
        doubt = scores.max(1) - scores[np.arange(len(rows)), given]
        doubt[np.bincount(given)[given] < LEAST_OF_EACH] = 0  # too few to know their class
        if within is not None:
            doubt[~within[rows]] = 0
        return rows[np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt > _DISPUTED)]]

    def report(
        self, task: str, within: np.ndarray | None = None, progress: Progress = no_progress
    ) -> AuditReport:
        """Estimate the classes' shares, and the model's accuracy, from the random audit so far."""
        audit = audit_of(self.events, task, within)
        if not len(audit.rows) or not (fitted := self._out_of_fold(task, progress, audit.rows)):
            return AuditReport(audit)
        truth = audit.indices[audit.indices >= 0]
        is_yes_no = self.events.labels(task).is_yes_no
        predicted = fitted[0].scores(audit.rows, progress).argmax(1)
        predicted[~self.table().usable[audit.rows]] = 0 if is_yes_no else NONE
        accuracy = Share(int((predicted == truth).sum()), len(truth))
        if not is_yes_no:
            return AuditReport(audit, accuracy)
        hits = int((predicted * truth).sum())
        return AuditReport(
            audit, accuracy, Share(hits, int(predicted.sum())), Share(hits, audit.yes)
        )

    def _out_of_fold(
        self, task: str, progress: Progress, needed: np.ndarray | None = None
    ) -> tuple[QuickModel, np.ndarray, np.ndarray] | None:
        """Fit a cross-validated model. Return it, its events and their labels, or None if too few.

        With `needed`, only those events and a few more are read, which is quicker.
        """
        labels = self.events.labels(task)
        codes = seen_indices(labels)
        if np.count_nonzero(np.bincount(codes[codes >= 0]) >= LEAST_OF_EACH) < 2:
            return None
        table = self.table(progress)
        if needed is None:
            table.fill(np.flatnonzero(codes >= 0), progress)
        else:
            table.fill(np.union1d(needed, _unread(table, codes, _NEW_BLOCKS)), progress)
        rows, given = _examples(table, codes)
        # Dealt by class, so that no fold holds all of a rare one. A cell's frames stay together.
        cells = np.unique(self.events.cells()[rows], return_inverse=True)[1]
        mean_class = np.bincount(cells, given) / np.bincount(cells)
        dealt = np.argsort(np.argsort(mean_class, kind="stable")) % FOLDS
        folds = np.zeros(len(codes), np.int8)
        folds[rows] = dealt[cells]
        return QuickModel(table, rows, given, progress, folds, _class_count(labels)), rows, given


class Search:
    """One order of the unlabelled events, which each short `step` brings up to date.

    A step reads some more of the file, learns from new labels, and scores the best events so far
    and those scored longest ago. `settled` says that another would change nothing, and `read`
    counts the events that it has had to choose from.
    """

    def __init__(
        self,
        assistant: Assistant,
        task: str,
        order: str,
        within: np.ndarray | None = None,
        like: int | None = None,
        sought: str = "yes",
    ) -> None:
        count = len(assistant.events)
        if like is not None and not 0 <= like < count:
            raise HolotomoError(f"There is no event {like}: they run from 0 to {count - 1}.")
        self.settled, self.read, self.share_read = False, 0, 0.0
        self._assistant, self._labels = assistant, assistant.events.labels(task)
        self._order, self._like, self._sought = order, like, sought
        self._wanted = np.ones(count, bool) if within is None else np.array(within, bool)
        if like is not None:
            self._wanted[like] = False
        self._cost = np.full(count, np.inf, np.float32)  # the least comes first
        self._scored_by = np.zeros(count, np.int32)  # the model's number
        self._model, self._learnt = 0, (np.empty(0, int), np.empty(0, bool))
        self._costs: Callable[[np.ndarray, Progress], np.ndarray] | None = None

    def finish(self, progress: Progress = no_progress) -> np.ndarray:
        """Repeat `step` until the order is final, and return it."""
        note_ordering(self._assistant.events, self._labels.task)
        while True:
            rows = self.step(lambda *_: progress(round(1000 * self.share_read), 1000))
            if self.settled:
                return rows

    def step(self, progress: Progress = no_progress) -> np.ndarray:
        """The order so far. Events that are unread or have no picture come last."""
        table, codes = self._assistant.table(progress), seen_indices(self._labels)
        before, behind = self._model, self._learn(table, codes, progress)
        # What new labels have taught should show soon.
        most = table.block * (_NEW_BLOCKS if self._model == before else _NEW_BLOCKS // 4)
        rows = np.flatnonzero(self._wanted & (codes == NONE)).astype(np.int32)
        unread = rows[~table.known[rows]]
        table.fill(unread[:most], progress)
        left = max(0, len(unread) - most)
        stale = self._score(rows[table.usable[rows]], progress)
        self.read, self.share_read = len(rows) - left, 1 - left / max(len(rows), 1)
        self.settled = not (behind or left or stale)
        progress(0, 0)
        scored = np.isfinite(cost := self._cost[rows])
        return np.concatenate([rows[scored][np.argsort(cost[scored])], rows[~scored]])

    def _learn(self, table: Table, codes: np.ndarray, progress: Progress) -> bool:
        """True if some labelled events are still unread."""
        if self._like is not None:
            like = np.array([self._like])
            table.fill(like, progress)
            if not table.usable[self._like]:
                raise HolotomoError(f"Event {self._like} has no image to compare others with.")
            self._model, self._costs = 1, partial(_distances, table, table[like])
            return False
        table.fill(_unread(table, codes, _LABELLED_BLOCKS), progress)
        rows, given = _examples(table, codes)
        classes = _class_count(self._labels)
        if self._order == LIKELIEST:  # that class against all the others
            given, classes = given == self._labels.index(self._sought), None
        examples = rows, given
        if not all(map(np.array_equal, examples, self._learnt)):
            self._costs = None
            if len(rows):
                model = QuickModel(table, rows, given, progress, classes=classes)
                self._costs = partial(_label_costs, model, self._order)
            self._model, self._learnt = self._model + 1, examples
        return bool(len(_unread(table, codes, 1)))

    def _score(self, rows: np.ndarray, progress: Progress) -> bool:
        """True if some are left with an earlier model's score, or none."""
        if self._costs is None:
            self._cost[:] = np.inf
            return False
        chosen = stale = rows[self._scored_by[rows] != self._model]
        others = max(_OTHERS, len(rows) // 30)
        if len(stale) > _BEST + others:
            best = np.argpartition(self._cost[stale], _BEST)[:_BEST]
            progress(0, 0)
            oldest = np.argsort(self._scored_by[stale], kind="stable")[:others]
            chosen = stale[np.union1d(best, oldest)]
        self._cost[chosen], self._scored_by[chosen] = self._costs(chosen, progress), self._model
        return len(chosen) < len(stale)


def _label_costs(model: QuickModel, order: str, rows: np.ndarray, progress: Progress) -> np.ndarray:
    scores = model.scores(rows, progress)
    if order != UNCERTAIN:
        return -scores[:, 1]
    second, best = np.sort(scores)[:, -2:].T
    return np.asarray(best - second)


def _class_count(labels: Labels) -> int | None:
    return None if labels.is_yes_no else len(labels.classes)


def _distances(table: Table, like: np.ndarray, rows: np.ndarray, progress: Progress) -> np.ndarray:
    parts = [np.empty(0, np.float32)]
    for block in blocks(rows, 4096):
        progress(0, 0)
        parts.append(((table[block] - like) ** 2).sum(1))
    return np.concatenate(parts)


def _examples(table: Table, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero((codes >= 0) & table.usable)
    return rows, codes[rows]


def _unread(table: Table, codes: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` blocks of labelled events that are not read yet, evenly from the classes."""
    rows = np.flatnonzero((codes >= 0) & ~table.known)
    given = codes[rows]
    classes = np.flatnonzero(np.bincount(given))
    most = -(-count * table.block // max(len(classes), 2))
    return np.concatenate([rows[:0], *(rows[given == n][:most] for n in classes)])
