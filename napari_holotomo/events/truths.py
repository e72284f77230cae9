"""The true classes for testing a score: from labels, gates or a model's held-out cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.cytometry.mixture import is_fair, is_mixture
from napari_holotomo.events.audit import audited, is_biased, seen_indices
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE

_MAX_TRAINED_SHARE = 0.05  # of a class, which shifts no figure by more than its interval
_OUTSIDE_AUDIT = "labelled outside the audit"
_AUDIT_FIRST = (
    "A model chose the cells to label, so they are no fair sample of the measurement. Label a "
    "random audit in the Label tab, until it has both targets and others."
)
_UNFAIR_LABELS = (
    "The labelled cells are no fair sample: their scores are unlike the other cells'. Label a "
    "random audit in the Label tab. If you labelled inside a gate, choose it under More > Within."
)


@dataclass
class Truth:
    """`targets` and `others` are masks over `scores`. `reasons` has masks of the events left out.

    `own_share` is False if targets are more or less common here than in the measurement.
    """

    scores: np.ndarray
    targets: np.ndarray
    others: np.ndarray
    words: str
    reasons: dict[str, np.ndarray] = field(default_factory=dict)
    own_share: bool = True
    classes_text: str = ""  # names the targets' classes, unless that is yes

    @property
    def fewest(self) -> int:
        """The number of events in the smaller class."""
        return int(min(np.count_nonzero(self.targets), np.count_nonzero(self.others)))

    def classes(self, within: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The targets' scores and the others', as `in_order` gives them."""
        return in_order(self.scores, self.targets & within), in_order(
            self.scores, self.others & within
        )

    def leave_out(self, mask: np.ndarray, why: str) -> None:
        self.reasons[why] = mask & (self.targets | self.others)
        self.targets, self.others = self.targets & ~mask, self.others & ~mask


