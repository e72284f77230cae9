"""Buttons that take a task's labels in from other programs' files, and out to them."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QLineEdit, QVBoxLayout, QWidget

from napari_holotomo.gui.label.task_names import class_names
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
    ("A folder of pictures for each class", "pictures"),
]
_FIND_OUT = ("A YouLabel file's class: automatic", None)


class LabelExchange(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state, self._labelling = workspace.events, workspace.labelling
        self.format = Choice("What to export", lambda _: None)
        self.format.offer(_FORMATS, "classes")
        self.export_button = button("Export…", self._export)
        self.import_button = button("Import from CSV, DCTag or YouLabel…", self._import)
        self.folder_button = button("Import a folder of pictures…", self._import_folder)
        self.merge_button = button("Merge labels from another computer…", self._merge)
        self.by = QLineEdit()
        self.by.setPlaceholderText("Import as the second opinion of (optional)")
        self.by.editingFinished.connect(self.by.clearFocus)
        self.feature = QLineEdit()
        self.feature.setPlaceholderText("DCTag feature or table column (optional)")
        self.feature.editingFinished.connect(self.feature.clearFocus)
        self.as_class = Choice(
            "The class of a YouLabel file's cells, if the file does not say it", lambda _: None
        )
        self.report = Text()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(row(self.format, self.export_button))
        layout.addWidget(self.import_button)
        layout.addWidget(self.folder_button)
        layout.addWidget(self.merge_button)
        layout.addWidget(self.report)
        layout.addWidget(folded("Advanced", self.feature, self.as_class, self.by))

    def refresh(self) -> None:
        busy = "Another is under way." if self._labelling.import_export.doing else ""
        unnamed = "" if self._state.task else "Name a task first."
        tip = "Labels are saved as you go. This is for other programs."
        enable(self.export_button, busy or unnamed, tip)
        obstacle = busy or self._labelling.obstacle()
        enable(self.import_button, obstacle, "Add a file's labels to this task, as one undo step")
        enable(
            self.folder_button, obstacle, "A folder that was exported here, and then sorted by hand"
        )
        enable(self.merge_button, busy, "Choose its .holotomo.sqlite file. Nothing is overwritten.")
        classes = [(f"The YouLabel file holds the {n} cells", n) for n in self._labelling.classes]
        if [_FIND_OUT, *classes] != self.as_class.options:
            self.as_class.offer([_FIND_OUT, *classes], None)
        self.report.say(self._labelling.report)

    def _import(self) -> None:
        kinds = "Labels (*.csv *.tsv *.txt *.rtdc)"
        names, _ = QFileDialog.getOpenFileNames(self, "Import", self._folder(), kinds)
        self._import_from(names)

    def _import_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Import", self._folder()):
            self._import_from([name])

    def _import_from(self, names: list[str]) -> None:
        from napari_holotomo.events.exchange.importing import import_labels

        events, task = self._state.current, self._state.task
        if events is None or task is None or not names:
            return
        features, by = self._features(), self.by.text().strip() or None
        as_class = self.as_class.value
        self._labelling.exchange(
            "Importing",
            lambda _: import_labels(events, task, names, features, as_class=as_class, by=by),
        )

    def _merge(self) -> None:
        from napari_holotomo.events.exchange.importing import merge_labels

        kinds = "Label files (*.sqlite)"
        name, _ = QFileDialog.getOpenFileName(self, "Merge labels", self._folder(), kinds)
        if name and (events := self._state.current) is not None:
            self._labelling.exchange("Merging", lambda _: merge_labels(events, name))

    def _folder(self) -> str:
        return "" if self._state.current is None else str(self._state.current.path.parent)

    def _features(self) -> list[str]:
        """DCTag has one feature for each of several classes."""
        typed = self.feature.text().strip()
        return class_names(typed) if not self._labelling.is_yes_no or not typed else [typed]

    def _export(self) -> None:
        from napari_holotomo.events.exchange.labels import export_classes, export_labels
        from napari_holotomo.events.exchange.pictures import export_pictures

        events, task = self._state.current, self._state.task
        if events is None or task is None:
            return
        kind = self.format.value
        ending = "_" + re.sub(r"[^\w-]+", "_", task)
        write: Callable[..., Any]
        if kind.startswith("."):
            path = self._ask_for_file(named_after(events.path, ending + kind))
            feature = self.feature.text().strip() if kind == ".rtdc" else ""
            write = partial(export_labels, feature=feature or None, overwrite=True)
        elif kind == "pictures":
            suggestion = named_after(events.path, f"{ending}_pictures")
            path = ask_to_save(self, "Name a new folder for the pictures", suggestion)
            write = partial(export_pictures, channel=self._state.channel)
        else:
            suggestion = named_after(events.path, f"{ending}_classes")
            path = ask_to_save(self, "Name a folder for the classes' files", suggestion)
            path = path if path and may_replace(self, sorted(path.glob("*.rtdc"))) else None
            write = partial(export_classes, youlabel=kind == "youlabel", overwrite=True)
        if path is not None:
            self._labelling.exchange(
                f"Saving {path.name}",
                lambda progress: write(events, task, path, progress=progress),
            )

    def _ask_for_file(self, suggestion: Path) -> Path | None:
        suffix = suggestion.suffix
        typed = ask_to_save(self, "Export the labels", suggestion, f"*{suffix}")
        if typed is None:
            return None
        path = typed if typed.suffix.lower() == suffix else typed.with_name(typed.name + suffix)
        asked = path == typed and path.exists()  # by the dialog
        return path if asked or may_replace(self, [path, sidecar(path)]) else None
