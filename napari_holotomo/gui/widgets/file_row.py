"""An optional input file, with buttons to choose it and to leave it out."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from napari_holotomo.gui.widgets.basics import Text, ask_for_file, button, tooltip


class FileRow(QWidget):
    def __init__(self, label: str, tip: str, chosen: Callable[[Path | None], None]) -> None:
        super().__init__()
        self._title, self._chosen = tip, chosen
        self._near: Path | None = None
        self.name = Text()
        self.choose_button = button("Choose…", self.choose, tip)
        self.clear_button = button("×", lambda: chosen(None), "Leave it out")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(QLabel(f"{label}:"))
        layout.addWidget(self.name, 1)
        layout.addWidget(self.clear_button)
        layout.addWidget(self.choose_button)

    def show_file(self, path: Path | None, otherwise: str, near: Path | None) -> None:
        self._near = near
        self.name.say(path.name if path else otherwise)
        self.name.setToolTip(tooltip(str(path or "")))
        self.clear_button.setVisible(path is not None)

    def choose(self) -> bool:
        if path := ask_for_file(self, self._title, self._near):
            self._chosen(path)
        return path is not None
