"""`holotomo train detector`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, print_fields, progress_bar
from napari_holotomo.core.optics import Optics


@options.with_optics
def detector(
    files: Annotated[
        list[Path], Argument(metavar="VIDEO", help="Flow videos: files, or folders of images.")
    ],
    output: options.ModelOutput,
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    start: Annotated[
        str,
        Option(
            metavar="auto|coco|none|FILE",
            help="The weights to start from. auto takes COCO's, which torchvision downloads once "
            "(170 MB), and none where they cannot be had. none trains a small, quick network.",
        ),
    ] = "auto",
    corrected_only: Annotated[
        bool, Option("--corrected-only", help="Use only the frames that you checked in napari.")
    ] = False,
    minutes: options.Minutes = "10",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a Mask R-CNN on the built-in detector's masks, as corrected in napari.

    It needs the extra 'maskrcnn'.
    """

    from napari_holotomo.workflows.detector import summary
    from napari_holotomo.workflows.training.detector import STARTS, train_detector

    with progress_bar("Training") as progress:
        model = train_detector(
            files,
            output,
            optics,
            start=start.lower() if start.lower() in STARTS else start,
            corrected_only=corrected_only,
            minutes=options.parse_minutes(minutes),
            microscope=options.saved_optics(microscope),
            overwrite=overwrite,
            progress=progress,
        )
    print_fields(summary(model))
    note(*model.record["notes"])
    print(f"Saved {output}. Use it with: holotomo tomogram VIDEO --detector {output}")
