"""`holotomo microscope`."""

from typing import Annotated

import typer

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import optics_text, print_fields
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics

app = typer.Typer(help="Save optics under a name, for --microscope and the docks.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
@options.with_optics
def save(
    name: Name,
    optics: Optics = options.NO_OPTICS,
    overwrite: options.Overwrite = False,
) -> None:
    """Save a microscope's optics."""
    from napari_holotomo.io.microscopes import save_microscope, saved_microscopes

    if name.strip() in saved_microscopes() and not overwrite:
        raise HolotomoError(
            f'The microscope "{name}" exists. Choose another name, or replace it with --overwrite.'
        )
    save_microscope(name, optics)
    print(f"Saved {name}: {optics_text(optics)}")


@app.command("list")
def show() -> None:
    """List the saved microscopes."""
    from napari_holotomo.io.microscopes import saved_microscopes

    if saved := saved_microscopes():
        print_fields({name: optics_text(optics) for name, optics in saved.items()})
    else:
        print("No microscope has been saved yet. See 'holotomo microscope save --help'.")


@app.command()
def delete(name: Name) -> None:
    """Forget a saved microscope."""
    from napari_holotomo.io.microscopes import delete_microscope

    delete_microscope(name)
    print(f"Deleted {name}")
