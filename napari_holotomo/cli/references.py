"""`holotomo references`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, optics_text, print_fields, progress_bar
from napari_holotomo.cli.recognize import Background, Kind, section_source
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import counted

app = typer.Typer(help="Keep a library of known organisms, for 'recognize' and the dock.")

Name = Annotated[str, Argument(metavar="NAME")]


@app.command()
@options.with_optics
def add(
    name: Name,
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Holograms, videos or .holoref files.")
    ],
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    background: Background = None,
    kind: Kind = None,
) -> None:
    """Add the main organism of each frame to a reference, which may be new."""

    from napari_holotomo.io.references import SUFFIX, Library, clean_name
    from napari_holotomo.workflows.inline.recognition import read_specimens

    if Path(name).suffix and Path(name) in Path(name).parent.glob("*.*"):
        raise HolotomoError(f"{name}: This is a file. Give the reference's name first.")
    name, specimens = clean_name(name), []
    with progress_bar("Reading") as progress:
        for file in files:
            if file.suffix.lower() == SUFFIX:
                specimens += read_specimens(file)
                continue
            with section_source(file, optics, microscope, background, kind) as source:
                specimens += read_specimens(source, progress=progress)
    library = Library()
    added = counted(library.add(name, specimens), "new specimen")
    print(f"Added {added} to {library[name].name}, which has {len(library[name].specimens)}")


@app.command("list")
def show() -> None:
    """List the references."""
    from napari_holotomo.io.references import Library

    library, fields = Library(), {}
    for reference in library.references():
        specimens = reference.specimens
        files = ", ".join(dict.fromkeys(specimen.file for specimen in specimens))
        optics = "; ".join(dict.fromkeys(optics_text(s.optics) for s in specimens))
        fields[reference.name] = f"{counted(len(specimens), 'specimen')}: {files} ({optics})"
    if fields:
        print_fields(fields)
        print(f"Kept in {library.folder}")
    else:
        print("The library is empty. See 'holotomo references add --help'.")
    note(*library.problems)


@app.command()
def rename(name: Name, new_name: Annotated[str, Argument(metavar="NEW_NAME")]) -> None:
    """Give a reference another name."""
    from napari_holotomo.io.references import Library

    Library().rename(name, new_name)
    print(f"Renamed {name} to {new_name}")


@app.command()
def remove(name: Name) -> None:
    """Take a reference out of the library."""
    from napari_holotomo.io.references import Library

    print(f"Removed {name}. To have it back, add {Library().remove(name)}")
