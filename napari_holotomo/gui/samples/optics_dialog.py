"""Ask for the optics of an experiment's holograms."""

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import parse_optics, typed_optics
from napari_holotomo.gui.widgets.basics import Line, Text

# By the argument of `parse_optics`: the title and the unit.
_FIELDS = {
    "wavelength": ("Wavelength", "nm"),
    "pixel_size": ("Pixel size", "µm"),
    "medium_index": ("Medium index", ""),
}


class OpticsDialog(QDialog):
    """Once it is accepted, `optics` holds what was typed."""

    def __init__(self, parent: QWidget, optics: Optics | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Optics of all samples")
        self.optics, self.error = optics, Line(lines=3)
        self.fields: dict[str, QLineEdit] = {}
        layout = QFormLayout(self)
        layout.addRow(Text("Leave a box empty to use what each file states."))
        typed = typed_optics(optics or Optics())
        for name, (title, unit) in _FIELDS.items():
            self.fields[name] = QLineEdit(typed.get(name, ""))
            self.fields[name].setPlaceholderText(unit)
            layout.addRow(title, self.fields[name])
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout.addRow(self.error)
        layout.addRow(buttons)
        self.setMinimumWidth(360)

    def accept(self) -> None:
        typed = {name: field.text() for name, field in self.fields.items()}
        try:
            self.optics = parse_optics(**typed)
        except HolotomoError as error:
            self.error.say(str(error))
        else:
            super().accept()
