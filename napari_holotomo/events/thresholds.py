"""How well a feature sorts a measurement's events, judged by labels or by gates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.cytometry.gates import FAR, Gate
from napari_holotomo.cytometry.mixture import estimate_share, is_mixture
from napari_holotomo.cytometry.score_axis import ScoreAxis, score_axis
from napari_holotomo.cytometry.threshold import ThresholdCurve, threshold_curve
from napari_holotomo.events import truths
from napari_holotomo.events.base import Events
from napari_holotomo.workflows.curves import ALL_TRAINED

_MIN_LABELS_PER_CLASS = 20  # of each class, for a measurement's own labels to be the better judge


@dataclass(frozen=True)
class Question:
    """The truth is a `task`'s labels, or else a `gate` against the gate `against` or all the rest.

    A task's targets are these `classes`. The default is the score's own class, or yes.
    Gates are given by id. Only events `within` that gate count. With `low` None, the side on
    which the targets mostly lie is selected. The cells that a score's model `held_out` judge it
    instead if that is True, or if it is None and the task has too few labels here. Events that a
    model trained on, and labels that are no fair sample, count only with `count_all`.
    """

    score: str
    task: str | None = None
    gate: str | None = None
    against: str | None = None
    within: str | None = None
    low: bool | None = None
    share: float | None = None
    log: bool = False  # of the plots' axis
    held_out: bool | None = None
    count_all: bool = False
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """The result of `assess`. `left_out` counts events by reason; `truth` names the truth used."""

    events: Events
    question: Question
    curve: ThresholdCurve
    axis: ScoreAxis
    truth: str
    left_out: dict[str, int]
    unscored_targets: int
    gates: dict[str, tuple[Gate, ...]]  # by role, each after its ancestors
    extent: tuple[float, float]  # of all events' finite scores, labelled or not
    unlike: bool = False  # the measurement's scores are no mixture of the counted classes'

    @property
    def sign(self) -> str:
        return "<" if self.curve.low else ">"

    @property
    def summary(self) -> str:
        text = f"Counted: {self.curve.targets:,} targets, {self.curve.others:,} others."
        if self.left_out:
            reasons = (f"{count:,} {reason}" for reason, count in self.left_out.items())
            text += f" Left out: {', '.join(reasons)}."
        if self.unscored_targets:
            text += f" The yield omits targets without a score ({self.unscored_targets:,})."
        if self.question.held_out:
            text += " These are the model's held-out cells."
        if self.unlike:
            text += " This sample scores unlike them. Label some of it to learn its own figures."
        elif (estimate := self.curve.estimate) and self.curve.share is None:
            low, high = (f"{100 * end:.1f}" for end in estimate.interval)
            text += f" The starting share is estimated from all scores here ({low} to {high}%)."
        judges = (*self.gates["targets"], *self.gates["others"])
        if any(self.question.score in g.features for g in judges if g not in self.gates["within"]):
            text += " The truth is gated on this same feature, which flatters it."
        return text

    def with_share(self, share: float | None) -> "Assessment":
        question = replace(self.question, share=share)
        return replace(self, question=question, curve=self.curve.with_share(share))

    def rounded(self, threshold: float) -> float:
        """A short, finite number for one of the curve's answers, selecting the same events."""
        if math.isfinite(threshold):
            return self.curve.rounded(threshold)
        least, most = self.extent
        digits = 2 - math.floor(math.log10(most - least or abs(most) or 1))
        if threshold < 0:
            return min(round(least - 10.0**-digits, digits), math.nextafter(least, -math.inf))
        return max(round(most + 10.0**-digits, digits), math.nextafter(most, math.inf))

    def count_selected(self, threshold: float) -> int:
        """The number of events, labelled or not, that `gate` would keep."""
        within = self.events.gates.select(self.gates["within"])
        return int(np.count_nonzero(within & self.gate(threshold).contains(self.events)))

    def gate(self, threshold: float) -> Gate:
        """The gate that keeps what this threshold selects, and the unlabelled events like them."""
        score, parent = self.question.score, self.question.within
        name = f"{self.events.added.plain_name(score)} {self.sign} {number_text(threshold)}"
        # An infinite score counts as undefined, so the gate must stop short of it.
        far = FAR if np.isinf(self.events[score]).any() else math.inf
        if self.curve.low:
            limits = -far, math.nextafter(threshold, -math.inf)
        elif far == FAR:
            limits = math.nextafter(threshold, math.inf), far
        else:
            return Gate.above(score, threshold, name, parent=parent)
        return Gate.range(score, *limits, name, parent=parent)


