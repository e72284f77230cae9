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
        The rows whose dispute is open. `Labels.set` settles them. For several measurements, the
        rows are counted on from one to the next.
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


def agreement(
    events: Events | Sequence[Events], task: str, people: Sequence[str] | None = None
) -> Agreement:
    """Compare the answers that people gave for the same events.

    Parameters
    ----------
    events : Events or sequence of Events
        What `open_events` returned. The events of several measurements are pooled.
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
    measurements = [events] if isinstance(events, Events) else events
    labels = [each.labels(task) for each in measurements]
    known = people_of(measurements, task)
    classes = list(dict.fromkeys(name for each in labels for name in each.classes))
    names = known if people is None else list(dict.fromkeys(people))
    if unknown := [name for name in names if name not in known]:
        raise HolotomoError(
            f"“{unknown[0]}” has no answers in “{task}”. It was labelled by "
            f"{', '.join(known) or 'nobody'}."
        )
    answers = np.hstack([_answers(each, task, names, classes) for each in measurements])
    answers = answers[:, (answers >= 0).sum(axis=0) >= 2].astype(int)
    if not answers.size:
        raise HolotomoError(
            f"No event of “{task}” has a class from two people. Get a second opinion first."
        )
    takes_part = (answers >= 0).any(axis=1)
    answers, names = answers[takes_part], [names[n] for n in np.flatnonzero(takes_part)]
    confusion = np.zeros((len(classes), len(classes)), int)
    for first, second in combinations(answers, 2):
        both = (first >= 0) & (second >= 0)
        np.add.at(confusion, (first[both], second[both]), 1)
    value, low, high = kappa(answers, len(classes))
    disputed = np.flatnonzero(np.concatenate([each.indices for each in labels]) == DISPUTED)
    return Agreement(names, classes, answers.shape[1], value, (low, high), confusion, disputed)


def people_of(measurements: Sequence[Events], task: str) -> list[str]:
    return sorted({name for each in measurements for name in each.labels(task).people})


def _answers(events: Events, task: str, people: list[str], classes: list[str]) -> np.ndarray:
    """For each person and event, the index in `classes`, or a negative number."""
    answers = np.array([events.labels(task, by=name).indices for name in people], np.int8)
    answers = answers.reshape(len(people), len(events))
    places = np.array([classes.index(name) for name in events.labels(task).classes], np.int8)
    answers[answers >= 0] = places[answers[answers >= 0]]
    return answers


def agreement_text(result: Agreement) -> str:
    """In plain words, for the Label dock and the report."""
    counts, names = result.confusion, result.classes
    people = " and ".join([", ".join(result.people[:-1]), result.people[-1]])
    same, total = int(np.trace(counts)), int(counts.sum())
    what = "cells" if len(result.people) == 2 else "pairs of answers"
    text = f"{people} agree on {same:,} of {total:,} {what} ({same / total:.0%}). "
    if np.isnan(result.kappa):
        return text + "There is no kappa, because only one class was used."
    text += "Kappa is {:.2f} (95% interval {:.2f} to {:.2f}): ".format(
        result.kappa, *result.interval
    )
    text += "1 is full agreement, and 0 is what chance gives."
    mixed = np.triu(counts + counts.T, 1)
    if len(names) > 2 and mixed.any():
        first, second = np.unravel_index(mixed.argmax(), mixed.shape)
        text += f" Most often mixed up: {names[first]} and {names[second]} ({mixed.max():,})."
    return text


def shared_opinion_rows(
    measurements: Sequence[Events], task: str, by: str, count: int | None
) -> list[np.ndarray]:
    """`second_opinion_rows` of each, with `count` shared out by their numbers of labels."""
    rows = [second_opinion_rows(each, task, by) for each in measurements]
    ends = np.cumsum([0, *map(len, rows)])
    if count is None or count >= ends[-1]:
        return rows
    sizes = np.diff(ends * count // ends[-1])
    return [each[:size] for each, size in zip(rows, sizes, strict=True)]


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
