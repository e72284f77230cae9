"""The Samples dock: the experiment's samples, and the traces of the current cell."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton

from napari_holotomo.core.wording import plural
from napari_holotomo.events.experiment.exporting import output_paths
from napari_holotomo.events.experiment.file import SUFFIX
from napari_holotomo.gui.events.details_panel import TracePlot
from napari_holotomo.gui.samples.optics_dialog import OpticsDialog
from napari_holotomo.gui.samples.state import SamplesState
from napari_holotomo.gui.samples.table import SampleTable, description
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import (
    Line,
    ask_to_save_as,
    button,
    column,
    confirm,
    enable,
    may_replace,
    row,
    tooltip,
)

_LEAST_PX = 270
_TALL_PX = 340  # below this height, the traces need the room of the heading and the description
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_BLIND = "The samples are hidden during a second opinion, so that nobody knows the condition."
_KINDS = f"Experiments (*{SUFFIX})"


class SamplesDock(Dock):
    title = "Samples"
    can_be_front = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._events = events = workspace.events
        self.state = state = workspace.state_of(SamplesState)
        self.actions_by_name: dict[str, Any] = {}

        self.heading, self.note = Line(bold=True), Line(lines=3)
        self.table, self.traces = SampleTable(state), TracePlot()
        self.traces.hide()
        self.add_button = self._menu_button(
            "Add",
            "Add samples to the experiment",
            files=("Files…", self._add_files),
            folder=("A folder, with all that is in it…", self._add_folder),
        )
        self.ticked_button = self._menu_button(
            "All ticked",
            "Analyse, score or export all ticked samples at once",
            analyse=("Analyse the flow videos in 3D", partial(state.analyse, True)),
            analyse_2d=("Analyse the flow videos in 2D only", partial(state.analyse, False)),
            score=("Score with the classifier", state.score),
            table=("Export the gate's cells as one table…", self._export_table),
            csv=("Export them as a table for each sample…", partial(self._export, "csv")),
            rtdc=("Export them as .rtdc files…", partial(self._export, "rtdc")),
            fcs=("Export them as FCS files, for FlowJo…", partial(self._export, "fcs")),
        )
        self.find_button = button("Find the missing files…", self._find_missing)
        self.add_new_button = button("", state.add_new)
        self.ignore_button = button("Ignore", state.ignore_new, "Do not offer them again")
        self._offer = row(self.add_new_button, self.ignore_button)
        self.experiment_button = self._menu_button(
            "Experiment",
            "Save, open or begin an experiment, which is a set of samples with shared gates",
            save=("Save as…", self._save_as),
            open=("Open…", self._open),
            new=("New", workspace.open_experiment),
            template=("New, with the same gates, tasks and plots", self._use_as_template),
            design=("Read conditions and replicates from a table…", self._read_design),
            optics=("Optics of the holograms…", self._ask_for_optics),
            remove=("Remove the selected samples", self._remove),
        )
        self.table.addAction(self.actions_by_name["remove"])
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        buttons = row(self.add_button, self.ticked_button, self.experiment_button, stretch=None)
        self._list = column(buttons, self.table, self._offer, self.find_button)
        for widget in (self.heading, self._list, self.note, self.traces):
            self.body.addWidget(widget, 1000 * (widget in (self._list, self.traces)))
        self.body.addStretch(1)
        self.setMinimumWidth(_LEAST_PX)

        self.table.moved.connect(lambda: state.say("") if state.message else self._refresh_note())
        for signal in (events.samples_changed, events.measurement_changed, state.changed):
            self.listen(signal, self._refresh)
        for signal in (events.measurement_changed, events.event_changed):
            self.listen(signal, self._read_traces)
        self.listen(events.labels_changed, self._follow_blindness)
        self.listen(state.traces.changed, self._show_traces)
        self.listen(workspace.front_changed, self._show_traces)
        self.watch(
            self._refresh_note, state.editing, state.running, events.selecting, events.opening
        )
        self.follow_theme()

    def _menu_button(
        self, text: str, tip: str, **entries: tuple[str, Callable[[], None]]
    ) -> QPushButton:
        widget = QPushButton(text)
        widget.setToolTip(tooltip(tip))
        menu = QMenu(widget)
        menu.setToolTipsVisible(True)
        menu.aboutToShow.connect(self._refresh_actions)
        for name, (words, call) in entries.items():
            self.actions_by_name[name] = menu.addAction(words, lambda call=call: call())
        widget.setMenu(menu)
        return widget

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._make_room()

    def _make_room(self) -> None:
        is_tight = self.height() < _TALL_PX and not self.traces.isHidden()
        self.heading.setHidden(is_tight)
        self.note.setHidden(is_tight and not self.state.message)

    def open_dropped(self, paths: list[Path]) -> None:
        if len(paths) == 1 and paths[0].suffix.lower() in _TABLE_SUFFIXES:
            self.state.read_design(paths[0])
        else:
            super().open_dropped(paths)

    def _refresh_actions(self) -> None:
        experiment = self._events.experiment
        unticked = "" if experiment.ticked else "Tick a sample first."
        no_video = "" if any(s.video for s in experiment.ticked) else "No flow video is ticked."
        no_model = "" if self.workspace.classify.model else "Train or choose one under Classify."
        closed = "Open a sample first." if self._events.current is None else ""
        reasons = dict.fromkeys(("csv", "rtdc", "fcs"), unticked)
        reasons |= {"analyse": no_video, "analyse_2d": no_video, "score": unticked or no_model}
        reasons |= {"table": unticked or closed}
        reasons["template"] = "" if experiment.path.exists() else "This experiment is empty."
        for name, reason in reasons.items():
            enable(self.actions_by_name[name], reason)

    def _refresh(self) -> None:
        experiment = self._events.experiment
        self.heading.say(experiment.title if experiment.is_named else "Untitled experiment")
        where = experiment.path if experiment.is_named else "Start's list of recent work"
        self.heading.setToolTip(tooltip(f"Every change is saved at once, in {where}."))
        self.table.refresh()
        new = self.state.new_paths
        self._offer.setVisible(bool(new))
        self.add_new_button.setText(f"Add {len(new):,} new {plural('measurement', len(new))}")
        names = ", ".join(f"{path.parent.name}/{path.name}" for path in new[:8])
        self.add_new_button.setToolTip(tooltip(f"In this experiment's folder: {names}"))
        self.find_button.setVisible(any(sample.missing for sample in self.state.lacking))
        self._refresh_note()

    def _refresh_note(self) -> None:
        sample = self.table.current
        about = "Drop measurements or a folder here."
        if sample is not None:
            about = description(self.state, sample)
        is_blind = self.workspace.labelling.opinion is not None
        self._list.setHidden(is_blind)
        self.note.say(_BLIND if is_blind else self.state.message or about)
        self._make_room()

    def _follow_blindness(self) -> None:
        if self._list.isHidden() != (self.workspace.labelling.opinion is not None):
            self._refresh_note()

    def _read_traces(self) -> None:
        if self._events.has_traces:
            self.state.traces.read()
        self._show_traces()

    def _show_traces(self) -> None:
        wanted = self._events.has_traces and self.workspace.on_canvas == "Events"
        self.traces.setVisible(wanted)
        self._make_room()
        if wanted:
            self.traces.show_event(self.state.traces.current)

    def _near(self) -> Path:
        """The folder that holds all the samples."""
        samples = self._events.samples
        folders = samples[0].path.parents if samples else ()
        shared = (f for f in folders if all(each.path.is_relative_to(f) for each in samples))
        return next(shared, Path.home())

    def _add_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Add samples", str(self._near()))[0]:
            self.workspace.add_samples([Path(name) for name in names])

    def _add_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Add a folder", str(self._near())):
            self.workspace.add_samples([Path(name)])

    def _save_as(self) -> None:
        suggestion = self._near() / f"{self._near().name or 'experiment'}{SUFFIX}"
        if path := ask_to_save_as(self, "Save the experiment", suggestion, SUFFIX):
            self.state.save_as(path)

    def _open(self) -> None:
        near = str(self._near())
        if name := QFileDialog.getOpenFileName(self, "Open an experiment", near, _KINDS)[0]:
            self.workspace.open_experiment(Path(name))

    def _use_as_template(self) -> None:
        self.workspace.open_experiment(template=self._events.experiment.path)

    def _read_design(self) -> None:
        title = "A table with the columns file, condition and replicate"
        if name := QFileDialog.getOpenFileName(self, title, str(self._near()))[0]:
            self.state.read_design(Path(name))

    def _ask_for_optics(self) -> None:
        dialog = OpticsDialog(self, self._events.experiment.optics)
        if dialog.exec():
            self.state.set_optics(dialog.optics)
        dialog.deleteLater()

    def _find_missing(self) -> None:
        title = "The folder that the files are in now"
        if name := QFileDialog.getExistingDirectory(self, title, str(self._near())):
            self.state.find_missing(Path(name))

    def _export_table(self) -> None:
        if path := ask_to_save_as(self, "Export the cells", self._near() / "cells.csv", ".csv"):
            self.state.export_table(path)

    def _export(self, format: str) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Export into", str(self._near())):
            paths = output_paths(self._events.experiment.ticked, Path(name), format)
            if may_replace(self, list(paths.values())):
                self.state.export(Path(name), format)

    def _remove(self) -> None:
        samples = self.table.selected
        which = samples[0].name if len(samples) == 1 else f"{len(samples)} samples"
        question = f"Remove {which} from the experiment? Files and labels stay as they are."
        if samples and confirm(self, question):
            self.state.remove(samples)
