"""`holotomo robustness`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, progress_bar
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import counted


@options.with_optics
def robustness(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Measurements with labels.")],
    model: options.Classifier,
    task: Annotated[
        str | None, Option(metavar="NAME", help="The labels.  [default: the model's task]")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="TABLE.csv", help="Save the table.")
    ] = None,
    optics: Optics = options.NO_OPTICS,
    reference: options.Reference = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """A model's accuracy under other brightness, speckle and rotated fringes."""

    from napari_holotomo.classify.robustness import robustness as measure
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import json_ready
    from napari_holotomo.io.tables.writer import table_outputs
    from napari_holotomo.learning.classifier.files import load_classifier

    load_classifier(model)  # mistakes are told before the files are opened, which can take long
    if output:
        check_outputs(table_outputs(output), overwrite=overwrite, inputs=[*files, model])
    with options.all_opened(files, optics, reference) as every:
        with progress_bar("Disturbing") as progress:
            table = measure(every, task, model, progress)
        if output:
            table.save(output, overwrite)
    if as_json:
        print(json.dumps(json_ready({"rows": table.rows, "notes": table.notes}), indent=2))
        return
    print(f"On {counted(table.rows[0].events, 'event')}, with 95% intervals:\n{table}")
    note(*table.notes)
