"""`holotomo compare` and `holotomo report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, progress_bar
from napari_holotomo.core.errors import HolotomoError

if TYPE_CHECKING:
    from napari_holotomo.events.experiment.comparing import Question
    from napari_holotomo.events.experiment.study import Experiment

StudyFile = Annotated[Path, Argument(metavar="STUDY.holotomo", help="An experiment.")]
Features = Annotated[
    list[str] | None, Option("--feature", metavar="NAME", help="A feature. It can be repeated.")
]
GateName = Annotated[str | None, Option(metavar="NAME", help="Use only the events in this gate.")]
Share = Annotated[bool, Option("--share", help="Compare the gate's share of its parent, in %.")]
Reservoir = Annotated[
    bool, Option("--reservoir", help="Subtract each replicate's reservoir, as DCscope does.")
]
_REFERENCE = Option(metavar="CONDITION", help="The condition to compare with, such as control.")


def compare(
    file: StudyFile,
    reference: Annotated[str, _REFERENCE],
    output: Annotated[Path, Option("-o", "--output", metavar="OUT.csv", help="The table.")],
    features: Features = None,
    gate: GateName = None,
    share: Share = False,
    reservoir: Reservoir = False,
    figure: Annotated[
        Path | None, Option(metavar="FIGURE.svg", help="Also plot each replicate's mean.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare conditions, with the replicate as the unit."""
    from napari_holotomo.cytometry.statistics.text import sentence, tests_text
    from napari_holotomo.events.experiment.comparing import answer_all, gate_named, save_comparisons
    from napari_holotomo.figures.replicate_plot import replicate_plot_paths, save_replicate_plot
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.tables.writer import table_outputs

    with _existing(file) as study, progress_bar("Compare") as progress:
        questions = _questions(features, share, reference, gate_named(study, gate), reservoir)
        if not questions:
            raise HolotomoError("Say what to compare: --feature NAME, or --gate NAME with --share.")
        if figure and len(questions) > 1:
            raise HolotomoError("--figure shows one feature. For several, use 'holotomo report'.")
        outputs = [*table_outputs(output), *(replicate_plot_paths(figure) if figure else ())]
        check_outputs(outputs, overwrite=overwrite, inputs=[file])
        answers = answer_all(study, questions, progress)
        save_comparisons(output, answers, overwrite=overwrite)
        if figure:
            save_replicate_plot(figure, answers[0], overwrite=overwrite)
    for answer in answers:
        for result in answer.comparisons:
            print(f"{answer.title}, {sentence(result)}")
        note(*answer.notes)
    if tests := tests_text([result for answer in answers for result in answer.comparisons]):
        print(tests)
    print(f"Saved {output}")


def report(
    file: StudyFile,
    output: Annotated[Path, Option("-o", "--output", metavar="REPORT.html", help="The report.")],
    features: Features = None,
    reference: Annotated[str | None, _REFERENCE] = None,
    gate: GateName = None,
    share: Share = False,
    reservoir: Reservoir = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Save the gates, tables, figures and methods as one HTML file.

    What you do not name is as it was last shown in the Compare dock.
    """
    from dataclasses import replace

    from napari_holotomo.events.experiment.comparing import gate_named, usual_question
    from napari_holotomo.figures.report.page import save_report

    with _existing(file) as study, progress_bar("Report") as progress:
        questions = None
        if features or reference or gate or share or reservoir:
            study.lacking()  # opens the samples whose features are not known yet
            usual = usual_question(study)
            id = gate_named(study, gate) or usual.gate
            reference, reservoir = reference or usual.reference, reservoir or usual.reservoir
            questions = _questions(features, share, reference, id, reservoir) or [
                replace(usual, reference=reference, gate=id, reservoir=reservoir)
            ]
        save_report(output, study, questions, overwrite=overwrite, progress=progress)
    print(f"Saved {output}")


def _questions(
    features: list[str] | None, share: bool, reference: str, gate: str | None, reservoir: bool
) -> list["Question"]:
    from napari_holotomo.events.experiment.comparing import Question

    questions = [Question(feature, reference, gate, reservoir) for feature in features or ()]
    return [*questions, Question(None, reference, gate)] if share else questions


@contextmanager
def _existing(file: Path) -> Iterator["Experiment"]:
    from napari_holotomo.events.experiment.study import open_experiment

    if not file.exists():
        raise HolotomoError(
            f"{file}: There is no such experiment. 'holotomo experiment' makes one."
        )
    with open_experiment(file) as study:
        yield study
