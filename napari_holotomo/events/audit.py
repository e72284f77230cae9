"""The random audit: labels that are a fair sample of a whole measurement.

Labels that a model asked for hold too many yes events and too many hard cases. The audit is a
stored random order of the events. Those labelled from its start without a gap are a uniform sample,
wherever the user stopped and however each label was made.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.intervals import wilson_interval
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import NONE, Label, Labels
from napari_holotomo.events.tasks.steps import YES_NO, Step, as_labels

FORMAT_VERSION = 1
MOST = 50_000  # events drawn: enough that a small gate, too, holds a sample of them

# What follows the comma in a label's `how`, as in "key, likeliest first". These are stored.
LIKELIEST, UNCERTAIN, SIMILAR = "likeliest first", "uncertain first", "more like this"
BY_SCORE, DISPUTED, AUDIT = "by score", "disputed", "audit"
_CHOSEN_BY_MODEL = (LIKELIEST, UNCERTAIN, SIMILAR, BY_SCORE)
_ORDERS = (*_CHOSEN_BY_MODEL, DISPUTED, AUDIT)
_ORDERED = "ordered"


@dataclass(frozen=True, eq=False)
class Audit:
    """`order` is all that was drawn. The first `done` of them count, and have these `indices`."""

    order: np.ndarray
    done: int
    indices: np.ndarray
    classes: tuple[str, ...] = YES_NO

    @property
    def rows(self) -> np.ndarray:
        """The rows of the sample: the labelled start of the order, without unsure events."""
        return self.order[: self.done][self.indices >= 0]

    @property
    def codes(self) -> np.ndarray:
        """In a yes/no task, the `Label` of each event that counts."""
        if self.classes != YES_NO:
            raise HolotomoError("This works only with a yes/no task. Choose one.")
        return as_labels(self.indices)

    @property
    def yes(self) -> int:
        return int(np.count_nonzero(self.codes == Label.YES))

    @property
    def shares(self) -> dict[str, "Share"]:
        """Each class's share of the sample."""
        counts = np.bincount(self.indices[self.indices >= 0], minlength=len(self.classes))
        return {name: Share(int(counts[n]), len(self.rows)) for n, name in enumerate(self.classes)}

    @property
    def share(self) -> "Share":
        """The share of yes among the yes and no labels."""
        return Share(self.yes, len(self.rows))


@dataclass(frozen=True)
class Share:
    """`count` out of `total`. If the total is 0, the value and its 95% interval are NaN."""

    count: int
    total: int

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else np.nan

    @property
    def interval(self) -> tuple[float, float]:
        low, high = wilson_interval(self.count, self.total)
        return float(low), float(high)

    def __str__(self) -> str:
        if not self.total:
            return "not known yet"
        value, low, high = (f"{100 * each:.1f}" for each in (self.value, *self.interval))
        return f"{value}% ({low} to {high})"


def start_audit(events: Events, task: str, seed: int | None = None) -> np.ndarray:
    """Draw a random order in which to label events, or return the one drawn before.

    A task's order is drawn only once, so that nobody can pick a lucky one.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    seed : int, optional
        Makes the first draw repeatable.

    Returns
    -------
    ndarray of int
        Up to 50,000 rows. Label them from the start and skip none.

    Raises
    ------
    HolotomoError
        If the order cannot be stored.
    """
    labels = events.labels(task)
    if labels.log not in events.store.documents("audit"):
        seed = secrets.randbits(32) if seed is None else seed
        count = len(events.images) if events.channels else len(events)
        order = np.random.default_rng(seed).choice(count, min(count, MOST), replace=False)
        record = {
            "format_version": FORMAT_VERSION,
            "seed": seed,
            "drawn_from": count,
            "events": events.encode_rows(order),
            "labelled_before": _labelled_from_start(seen_indices(labels)[order]),
        }
        events.store.put("audit", {labels.log: record})
    return audit_of(events, task).order


def audit_of(events: Events, task: str, within: np.ndarray | None = None) -> Audit:
    """The audit so far, which is empty if none was started. `within` is a gate's mask."""
    labels = events.labels(task)
    record = events.store.documents("audit").get(labels.log)
    if record is None:
        return Audit(np.empty(0, np.int64), 0, np.empty(0, np.int8), tuple(labels.classes))
    if record["format_version"] > FORMAT_VERSION:
        raise HolotomoError(f"{events.path}: Its audit is from a newer release. Update the plugin.")
    order = events.decode_rows(record["events"])
    before = order[: record["labelled_before"]]
    order, before = order[order >= 0], before[before >= 0]
    if within is not None:
        order, before = order[within[order]], before[within[before]]
    indices = seen_indices(labels)[order]
    done = _labelled_from_start(indices)
    if done <= len(before) < len(order):  # only labels that the model chose, so far
        done = 0
    return Audit(order, done, indices[:done], tuple(labels.classes))


def audited(events: Events, task: str, within: np.ndarray | None = None) -> np.ndarray:
    """A mask of the labels that are a uniform sample of all events, or of `within`."""
    mask = np.zeros(len(events), bool)
    mask[audit_of(events, task, within).rows] = True
    return mask


def note_ordering(events: Events, task: str) -> None:
    """Record that a script got a model's order, so its later labels may be biased."""
    task = events.labels(task).log
    if task not in events.store.documents(_ORDERED):
        record = {"format_version": FORMAT_VERSION, "since_ns": time.time_ns()}
        with suppress(HolotomoError):  # where nothing can be stored, no label can be either
            events.store.put(_ORDERED, {task: record})


@dataclass(frozen=True)
class _LabelSource:
    """The two fields of a label's stored `how`: the means, and the order of the cells, if any."""

    means: str
    order: str

    @classmethod
    def parse(cls, how: str) -> "_LabelSource":
        means, _, order = how.rpartition(", ")
        return cls(means, order) if order in _ORDERS else cls(how, "")

    @property
    def order_is_known(self) -> bool:
        """The window stores every order that matters, so its labels never have an unknown one."""
        return bool(self.order) or self.means.partition(" ")[0] in ("key", "grid", "gate")


def is_biased(events: Events, task: str) -> bool:
    """Whether a model chose some of the events that have a label, and others have none."""
    labels = events.labels(task)
    since_ns = events.store.documents(_ORDERED).get(labels.log, {}).get("since_ns", np.inf)

    def is_chosen(step: Step) -> bool:
        source = _LabelSource.parse(step.entry.how)
        by_script = step.entry.time_ns >= since_ns and not source.order_is_known
        return source.order in _CHOSEN_BY_MODEL or by_script or "filled" in step.details

    chosen = any(is_chosen(step) for step in labels.steps if step.has_labels)
    return chosen and bool((seen_indices(labels) == NONE).any())


def reviewed(labels: Labels) -> np.ndarray:
    """A mask of the labels that were given again because a model disagreed with them."""
    mask = np.zeros(len(labels.indices), bool)
    for step in labels.steps:
        if _LabelSource.parse(step.entry.how).order == DISPUTED:
            mask[step.rows] = True
    return mask


def seen_indices(labels: Labels) -> np.ndarray:
    """The indices that people gave. What a model filled in cannot test a model."""
    return np.where(labels.filled, np.int8(NONE), labels.indices)


def _labelled_from_start(indices: np.ndarray) -> int:
    return int(np.argmax(np.append(indices == NONE, True)))
