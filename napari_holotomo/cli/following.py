"""What `holotomo tomogram --follow` shows while it runs, and what Ctrl+C does there."""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from tqdm import tqdm

from napari_holotomo.core.progress import Progress
from napari_holotomo.core.wording import counted
from napari_holotomo.flow.cell import OK
from napari_holotomo.io.recordings.acquisition import behind_text, open_acquisition
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results.folder import Row
from napari_holotomo.workflows.analysis import OnCell

_LOG_EVERY_S = 5  # where the line cannot be rewritten, as in a log file


@contextmanager
def following(
    folder: Path, until_idle_s: float | None
) -> Iterator[tuple[Recording, Progress, OnCell]]:
    """The acquisition, and the callbacks that keep a line of its state on standard error."""
    stop, statuses, on_terminal = threading.Event(), Counter[str](), sys.stderr.isatty()
    with ExitStack() as stack:
        stack.enter_context(_first_interrupt_sets(stop))
        line = stack.enter_context(
            tqdm(
                desc=f"Waiting for frames in {folder}",
                bar_format="{desc}" if on_terminal else "{desc}\n",
                mininterval=0.2 if on_terminal else _LOG_EVERY_S,
                miniters=0,
                delay=0 if on_terminal else 1,  # so that a mistake is the only message
                leave=False,
            )
        )
        acquisition = stack.enter_context(
            open_acquisition(folder, until_idle_s, stop=stop, progress=lambda *_: line.update(0))
        )

        def progress(done: int, total: int) -> None:
            done = min(done, len(acquisition))
            state = behind_text(len(acquisition) - done, acquisition.seconds_behind(done))
            if stop.is_set():
                state = f"Finishing {counted(len(acquisition) - done, 'frame')}. Ctrl+C quits now"
            cells = f"{counted(statuses.total(), 'cell')} ({statuses[OK]:,} ok)"
            line.set_description_str(f"{counted(done, 'frame')}, {cells}. {state}.", refresh=False)
            line.update(0)

        def on_cell(row: Row, track: np.ndarray) -> None:
            statuses[row["status"]] += 1

        yield acquisition, progress, on_cell


@contextmanager
def _first_interrupt_sets(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl+C ends the acquisition. The second interrupts the run, as it always does."""

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handle))
        yield
