"""`holotomo labels`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import progress_bar
from napari_holotomo.core.errors import HolotomoError

app = typer.Typer(help="Export, import, merge and compare labels.")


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
    pictures: Annotated[
        bool, Option("--pictures", help="A folder of pictures for each class, in the folder OUT.")
    ] = False,
    by: Annotated[str | None, Option(metavar="NAME", help="This person's own answers.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Save labels as a table, in a copy of the measurement, or class by class."""
    from napari_holotomo.events.exchange.labels import export_classes, export_labels
    from napari_holotomo.events.exchange.pictures import export_pictures

    if pictures and (classes or youlabel):
        raise HolotomoError("Choose either --pictures or one .rtdc file a class.")
    if (classes or youlabel or pictures) and (
        feature or by or output.suffix.lower() in (".csv", ".rtdc")
    ):
        raise HolotomoError(
            f"{output}: For one file a class, name a folder, and no --feature or --by."
        )
    with options.opened(file) as events, progress_bar("Export") as progress:
        if pictures:
            report = export_pictures(events, task, output, progress=progress)
        elif classes or youlabel:
            report = export_classes(
                events, task, output, youlabel=youlabel, overwrite=overwrite, progress=progress
            )
        else:
            report = export_labels(
                events, task, output, feature, by=by, overwrite=overwrite, progress=progress
            )
    print(report)


@app.command("import")
def take(
    file: options.EventsFile,
    task: options.Task,
    sources: Annotated[
        list[Path],
        Option("--from", metavar="SOURCE", help="A table, an .rtdc file, or exported pictures."),
    ],
    feature: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The table's column, or DCTag's feature for each class."),
    ] = None,
    as_class: Annotated[
        str | None, Option("--class", metavar="NAME", help="The class of a YouLabel file.")
    ] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="As this person's opinion.")] = None,
) -> None:
    """Add labels to a task, as one step that can be undone. --from may be repeated."""
    from napari_holotomo.events.exchange.importing import import_labels

    with options.opened(file) as events:
        print(import_labels(events, task, sources, feature, as_class=as_class, by=by))


@app.command()
def merge(
    file: options.EventsFile,
    sources: Annotated[
        list[Path], Option("--from", metavar="STORE", help="Another .holotomo.sqlite file.")
    ],
) -> None:
    """Take in the labels from another computer. Nothing is overwritten."""
    from napari_holotomo.events.exchange.importing import merge_labels

    with options.opened(file) as events:
        for source in sources:
            print(merge_labels(events, source))


@app.command("agreement")
def compare(file: options.EventsFile, task: options.Task) -> None:
    """Print kappa between the people who labelled the same events, and where they differ."""
    from napari_holotomo.events.agreement import agreement

    with options.opened(file) as events:
        found = agreement(events, task)
    print(found)
    first, second = found.people if len(found.people) == 2 else ("one person", "another")
    for row, column in zip(*found.confusion.nonzero(), strict=True):
        names = f"{first}: {found.classes[row]}, {second}: {found.classes[column]}"
        print(f"{found.confusion[row, column]:>9,}  {names}")
