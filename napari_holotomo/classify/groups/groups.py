"""Propose groups of like cells, store the user's answers, and fill in the cells between them."""

import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.classify.assist.assistant import Assistant
from napari_holotomo.classify.assist.model import QuickModel
from napari_holotomo.classify.assist.table import Table
from napari_holotomo.classify.groups.growth import Growth
from napari_holotomo.classify.groups.likeness import Likeness
from napari_holotomo.classify.groups.proposals import new_cluster, next_class
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.audit import SIMILAR, seen_indices
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import NONE

_HOW = f"group, {SIMILAR}"
_CLUSTER_SIZE = 25
# How many cells must have been seen before clusters give way to classes, and before a group may
# grow. In a small file it is a share of the cells.
_EXPLORED, _EXPLORED_SHARE = 400, 0.1
_TAUGHT, _TAUGHT_SHARE = 2500, 0.25
_READ_AT_ONCE, _MOST_CANDIDATES = 4000, 20_000
_RELEARN = 1.05  # times as many labels as the model knows
_RIDGE = 0.1  # less than for a search, as there are many labels and close classes
_MOST_STRIKES = 2  # then a cell is proposed no more


@dataclass(frozen=True, eq=False)
class Page:
    """Cells to look at. `suggestion` is their likely class, or None for a new cluster.

    `between` counts the cells that are filled in if this page has few strays. `is_doubtful` says
    that these are the cells of the class that the model is least sure of.
    """

    rows: np.ndarray
    suggestion: str | None = None
    between: int = 0
    is_doubtful: bool = False
    span: slice | None = field(default=None, repr=False)


