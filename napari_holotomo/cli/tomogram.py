"""`holotomo tomogram`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import (
    FELL_BACK,
    fallback_text,
    note,
    note_unused_can,
    optics_text,
    print_fields,
    progress_bar,
)
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics
from napari_holotomo.core.units import parse_duration_s
from napari_holotomo.core.wording import counted

if TYPE_CHECKING:
    from napari_holotomo.workflows.population import Run


@options.with_optics
def tomogram(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", help="A file or a folder of images; or several of them."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The results folder.")],
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    kind: Annotated[
        Literal["auto", "flow", "cell"],
        Option("--input", help="A flow video, or a series of one cell."),
    ] = "auto",
    only_2d: Annotated[
        bool, Option("--2d", help="A crop, a phase map, area and dry mass, and no tomogram.")
    ] = False,
    angles: Annotated[
        Path | None, Option(metavar="FILE", help="Radians or degrees; else they are recovered.")
    ] = None,
    axis: Annotated[
        Literal["y", "x"] | None, Option(help="The image axis that a series' cell rolls about.")
    ] = None,
    algorithm: Annotated[
        Literal["multislice", "rytov", "fbp"] | None,
        Option(help="multislice (the default) models refraction; the other two do not."),
    ] = None,
    spheres: Annotated[
        bool, Option("--spheres", help="Round objects are beads, and need no visible turn.")
    ] = False,
    reference: options.Reference = None,
    method: options.Method = None,
    model: options.Model = None,
    detector: Annotated[
        Path | None,
        Option(metavar="FILE", help="A Mask R-CNN from 'train detector', to find a video's cells."),
    ] = None,
    alpha: options.Alpha = str(DEFAULT_ALPHA_ML_PER_G),
    device: options.Device = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask cluster, in place of local cores.")
    ] = None,
    follow: Annotated[
        bool, Option("--follow", help="Keep up with a folder that is being written, until Ctrl+C.")
    ] = False,
    until_idle: Annotated[
        str | None,
        Option(metavar="TIME", help="With --follow: end once nothing came for this long."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a tomogram and readouts of each cell in a flow video, or of a series' one cell.

    An interrupted run goes on when the same command is given again.
    """
    from napari_holotomo.cli.following import following
    from napari_holotomo.io.recordings.recording import open_recording
    from napari_holotomo.workflows import batch
    from napari_holotomo.workflows.kinds.files import refuse_volume
    from napari_holotomo.workflows.population import analyse_recording, no_cell_report
    from napari_holotomo.workflows.settings import AnalysisSettings

    with about(files[0]):
        settings = AnalysisSettings(
            tomograms=not only_2d,
            flow=None if kind == "auto" else kind == "flow",
            angles=angles,
            axis=axis,
            algorithm=algorithm,
            spheres=spheres,
            alpha_ml_per_g=options.parse_alpha(alpha),
            detector=detector,
            device=device,
            reference=reference,
            **options.phase_method(method, model),
        )
    saved = options.saved_optics(microscope)
    idle_s = None if until_idle is None else parse_duration_s(until_idle, "idle time", "8s", "s")
    if idle_s is not None and not follow:
        raise HolotomoError("--until-idle says when following ends. Give --follow with it.")
    if follow and (len(files) > 1 or scheduler):
        raise HolotomoError("--follow takes one folder, and no --scheduler.")
    if not follow and (recordings := batch.separate_recordings(files)):
        with progress_bar("Recordings") as progress:
            found = batch.analyse_recordings(
                recordings,
                output,
                optics,
                microscope=saved,
                scheduler=scheduler,
                progress=progress,
                settings=settings,
                overwrite=overwrite,
            )
        if found.counts:
            print_fields({n: counted(c, "cell") for n, c in found.counts.items()})
            _print_fallbacks(found.classical_frames)
            print(f"Saved in {output}, with all cells in cells.csv")
        if found.failed:
            raise HolotomoError(
                f"{len(found.failed)} of {len(found.failed) + len(found.counts)} recordings "
                f"failed, as {output / 'cells.csv'} says. {next(iter(found.failed.values()))}"
            )
        return

    with ExitStack() as stack:
        if follow:
            recording, progress, on_cell = stack.enter_context(following(files[0], idle_s))
        else:
            refuse_volume(files[0])
            recording, on_cell = stack.enter_context(open_recording(files)), no_cell_report
            progress = stack.enter_context(progress_bar("Cells"))
        optics = recording.optics_with(optics, saved)
        if missing := optics.missing():
            flags = ", ".join(f"--{words.replace(' ', '-')}" for words in missing)
            raise HolotomoError(
                f"{recording.path}: {'Dry mass' if only_2d else 'A tomogram'} needs the "
                f"{' and the '.join(missing)}, which the file does not state. Give {flags}, or a "
                "saved --microscope."
            )
        if scheduler is None:
            run = analyse_recording(
                recording,
                output,
                optics,
                settings=settings,
                overwrite=overwrite,
                progress=progress,
                on_cell=on_cell,
            )
        else:
            run = batch.analyse_on_cluster(
                files, output, optics, scheduler, progress, settings=settings, overwrite=overwrite
            )
    print_run(run)
    note_unused_can(recording, settings.method)
    if run.flow and axis:
        note("A flow video shows its own roll axes, so --axis was not used.")
    print(f"Saved in {output} ({optics_text(optics)})")


def print_run(run: "Run") -> None:
    from napari_holotomo.flow.cell import OK
    from napari_holotomo.tomography.poses.find import DECLARED_SPHERE
    from napari_holotomo.workflows.cells import fallback_total
    from napari_holotomo.workflows.tomogram import angle_texts, readout_texts

    if not run.flow:
        row = run.rows[0]
        status = {} if row["status"] == OK else {"No volume": row["status"]}
        print_fields(status | readout_texts(row) | angle_texts(row))
        if (numbers := row.get("classical_frame_numbers")) is not None:
            print(fallback_text([int(number) for number in numbers.split()]))
        return
    fields = {"Cells": f"{len(run.rows):,}"}
    fields |= {f"  {status}": f"{count:,}" for status, count in run.statuses.most_common()}
    others = {
        "Taken for spheres": sum(row.get("angles") == DECLARED_SPHERE for row in run.rows),
        "Kept from the interrupted run": run.resumed,
        "Bad frames, left out": len(run.bad_frames),
    }
    print_fields(fields | {name: f"{n:,}" for name, n in others.items() if n})
    _print_fallbacks(fallback_total(run.rows).get("classical_frames"))


def _print_fallbacks(count: int | None) -> None:
    if count:
        views = counted(count, "view")
        print(f"{FELL_BACK.format(views)}. cells.csv lists each cell's frames.")
    elif count == 0:
        print(fallback_text([]))
