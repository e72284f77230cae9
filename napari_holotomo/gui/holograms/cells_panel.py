"""The cells of the frame on screen, and saving the phase and the cells of all frames."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.core.wording import plural
from napari_holotomo.gui.holograms.outlines_panel import OutlinesPanel
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save,
    button,
    enable,
    may_replace,
    named_after,
    row,
    tooltip,
)
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.holography.cells import OK, PhaseCells
from napari_holotomo.workflows.phase_saving import phase_outputs, save_cells, save_phase

_COLUMNS = {
    "cell": ("Outline", "{:d}"),
    "method": ("Method", "{}"),
    "area_um2": ("Area\n(µm²)", "{:.1f}"),
    "area_px": ("Area\n(map px)", "{:.0f}"),
    "mean_phase_rad": ("Phase\n(rad)", "{:.2f}"),
    "dry_mass_pg": ("Dry mass\n(pg)", "{:.1f}"),
}
_TABLE_TIP = (
    "Each row is the outline with that number in the picture. Phase is the mean delay of the light "
    "in it. Dry mass is the cell's mass without its water."
)


class CellsPanel(QWidget):
    def __init__(self, state: HologramState, viewer: Any) -> None:
        super().__init__()
        self._state = state
        self._cells: PhaseCells | None = None
        self._legend = ""
        self.heading = Text(bold=True)
        self.table = Table(most_rows=4, grows=True)
        self.table.setToolTip(tooltip(_TABLE_TIP))
        self.note = Text()
        self.outlines = OutlinesPanel(state, viewer)
        self.saved_note = Text()
        self.copy_button = button("Copy", self.table.copy)
        self.save_cells_button = button("Save cells…", self._save_cells)
        self.save_phase_button = button("Save phase…", self._save_phase)
        buttons = row(
            self.copy_button, self.save_cells_button, self.save_phase_button, stretch=None
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (
            self.heading,
            self.table,
            self.note,
            self.outlines,
            buttons,
            self.saved_note,
        ):
            layout.addWidget(widget, 1000 * (widget is self.table))
        layout.addStretch(1)

    def refresh(self) -> None:
        state, cells = self._state, self._state.cells
        where = f" in frame {state.frame}" if len(state.recording or ()) > 1 else ""
        self.heading.say(("Cells" if cells is None else _count_text(cells)) + where)
        self.outlines.refresh()
        if cells is not self._cells:
            self._cells = cells
            self._fill(cells)
        self.table.setVisible(bool(self.table.header))
        missing = state.optics.missing("wavelength_nm", "pixel_size_um")
        if cells is not None:  # the words stay meanwhile, so that nothing jumps
            self._legend = _legend(cells)
        elif state.recording is None:
            self._legend = ""
        needs = f"Dry mass needs the {' and '.join(missing)}. " if missing else ""
        self.note.say((needs + self._legend).strip())
        self.saved_note.say(state.saving.message)
        busy = state.saving.obstacle
        unready = "There is no phase yet." if state.source is None else busy
        enable(self.copy_button, "" if cells else "There are no cells.", "Copy this table")
        enable(self.save_cells_button, unready, "Save the cells of all frames as CSV")
        enable(self.save_phase_button, unready, "Save the phase of all frames as OME-TIFF")

    def _fill(self, cells: PhaseCells | None) -> None:
        if cells is None:
            self.table.blank()
            return
        names = [name for name in _COLUMNS if name in cells.table]
        rows = [[_text(name, cells.table[name][n]) for name in names] for n in range(len(cells))]
        for texts, status in zip(rows, cells.table["status"], strict=True):
            texts[0] += f" ({status})" if status != OK else ""
        left_out_last = np.argsort(cells.table["status"] != OK, kind="stable")
        self.table.fill([rows[n] for n in left_out_last], [_COLUMNS[name][0] for name in names])
        self.table.fit_columns()

    def _save_cells(self) -> None:
        path = self._ask("Save the cells of all frames", "_cells.csv", "CSV (*.csv)")
        if path and (path.exists() or may_replace(self, phase_outputs(None, path))):
            alpha, outlines = self._state.alpha_ml_per_g, self._state.corrections
            self._state.save(path, partial(save_cells, alpha_ml_per_g=alpha, outlines=outlines))

    def _save_phase(self) -> None:
        if path := self._ask("Save the phase of all frames", "_phase.ome.tif", "OME-TIFF (*.tif)"):
            self._state.save(path, save_phase)

    def _ask(self, title: str, ending: str, kinds: str) -> Path | None:
        recording = self._state.recording
        if recording is None:
            return None
        return ask_to_save(self, title, named_after(recording.path, ending), kinds)


def _text(name: str, value: Any) -> str:
    if name == "method":
        return "CAN" if value == "can" else str(value)
    return "–" if np.isnan(value) else _COLUMNS[name][1].format(value)


def _count_text(cells: PhaseCells) -> str:
    count = int(np.sum(cells.table["status"] == OK))
    text = f"{count or 'No'} {plural('cell', count)}"
    return f"{text}, and {len(cells) - count} left out" if count < len(cells) else text


def _legend(cells: PhaseCells) -> str:
    """What the colours of the outlines mean."""
    status, sentences = cells.table["status"], []
    if by_network := np.sum(cells.table.get("method", np.array([""])) == "can"):
        sentences.append(f"Magenta: by the neural net ({by_network} of {len(cells)}).")
    if reasons := Counter(status[status != OK].tolist()):
        counts = ", ".join(f"{reason}: {count}" for reason, count in reasons.most_common())
        sentences.append(f"Red: left out ({counts}).")
    return " ".join(sentences)
