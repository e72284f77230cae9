"""The Recognise dock: which known organism this is, and the library of those that are known."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QHeaderView, QLineEdit, QSizePolicy

from napari_holotomo.figures.drawing import figure_paths
from napari_holotomo.figures.recognition_report import (
    COLOURS,
    HEADER,
    TABLES,
    counts_text,
    places_text,
    ranking_rows,
)
from napari_holotomo.gui.recognise.library_panel import LibraryPanel
from napari_holotomo.gui.recognise.plots import Portrait, RecognitionPlots
from napari_holotomo.gui.recognise.state import RecognitionState
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save,
    button,
    column,
    enable,
    folded,
    ignore_wheel,
    may_replace,
    named_after,
    row,
    tooltip,
)
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.inline.recognition.matching import Ranking
from napari_holotomo.workflows.inline.recognition import default_name

NO_REFERENCES = (
    "The library is empty. If you know this organism, name it and click Add. Organisms that you "
    "open later are compared with it."
)
_COLUMN_TIPS = (
    "A known organism. Click it to see its picture.",
    "How much this organism differs from the known one, beside the limit for a match",
)
_TESTS_TEXT = (
    "These plots are for comparing with published work, and do not decide the answer. Box's M "
    "tests whether two organisms' pixels spread alike, and T² whether their means agree. Both are "
    "so strict that a match often fails them."
)


class RecogniseDock(Dock):
    title = "Recognise"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.state = state = self.workspace.state_of(RecognitionState)
        self._ranking: Ranking | None = None

        self.unknown, self.known = Portrait(COLOURS["unknown"]), Portrait(COLOURS["reference"])
        self.answer, self.detail, self.notes, self.message = Text(bold=True), Text(), Text(), Text()
        self.table = Table(most_rows=5)
        self.table.setSelectionMode(Table.SelectionMode.SingleSelection)
        self.table.itemSelectionChanged.connect(self._choose)
        self.plots = RecognitionPlots()
        self.plots.setMinimumHeight(260)
        self.name, self._typed = QComboBox(), QLineEdit()
        self.name.setLineEdit(self._typed)
        self.name.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.name.setCompleter(None)  # else "Chlorella" could not be typed beside "Chlorella sp."
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.name.setToolTip("A new reference's name, or one that this is another specimen of")
        ignore_wheel(self.name)
        self.add_button = button("Add", self._add)
        self._typed.returnPressed.connect(self.add_button.click)
        self.add_all_button = button("Add all frames", lambda: self._add(every_frame=True))
        self.all_button = button(
            "", state.recognise_all, "Compare each one with the library, and count them"
        )
        self.save_button = button("Save plots…", self._save)
        self.library = LibraryPanel(state)
        self.tests = folded("Published tests", Text(_TESTS_TEXT), self.plots, self.save_button)
        self.more = folded("Library", self.library)

        self._adding = row(self.name, self.add_button, self.add_all_button)
        for widget in (
            row(self.unknown, column(self.answer, self.detail), self.known, stretch=1),
            self.notes,
            self._adding,
            self.message,
            self.table,
            self.all_button,
            self.more,
            self.tests,
        ):
            self.body.addWidget(widget)
        self.body.addStretch(1)

        sections = self.workspace.sections
        self.listen(self.workspace.holograms.closed, lambda: self._typed.clear())
        self.listen(state.changed, self._refresh)
        jobs = state.storing, state.saving, state.comparing, state.plotting
        self.watch(self._refresh, *jobs, sections.preparing, sections.searching)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self.state.want(self.is_shown)

    def _refresh(self) -> None:
        state, sections = self.state, self.workspace.sections
        result, specimen = state.result, state.specimen
        self.unknown.show_specimen(specimen, "This organism, in focus, with its outline")
        self._show_answer()
        self._show_ranking()
        self.plots.draw(state.curves)
        self.message.say(state.message)
        self.library.refresh()
        for widget in (self.table, self.all_button, self.tests):
            widget.setVisible(result is not None)
        naming = specimen is not None and self._adding.isHidden() and not state.references
        self._adding.setVisible(specimen is not None)
        if naming and self.in_front:
            self.name.setFocus()
        if (source := sections.source) is None or sections.volume is None:
            return
        names = [reference.name for reference in state.references]
        if names != [self.name.itemText(n) for n in range(self.name.count())]:
            typed = self._typed.text()
            self.name.clear()
            self.name.addItems(names)
            self.name.setCurrentIndex(-1)
            self._typed.setText(typed)
        self._typed.setPlaceholderText(default_name(source.recording.path))
        busy = "The library is being changed." if state.storing.doing else ""
        enable(self.add_button, busy, "Keep this organism in the library, under this name")
        enable(self.add_all_button, busy, "Keep the main organism of each frame, under this name")
        self.add_all_button.setVisible(len(source) > 1)
        has_several = len(source) > 1 or len(sections.volume.objects) > 1
        self.all_button.setVisible(result is not None and has_several)
        self.all_button.setText(f"Recognise all {'frames' if len(source) > 1 else 'organisms'}")
        busy = state.saving.obstacle
        enable(self.save_button, busy, "As PNG and SVG, with the ranking and the curves as CSV")

    def _show_answer(self) -> None:
        state, result = self.state, self.state.result
        if result is None:
            empty = state.specimen is not None and not state.references
            self.answer.say("")
            reason = self.workspace.sections.obstacle() or state.problem
            self.detail.say(reason or (NO_REFERENCES if empty else ""))
            self.notes.say(" ".join(state.library.problems))
            self.known.show_specimen(None)
            return
        ranking = result.overall
        nearest, shown = ranking.matches[0].reference, ranking.match(state.against).reference
        self.answer.say(ranking.answer if ranking.recognised else ranking.answer.capitalize())
        if len(result.sightings) > 1:
            self.detail.say(f"Of all {len(result.sightings):,}: {counts_text(result)}.")
        elif ranking.recognised:
            self.detail.say("It lies within this reference's own spread.")
        else:
            lone = " More specimens of that would show how it varies."
            far = f"It is nearest to {nearest.name}, but too far from it."
            self.detail.say(far + lone if len(nearest.specimens) == 1 else far)
        mixed = [places_text(result)] if len(result.counts) > 1 else []
        self.notes.say(" ".join([*mixed, *result.notes]))
        self.known.show_specimen(shown.specimens[0], tooltip(f"A specimen of {shown.name}"))

    def _show_ranking(self) -> None:
        ranking = self.state.result.overall if self.state.result else None
        if ranking is self._ranking:
            return
        self._ranking, table = ranking, self.table
        table.blockSignals(True)
        shown = len(_COLUMN_TIPS)  # the other columns are the published tests
        rows = [cells[:shown] for cells in ranking_rows(ranking)] if ranking else []
        table.fill(rows, HEADER[:shown])
        for place, tip in enumerate(_COLUMN_TIPS):
            if (title := table.horizontalHeaderItem(place)) and (
                header := table.horizontalHeader()
            ):
                title.setToolTip(tip)
                if place:
                    header.setSectionResizeMode(place, QHeaderView.ResizeMode.Fixed)
                    header.resizeSection(place, 110)
        for place, match in enumerate(ranking.matches if ranking else ()):
            if name := table.item(place, 0):
                name.setTextAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
                name.setToolTip(tooltip(match.reference.name))
                font = name.font()
                font.setBold(match.matches)
                name.setFont(font)
            if ranking and match is ranking.match(self.state.against):
                table.selectRow(place)
        table.blockSignals(False)

    def _choose(self) -> None:
        if self._ranking is not None and (chosen := self.table.selectedIndexes()):
            self.state.show_against(self._ranking.matches[chosen[0].row()].reference.name)

    def _add(self, every_frame: bool = False) -> None:
        self.state.add(self._typed.text().strip() or self._typed.placeholderText(), every_frame)

    def _save(self) -> None:
        if (result := self.state.result) is not None:
            suggestion = named_after(result.path, "-recognition.png")
            path = ask_to_save(self, "Save the plots", suggestion, "Plots (*.png *.svg)")
            if path and may_replace(self, [p for p in figure_paths(path, TABLES) if p != path]):
                self.state.save(path)
