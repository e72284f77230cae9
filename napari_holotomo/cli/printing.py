"""What several commands print."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from napari_holotomo.core.errors import NOTES
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.wording import counted

if TYPE_CHECKING:
    from napari_holotomo.io.recordings.recording import Recording

FELL_BACK = (
    "The CAN disagreed with the measured field in {}, and those parts got the classical result"
)


def note(*notes: str) -> None:
    """Print a note to standard error. Call it only after the command has succeeded."""
    for text in notes:
        NOTES.warning(text)


def fallback_text(frames: Sequence[int]) -> str:
    """Say in which frames the classical method replaced the CAN."""
    from napari_holotomo.workflows.selection import frames_text

    if not frames:
        return "The CAN agreed with the measured field in every frame."
    listed = frames_text(frames, 12).replace(" and more", ", and more, as the record lists")
    return f"{FELL_BACK.format(counted(len(frames), 'frame'))}: {listed}."


def note_unused_can(recording: "Recording", method: str) -> None:
    if recording.kind == "phase" and method == "can":
        note("The file holds phase maps already, so no CAN was used.")


def optics_text(optics: Optics) -> str:
    """Such as "532 nm, 0.11 µm pixels, medium 1.335", without what is unknown."""
    parts = {
        "{:g} nm": optics.wavelength_nm,
        "{:.4g} µm pixels": optics.pixel_size_um,
        "medium {:g}": optics.medium_index,
    }
    known = [form.format(value) for form, value in parts.items() if value is not None]
    return ", ".join(known) or "no optics"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_fields(fields: dict[str, str]) -> None:
    width = max(map(len, fields))
    for name, text in fields.items():
        print(f"{name:<{width}}  {text}")


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Show a progress bar on a terminal, and erase it afterwards. Pipes and logs get none."""
    from tqdm import tqdm

    form = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(desc=title, total=1, disable=None, leave=False, bar_format=form) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