def assess(events: Events, question: Question) -> Assessment:
    """Count what every threshold on the score selects. Nothing is stored."""
    scores = events[question.score]
    targets = tuple(question.classes) or (truths.own_class(events, question.score),)
    question = replace(question, classes=targets)
    roles = {"targets": question.gate, "others": question.against, "within": question.within}
    if question.task is not None or question.held_out:
        roles |= {"targets": None, "others": None}
    gates = {role: events.gates.lineage(id) for role, id in roles.items()}
    here = within = events.gates.select(gates["within"])
    with about(events.path):
        truth = _own_truth(events, question, gates, within)
        question = replace(question, held_out=truth is None)
        if truth is None:
            truth = truths.held_out(events, question.score, targets, not question.count_all)
            within = np.ones(len(truth.scores), bool)
        classes = np.full(len(truth.scores), np.nan, np.float32)
        classes[truth.targets & within], classes[truth.others & within] = 1, 0
        if gates["targets"] and np.isnan(classes).all():
            raise HolotomoError("No event lies in just one of these gates. Choose other gates.")
        curve = threshold_curve(
            truth.scores, classes, question.share, low=bool(question.low), skip_undefined=True
        )
    unlike = False
    if not truth.own_share and len(sample := truths.in_order(scores, here)):
        known = truth.classes(within)
        curve = replace(curve, estimate=estimate_share(*known, sample))
        unlike = bool(question.held_out) and not is_mixture(*known, sample)
    if question.low is None and curve.auc < 0.5:
        curve = curve.turned()
    left_out = {why: int(np.count_nonzero(mask & within)) for why, mask in truth.reasons.items()}
    left_out["without a score (NaN)"] = curve.undefined
    if gates["within"]:
        left_out[f"outside “{gates['within'][-1].label}”"] = int(np.count_nonzero(~within))
    finite = np.concatenate([scores[np.isfinite(scores)], curve.threshold[[0, -1]]])
    return Assessment(
        events,
        question,
        curve,
        score_axis(curve, question.log),
        truth.words,
        {reason: count for reason, count in left_out.items() if count},
        int(np.count_nonzero(truth.targets & within)) - curve.targets,
        gates,
        (float(finite.min()), float(finite.max())),
        unlike,
    )


def number_text(value: float) -> str:
    """A number with all its digits, so that the text selects the same events as the value."""
    return repr(float(value) + 0.0).removesuffix(".0")


def _own_truth(
    events: Events, question: Question, gates: dict[str, tuple[Gate, ...]], within: np.ndarray
) -> truths.Truth | None:
    """The truth from this measurement, or None if the model's held-out cells should be used."""
    score, fair = question.score, not question.count_all
    optional = question.held_out is None and not question.gate
    optional = optional and truths.holds_out(events, score, question.classes)
    if question.held_out or (optional and question.task is None):
        return None
    try:
        if question.task is None:
            truth = truths.gated(events, score, gates["targets"], gates["others"])
        else:
            truth = truths.labelled(events, score, question.task, question.classes, within, fair)
        had_both = truth.fewest > 0
        if fair:
            truth.leave_out(events.added.trained(score), "that the model trained on")
        if fair and question.task is not None:
            truths.make_fair(truth, events, question.task, within)
    except HolotomoError:
        if optional:
            return None
        raise
    if optional and truth.fewest < _MIN_LABELS_PER_CLASS:
        held = truths.held_out(events, score, question.classes, fair=False)
        if held.fewest > truth.fewest:
            return None
    if had_both and not truth.fewest:
        raise HolotomoError(ALL_TRAINED)
    return truth
