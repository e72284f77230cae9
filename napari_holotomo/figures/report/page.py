"""Gather an experiment's gates, tables and figures, and fill them into `page.html`."""

import base64
import tempfile
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from napari_holotomo import __version__
from napari_holotomo.core.errors import HolotomoError, cause_of
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.gate_shapes import axes_of
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.cytometry.statistics import text
from napari_holotomo.cytometry.statistics.comparison import corrected
from napari_holotomo.events.experiment.comparing import (
    Answer,
    Question,
    answer_all,
    population_name,
    usual_question,
)
from napari_holotomo.events.experiment.differential import (
    Differential,
    class_named,
    count_samples,
    models_of,
)
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.events.experiment.summary import results_text, summary_text
from napari_holotomo.events.plotting.spec import Plot
from napari_holotomo.figures.cell_sheet import example_cells, save_cell_sheet
from napari_holotomo.figures.drawing import plain_text
from napari_holotomo.figures.plots import plots_svg
from napari_holotomo.figures.replicate_plot import save_replicate_plot
from napari_holotomo.figures.report.labelling import accuracy_text, task_summaries
from napari_holotomo.figures.report.methods import corrections_text, gate_text, methods_text
from napari_holotomo.io.output import PathLike, atomic_outputs

_CLASSES_ACROSS = 6  # as many fit on a page


def save_report(
    path: PathLike,
    study: Experiment,
    questions: Sequence[Question] | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> None:
    """The page needs no other file and no network. It names files, but not their folders.

    Without `questions`, it compares what the Compare dock last showed, if that can be compared.
    """
    study.require_ticked()
    inputs = [study.path, *(sample.path for sample in study.samples)]
    with atomic_outputs([path], overwrite=overwrite, inputs=inputs) as (draft,):
        study.lacking()  # opens the samples whose features are not known yet
        asked, no_comparison = questions or [usual_question(study)], ""
        try:
            answers = answer_all(study, asked, progress)
        except HolotomoError as error:
            if questions:
                raise
            answers, no_comparison = [], cause_of(error, study.path)
        features = list(dict.fromkeys(feature for each in asked for feature in each.measured))
        gates = [*(gate.id for gate in study.gates), None]
        cells = example_cells(study, asked[0].gate, progress)
        save_cells = partial(save_cell_sheet, study=study, gate=asked[0].gate, rows=cells)
        counts, tasks = _counts(study, asked, progress), task_summaries(study, progress)
        labelling = [task.method for task in tasks] + [each["accuracy"] for each in counts]
        template = Path(__file__).with_suffix(".html").read_text("utf-8")
        page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
            title=study.title,
            made=f"Made on {date.today()} with napari-holotomo {__version__}.",
            comparisons=[_comparison(answer) for answer in answers],
            no_comparison=no_comparison,
            counts=counts,
            tasks=tasks,
            samples=_samples(study),
            gates=[_gate(study, gate, features, progress) for gate in gates],
            cells=_image(save_cells) if cells else "",
            methods=methods_text(study, answers, labelling),
        )
        draft.write_text(plain_text(page), encoding="utf-8")


def _image(save: Callable[..., object]) -> str:
    """The figure that `save` writes, as an address that holds the SVG itself."""
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder, "figure.svg"), formats=["svg"])
        return _address(path.read_bytes())


def _address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _gate_image(study: Experiment, gate: Gate, progress: Progress) -> str:
    """The gate on its own axes, over the events of its parent."""
    if not study.counts(gate.id):
        return ""
    axes = axes_of(gate)
    kinds = ("density", "contour") if len(axes) == 2 else ("histogram",)
    colour = "condition" if len(study.conditions) > 1 else "sample"
    plots = [Plot(kind, *axes, colour=colour, gate=gate.id) for kind in kinds]
    return _address(plots_svg(study, plots, progress).encode())


