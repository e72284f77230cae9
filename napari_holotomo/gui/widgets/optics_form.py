"""The optics of the open file: as it states them, as typed, or from a saved microscope."""

from typing import Any

from magicgui.widgets import ComboBox, Container, LineEdit, PushButton
from qtpy.QtWidgets import QInputDialog, QSizePolicy, QVBoxLayout, QWidget

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import typed_optics
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.widgets.basics import (
    Text,
    button,
    confirm,
    enable,
    form,
    ignore_wheel,
    show_value,
)
from napari_holotomo.io.microscopes import delete_microscope, save_microscope, saved_microscopes

# The name in `parse_optics`: (label, example)
_FIELDS = {
    "wavelength": ("Wavelength", "532 nm"),
    "pixel_size": ("Pixel size", "0.11 µm"),
    "medium_index": ("Medium index", "1.335"),
}
_CAMERA = {"camera_pixel": "camera pixel", "magnification": "magnification"}
_TIPS = {
    "wavelength": "The wavelength of the laser, with its unit",
    "pixel_size": "At the sample: the camera's pixel ÷ the magnification",
    "camera_pixel": "The size of a pixel on the camera's sensor, such as 3.45 µm",
    "magnification": "From the sample to the camera, such as 40",
    "medium_index": "The refractive index of the liquid around the cells. Dry mass needs none.",
}


class OpticsForm(QWidget):
    """Each file starts with the optics that it states. A list offers those typed earlier."""

    def __init__(self, state: HologramState) -> None:
        super().__init__()
        self._state = state
        self._shown: object = None
        self._stated_style = ""
        self._choices: dict[str, dict[str, str] | None] = {}
        self._saved: dict[str, Optics] = {}
        self.fields = {name: LineEdit(label=label) for name, (label, _) in _FIELDS.items()}
        self.fields |= {name: LineEdit() for name in _CAMERA}
        for name, field in self.fields.items():
            field.native.setPlaceholderText(_CAMERA.get(name, ""))
            field.native.editingFinished.connect(self._typed)
            field.min_width = 40
            field.tooltip = _TIPS[name]
        self.microscope = ComboBox(
            choices=lambda _: list(self._choices), tooltip="Take optics that you have saved"
        )
        self.microscope.native.setMinimumContentsLength(8)
        self.microscope.native.setSizeAdjustPolicy(
            self.microscope.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.microscope.native.textActivated.connect(self._chosen)
        ignore_wheel(self.microscope.native)
        self.save_button = PushButton(text="Save…")
        self.save_button.max_width = 60
        self.save_button.native.clicked.connect(self._save_or_delete)
        self._camera = _side_by_side("or", *(self.fields[name] for name in _CAMERA))
        self._form = form(
            _side_by_side("Microscope", self.microscope, self.save_button),
            self.fields["wavelength"],
            self.fields["pixel_size"],
            self._camera,
            self.fields["medium_index"],
        )
        self.message = Text()
        self.before_button = button("", lambda: state.set_optics(state.earlier_typed))
        self.before_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.before_button)
        layout.addWidget(self._form.native)
        layout.addWidget(self.message)

    def refresh(self) -> None:
        state = self._state
        if state.recording is None or (state.recording, state.typed) == self._shown:
            return
        self._shown = (state.recording, state.typed)
        stated = typed_optics(state.recording.optics, digits=5)
        for name, field in self.fields.items():
            show_value(field, state.typed.get(name, ""))
        used = {name: f"{text}, from the file" for name, text in stated.items()}
        if _CAMERA.keys() <= state.typed.keys() and state.optics.pixel_size_um is not None:
            used["pixel_size"] = f"{state.optics.pixel_size_um:.5g} µm, from the next line"
        for name, (_, example) in _FIELDS.items():
            self.fields[name].native.setStyleSheet(self._stated_style if name in used else "")
            self.fields[name].native.setPlaceholderText(used.get(name, f"unknown; e.g. {example}"))
        self._camera.visible = "pixel_size" not in stated or bool(_CAMERA.keys() & state.typed)
        lacking = not state.typed and bool(state.optics.missing("wavelength_nm", "pixel_size_um"))
        self.before_button.setVisible(lacking and bool(state.earlier_typed))
        self.before_button.setText(f"As before: {', '.join(state.earlier_typed.values())}")
        self._list_microscopes()

    def set_theme(self, theme: Any) -> None:
        """Show the file's own values in full colour, as they are used. Examples are grey."""
        self._stated_style = f"QLineEdit {{ placeholder-text-color: {theme.text.as_hex()}; }}"
        self._shown = None
        self.refresh()

    def _list_microscopes(self) -> None:
        state = self._state
        try:
            self._saved = saved_microscopes()
            self.message.say("")
        except HolotomoError as error:
            self._saved = {}
            self.message.say(str(error))
        self._choices = {name: typed_optics(optics) for name, optics in self._saved.items()}
        current = next(
            (name for name, optics in self._saved.items() if optics == state.optics), None
        )
        if current is None or not state.typed:
            current = "(as typed)" if state.typed else "(from the file)"
            self._choices = {current: None} | self._choices
        self._choices["(from the file)"] = {}
        if state.earlier_typed:
            self._choices[f"(as before: {', '.join(state.earlier_typed.values())})"] = (
                state.earlier_typed
            )
        self.microscope.reset_choices()
        self.microscope.value = current
        self.save_button.text = "Delete" if current in self._saved else "Save…"
        nothing = "Type the optics first." if state.optics == Optics() else ""
        enable(self.save_button.native, nothing, "Saved microscopes are offered for every file.")

    def _typed(self) -> None:
        # Half of the camera's pair is no mistake while the user is in the other half.
        pair = [self.fields[name] for name in _CAMERA]
        if not any(field.native.hasFocus() and not field.value for field in pair):
            self._state.set_optics({name: field.value for name, field in self.fields.items()})

    def _chosen(self, name: str) -> None:
        if (typed := self._choices[name]) is not None:
            self._state.set_optics(typed)

    def _save_or_delete(self) -> None:
        name = self.microscope.value
        try:
            if name in self._saved:
                if confirm(self, f'Delete the saved microscope "{name}"?'):
                    delete_microscope(name)
            else:
                name, accepted = QInputDialog.getText(self, "Save microscope", "Its name:")
                taken = name.strip() in self._saved
                if accepted and (not taken or confirm(self, f'Replace "{name.strip()}"?')):
                    save_microscope(name, self._state.optics)
        except HolotomoError as error:
            self.message.say(str(error))
        else:
            self._list_microscopes()


def _side_by_side(label: str, *widgets: Any) -> Container:
    pair = Container(widgets=widgets, layout="horizontal", labels=False, label=label)
    pair.margins = (0, 0, 0, 0)
    pair.native.layout().setSpacing(4)
    return pair
