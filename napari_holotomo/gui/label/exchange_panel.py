"""Buttons that take a task's labels in from other programs' files, and out to them."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QLineEdit, QVBoxLayout, QWidget

from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save,
    button,
    enable,
    folded,
    may_replace,
    named_after,
    row,
)
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.io.tables.writer import sidecar

_FORMATS = [
    ("For DCscope or AIDeveloper", "classes"),
    ("As a table (.csv)", ".csv"),
    ("For DCTag", ".rtdc"),
    ("For YouLabel", "youlabel"),
]
_CLASSES = [
    ("A YouLabel file's class: find it out", None),
    ("The YouLabel file holds the yes cells", True),
    ("The YouLabel file holds the no cells", False),
]


class LabelExchange(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state, self._labelling = workspace.events, workspace.labelling
        self.format = Choice("What to export", lambda _: None)
        self.format.offer(_FORMATS, "classes")
        self.export_button = button("Export…", self._export)
        self.import_button = button("Import from CSV, DCTag or YouLabel…", self._import)
        self.feature = QLineEdit()
        self.feature.setPlaceholderText("DCTag feature or table column (optional)")
        self.feature.editingFinished.connect(self.feature.clearFocus)
        self.as_class = Choice("For a YouLabel file that does not tell", lambda _: None)
        self.as_class.offer(_CLASSES, None)
        self.report = Text()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(row(self.format, self.export_button))
        layout.addWidget(self.import_button)
        layout.addWidget(self.report)
        layout.addWidget(folded("Advanced", self.feature, self.as_class))

    def refresh(self) -> None:
        busy = "Another is under way." if self._labelling.import_export.doing else ""
        enable(self.export_button, busy, "Labels are saved as you go. This is for other programs.")
        enable(self.import_button, busy or self._labelling.obstacle(), "One undo step")
        self.report.say(self._labelling.report)

    def _import(self) -> None:
        from napari_holotomo.events.exchange.importing import import_labels

        events, task = self._state.current, self._state.task
        if events is None or task is None:
            return
        kinds = "Labels (*.csv *.tsv *.txt *.rtdc)"
        names, _ = QFileDialog.getOpenFileNames(self, "Import", str(events.path.parent), kinds)
        feature = self.feature.text().strip() or None
        as_class = _CLASSES[self.as_class.currentIndex()][1]
        if names:
            self._labelling.exchange(
                "Importing",
                lambda _: import_labels(events, task, names, feature, as_class=as_class),
            )

    def _export(self) -> None:
        from napari_holotomo.events.exchange.labels import export_classes, export_labels

        events, task = self._state.current, self._state.task
        if events is None or task is None:
            return
        kind = _FORMATS[self.format.currentIndex()][1]
        ending = "_" + re.sub(r"[^\w-]+", "_", task)
        write: Callable[..., Any]
        if kind.startswith("."):
            path = self._ask_for_file(named_after(events.path, ending + kind))
            feature = self.feature.text().strip() if kind == ".rtdc" else ""
            write = partial(export_labels, feature=feature or None)
        else:
            suggestion = named_after(events.path, f"{ending}_classes")
            path = ask_to_save(self, "Name a folder for the two files", suggestion)
            path = path if path and may_replace(self, sorted(path.glob("*.rtdc"))) else None
            write = partial(export_classes, youlabel=kind == "youlabel")
        if path is not None:
            self._labelling.exchange(
                f"Saving {path.name}",
                lambda progress: write(events, task, path, overwrite=True, progress=progress),
            )

    def _ask_for_file(self, suggestion: Path) -> Path | None:
        suffix = suggestion.suffix
        typed = ask_to_save(self, "Export the labels", suggestion, f"*{suffix}")
        if typed is None:
            return None
        path = typed if typed.suffix.lower() == suffix else typed.with_name(typed.name + suffix)
        asked = path == typed and path.exists()  # by the dialog
        return path if asked or may_replace(self, [path, sidecar(path)]) else None
