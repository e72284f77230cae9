"""`holotomo train classifier`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, print_fields, progress_bar
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import parse_number
from napari_holotomo.core.wording import counted
from napari_holotomo.learning.classifier.designs import DESIGNS, design_of

if TYPE_CHECKING:
    from napari_holotomo.learning.classifier.files import Classifier


@options.with_optics
def classifier(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", help="Labelled measurements, recordings or results folders."),
    ],
    task: options.Task,
    output: options.ModelOutput,
    architecture: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(DESIGNS)}; or any mlp-A-B.")
    ] = "default",
    channel: Annotated[
        str | None, Option(metavar="NAME", help="Which images to read: image, phase or hologram.")
    ] = None,
    start_from: Annotated[
        Path | None, Option(metavar="MODEL", help="Train this further. 'doublets' is bundled.")
    ] = None,
    learning_rate: Annotated[
        str | None, Option(metavar="0.001", help="In place of the architecture's own.")
    ] = None,
    screen: Annotated[
        Path | None,
        Option(metavar="PLOT.png", help="Screen learning rates first, and save their plot."),
    ] = None,
    steps: Annotated[int | None, Option(min=1, metavar="N", help="The most to train.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="For another run.")] = 0,
    onnx: Annotated[Path | None, Option(metavar="FILE", help="Also export it to ONNX.")] = None,
    optics: Optics = options.NO_OPTICS,
    reference: options.Reference = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a classifier on a task's labels. Nothing needs to be set."""
    rate = None if learning_rate is None else parse_number(learning_rate, "learning rate", "0.001")
    design_of(architecture)

    from napari_holotomo.classify import training
    from napari_holotomo.classify.prediction import export_onnx
    from napari_holotomo.figures.drawing import figure_paths
    from napari_holotomo.figures.learning_rates import save_screening
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import input_files

    chosen: dict[str, Any] = {"architecture": architecture, "channel": channel}
    chosen |= {"start_from": start_from, "seed": seed}
    outputs = [output, *([onnx] if onnx else []), *(figure_paths(screen) if screen else [])]
    with options.all_opened(files, optics, reference) as every:
        inputs = [*training.inputs_of(every, start_from), *input_files({"reference": reference})]
        check_outputs(outputs, overwrite=overwrite, inputs=inputs)
        if screen:
            with progress_bar("Screening") as progress:
                found = training.screen_learning_rates(every, task, progress=progress, **chosen)
            save_screening(screen, found, task, files, overwrite=overwrite)
            print(f"{figure_paths(screen)[0]}: the screening suggests a rate of {found.best:g}")
            rate = rate or found.best
        with progress_bar("Training") as progress:
            model = training.train_classifier(
                every,
                task,
                output,
                learning_rate=rate,
                steps=steps,
                overwrite=overwrite,
                progress=progress,
                **chosen,
            )
    _print_record(model)
    print(f"Saved {output}. Use it with 'holotomo predict'.")
    if onnx:
        export_onnx(model, onnx, overwrite)
        print(f"Saved {onnx}.")


def _print_record(model: "Classifier") -> None:
    from napari_holotomo.classify.verdict import verdict

    training, validation = model.record["training"], model.record["validation"]
    length = f"{counted(training['steps'], 'step')} in {training['seconds']:.0f} s"
    fields = {
        "Trained": f"{model.architecture} on {counted(training['examples'], 'event')}, {length}",
        "Stopped": training["stopped_by"],
        "Validated": verdict(validation),
    }
    if validation["by"] == "measurement":
        fields["Held out"] = ", ".join(validation["held_out"])
    rows = validation["confusion"]
    if model.is_yes_no:
        for name, row in (("Yes", rows[1]), ("No", rows[0])):
            fields[name] = f"{row[1]:,} of {sum(row):,} selected"
    else:
        for index, (name, row) in enumerate(zip(model.classes, rows, strict=True)):
            fields[f"“{name}”"] = f"{row[index]:,} of {sum(row):,} recognised"
    print_fields(fields)
    note(*validation["notes"])
