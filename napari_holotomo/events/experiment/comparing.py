"""Compare an experiment's conditions: a feature within a gate, or a gate's share."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError, about
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.wording import left_out_notes
from napari_holotomo.cytometry.gates import lineage_name, lineages_named
from napari_holotomo.cytometry.statistics.comparison import (
    Comparison,
    chosen,
    compare_groups,
    corrected,
)
from napari_holotomo.cytometry.statistics.groups import Group, finite
from napari_holotomo.events.experiment.differential import (
    SHARE_OF,
    class_named,
    models_of,
    pooled_shares,
    share_titles,
)
from napari_holotomo.events.experiment.file import Documents
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.gates import GateTree
from napari_holotomo.events.label_features import is_label_feature
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.writer import saving_table, write_rows

COLUMNS = ("feature", "condition", "reference", "effect", "low", "high", "p_value", "p_value_lmm")
SHARE = "percent"  # in tables, the name of a gate's share
_VIEW, _TESTED = "comparison", "tested"
_PLOTTED_CELLS = 6000  # in all, shared among the replicates
_USUAL_FEATURES = ("deform", "dry_mass_pg", "area_um", "area_um2")
_USUAL_REFERENCE = re.compile(
    r"(?<![^\W_])(controls?|ctr?l|ctr|kontrolle|untreated|unstim\w*|vehicle|dmso|mock|sham|wt"
    r"|wild.?type|healthy|baseline|before|pre|ref(erence)?)(?![^\W_])",
    re.IGNORECASE,
)

Key = tuple[str, str]  # a condition and a replicate


class Study(Protocol):
    """The part of `Experiment` that comparisons need, so that they need not import it."""

    gates: GateTree
    view: Documents

    @property
    def path(self) -> Path: ...

    @property
    def ticked(self) -> list[Sample]: ...

    @property
    def conditions(self) -> list[str]: ...

    @property
    def titles(self) -> dict[str, str]: ...


@dataclass(frozen=True)
class Question:
    """Without a `feature`, the gate's share of its parent is compared, in percent.

    A feature such as "percent lymphocyte" is that class's share in the differential count.
    """

    feature: str | None
    reference: str
    gate: str | None = None
    reservoir: bool = False

    @property
    def is_share(self) -> bool:
        """Whether a replicate gives one percentage, and no value for each cell."""
        return self.feature is None or self.is_of_class

    @property
    def is_of_class(self) -> bool:
        return self.feature is not None and self.feature.startswith(SHARE_OF)

    @property
    def measured(self) -> list[str]:
        """The feature, if each cell has a value of it."""
        return [self.feature] if self.feature and not self.is_share else []


@dataclass(frozen=True)
class Answer:
    """`cells` has some values of each group, for plots. `notes` say what was left out or pooled."""

    question: Question
    title: str  # of the compared quantity, with its unit
    population: str
    groups: dict[Key, Group]
    counts: dict[Key, int]  # of the cells behind each group
    cells: dict[Key, np.ndarray]
    comparisons: list[Comparison]
    notes: list[str]
    inputs: dict[str, Path]
    details: dict[str, Any]  # for the provenance record


def usual_question(study: Study) -> Question:
    """What was last asked in the window. Where that no longer holds, a likely choice."""
    last, titles, conditions = study.view.get(_VIEW, {}), study.titles, study.conditions
    gate = last.get("gate", next((gate.id for gate in reversed(list(study.gates))), None))
    gate = gate if gate in study.gates else None
    feature = last.get("feature", "")
    is_known = feature in titles or feature in share_titles(study.ticked)
    if not is_known and (feature is not None or gate is None):
        feature = next((name for name in (*_USUAL_FEATURES, *titles) if name in titles), "")
    reference = last.get("reference")
    if reference not in conditions:
        reference = next(iter([*filter(_USUAL_REFERENCE.search, conditions), *conditions]), "")
    reservoir = bool(last.get("reservoir") and feature in titles and has_reservoirs(study))
    return Question(feature, reference, gate, reservoir)


def remember(study: Study, **choices: Any) -> None:
    """Store some fields of a `Question` for `usual_question`."""
    study.view[_VIEW] = study.view.get(_VIEW, {}) | choices


def tested_questions(study: Study) -> list[Question]:
    """What has been tested in the window, as far as its feature and its gate still exist."""
    features = {None, *study.titles, *share_titles(study.ticked)}
    questions = (Question(**fields) for fields in study.view.get(_TESTED, []))
    return [
        question
        for question in questions
        if question.feature in features
        and (question.gate is None or question.gate in study.gates)
        and question.reference in study.conditions
    ]


def set_tested(study: Study, questions: Sequence[Question]) -> None:
    """Store them for `tested_questions`. Of those with one feature and gate, the last stays."""
    latest = {(question.feature, question.gate): question for question in questions}
    study.view[_TESTED] = [asdict(question) for question in latest.values()]


def has_reservoirs(study: Study) -> bool:
    """Whether there are measurements in both the channel and the reservoir."""
    return len({sample.is_reservoir for sample in study.ticked if sample.kind}) > 1


def population_name(study: Study, gate: str | None) -> str:
    return lineage_name(study.gates.lineage(gate))


def input_paths(study: Study) -> dict[str, Path]:
    """The files behind a result, for its provenance record."""
    return {"experiment": study.path} | {f"sample {s.name}": s.path for s in study.ticked}


def gate_named(study: Study, name: str | None) -> str | None:
    """The id of the gate with this id or name, or with this path: "cells / large"."""
    if name is None or name in study.gates:
        return name
    lines = [study.gates.lineage(gate.id) for gate in study.gates]
    found = lineages_named(name, lines)
    if len(found) != 1:
        cause = "Several gates are called" if found else "It has no gate"
        choices = ", ".join(f'"{lineage_name(line)}"' for line in found or lines)
        advice = f"Choose from: {choices}." if choices else "Draw one first."
        raise HolotomoError(f'{study.path}: {cause} "{name}". {advice}')
    return found[0][-1].id


def compare_one(study: Study, question: Question, condition: str | None) -> Comparison:
    """One condition's comparison. Its note also says which samples were left out."""
    found = answer(study, question)
    result = chosen(found.comparisons, condition)
    others = {each.note for each in found.comparisons} - {result.note}
    result = replace(result, note=" ".join(note for note in found.notes if note not in others))
    if result.note:
        NOTES.warning(result.note)
    return result


