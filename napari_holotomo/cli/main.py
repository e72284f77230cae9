"""The entry point: the list of commands, and how mistakes are reported."""

import logging
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Annotated

import typer

from napari_holotomo import __version__
from napari_holotomo.cli import (
    compare,
    experiment,
    gate,
    info,
    labels,
    measure,
    microscopes,
    phase,
    plan,
    predict,
    recognize,
    references,
    robustness,
    sections,
    threshold,
    tomogram,
    train,
    train_classifier,
    train_detector,
    viewer,
)
from napari_holotomo.core.errors import NOTES, HolotomoError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS: list[Callable[..., None]] = [
    viewer.view,
    viewer.demo,
    info.info,
    phase.phase,
    tomogram.tomogram,
    measure.measure,
    gate.gate,
    experiment.experiment,
    compare.compare,
    compare.report,
    threshold.threshold,
    predict.predict,
    predict.doublets,
    robustness.robustness,
    plan.plan,
    sections.sections,
]
for command in _COMMANDS:
    app.command()(command)
app.command(cls=recognize.Command)(recognize.recognize)
app.add_typer(references.app, name="references")
app.add_typer(labels.app, name="labels")
app.add_typer(microscopes.app, name="microscope")
train.app.command()(train_classifier.classifier)
train.app.command()(train_detector.detector)
app.add_typer(train.app, name="train")


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Phase, tomograms, labels, gates and thresholds for label-free flow cytometry."""
    if version or context.invoked_subcommand is None:
        print(f"napari-holotomo {__version__}" if version else context.get_help())
        raise typer.Exit


@contextmanager
def _notes_afterwards() -> Iterator[None]:
    """Print notes only after the work succeeds, so that an error is the only message."""
    notes = BufferingHandler(sys.maxsize)
    NOTES.addHandler(notes)
    try:
        yield
        for note in dict.fromkeys(record.getMessage() for record in notes.buffer):
            print("Note:", note, file=sys.stderr)
    finally:
        NOTES.removeHandler(notes)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for a user's mistake."""
    try:
        with _notes_afterwards():
            return app(arguments, prog_name="holotomo", standalone_mode=False) or 0
    except HolotomoError as error:
        message = str(error)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "holotomo")
        message = f"{error.format_message()} See '{command} --help'."
    except MemoryError:
        message = "There is not enough memory. Crop the frames, or close other programs."
    print("Error:", " ".join(message.splitlines()), file=sys.stderr)
    return 2


def main() -> int:
    """The entry point of the `holotomo` program: set up the process, then call `run`."""
    # Decoders log what they dislike about a file; our one message says what matters.
    logging.getLogger().addHandler(logging.NullHandler())
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # not every console has µ or α
    return run()