def in_order(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The finite scores within the mask, sorted."""
    return np.sort(scores[mask & np.isfinite(scores)].astype(float))


def labelled(
    events: Events, score: str, task: str, classes: Sequence[str], within: np.ndarray, fair: bool
) -> Truth:
    """These classes against the task's others. With `fair`, the audit replaces biased labels."""
    labels = events.labels(task)
    values, indices = labels.truth(classes), seen_indices(labels)
    if len({labels.index(name) for name in classes}) == len(labels.classes):
        raise HolotomoError("Every class is a target, so there are no others. Choose fewer.")
    words = f"the labels of “{task}”{_targets_text(classes)}"
    reasons = {"unlabelled": NONE, "unsure": UNSURE, "disputed": DISPUTED}
    masks = {reason: indices == index for reason, index in reasons.items()}
    truth = Truth(events[score], values == 1, values == 0, words, masks)
    truth.classes_text = _targets_text(classes)
    if fair and is_biased(events, task):
        _keep_audit(truth, audited(events, task, within), task)
        if not truth.fewest:
            raise HolotomoError(_AUDIT_FIRST)
        # Those that were labelled before the audit are mostly yes: without them it is not fair.
        trained = events.added.trained(score)
        if any(trained[mask].mean() > _MAX_TRAINED_SHARE for mask in (truth.targets, truth.others)):
            raise HolotomoError(
                "The model has trained on cells of the random audit. Train it again, which holds "
                "the audit out, and score this measurement anew."
            )
    return truth


def make_fair(truth: Truth, events: Events, task: str, within: np.ndarray) -> None:
    """Check that the labelled events score like all events, as a script may have picked them.

    If they do not, only the audit is used. Without an audit, labels that are merely rich in one
    class are still used, but their share of targets is not. Any other labels are refused.
    """
    if _OUTSIDE_AUDIT in truth.reasons or not (truth.reasons["unlabelled"] & within).any():
        return
    stands_for = truth.targets | truth.others | truth.reasons["unlabelled"]
    sample, classes = in_order(truth.scores, stands_for & within), truth.classes(within)
    if not all(map(len, classes)) or is_fair(np.sort(np.concatenate(classes)), sample):
        return
    audit = audited(events, task, within)
    if all(map(len, truth.classes(audit))):
        _keep_audit(truth, audit, task)
        truth.own_share = is_fair(in_order(truth.scores, truth.targets | truth.others), sample)
    elif is_mixture(*classes, sample):
        truth.own_share = False
    else:
        raise HolotomoError(_UNFAIR_LABELS)


def gated(events: Events, score: str, first: tuple[Gate, ...], second: tuple[Gate, ...]) -> Truth:
    """The first gate's events against the second's, or against all the rest."""
    if not first:
        raise HolotomoError("A threshold needs a truth: name a task, or a gate of targets.")
    targets, words = events.gates.select(first), f"the gate “{first[-1].label}” against "
    # An event that a gate could not judge is neither a target nor one of the others.
    unmeasured = np.logical_or.reduce(
        [events.gates.unmeasured(first[: n + 1]) for n in range(len(first))]
    )
    others = events.gates.select(second)
    unmeasured &= others
    reasons = {"without a value on the gate's axes": unmeasured} if unmeasured.any() else {}
    if not second:
        rest = ~targets & ~unmeasured
        return Truth(events[score], targets, rest, words + "all other events", reasons)
    words += f"the gate “{second[-1].label}”"
    if second[-1] in first[:-1]:  # a gate against its parent is against the rest of the parent
        reasons["in neither gate"] = ~others
        return Truth(events[score], targets, others & ~targets & ~unmeasured, words, reasons)
    reasons = {"in both gates": targets & others, "in neither gate": ~(targets | others)}
    return Truth(events[score], targets & ~others, others & ~targets, words, reasons)


def has_held_out(events: Events, score: str) -> bool:
    return "validation" in events.added.about(score)


def own_class(events: Events, score: str) -> str:
    """The class whose cells a model gives a high score, by today's name."""
    about = events.added.about(score)
    if "class" not in about:
        return "yes"
    task, name = events.task_once_called(about["task"]), str(about["class"])
    renamed = events.labels(task).earlier_names if task in events.tasks else {}
    if name not in renamed:
        return name
    siblings = (events.added.about(each) for each in events.added.names)
    others = {each.get("class", name) for each in siblings if each.get("model") == about["model"]}
    is_merged = any(renamed.get(other, other) == renamed[name] for other in others - {name})
    return name if is_merged else renamed[name]


def holds_out(events: Events, score: str, classes: Sequence[str]) -> bool:
    """Whether the score's held-out cells tell these classes from the others."""
    own = own_class(events, score)
    return has_held_out(events, score) and (own, *classes) in ((own, own), ("yes", "no"))


def held_out(events: Events, score: str, classes: Sequence[str], fair: bool) -> Truth:
    """The labelled cells that the score's model was validated on, for a file that has no labels."""
    if not has_held_out(events, score):
        raise HolotomoError("Only a trained model's score comes with held-out cells.")
    about = events.added.about(score)
    validation = about["validation"]
    if fair and validation["biased"]:
        raise HolotomoError(f"{_AUDIT_FIRST} Then train again.")
    labels, own = np.array(validation["labels"]), own_class(events, score)
    if not holds_out(events, score, classes):
        raise HolotomoError(
            f"The model's held-out cells only tell “{own}” from the rest. Choose that class alone, "
            "or label some cells of this measurement."
        )
    words = f"the held-out cells of the model for “{about['task']}”{_targets_text(classes)}"
    scores = np.array(validation["scores"], float)
    target = int(own in classes)
    return Truth(scores, labels == target, labels == 1 - target, words, own_share=False)


def _targets_text(classes: Sequence[str]) -> str:
    return "" if tuple(classes) == ("yes",) else f" ({' and '.join(classes)} against the rest)"


def _keep_audit(truth: Truth, audit: np.ndarray, task: str) -> None:
    truth.words = f"the random audit of “{task}”{truth.classes_text}"
    truth.leave_out(~audit, _OUTSIDE_AUDIT)