def _comparison(answer: Answer) -> dict[str, Any]:
    caution = "" if answer.question.is_share else text.MIXED_MODEL_CAUTION
    notes = [f"{text.tests_text(answer.comparisons)} {caution}", *answer.notes]
    alone = [result for result in corrected(answer.comparisons) if result.test]
    if alone and alone[0].comparisons < answer.comparisons[0].comparisons:
        values = ", ".join(f"{text.p_statement(result)} for {result.condition}" for result in alone)
        notes.append(f"Tested on its own, as in the Compare tab, this gives {values}.")
    return {
        "title": f"{answer.title}, against {answer.question.reference}",
        "population": answer.population,
        "table": results_text(answer),
        "notes": notes,
        "image": _image(partial(save_replicate_plot, answer=answer)),
    }


def _counts(study: Experiment, asked: Sequence[Question], progress: Progress) -> list[Any]:
    """The differential count behind each compared class, or else that of each task's last model."""
    samples = study.ticked
    wanted = [(class_named(samples, q.feature or "")[0], q.gate) for q in asked if q.is_of_class]
    models = models_of(samples)
    last = {models[score]["task"]: score for score in study.models if score in models}
    counts = []
    for score, gate in dict.fromkeys(wanted or [(score, asked[0].gate) for score in last.values()]):
        try:
            count = count_samples(samples, score, gate, progress)
            tables, notes, accuracy = _by_sample(count), count.notes, accuracy_text(samples, score)
        except HolotomoError as error:
            tables, notes, accuracy = [], [str(error)], ""
        task = models[score]["task"]
        has_others = sum(model["task"] == task for model in models.values()) > 1
        counts.append(
            {
                "title": f"{task} ({score})" if has_others else task,
                "population": population_name(study, gate),
                "tables": tables,
                "accuracy": accuracy,
                "notes": notes,
            }
        )
    return counts


def _by_sample(count: Differential) -> list[tuple[list[str], list[list[str]]]]:
    """Tables with a row for each sample, and a column for each class."""
    rows = count.text()[1]
    percents = {(sample, name): percent for sample, name, percent, _ in rows}
    cells = {sample: number for sample, _, _, number in rows}
    classes, tables = list(dict.fromkeys(name for _, name in percents)), []
    for start in range(0, len(classes), _CLASSES_ACROSS):
        names = classes[start : start + _CLASSES_ACROSS]
        lines = [[s, n, *(percents[s, name] for name in names)] for s, n in cells.items()]
        tables.append((["Sample", "Cells", *names], lines))
    return tables


def _samples(study: Experiment) -> tuple[list[str], list[list[str]]]:
    def notes(sample: Sample) -> str:
        own = sample.corrections != study.corrections
        found = [
            "" if sample.ticked else "Unticked, so it is left out.",
            sample.problem,
            "Measured in the reservoir." if sample.is_reservoir else "",
            corrections_text(sample.corrections) if own else "",
        ]
        return " ".join(filter(None, found))

    rows = [[s.name, s.condition, s.replicate, s.path.name, notes(s)] for s in study.samples]
    return ["Sample", "Condition", "Replicate", "File", "Notes"], rows


def _gate(
    study: Experiment, id: str | None, features: Sequence[str], progress: Progress
) -> dict[str, Any]:
    table, titles = study.table(features, id, progress=progress), study.titles
    notes = [f"{row.sample}: {row.note}" for row in table.itertuples() if row.note]
    if id is not None:
        nudged = (sample for sample in study.ticked if id in sample.nudged)
        notes += [f"In {s.name} it was nudged to {gate_text(s.gates[id], titles)}." for s in nudged]
    return {
        "name": population_name(study, id),
        "region": "" if id is None else f"It holds {gate_text(study.gates[id], titles)}.",
        "image": "" if id is None else _gate_image(study, study.gates[id], progress),
        "tables": [(titles.get(f, ""), summary_text(table, f)) for f in features or [""]],
        "notes": notes,
    }
