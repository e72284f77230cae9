"""Start napari with the docks."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import napari

from napari_holotomo.gui.shell.stage_bar import stage_bar_of
from napari_holotomo.gui.shell.startup import starter_of


def open_viewer(paths: Sequence[str | PathLike[str]] = ()) -> napari.Viewer:
    """A window with the docks, opening measurements, a recording or saved results."""
    viewer = napari.Viewer()
    stage_bar_of(viewer).show_layer_controls(False)
    starter_of(viewer).open([Path(path) for path in paths])
    return viewer


def launch(paths: Sequence[str | PathLike[str]] = ()) -> None:
    """Open the window, and return when the user closes it."""
    open_viewer(paths)
    napari.run()
