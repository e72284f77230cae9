"""Options that several commands share."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from napari_holotomo.cli.printing import note, progress_bar
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics, check_alpha
from napari_holotomo.core.units import parse_number, parse_optics

if TYPE_CHECKING:
    from napari_holotomo.events.base import Events

NO_OPTICS = Optics()
_OPTICS = {
    "wavelength": ("532nm", "The laser's wavelength."),
    "pixel_size": ("0.11um", "One pixel at the sample."),
    "medium_index": ("1.335", "The medium's refractive index."),
    "camera_pixel": ("4.5um", "With --magnification, in place of --pixel-size."),
    "magnification": ("40", "From sample to camera."),
}

RecordingFiles = Annotated[
    list[Path], Argument(metavar="FILE", help="A file, a folder of images, or several images.")
]
EventsFile = Annotated[
    Path, Argument(metavar="FILE", help="A measurement, a recording or a results folder.")
]
Microscope = Annotated[
    str | None, Option(metavar="NAME", help="Saved optics, for what the file does not state.")
]
Alpha = Annotated[str, Option(metavar="ML/G", help="The refractive-index increment for dry mass.")]
Reference = Annotated[Path | None, Option(metavar="FILE", help="A hologram of the empty field.")]
Method = Annotated[
    str | None,
    Option(metavar="classical|can", help="How holograms become phase.  [default: classical]"),
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="A CAN from 'train can'; implies --method can.")
]
Task = Annotated[str, Option(metavar="NAME", help="The labelling task, such as doublet.")]
Classifier = Annotated[
    Path, Option("--model", metavar="MODEL", help="From 'train classifier', or 'doublets'.")
]
ModelOutput = Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model file.")]
Minutes = Annotated[str, Option(metavar="NUMBER", help="The longest time to train.")]
Device = Annotated[
    str,
    Option(
        metavar="auto|cpu|cuda",
        help="The processor, or a graphics card. auto: a card for networks only.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing results.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def with_optics(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `optics` parameter by the optics options, and pass it them parsed."""

    @wraps(command)
    def parsing(**given: Any) -> None:
        with about(given.get("file") or given.get("files", [""])[0]):
            optics = parse_optics(**{name: given.pop(name) for name in _OPTICS})
        command(**given, optics=optics)

    parameters = []
    for own in inspect.signature(command).parameters.values():
        if own.name != "optics":
            parameters.append(own)
            continue
        for name, (example, words) in _OPTICS.items():
            option = Annotated[str | None, Option(metavar=example, help=words)]
            parameters.append(own.replace(name=name, default=None, annotation=option))
    parsing.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsing.__annotations__ = {each.name: each.annotation for each in parameters}
    return parsing


def saved_optics(microscope: str | None) -> Optics:
    from napari_holotomo.io.microscopes import load_microscope

    return load_microscope(microscope) if microscope else NO_OPTICS


def parse_minutes(text: str) -> float:
    return parse_number(text, "time in minutes", "10", ("min",))


def parse_alpha(text: str) -> float:
    return check_alpha(parse_number(text, "refractive-index increment", "0.2", ("ml/g",)))


def phase_method(method: str | None, model: Path | None) -> dict[str, Any]:
    return {"method": method or ("can" if model else "classical"), "model": model}


@contextmanager
def opened(
    path: Path, optics: Optics | None = None, reference: Path | None = None
) -> Iterator["Events"]:
    """The file's events, whose notes are printed after the work."""
    from napari_holotomo.events.opening import open_events

    with progress_bar("Opening") as progress:
        events = open_events(path, optics, reference, progress=progress)
    with events:
        yield events
        note(*events.notes)


@contextmanager
def all_opened(
    paths: Sequence[Path], optics: Optics, reference: Path | None
) -> Iterator[list["Events"]]:
    with ExitStack() as stack:
        yield [stack.enter_context(opened(path, optics, reference)) for path in paths]


def parse_fraction(text: str, option: str) -> float:
    """Parse a fraction such as 0.4, "0,4" or 40%. A bare 40 is refused."""
    number = text.strip().replace(",", ".")
    try:
        value = float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise HolotomoError(
            f'{option} is a fraction from 0 to 1, not "{text}". Type it as 0.4, or as 40%.'
        )
    return value
