"""What napari calls to get a dock, or to read a file or a sample. The docks add the layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np

from napari_holotomo.core.imports import import_in_turn
from napari_holotomo.gui.shell import sample_names
from napari_holotomo.gui.shell.dock_table import module_of
from napari_holotomo.gui.shell.startup import starter_of


def __getattr__(name: str) -> Any:
    """A dock's class: `FlowDock` is in gui/flow. A drop may still be loading its libraries."""
    if not name.endswith("Dock"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_in_turn(module_of(name.removesuffix("Dock"))), name)


def get_reader(path: str | list[str]) -> Callable[..., list[tuple[None]]] | None:
    return None if napari.current_viewer() is None else _read


def rolling_cell() -> list[tuple[Any, ...]]:
    return _sample(sample_names.ROLLING_CELL)


def cell_field() -> list[tuple[Any, ...]]:
    return _sample(sample_names.CELL_FIELD)


def flow_video() -> list[tuple[Any, ...]]:
    return _sample(sample_names.FLOW_VIDEO)


def inline_field() -> list[tuple[Any, ...]]:
    return _sample(sample_names.INLINE_FIELD)


def measurement() -> list[tuple[Any, ...]]:
    return _sample(sample_names.MEASUREMENT)


def experiment() -> list[tuple[Any, ...]]:
    return _sample(sample_names.EXPERIMENT)


def _read(path: str | list[str]) -> list[tuple[None]]:
    paths = [Path(name) for name in (path if isinstance(path, list) else [path])]
    starter_of(napari.current_viewer()).open(paths)
    return [(None,)]  # napari's sign for success without layers


def _sample(name: str) -> list[tuple[Any, ...]]:
    """napari insists on a layer at once, so it gets a stand-in while the simulation runs."""
    viewer: Any = napari.current_viewer()
    layers, starter = viewer.layers, starter_of(viewer)

    def remove_stand_in(_: object) -> None:
        for layer in [layer for layer in layers if layer.metadata.get("stands_in_for") == name]:
            layers.remove(layer)

    starter.ask(remove_stand_in)
    starter.open_sample(name)
    units = layers.units[-2:] if layers.units else None  # napari warns of any others
    stand_in = {"name": name, "units": units, "metadata": {"stands_in_for": name}}
    return [(np.zeros((1, 1)), stand_in, "image")]
