"""The references and their specimens, to rename, remove, import and export."""

from pathlib import Path

from qtpy.QtWidgets import QInputDialog, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from napari_holotomo.gui.recognise.state import RecognitionState
from napari_holotomo.gui.widgets.basics import (
    ask_for_file,
    ask_to_save,
    button,
    confirm,
    enable,
    row,
)
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.specimen import Specimen
from napari_holotomo.io.references import SUFFIX


class LibraryPanel(QWidget):
    def __init__(self, state: RecognitionState) -> None:
        super().__init__()
        self._state = state
        self._listed: list[Reference] = []
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setFixedHeight(100)
        self.tree.itemSelectionChanged.connect(self._enable)
        self.rename_button = button("Rename…", self._rename)
        self.remove_button = button("Remove", self._remove)
        self.import_button = button("Import…", self._import)
        self.export_button = button("Export…", self._export)
        buttons = self.rename_button, self.remove_button, self.import_button, self.export_button
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.tree)
        layout.addWidget(row(*buttons, stretch=None))

    def refresh(self) -> None:
        if self._listed != self._state.references:
            self.tree.clear()
            self._listed = self._state.references
            for reference in self._listed:
                item = QTreeWidgetItem(
                    self.tree, [f"{reference.name} ({len(reference.specimens)})"]
                )
                for each in reference.specimens:
                    text = f"{each.file}, frame {each.frame}, at {each.organism.z_um:,.0f} µm"
                    QTreeWidgetItem(item, [text])
        self._enable()

    def _chosen(self) -> tuple[Reference, Specimen | None] | None:
        for index in self.tree.selectedIndexes():
            if not index.parent().isValid():
                return self._listed[index.row()], None
            reference = self._listed[index.parent().row()]
            return reference, reference.specimens[index.row()]
        return None

    def _enable(self) -> None:
        busy = "The library is being changed." if self._state.storing.doing else ""
        unless = busy or ("" if self._chosen() else "Choose a reference in the list.")
        enable(self.rename_button, unless)
        enable(self.remove_button, unless, "Take out this reference, or this one specimen")
        enable(self.import_button, busy, f"Add a colleague's {SUFFIX} file, or a removed one")
        enable(self.export_button, unless, "Save this reference as a file to share")

    def _rename(self) -> None:
        if chosen := self._chosen():
            name = chosen[0].name
            new_name, accepted = QInputDialog.getText(self, "Rename", "New name", text=name)
            if accepted:
                self._state.rename(name, new_name)

    def _remove(self) -> None:
        if chosen := self._chosen():
            reference, specimen = chosen
            what = f"this specimen from {reference.name}" if specimen else reference.name
            if confirm(self, f"Remove {what}?"):
                self._state.remove(reference.name, specimen)

    def _import(self) -> None:
        if path := ask_for_file(self, "Import a reference", None):
            self._state.add_files([path])

    def _export(self) -> None:
        if chosen := self._chosen():
            suggestion, kinds = Path(f"reference{SUFFIX}"), f"References (*{SUFFIX})"
            if path := ask_to_save(self, "Export the reference", suggestion, kinds):
                self._state.export(chosen[0], path)
