"""Open a user's own cells: tables of features, and folders with subfolders of pictures."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QMainWindow, QMessageBox

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.discovery import find_samples
from napari_holotomo.events.experiment.recent import files_key, recent_experiments
from napari_holotomo.events.opening import open_events
from napari_holotomo.events.sources.subfolders import CLASSES, SAMPLES, subfolders_of
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.io.listing import IMAGE_SUFFIXES
from napari_holotomo.io.store import places
from napari_holotomo.io.tables.angles import lists_cells
from napari_holotomo.workflows.kinds.files import TABLE_SUFFIXES


def open_tables(workspace: Workspace, paths: Sequence[Path]) -> bool:
    """Open tables of cells, or one with its pictures. Returns whether that is what they are."""
    tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
    others = [path for path in paths if path not in tables]
    if not tables or not all(map(_lists_cells, tables)):
        return False
    folders = {p.parent if p.suffix.lower() in IMAGE_SUFFIXES else p for p in others}
    if not others and len(tables) > 1:
        workspace.add_samples(tables)
    elif not others:
        shown = workspace.events.current
        workspace.open_measurement(lambda _: _alone_or_joined(tables[0], shown))
    elif len(tables) == len(folders) == 1 and (folder := folders.pop()).is_dir():
        open_tree(workspace, folder, tables[0])
    else:
        return False
    return True


def open_tree(workspace: Workspace, folder: Path, table: Path | None = None) -> None:
    """Open a folder's samples. If its subfolders hold pictures, ask once what they are."""

    def work(progress: Progress) -> list[str] | None:
        """The subfolders to ask about, which are none if the folder opens as a whole."""
        from napari_holotomo.workflows.kinds.folders import pictures_in_subfolders  # slow to load

        if not (names := pictures_in_subfolders(folder, table is not None)):
            return [] if table else None
        if not places.is_missing(places.beside(folder)):
            return []
        key = files_key([path.absolute() for path in find_samples([folder])])
        if not table and any(each.files_key == key for each in recent_experiments(limit=None)):
            return None
        found = subfolders_of(names)[0]
        return found if len(found) > 1 else []

    def done(subfolders: list[str] | None) -> None:
        answer = ask_about_subfolders(folder, subfolders) if subfolders else None
        if subfolders is None or (answer == SAMPLES and not table):
            workspace.add_samples([folder])
        elif answer or not subfolders:
            workspace.open_measurement(
                lambda _: open_events(folder, features=table, subfolders=answer)
            )

    workspace.events.start_adding("Opening", work, done)


def ask_about_subfolders(folder: Path, subfolders: Sequence[str]) -> str | None:
    """CLASSES or SAMPLES, or None if the user cancels."""
    # After a drop, the active window is another program's.
    windows = (w for w in QApplication.topLevelWidgets() if isinstance(w, QMainWindow))
    box = QMessageBox(next((window for window in windows if window.isVisible()), None))
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"Are the {len(subfolders)} subfolders of {folder.name} classes or samples?")
    box.setInformativeText(
        f"{', '.join(subfolders[:5])}{' …' if len(subfolders) > 5 else ''}\n\n"
        "Classes: each picture is labelled with its subfolder's name.\n"
        "Samples: the subfolders are kept apart, to be compared."
    )
    answers = {
        box.addButton(answer.capitalize(), QMessageBox.ButtonRole.AcceptRole): answer
        for answer in (CLASSES, SAMPLES)
    }
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.exec()
    box.deleteLater()
    return next((text for button, text in answers.items() if button is box.clickedButton()), None)


def _lists_cells(table: Path) -> bool:
    with suppress(HolotomoError):
        return table.suffix.lower() == ".fcs" or lists_cells(table)
    return False  # reading it as angles says what is wrong


def _alone_or_joined(table: Path, shown: Events | None) -> Events:
    """A table that names the pictures on screen is joined to them."""
    if shown is not None and shown.kind == "pictures" and shown.names:
        from napari_holotomo.io.tables.features import read_features
        from napari_holotomo.io.tables.joining import PictureIndex

        if PictureIndex(shown.path, shown.names).name_column(read_features(table)) is not None:
            return open_events(shown.path, features=table)
    return open_events(table)
