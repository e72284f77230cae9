"""`holotomo experiment`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import print_table, progress_bar
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import counted

if TYPE_CHECKING:
    from napari_holotomo.events.experiment.batch import Outcome
    from napari_holotomo.events.experiment.study import Experiment


@options.with_optics
def experiment(
    file: Annotated[Path, Argument(metavar="STUDY.holotomo", help="It is made on first use.")],
    paths: Annotated[
        list[Path] | None, Argument(metavar="[FILE_OR_FOLDER]...", help="Measurements to add.")
    ] = None,
    design: Annotated[
        Path | None, Option(metavar="TABLE.csv", help="With file, condition and replicate.")
    ] = None,
    template: Annotated[
        Path | None, Option(metavar="OLD.holotomo", help="Start from its gates and settings.")
    ] = None,
    find: Annotated[
        Path | None, Option(metavar="FOLDER", help="Look there for missing files.")
    ] = None,
    medium: Annotated[str | None, Option(metavar="NAME", help="For Young's modulus.")] = None,
    temperature: Annotated[float | None, Option(metavar="23", help="In °C, for the same.")] = None,
    optics: Optics = options.NO_OPTICS,
    analyse: Annotated[bool, Option("--analyse", help="Analyse its flow videos.")] = False,
    score: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Score all samples with this model.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Save each sample's events there.")
    ] = None,
    format: Annotated[str, Option(metavar="csv", help="For --export: rtdc, csv or fcs.")] = "csv",
    gate: Annotated[
        str | None, Option(metavar="NAME", help="List and export this gate's events.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make or extend an experiment, work on its samples, and list them."""
    from napari_holotomo.events.experiment.comparing import gate_named
    from napari_holotomo.events.experiment.file import SUFFIX
    from napari_holotomo.events.experiment.study import open_experiment

    is_new = not file.exists()
    if is_new and not (paths or design or template):
        raise HolotomoError(f"{file}: There is no such experiment. Name files to make it from.")
    if is_new and file.suffix.lower() != SUFFIX:  # its name was probably left out
        raise HolotomoError(f"{file}: Name the experiment first, such as study{SUFFIX}.")
    outcomes: dict[str, Outcome] = {}
    with open_experiment(file, template=template) as study, progress_bar("Samples") as progress:
        try:
            if optics != options.NO_OPTICS:
                study.optics = optics.over(study.optics or Optics())
            if medium is not None or temperature is not None:
                given: dict[str, Any] = {"medium": medium, "temperature_c": temperature}
                changed = {name: value for name, value in given.items() if value is not None}
                study.set_corrections(**study.corrections | changed)
            if find:
                study.find_missing(find, progress=progress)
            study.add(paths or [], progress=progress)
            if design:
                study.read_design(design, progress=progress)
        except HolotomoError:
            if is_new:
                file.unlink()
            raise
        id = gate_named(study, gate)
        if analyse:
            outcomes["Analysing"] = study.analyse(
                scheduler=scheduler, overwrite=overwrite, progress=progress
            )
        for model in score or ():
            from napari_holotomo.classify.samples import score_samples

            outcomes[f"Scoring with {model}"] = score_samples(
                study, model, scheduler=scheduler, progress=progress
            )
        if export:
            outcomes["Exporting"] = study.export(
                export, id, format, scheduler=scheduler, overwrite=overwrite, progress=progress
            )
        listing = _listing(study, id)
    print(f"{study.path}: {counted(len(study.samples), 'sample')}")
    print_table(listing)
    for job, outcome in outcomes.items():
        print(f"{job}: {outcome}")
    if failed := {name for outcome in outcomes.values() for name in outcome.failed}:
        raise HolotomoError(f"{counted(len(failed), 'sample')} failed, as listed above.")


def _listing(study: "Experiment", gate: str | None) -> Sequence[Sequence[str]]:
    rows = [("Sample", "Condition", "Replicate", "Events", "")]
    for sample in study.samples:
        reason = sample.lacks((), gate)
        count = "" if reason else f"{sample.count(gate):,}"
        note = reason or ("" if sample.ticked else "Not ticked.")
        rows.append((sample.name, sample.condition, sample.replicate, count, note))
    return rows
