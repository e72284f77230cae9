"""`holotomo view` and `holotomo demo`: the commands that open napari."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import progress_bar
from napari_holotomo.cli.tomogram import print_run
from napari_holotomo.core.errors import HolotomoError


def view(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE]...", help="Recordings or saved results.")
    ] = None,
) -> None:
    """Open napari with the docks."""
    for path in files or []:
        if not os.path.exists(path):  # noqa: PTH110  (Path.exists raises for an overlong name)
            raise HolotomoError(f"{path}: There is no such file or folder. Check the path.")
    if obstacle := _why_no_window():
        raise HolotomoError(obstacle)
    _launch(files or [])


def demo(
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The results folder.")
    ] = Path("holotomo-demo"),
    no_viewer: Annotated[bool, Option("--no-viewer", help="Only write the results.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Analyse a simulated flow video and experiment, and show the video in napari."""
    from napari_holotomo.demo import run_demo

    with progress_bar("Demo") as progress:
        result = run_demo(output, overwrite=overwrite, progress=progress)
    print_run(result.run)
    print(
        f"Saved in {output}. {result.summary.name} compares the readouts with the simulated truth."
    )
    print(f"{result.report} is the report of a simulated experiment with three donors.")
    if no_viewer:
        return
    if obstacle := _why_no_window():
        print(obstacle)
    else:
        _launch([result.recording, result.run.folder])


def _why_no_window() -> str | None:
    """Why napari cannot open, if so. Qt itself would abort without a useful message."""
    screens = ("DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform not in ("win32", "darwin") and not any(map(os.environ.get, screens)):
        return "There is no screen to open napari on."
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "napari needs Qt to open a window. Install it with: pip install 'napari[pyqt6]'"
    return None


def _launch(paths: list[Path]) -> None:
    from napari_holotomo.gui.shell.launch import launch

    launch(paths)
