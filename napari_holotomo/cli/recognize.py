"""`holotomo recognize`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, print_table, progress_bar
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics

if TYPE_CHECKING:
    from napari_holotomo.workflows.inline.recognition import Recognition
    from napari_holotomo.workflows.inline.sections import SectionSource

Background = Annotated[
    Path | None, Option(metavar="FILE", help="A hologram of the empty field, for FILE.")
]
Kind = Annotated[
    str | None, Option(metavar="in-line|off-axis", help="FILE's kind, if it is taken wrongly.")
]


class Command(TyperCommand):
    """Lets `--reference` take every file up to the next option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        listing = False
        for argument in args:
            if argument.startswith("-"):
                listing = argument.partition("=")[0] == "--reference"
            elif listing and spread[-1] != "--reference":
                spread.append("--reference")
            spread.append(argument)
        return super().parse_args(ctx, spread)


@options.with_optics
def recognize(
    file: Annotated[Path, Argument(metavar="FILE", help="A hologram, a video or a folder.")],
    reference: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Known organisms, a file each.  [default: the library]"),
    ] = None,
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    library: Annotated[
        bool, Option("--library", help="Use the library as well as --reference.")
    ] = False,
    every: Annotated[
        bool, Option("--all", help="Every organism of each frame, not only the main one.")
    ] = False,
    background: Background = None,
    kind: Kind = None,
    sample_size: Annotated[int, Option(metavar="N", help="Pixels in each plain test.")] = 100,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="OUT.png", help="Save plots and tables.")
    ] = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Say which known organism a hologram shows, if any."""

    from dataclasses import replace

    from napari_holotomo.figures import recognition_report
    from napari_holotomo.figures.drawing import figure_paths
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import input_files
    from napari_holotomo.io.references import Library
    from napari_holotomo.workflows.inline import recognition

    files, saved = reference or [], Library()
    known: list[Any] = [*files, *(saved.references() if library or not files else [])]
    if not known:
        empty = "The library is empty. Give --reference FILE, or see 'holotomo references add'."
        raise HolotomoError(" ".join([f"{file}: {empty}", *saved.problems]))
    inputs = {"background": background} | {f"reference {n}": p for n, p in enumerate(files, 1)}
    if output:
        paths = figure_paths(output, recognition_report.TABLES)
        check_outputs(paths, overwrite=overwrite, inputs=input_files(inputs | {"file": file}))
    with (
        section_source(file, optics, microscope, background, kind) as source,
        progress_bar("Recognising") as progress,
    ):
        result = recognition.recognize(
            source, known, every_organism=every, sample_size=sample_size, progress=progress
        )
    result = replace(result, remarks=saved.problems)
    if output:
        recognition_report.save_recognition(output, result, inputs=inputs, overwrite=overwrite)
    if as_json:
        print(json.dumps(recognition_report.recognition_record(result), indent=2))
    else:
        _print_result(result)


@contextmanager
def section_source(
    file: Path, optics: Optics, microscope: str | None, background: Path | None, kind: str | None
) -> Iterator["SectionSource"]:
    from napari_holotomo.io.recordings.recording import open_recording
    from napari_holotomo.workflows.inline.sections import SectionSource

    saved = options.saved_optics(microscope)
    with open_recording(file) as recording:
        yield SectionSource(recording, recording.optics_with(optics, saved), background, kind)


def _print_result(result: "Recognition") -> None:
    from napari_holotomo.figures.recognition_report import (
        HEADER,
        counts_text,
        ranking_rows,
    )

    overall = result.overall
    if len(result.sightings) > 1:
        rows = [("Frame", "x, y (px)", "Answer", "Nearest", "Distance")]
        for seen in result.sightings:
            place = f"{seen.organism.x_px:.0f}, {seen.organism.y_px:.0f}" if seen.organism else ""
            answer, nearest, distance = "no answer", seen.problem.partition(". ")[0], ""
            if seen.ranking:
                answer, (nearest, distance, *_) = seen.ranking.answer, ranking_rows(seen.ranking)[0]
            rows.append((str(seen.frame), place, answer, nearest, distance))
        print_table(rows)
        print(f"\nCounts: {counts_text(result)}\nThe main organism, over all frames:")
    print(f"{result.path}: {overall.answer}\n")
    more = [(f"{m.volume.box_m:.1f}", f"{m.volume.hotelling_t2:.1f}") for m in overall.matches]
    ranked = [(*row, *extra) for row, extra in zip(ranking_rows(overall), more, strict=True)]
    print_table([(*HEADER, "Median M", "Median T²"), *ranked])
    print(
        "\nA distance within the calibrated limit is a match. The percentages are the trials of "
        f"{overall.matches[0].volume.sample_size} pixels that pass the plain Box's M, and then "
        f"Hotelling's T². Intercorrelation r = {overall.r:.2f}."
    )
    note(*result.notes)
