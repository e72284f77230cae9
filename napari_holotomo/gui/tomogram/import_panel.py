"""The voxel size, the medium and the choice of a cell, for another instrument's tomogram."""

from magicgui.widgets import ComboBox, LineEdit, SpinBox
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.gui.tomogram.import_state import FIELDS, ImportState
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save_as,
    button,
    enable,
    folded,
    form,
    may_replace,
    named_after,
    show_value,
)
from napari_holotomo.io.tables.writer import table_outputs

_EXAMPLES = dict(zip(FIELDS, ("0.11 µm", "0.2 µm", "1.337"), strict=True))


class ImportPanel(QWidget):
    def __init__(self, state: ImportState) -> None:
        super().__init__()
        self._state = state
        self._header: object = None
        self._cells: list[tuple[str, int]] = []
        self.message = Text()
        self.fields = {name: LineEdit(label=name.capitalize()) for name in FIELDS}
        for field in self.fields.values():
            field.native.editingFinished.connect(self._typed)
        self._fields_form = form(*self.fields.values())
        self._optics = folded("Voxel size and medium", self._fields_form.native)
        self.cell = ComboBox(choices=lambda _: self._cells, label="Cell")
        self.cell.native.activated.connect(state.show_cell)
        self.time_point = SpinBox(label="Time point")
        self.time_point.native.setKeyboardTracking(False)
        self.time_point.changed.connect(state.set_time_point)
        self._choice_form = form(self.time_point, self.cell)
        self.save_button = button("Save a table of all cells…", self._save)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.message, self._optics, self._choice_form.native, self.save_button):
            layout.addWidget(widget)

    def refresh(self) -> None:
        state, header, scene = self._state, self._state.header, self._state.scene
        self.setVisible(header is not None)
        if header is None:
            return
        if header is not self._header:
            self._header = header
            for name, field in self.fields.items():
                show_value(field, state.typed.get(name, ""))
                unit = "" if name == "medium index" else " µm"
                value, unknown = header.stated[name], f"unknown; e.g. {_EXAMPLES[name]}"
                stated = f"{value:g}{unit}, from the file" if value else unknown
                field.native.setPlaceholderText(stated)
            show_value(self.time_point, state.time_point)
            self.time_point.max = header.time_points - 1
            if state.missing:
                self._optics.expand(animate=False)
                self.fields[state.missing[0]].native.setFocus()
            else:
                self._optics.collapse(animate=False)

        found = scene.cells if scene else []
        cells = [
            (f"{n}, at x {cell.centre_um[2]:.0f}, y {cell.centre_um[1]:.0f} µm", n)
            for n, cell in enumerate(found)
        ]
        if cells != self._cells:
            self._cells = cells
            self.cell.reset_choices()
        if cells:
            show_value(self.cell, state.cell)
        is_series = header.time_points > 1
        self.cell.visible, self.time_point.visible = len(cells) > 1, is_series
        self._choice_form.native.setVisible(len(cells) > 1 or is_series)
        self.save_button.setVisible(scene is not None and (len(cells) > 1 or is_series))
        enable(self.save_button, state.saving.obstacle, "Automatic readouts, a row a cell (CSV)")

        lines = [*(scene.notes if scene else ()), state.saving.message]
        if missing := state.missing:
            them = "it" if len(missing) == 1 else "them"
            lines.append(f"The file does not state the {' or the '.join(missing)}. Type {them}.")
        if found and found[state.cell].touches:
            lines.append("This cell touches another one, so it cannot be measured.")
        self.message.say("\n".join(filter(None, lines)))

    def _typed(self) -> None:
        self._state.set_typed({name: field.value for name, field in self.fields.items()})

    def _save(self) -> None:
        if (path := self._state.path) is None:
            return
        suggestion = named_after(path, "_cells.csv")
        output = ask_to_save_as(self, "Save the table", suggestion, ".csv")
        if output and may_replace(self, table_outputs(output)[1:]):
            self._state.save_table(output)