def answer_all(
    study: Study, questions: Sequence[Question], progress: Progress = no_progress
) -> list[Answer]:
    """Each `p_value` is corrected for the comparisons of all these questions."""
    answers = [answer(study, question, progress) for question in dict.fromkeys(questions)]
    results = iter(corrected([result for each in answers for result in each.comparisons]))
    return [replace(a, comparisons=[next(results) for _ in a.comparisons]) for a in answers]


def answer(study: Study, question: Question, progress: Progress = no_progress) -> Answer:
    """Compare each condition of the ticked samples with the reference."""
    feature, gate = question.feature, question.gate
    if feature is None and (gate is None or question.reservoir):
        raise HolotomoError("A share needs a gate, and has no reservoir correction.")
    if len(study.conditions) < 2:
        raise HolotomoError("A comparison needs ticked samples of two conditions. Type each one's.")
    score, index = None, 0
    if feature and question.is_of_class:
        if question.reservoir:
            raise HolotomoError("A class's share has no reservoir correction.")
        score, index = class_named(study.ticked, feature)
    members, notes = _members(study, replace(question, feature=score or feature), progress)
    groups, counts, cells = {}, {}, {}
    gated, measured = Counter[str](), Counter[str]()  # cells, by condition
    for done, (key, samples) in enumerate(members.items()):
        progress(done, len(members))
        if feature is None:
            groups[key], counts[key] = _share(samples, gate)
            continue
        if score:
            _, shares, counts[key] = pooled_shares(samples, score, gate)
            percent = 100 * float(shares.share[index])
            groups[key] = Group(counts[key], percent) if np.isfinite(percent) else Group()
            continue
        in_reservoir = [sample for sample in samples if question.reservoir and sample.is_reservoir]
        in_channel = [sample for sample in samples if sample not in in_reservoir]
        values = _values(in_channel, feature, gate)
        counts[key] = len(values)
        gated[key[0]] += sum(sample.count(gate) for sample in in_channel)
        measured[key[0]] += len(values)
        if question.reservoir:
            resting = _values(in_reservoir, feature, gate)
            groups[key] = Group.less_reservoir(values, resting)
            values = values - np.median(resting) if len(resting) else resting
        else:
            groups[key] = Group.of(values)
        size = min(len(values), max(20, _PLOTTED_CELLS // len(members)))
        cells[key] = np.random.default_rng(0).choice(values, size, replace=False)
    with about(study.path):
        comparisons = compare_groups(groups, question.reference, mixed_model=not question.is_share)
    lineage = study.gates.lineage(gate)
    if feature is None:
        title = f"{lineage[-1].label} [% of {lineage[-2].label if lineage[1:] else 'all events'}]"
    elif score:
        model = models_of(study.ticked)[score]
        title = f"“{model['classes'][index]}” in {model['task']} [% of the cells]"
    else:
        title = study.titles[feature] + (", less the reservoir's" if question.reservoir else "")
    used = [sample for samples in members.values() for sample in samples]
    if lacking := gated - measured:
        listed = ", ".join(f"{n:,} of {gated[name]:,} in “{name}”" for name, n in lacking.items())
        notes.append(f"Cells that have no value of this feature are left out: {listed}.")
    if nudged := [s.name for s in used if s.nudged & {each.id for each in lineage}]:
        notes.append(f"The gate was nudged in {', '.join(nudged)}.")
    on_labels = [name for each in lineage for name in each.features if is_label_feature(name)]
    if on_labels and (filled := [s.name for s in used if _has_filled(s, on_labels)]):
        notes.append(f"The gate uses labels that a model filled in, in {', '.join(filled)}.")
    notes = list(dict.fromkeys([*filter(None, (each.note for each in comparisons)), *notes]))
    details = asdict(question) | {
        "gates": [each.to_json() for each in lineage],
        "samples": [
            {"name": s.name, "condition": s.condition, "replicate": s.replicate, **s.corrections}
            for s in used
        ],
        "notes": notes,
    }
    name, inputs = population_name(study, gate), input_paths(study)
    return Answer(question, title, name, groups, counts, cells, comparisons, notes, inputs, details)


def _has_filled(sample: Sample, label_features: Sequence[str]) -> bool:
    with sample.opened() as events:
        return any(events.label_features.source(name)[0].filled.any() for name in label_features)


def comparison_rows(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """A row for each comparison. It has `COLUMNS`, and more."""
    return [
        {
            "feature": each.question.feature or SHARE,
            "condition": result.condition,
            "reference": result.reference,
            "effect": result.effect,
            "low": result.interval[0],
            "high": result.interval[1],
            "p_value": result.p_value,
            "p_value_lmm": result.p_value_lmm,
            "p_value_uncorrected": result.p_value_uncorrected,
            "gate": each.population,
            "test": result.test,
            "degrees_of_freedom": result.degrees_of_freedom,
            "reference_replicates": result.replicates[0],
            "condition_replicates": result.replicates[1],
            "note": result.note,
        }
        for each in answers
        for result in each.comparisons
    ]


def save_comparisons(path: PathLike, answers: Sequence[Answer], *, overwrite: bool = False) -> None:
    """A CSV file with `COLUMNS`. The record beside it has the tests, gates and samples."""
    rows, inputs = comparison_rows(answers), answers[0].inputs
    questions = [each.details for each in answers]
    record = provenance("comparison", inputs, comparisons=rows, questions=questions)
    with saving_table(path, record, overwrite=overwrite, inputs=inputs.values()) as draft:
        write_rows(draft, COLUMNS, rows)


def _members(
    study: Study, question: Question, progress: Progress
) -> tuple[dict[Key, list[Sample]], list[str]]:
    """The samples of each condition and replicate, and notes on those that are left out."""
    reasons, ticked = {}, study.ticked
    for done, sample in enumerate(ticked):
        progress(done, len(ticked))
        features = [] if question.feature is None else [question.feature]
        reasons[sample] = sample.lacks(features, question.gate)
    is_mixed = has_reservoirs(study)
    if question.reservoir and not is_mixed:
        raise HolotomoError("The correction needs samples from both the channel and the reservoir.")
    numbered = {sample.condition for sample in ticked if sample.replicate}
    members: dict[Key, list[Sample]] = {}
    left_out: dict[str, str] = {}
    for sample, reason in reasons.items():
        if not sample.condition:
            reason = "It has no condition."
        elif not sample.replicate and sample.condition in numbered:
            reason = "It has no replicate."
        elif sample.is_reservoir and is_mixed and not question.reservoir:
            reason = "It was measured in the reservoir."
        if reason:
            left_out[sample.name] = reason
        else:
            members.setdefault((sample.condition, sample.replicate), []).append(sample)
    notes = left_out_notes(left_out)
    usable = {condition for condition, _ in members}
    if len(usable) < 2 or question.reference in set(study.conditions) - usable:
        raise HolotomoError(" ".join(["Too few samples are left to compare.", *notes]))
    for (_, replicate), samples in members.items():
        pooled = [s.name for s in samples if s.is_reservoir == samples[0].is_reservoir]
        if len(pooled) > 1:
            advice = "" if replicate else " Type each one's replicate if they are independent."
            notes.append(f"Pooled as one replicate: {', '.join(pooled)}.{advice}")
    # The reference comes first, also in plots.
    order = sorted(members, key=lambda key: key[0] != question.reference)
    return {key: members[key] for key in order}, notes


def _values(samples: Sequence[Sample], feature: str, gate: str | None) -> np.ndarray:
    return finite(np.concatenate([[], *(sample.values(feature, gate) for sample in samples)]))


def _share(samples: Sequence[Sample], gate: str | None) -> tuple[Group, int]:
    """As `Sample.percent`, for pooled samples."""
    inside = total = 0
    for sample in samples:
        gates, line = sample.gates, sample.gates.lineage(gate)
        inside += gates.count(line)
        total += gates.count(line[:-1]) - gates.count_unmeasured(line)
    return Group(total, 100 * inside / total) if total else Group(), total
