"""How well a feature sorts a measurement's events, judged by labels or by gates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.cytometry.gates import FAR, Gate
from napari_holotomo.cytometry.score_axis import ScoreAxis, score_axis
from napari_holotomo.cytometry.threshold import ThresholdCurve, threshold_curve
from napari_holotomo.errors import HolotomoError, about
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import Label


@dataclass(frozen=True)
class Question:
    """The truth is a `task`'s labels, or else a `gate` against the gate `against` or all the rest.

    Gates are given by id. Only events `within` that gate count. With `low` None, the side on
    which the targets mostly lie is selected.
    """

    score: str
    task: str | None = None
    gate: str | None = None
    against: str | None = None
    within: str | None = None
    low: bool | None = None
    share: float | None = None
    log: bool = False  # of the plots' axis


@dataclass(frozen=True)
class Assessment:
    """The answer. `left_out` counts events by reason, and `truth` says in words what judged."""

    events: Events
    question: Question
    curve: ThresholdCurve
    axis: ScoreAxis
    truth: str
    left_out: dict[str, int]
    unscored_targets: int
    gates: dict[str, tuple[Gate, ...]]  # by role, each after its ancestors
    extent: tuple[float, float]  # of all events' finite scores, labelled or not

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

    def gate(self, threshold: float) -> Gate:
        """The gate that keeps what this threshold selects, and the unlabelled events like them."""
        score, parent = self.question.score, self.question.within
        name = f"{score} {self.sign} {number_text(threshold)}"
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
    roles = {"targets": question.gate, "others": question.against, "within": question.within}
    if question.task is not None:
        roles |= {"targets": None, "others": None}
    gates = {role: events.gates.lineage(id) for role, id in roles.items()}
    within = events.gates.select(gates["within"])
    with about(events.path):
        if question.task is not None:
            codes = events.labels(question.task).codes
            targets, others = codes == Label.YES, codes == Label.NO
            reasons = {"unlabelled": codes == Label.NONE, "unsure": codes == Label.UNSURE}
            truth = f"the labels of “{question.task}”"
        else:
            targets, others, reasons, truth = _gated(events, gates["targets"], gates["others"])
        classes = np.full(len(events), np.nan, np.float32)
        classes[targets & within], classes[others & within] = 1, 0
        if question.task is None and np.isnan(classes).all():
            raise HolotomoError("No event lies in just one of these gates. Choose other gates.")
        curve = threshold_curve(
            scores, classes, question.share, low=bool(question.low), skip_undefined=True
        )
    if question.low is None and curve.auc < 0.5:
        curve = curve.turned()
    left_out = {why: int(np.count_nonzero(mask & within)) for why, mask in reasons.items()}
    left_out["without a score (NaN)"] = curve.undefined
    if gates["within"]:
        left_out[f"outside “{gates['within'][-1].name}”"] = int(np.count_nonzero(~within))
    finite = scores[np.isfinite(scores)]
    return Assessment(
        events,
        question,
        curve,
        score_axis(curve, question.log),
        truth,
        {reason: count for reason, count in left_out.items() if count},
        int(np.count_nonzero(targets & within)) - curve.targets,
        gates,
        (float(finite.min()), float(finite.max())),
    )


def number_text(value: float) -> str:
    """Every digit, so that the number as shown selects the same events."""
    return repr(float(value) + 0.0).removesuffix(".0")


def _gated(
    events: Events, first: tuple[Gate, ...], second: tuple[Gate, ...]
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], str]:
    if not first:
        raise HolotomoError("A threshold needs a truth: name a task, or a gate of targets.")
    targets, truth = events.gates.select(first), f"the gate “{first[-1].name}” against "
    if not second:
        return targets, ~targets, {}, truth + "all other events"
    others = events.gates.select(second)
    truth += f"the gate “{second[-1].name}”"
    if second[-1] in first[:-1]:  # a gate against its parent is against the rest of the parent
        return targets, others & ~targets, {"in neither gate": ~others}, truth
    reasons = {"in both gates": targets & others, "in neither gate": ~(targets | others)}
    return targets & ~others, others & ~targets, reasons, truth
