"""The menu that saves a figure, a movie, meshes, masks or the profile of the shown tomogram."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QMenu, QWidget

from napari_holotomo.figures.compartments import part_paths, save_masks, save_meshes
from napari_holotomo.figures.drawing import figure_paths
from napari_holotomo.figures.tomogram import (
    save_profile,
    save_tomogram_figure,
    save_tomogram_movie,
    tomogram_figure_paths,
)
from napari_holotomo.gui.tomogram.slices import Slices
from napari_holotomo.gui.tomogram.state import TomogramState
from napari_holotomo.gui.widgets.basics import ask_to_save_as, may_replace, named_after

# name: (words, endings, all the files that a chosen name stands for)
_EXPORTS: dict[str, tuple[str, tuple[str, ...], Callable[[Path], list[Path]]]] = {
    "figure": ("Figure (PNG and SVG)…", (".png", ".svg"), tomogram_figure_paths),
    "movie": ("Turning movie (MP4)…", (".mp4",), lambda path: [path]),
    "mesh": ("Meshes (STL or PLY)…", (".stl", ".ply"), part_paths),
    "mask": ("Masks (TIFF)…", (".tif", ".tiff"), part_paths),
    "profile": ("Profile (CSV and plot)…", (".csv",), figure_paths),
}


class ExportMenu(QMenu):
    def __init__(self, dock: QWidget, state: TomogramState, slices: Slices) -> None:
        super().__init__(dock)
        self._dock, self._state, self._slices = dock, state, slices
        self.exports = {
            name: self.addAction(words, partial(self._export, name))
            for name, (words, *_) in _EXPORTS.items()
        }

    def _export(self, name: str) -> None:
        state, (words, endings, files_of) = self._state, _EXPORTS[name]
        volume, measured = state.volume, state.measured
        if volume is None or measured is None:
            return
        tomogram, mask = volume.tomogram, measured.surface.mask
        look: dict[str, Any] = {"mask": mask, "limits": state.scale.limits, "bands": state.bands}
        look["point_um"] = np.multiply(state.point, tomogram.voxel_size_um)
        parts: dict[str, Any] = {"level": measured.surface.level, "mask": mask}
        parts |= {"nucleus": measured.nucleus, "inclusions": measured.inclusions.labels}
        start_um, end_um = self._slices.line_ends_um()
        suggestion = named_after(volume.path, f"_{name}{endings[0]}")
        if (path := ask_to_save_as(self._dock, words, suggestion, *endings)) is None:
            return
        if not may_replace(self._dock, [file for file in files_of(path) if file != path]):
            return
        work: dict[str, Callable[..., Any]] = {
            "figure": lambda _: save_tomogram_figure(path, tomogram, overwrite=True, **look),
            "movie": lambda progress: save_tomogram_movie(
                path, tomogram, overwrite=True, progress=progress, **look
            ),
            "mesh": lambda _: save_meshes(path, tomogram, overwrite=True, **parts),
            "mask": lambda _: save_masks(path, tomogram, overwrite=True, **parts),
            "profile": lambda _: save_profile(path, tomogram, start_um, end_um, overwrite=True),
        }
        state.saving.save(path if path in files_of(path) else files_of(path)[0], work[name])
