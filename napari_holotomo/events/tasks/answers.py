"""Who has said what about each event, and which label follows from that."""

import numpy as np

from napari_holotomo.events.tasks.steps import DISPUTED, NONE, UNSURE, Step

_ORDINARY, _OPEN, _CLOSED = range(3)  # a second opinion is open until someone settles the event
_ANSWER = np.dtype([("step", "i4"), ("person", "i2"), ("index", "i1"), ("state", "i1")])


class Answers:
    """`indices`, `source` (a step's number) and `is_filled` describe each event's plain label.

    That is the latest ordinary label, or else the second opinions, or else what a model filled in.
    If a second opinion that nobody has settled names another class, the event is disputed.
    """

    def __init__(self, count: int) -> None:
        self.indices = np.full(count, NONE, np.int8)
        self.source = np.full(count, -1, np.int32)
        self.is_filled = np.zeros(count, bool)
        self.people: dict[str, np.ndarray] = {}
        self._ordinary, self._filled = self._blank(), self._blank()
        self._has_opinions = self._has_filled = False

    def apply(self, step: Step, number: int, indices: np.ndarray, seen: list[int]) -> None:
        """`seen` are the steps with second opinions that this step's author knew of."""
        step.previous = []
        new = np.zeros(len(step.rows), _ANSWER)
        new["step"], new["index"] = number, indices
        if step.details.get("filled"):
            self._has_filled = True
            self._put(step, self._filled, new)
            return
        if (name := step.by or step.entry.user) not in self.people:
            self.people[name] = self._blank()
        own, new["person"] = self.people[name], list(self.people).index(name)
        if step.by:
            self._has_opinions, new["state"] = True, _OPEN
        else:
            self._put(step, self._ordinary, new)
            if self._has_filled:
                self._put(step, self._filled, np.array((-1, 0, NONE, 0), _ANSWER))
            if seen:
                new = self._settle(step, own, new, seen)
        self._put(step, own, new)

    def revert(self, step: Step) -> None:
        for answers, before in reversed(step.previous):
            answers[step.rows] = before

    def opinions_on(self, rows: np.ndarray) -> list[int]:
        """The steps that hold someone's present second opinion on one of these events."""
        if not self._has_opinions:
            return []
        found = np.concatenate([answers[rows] for answers in self.people.values()])
        return list(np.unique(found["step"][found["state"] != _ORDINARY]))

    def resolve(self, rows: np.ndarray | slice) -> None:
        """Work out the plain labels of these events."""
        ordinary = self._ordinary[rows]
        if not (self._has_opinions or self._has_filled):
            self.indices[rows], self.source[rows] = ordinary["index"], ordinary["step"]
            return
        filled = self._filled[rows]
        index, source = ordinary["index"].copy(), ordinary["step"].copy()
        people = [answers[rows] for answers in self.people.values() if self._has_opinions]
        are_open = [(each["state"] == _OPEN) & (each["index"] != NONE) for each in people]
        for person, is_open in enumerate(are_open):  # nobody disputes their own label
            index[is_open & (ordinary["person"] == person)] = NONE
        for each, is_open in zip(people, are_open, strict=True):
            has_class = is_open & (each["index"] >= 0)
            index[has_class & (index >= 0) & (index != each["index"])] = DISPUTED
            taken = (is_open & (index == NONE)) | (has_class & (index == UNSURE))
            index[taken], source[taken] = each["index"][taken], each["step"][taken]
        taken = (index == NONE) & (filled["index"] != NONE)
        index[taken], source[taken] = filled["index"][taken], filled["step"][taken]
        self.indices[rows], self.source[rows], self.is_filled[rows] = index, source, taken

    def _settle(self, step: Step, own: np.ndarray, new: np.ndarray, seen: list[int]) -> np.ndarray:
        """Close the second opinions, and return the author's answers.

        To settle must not change who agreed with whom, or kappa would rise with each decision.
        """
        knows_other, answered = np.zeros(len(new), bool), np.zeros(len(new), int)
        for answers in self.people.values():
            here = answers[step.rows]
            is_seen = np.isin(here["step"], seen)
            here["state"][is_seen] = _CLOSED
            self._put(step, answers, here)
            answered += here["index"] != NONE
            if answers is not own:
                knows_other |= is_seen & (here["index"] != NONE)
        return np.where(knows_other & (answered > 1), own[step.rows], new)

    def _put(self, step: Step, answers: np.ndarray, new: np.ndarray) -> None:
        step.previous.append((answers, answers[step.rows]))
        answers[step.rows] = new

    def _blank(self) -> np.ndarray:
        answers = np.zeros(len(self.indices), _ANSWER)
        answers["step"], answers["index"] = -1, NONE
        return answers
