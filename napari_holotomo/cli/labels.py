"""`holotomo labels`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import progress_bar
from napari_holotomo.core.errors import HolotomoError

app = typer.Typer(help="Export and import a task's labels.")


@app.command()
def export(
    file: options.EventsFile,
    task: options.Task,
    output: Annotated[
        Path, Option("-o", "--output", metavar="OUT", help="A .csv or .rtdc file, or a folder.")
    ],
    feature: Annotated[
        str | None, Option(metavar="NAME", help="For .rtdc: ml_score_xxx or userdefN.")
    ] = None,
    classes: Annotated[
        bool, Option("--classes", help="One .rtdc a class, in the folder OUT.")
    ] = False,
    youlabel: Annotated[
        bool, Option("--youlabel", help="As --classes, with YouLabel's mask.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Save labels as a table, in a copy of the measurement, or as one file a class."""
    from napari_holotomo.events.exchange.labels import export_classes, export_labels

    if (classes or youlabel) and (feature or output.suffix.lower() in (".csv", ".rtdc")):
        raise HolotomoError(f"{output}: For one file a class, name a folder, and no --feature.")
    with options.opened(file) as events, progress_bar("Export") as progress:
        if classes or youlabel:
            report = export_classes(
                events, task, output, youlabel=youlabel, overwrite=overwrite, progress=progress
            )
        else:
            report = export_labels(
                events, task, output, feature, overwrite=overwrite, progress=progress
            )
    print(report)


@app.command("import")
def take(
    file: options.EventsFile,
    task: options.Task,
    sources: Annotated[
        list[Path],
        Option("--from", metavar="SOURCE", help="A table, or DCTag's or YouLabel's .rtdc."),
    ],
    feature: Annotated[
        str | None, Option(metavar="NAME", help="DCTag's feature, or the table's column.")
    ] = None,
    as_class: Annotated[
        Literal["yes", "no"] | None, Option("--class", help="The class of a YouLabel file.")
    ] = None,
) -> None:
    """Add labels to a task, as one step that can be undone. --from may be repeated."""
    from napari_holotomo.events.exchange.labels import import_labels

    value = None if as_class is None else as_class == "yes"
    with options.opened(file) as events:
        print(import_labels(events, task, sources, feature, as_class=value))
