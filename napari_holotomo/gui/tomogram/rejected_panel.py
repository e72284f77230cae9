"""A cell that gets no tomogram: its picture, what 2D can measure, and the reason."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.gui.tomogram.state import Rejected, TomogramState
from napari_holotomo.gui.widgets.basics import Text, button
from napari_holotomo.gui.widgets.plots import Plot
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.tomography.errors import BARELY_ROLLS
from napari_holotomo.workflows.tomogram import readout_texts

SPHERES = "Round objects are spheres (beads)"
SPHERES_TIP = (
    "A round object then gets a volume without a visible turn. Use it for beads only: a flat "
    "cell that slides face-on looks round too, and would get a wrong volume."
)


class RejectedPanel(QWidget):
    def __init__(self, state: TomogramState) -> None:
        super().__init__()
        self._state = state
        self._shown: Rejected | None = None
        self.reason, self.readouts, self.picture = Text(), Table(most_rows=2), Plot(height=220)
        self.image = self.picture.add_image()
        self.picture.setToolTip("The phase in a typical frame")
        self.spheres_button = button(
            "It is a bead: take it for a sphere", self._declare, SPHERES_TIP
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        title = Text("This cell gets no volume", bold=True)
        for widget in (title, self.reason, self.readouts, self.picture, self.spheres_button):
            layout.addWidget(widget)

    def refresh(self) -> None:
        rejected = self._state.rejected
        self.setVisible(rejected is not None)
        if rejected is None or rejected is self._shown:
            return
        self._shown, cell = rejected, rejected.cell
        self.reason.say(rejected.reason)
        self.readouts.fill(list(readout_texts(cell.values).items()))
        assert cell.maps is not None
        self.image.setImage(cell.maps.phase[0])
        self.spheres_button.setVisible(cell.status == BARELY_ROLLS and not self._state.spheres)

    def _declare(self) -> None:
        self._state.set_spheres(True)
        self._state.reconstruct()
