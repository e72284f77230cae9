"""The focus slider, its number, and the switch back to autofocus."""

import numpy as np
from magicgui.widgets import CheckBox, Slider
from qtpy.QtWidgets import QLabel, QSlider, QVBoxLayout, QWidget

from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.widgets.basics import ignore_wheel, number_box, row, show_value

_STEPS = 200  # to each side
_BEND = 5.0


class FocusControl(QWidget):
    """The slider's middle is the autofocus. It is fine there, and coarse towards its ends.

    Its reach can be a thousand times the depth of focus, too much for an even scale.
    """

    def __init__(self, state: HologramState) -> None:
        super().__init__()
        self._state = state
        self._centre, self._scale = 0.0, 1.0
        self.label = QLabel("Focus")
        self.number = number_box("Focus", "The distance to refocus by", -1e6, 1e6, 0.01)
        self.number.native.setSingleStep(0.5)
        self.number.changed.connect(state.set_focus)
        self.automatic = CheckBox(value=True, text="Auto", tooltip="Find the focus of each frame")
        self.automatic.changed.connect(
            lambda on: state.set_focus(None if on else self.number.value)
        )
        self._position = Slider(min=-_STEPS, max=_STEPS, readout=False)
        self._position.changed.connect(self._slid)
        self.slider = self._position.native.findChild(QSlider)
        ignore_wheel(self.number.native)
        ignore_wheel(self.slider)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(row(self.label, self.number.native, self.automatic.native, stretch=1))
        layout.addWidget(self._position.native)

    def refresh(self) -> None:
        state = self._state
        reconstructor = state.source.reconstructor if state.source else None
        self.setEnabled(reconstructor is not None)
        if reconstructor is not None:
            self.label.setText(f"Focus ({reconstructor.focus_unit})")
            self._scale = reconstructor.focus_range[1] / np.sinh(_BEND)
        if state.focus is None:
            self._centre = (state.phase.focus if state.phase else None) or 0.0
        focus = self._centre if state.focus is None else state.focus
        position = np.arcsinh((focus - self._centre) / self._scale) / _BEND
        show_value(self._position, round(float(np.clip(position, -1, 1)) * _STEPS))
        show_value(self.number, focus)
        show_value(self.automatic, state.focus is None)

    def _slid(self, position: int) -> None:
        self._state.set_focus(
            float(self._centre + self._scale * np.sinh(_BEND * position / _STEPS))
        )