class Groups:
    """Label a task's cells a group at a time.

    Ask for `next_page`, look at its cells, and `accept` it with a class and its strays. Repeat
    until there is no page. A page's cells are stored as seen. Cells between two pages of a group
    that had few strays are stored as filled in. A group is one step of `Labels.undo`.

    Parameters
    ----------
    events : Events or Assistant
        The measurement, from `open_events`. An `Assistant` shares the images that it has read.
    task : str
        The task. Its labels so far guide the proposals, and are never replaced.
    within : ndarray of bool, optional
        A mask that limits the groups to a gate.
    """

    def __init__(
        self, events: Events | Assistant, task: str, within: np.ndarray | None = None
    ) -> None:
        self._assistant = events if isinstance(events, Assistant) else Assistant(events)
        self._labels, count = self._assistant.events.labels(task), len(self._assistant.events)
        self._within = np.ones(count, bool) if within is None else np.array(within, bool)
        self._strikes = np.zeros(count, np.int8)
        self._struck: dict[str, list[int]] = {}  # by the class that they are not
        self._model: QuickModel | None = None
        self._learnt: tuple[list[str], np.ndarray, np.ndarray] | None = None
        self._growth: Growth | None = None
        self._name, self._step = "", uuid.uuid4().hex
        self._lock = threading.Lock()

    def next_page(self, size: int = 50, progress: Progress = no_progress) -> Page | None:
        """Propose the next cells to look at.

        Parameters
        ----------
        size : int
            The most cells on a page.
        progress : callable, optional
            Called with the work done and the total.

        Returns
        -------
        Page or None
            With the cells' `rows`, and the `suggestion` of a class, which is None at first. None
            if no cell is left but those without an image, skipped, or struck out twice.
        """
        if size < 1:
            raise HolotomoError("A page must hold at least one cell.")
        with self._lock:
            return self._grown_page(size) or self._new_page(size, progress)

    def accept(self, page: Page, name: str, strays: Mapping[int, str | None] | None = None) -> int:
        """Store the answer for a page.

        Parameters
        ----------
        page : Page
            From the last call of `next_page`.
        name : str
            The class of the page's cells.
        strays : dict, optional
            The rows that are not of that class. Each has its own class, or None to stay unlabelled.

        Returns
        -------
        int
            How many further cells were filled in.
        """
        labels, strays = self._labels, dict(strays or {})
        if others := strays.keys() - set(page.rows.tolist()):
            raise HolotomoError(f"Event {min(others)} is not on this page, so it is no stray.")
        index, is_open = labels.index(name), labels.indices == NONE
        names = [strays.get(row, name) for row in page.rows.tolist()]
        given = np.array([NONE if n is None else labels.index(n) for n in names], np.int8)
        stored = (given != NONE) & is_open[page.rows]
        labels.set(page.rows[stored], given[stored], _HOW, step=self._step)
        struck, name = page.rows[given == NONE], labels.classes[index]
        self._strikes[struck] += 1
        self._struck.setdefault(name, []).extend(struck.tolist())
        if self._growth is None or page.span is None:
            return 0
        share = float(np.mean(given != index)) if name == self._name else 1.0
        passed = self._growth.judge(page.span, share)
        passed = passed[is_open[passed]]
        labels.set(passed, name, _HOW, filled=True, step=self._step)
        return len(passed)

    def skip(self, page: Page) -> None:
        """Leave a page's cells unlabelled, propose them no more, and end their group.

        Parameters
        ----------
        page : Page
            From the last call of `next_page`.
        """
        self._strikes[page.rows], self._growth = _MOST_STRIKES, None

    def fill_rest(self, progress: Progress = no_progress) -> int:
        """Fill in the likeliest class of every unlabelled cell that has an image, as one step.

        Parameters
        ----------
        progress : callable, optional
            Called with the work done and the total.

        Returns
        -------
        int
            How many cells were filled in.
        """
        with self._lock:
            table, names = self._assistant.table(progress), self._labels.classes
            seen = self._seen(table, progress)
            if len(np.unique(seen[seen >= 0])) < 2:
                raise HolotomoError("Name cells of at least two classes first.")
            rows = np.flatnonzero(self._within & (self._labels.indices == NONE))
            table.fill(rows, progress)
            rows = rows[table.usable[rows]]
            scores = self._scores(table, names, seen, rows, progress)
            known = scores.max(1, initial=-1) > -1
            progress(0, 0)
            self._labels.set(
                rows[known], np.array(names)[scores[known].argmax(1)], _HOW, filled=True
            )
            self._growth = None
            return int(known.sum())

    def _grown_page(self, size: int) -> Page | None:
        growth, is_open = self._growth, self._labels.indices == NONE
        if growth is None or growth.is_over or self._name not in self._labels.classes:
            return None
        span = growth.next_span(size)
        rows = growth.rows[span]
        if growth.good and is_open[growth.rows[: growth.good]].all():  # the group was undone
            return None
        if not is_open[rows].all():  # labelled elsewhere, so the order is out of date
            return None
        return Page(rows, self._name, span.start - growth.good, span=span)

    def _new_page(self, size: int, progress: Progress) -> Page | None:
        self._growth, self._step = None, uuid.uuid4().hex
        table, names = self._assistant.table(progress), self._labels.classes
        seen, rows = self._seen(table, progress), self._candidates(table, progress)
        if not len(rows):
            return None
        counts, total = np.bincount(seen[seen >= 0], minlength=len(names)), self._within.sum()
        is_explored = counts.sum() >= min(_EXPLORED, _EXPLORED_SHARE * total)
        scores = self._scores(table, names, seen, rows, progress) if is_explored else None
        if scores is None or not (known := scores.max(1) > -1).any():
            examples = table[np.flatnonzero(seen >= 0)]
            return Page(rows[new_cluster(table[rows], examples, min(size, _CLUSTER_SIZE))])
        index, places = next_class(scores[known], counts)
        rows, self._name = rows[known][places], names[index]
        # Only what was seen in this gate shows that the model knows its cells.
        if np.count_nonzero(seen[self._within] >= 0) < min(_TAUGHT, _TAUGHT_SHARE * total):
            if counts[index] < size or len(rows) <= size:
                return Page(rows[:size], self._name)
            return Page(rows[-size:], self._name, is_doubtful=True)
        self._growth = Growth(rows)
        return self._grown_page(size)

    def _seen(self, table: Table, progress: Progress) -> np.ndarray:
        """The classes that people gave to cells with an image. The model learns no others."""
        seen = seen_indices(self._labels)
        unread = np.flatnonzero((seen >= 0) & ~table.known)
        table.fill(unread[:: -(-len(unread) // _READ_AT_ONCE) or 1], progress)
        return np.where(table.usable, seen, NONE)

    def _candidates(self, table: Table, progress: Progress) -> np.ndarray:
        """Unlabelled cells to choose from. Each call reads some more of a large file."""
        is_open = self._within & (self._labels.indices == NONE) & (self._strikes < _MOST_STRIKES)
        while np.count_nonzero(is_open & table.usable) < _MOST_CANDIDATES:
            unread = np.flatnonzero(is_open & ~table.known)
            table.fill(unread[:_READ_AT_ONCE], progress)
            if not len(unread) or (is_open & table.usable).any():
                break
        return np.flatnonzero(is_open & table.usable)[:_MOST_CANDIDATES]

    def _scores(
        self, table: Table, names: list[str], seen: np.ndarray, rows: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """By cell and class. It is -1 for a class without examples, or that a cell is not."""
        examples = np.flatnonzero(seen >= 0)
        if self._model is None or self._is_outdated(names, seen):
            values = Likeness(table, examples, seen[examples])
            self._model = QuickModel(
                values, examples, seen[examples], progress, classes=len(names), ridge=_RIDGE
            )
            self._learnt = names, examples, seen[examples]
        scores = self._model.scores(rows, progress).clip(-0.99)
        for index, name in enumerate(names):
            scores[np.isin(rows, self._struck.get(name, [])), index] = -1
        scores[:, np.bincount(seen[examples], minlength=len(names)) == 0] = -1
        return scores

    def _is_outdated(self, names: list[str], seen: np.ndarray) -> bool:
        if self._learnt is None:
            return True
        old_names, rows, indices = self._learnt
        if names != old_names or not np.array_equal(seen[rows], indices):
            return True
        now, before = (np.bincount(n[n >= 0], minlength=len(names)) for n in (seen, indices))
        return bool(now.sum() > _RELEARN * before.sum() or (now > 2 * before).any())
