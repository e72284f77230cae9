"""`holotomo train classifier`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import counted, note, print_fields, progress_bar
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import parse_number
from napari_holotomo.learning.classifier.designs import DESIGNS, design_of

_VALIDATED = {
    "measurement": "of held-out measurements",
    "cell": "of held-out cells",
    "audit": "of the random audit",
}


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
    _print_record(model.architecture, model.record)
    print(f"Saved {output}. Use it with 'holotomo predict'.")
    if onnx:
        export_onnx(model, onnx, overwrite)
        print(f"Saved {onnx}.")


def _print_record(architecture: str, record: dict[str, Any]) -> None:
    training, validation = record["training"], record["validation"]
    (true_no, false_yes), (false_no, true_yes) = validation["confusion"]
    held_out = f" ({', '.join(validation['held_out'])})" * (validation["by"] == "measurement")
    course = f"{counted(training['steps'], 'step')} in {training['seconds']:.0f} s"
    print_fields(
        {
            "Trained": f"{architecture} on {counted(training['examples'], 'event')} "
            f"({training['yes']:,} yes), {course}",
            "Stopped": training["stopped_by"],
            "Validated": f"on {counted(validation['events'], 'event')} "
            f"{_VALIDATED[validation['by']]}{held_out}",
            "AUC": "needs both classes"
            if validation["auc"] is None
            else f"{validation['auc']:.3f}",
            "Accuracy": f"{validation['accuracy']:.1%}, selecting score > 0.5",
            "Yes": f"{true_yes:,} of {true_yes + false_no:,} selected",
            "No": f"{false_yes:,} of {true_no + false_yes:,} selected",
        }
    )
    note(*validation["notes"])
