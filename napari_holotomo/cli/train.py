"""`holotomo train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, print_fields, progress_bar
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import counted

app = typer.Typer(help="Train a network on your own recordings.")

_VALIDATED = {"recording": "recordings", "track": "cells", "stretch": "last frames"}


@app.command()
@options.with_optics
def can(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="Holograms: files, or folders of images.")
    ],
    output: options.ModelOutput,
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    reference: options.Reference = None,
    architecture: Annotated[
        Literal["bundled", "published"],
        Option(help="Fine-tune the bundled CAN, or train the published one on raw holograms."),
    ] = "bundled",
    width: Annotated[
        int | None, Option(metavar="64", help="The published network's channels.")
    ] = None,
    size: Annotated[
        int | None, Option(metavar="256", help="The published network's input, in pixels.")
    ] = None,
    minutes: options.Minutes = "10",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a CAN for this microscope, with the classical phase as its target.

    An interrupted run goes on when the same command is given again.
    """
    shape: dict[str, Any] = {"width": width, "size_px": size}
    shape = {name: value for name, value in shape.items() if value is not None}
    if shape and architecture == "bundled":
        raise HolotomoError(
            "The bundled network's width is fixed, and it takes any size. Leave --width and "
            "--size out, or add --architecture published."
        )

    from napari_holotomo.workflows.training.can import train_can

    with progress_bar("Training") as progress:
        model = train_can(
            files,
            output,
            optics,
            reference,
            architecture=architecture,
            minutes=options.parse_minutes(minutes),
            microscope=options.saved_optics(microscope),
            overwrite=overwrite,
            progress=progress,
            **shape,
        )
    _print_record(model.record)
    print(f"Saved {output}. Use it with --method can --model {output}")


def _print_record(record: dict[str, Any]) -> None:
    training, validation = record["training"], record["validation"]
    length = f"{training['steps']:,} steps in {training['seconds']:.0f} s"
    if training["resumed_at_step"]:
        length += f", resumed at step {training['resumed_at_step']:,}"
    fields = {
        "Trained": f"on {counted(training['examples'], 'example')}, {length}",
        "Stopped": training["stopped_by"],
        "Validated": f"on {counted(validation['examples'], 'example')} of held-out "
        f"{_VALIDATED[validation['by']]}, against the classical phase",
    }
    for title, name, form in (
        ("SSIM", "ssim", "{:.3f}"),
        ("Phase error", "error_rad", "{:.3f} rad"),
        ("Dry-mass error", "dry_mass_error", "{:.1%}"),
    ):
        scores = (f"{form.format(s[name])} {when}" for when, s in record["scores"].items())
        fields[title] = ", ".join(scores)
    print_fields(fields)
    note(*record["notes"])
