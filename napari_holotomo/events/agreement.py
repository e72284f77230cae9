"""Second opinions: which events to show, and how well people agree."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.kappa import kappa
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import DISPUTED, NONE


@dataclass(frozen=True, eq=False)
class Agreement:
    """How well people agree on a task. Settling a dispute changes only `disputed`.

    Attributes
    ----------
    people, classes : list of str
        Who is compared, and the task's classes.
    count : int
        The number of events that at least two of them gave a class. Unsure is no class.
    kappa : float
        Cohen's kappa for two people, and Fleiss's for more. NaN if they used only one class.
    interval : tuple of float
        Its 95% interval.
    confusion : ndarray of int
        Events by the first person's class (rows) and the second's (columns). For more than two
        people, it is the sum over all pairs.
    disputed : ndarray of int
        The rows whose dispute is open. `Labels.set` settles them.
    """

    people: list[str]
    classes: list[str]
    count: int
    kappa: float
    interval: tuple[float, float]
    confusion: np.ndarray
    disputed: np.ndarray

    def __str__(self) -> str:
        figure = "Kappa is {:.2f} ({:.2f} to {:.2f})".format(self.kappa, *self.interval)
        if np.isnan(self.kappa):
            figure = "There is no kappa, because only one class was used"
        return (
            f"{' and '.join(self.people)}, on {self.count:,} events: {figure}. "
            f"Open disputes: {len(self.disputed):,}."
        )


def agreement(events: Events, task: str, people: Sequence[str] | None = None) -> Agreement:
    """Compare the answers that people gave for the same events.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    people : sequence of str, optional
        Who to compare. The default is everyone who shares an event with someone else, in
        alphabetical order.

    Returns
    -------
    Agreement
        Kappa with its interval, the confusion, and the rows that are disputed.

    Raises
    ------
    HolotomoError
        If no event has a class from two of the people.
    """
    labels = events.labels(task)
    known, classes = labels.people, labels.classes
    names = known if people is None else list(dict.fromkeys(people))
    if unknown := [name for name in names if name not in known]:
        raise HolotomoError(
            f"“{unknown[0]}” has no answers in “{labels.task}”. It was labelled by "
            f"{', '.join(known) or 'nobody'}."
        )
    answers = np.array([events.labels(task, by=name).indices for name in names], np.int8)
    answers = answers.reshape(len(names), len(events))
    answers = answers[:, (answers >= 0).sum(axis=0) >= 2].astype(int)
    if not answers.size:
        raise HolotomoError(
            f"No event of “{labels.task}” has a class from two people. Get a second opinion first."
        )
    takes_part = (answers >= 0).any(axis=1)
    answers, names = answers[takes_part], [names[n] for n in np.flatnonzero(takes_part)]
    confusion = np.zeros((len(classes), len(classes)), int)
    for first, second in combinations(answers, 2):
        both = (first >= 0) & (second >= 0)
        np.add.at(confusion, (first[both], second[both]), 1)
    value, low, high = kappa(answers, len(classes))
    disputed = np.flatnonzero(labels.indices == DISPUTED)
    return Agreement(names, classes, answers.shape[1], value, (low, high), confusion, disputed)


def second_opinion_rows(events: Events, task: str, by: str, count: int | None = None) -> np.ndarray:
    """Choose the events for a second opinion: those that other people labelled, in random order.

    The order is always the same, so the work can go on another day. Wherever the person stops,
    they have labelled a fair sample.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    by : str
        Who gives the second opinion. Store their answers in `events.labels(task, by=by)`.
    count : int, optional
        The size of the sample. The default is all.

    Returns
    -------
    ndarray of int
        The rows, with those that this person has already answered.
    """
    if count is not None and count < 1:
        raise HolotomoError("A sample needs at least one event.")
    own, labelled = events.labels(task, by=by), np.zeros(len(events), bool)
    for name in set(own.people) - {own.by}:
        labelled |= events.labels(task, by=name).indices != NONE
    order = np.random.default_rng(zlib.crc32(own.log.encode())).permutation(len(events))
    return order[labelled[order]][:count]
