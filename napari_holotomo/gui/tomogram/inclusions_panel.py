"""The table of a cell's inclusions."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.gui.tomogram.state import TomogramState
from napari_holotomo.gui.widgets.basics import Text, button
from napari_holotomo.gui.widgets.table import Table

# column: (heading, format)
_COLUMNS = {
    "inclusion": ("No.", "d"),
    "x_um": ("x\n[µm]", ".1f"),
    "y_um": ("y\n[µm]", ".1f"),
    "z_um": ("z\n[µm]", ".1f"),
    "volume_fl": ("Volume\n[fL]", ".2f"),
    "mean_ri": ("Mean\nRI", ".3f"),
    "dry_mass_pg": ("Mass\n[pg]", ".2f"),
}


class InclusionsPanel(QWidget):
    def __init__(self, state: TomogramState) -> None:
        super().__init__()
        self._state = state
        self.hint, self.table = Text(), Table(most_rows=8)
        self.table.cellClicked.connect(self._go_to)
        self.copy_button = button("Copy", self.table.copy, "Copy the table of inclusions")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(4)
        for widget in (self.hint, self.table, self.copy_button):
            layout.addWidget(widget)
        layout.addStretch(1)

    def refresh(self, alpha_ml_per_g: float) -> None:
        if (measured := self._state.measured) is None:
            self.table.blank()
            return
        values, count = measured.inclusions.table(alpha_ml_per_g), measured.inclusions.count
        rows = [
            [format(values[name][row], form) for name, (_, form) in _COLUMNS.items()]
            for row in range(count)
        ]
        self.table.fill(rows, [heading for heading, _ in _COLUMNS.values()])
        self.table.header = [heading.replace("\n", " ") for heading in self.table.header]
        self.hint.say("Click one to cut through it." if count else "No inclusion was found.")
        for widget in (self.table, self.copy_button):
            widget.setVisible(count > 0)

    def _go_to(self, row: int) -> None:
        state = self._state
        if state.measured is not None and state.volume is not None:
            centre_um = state.measured.inclusions.centres_um[row]
            state.set_point((centre_um / state.volume.tomogram.voxel_size_um).round())
