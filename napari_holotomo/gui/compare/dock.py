"""The Compare dock: each sample's statistics, and the conditions against a reference."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QCheckBox, QLabel

from napari_holotomo.cytometry.statistics import text
from napari_holotomo.events.experiment.comparing import (
    has_reservoirs,
    save_comparisons,
    tested_questions,
)
from napari_holotomo.events.experiment.differential import share_titles
from napari_holotomo.events.experiment.summary import results_text, save_gate_table, summary_text
from napari_holotomo.figures.cell_sheet import cell_sheet_paths, save_cell_sheet
from napari_holotomo.figures.replicate_plot import replicate_plot_paths, save_replicate_plot
from napari_holotomo.figures.report.page import save_report
from napari_holotomo.gui.compare.plot import ReplicatePlot
from napari_holotomo.gui.compare.report_dialog import ReportDialog
from napari_holotomo.gui.compare.state import ComparisonState
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import (
    Line,
    Text,
    ask_to_save_as,
    button,
    enable,
    may_replace,
    row,
)
from napari_holotomo.gui.widgets.choice import Choice, GateChoice
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.io.tables.writer import table_outputs

_SHARE = "The gate's share [%]"
_CORRECTED = "Shares are corrected for the mistakes that the classifier is known to make."
_TIPS = {
    "Replicates": "How many donors, animals or days: of this condition, and of the reference",
    "Effect": "The condition minus the reference. Each replicate counts the same.",
    "95% interval": "The effects that agree with your data. More replicates make it narrower.",
    "p": "The p-value to report: how often chance alone would give an effect this large",
    "p as in DCscope": f"Only for comparing with earlier work. {text.MIXED_MODEL_CAUTION}",
    "Events": "How many events the gate holds. An event is usually one cell.",
    "% of parent": "The gate's share of the gate that it lies in, or else of all events",
    "SD": "The standard deviation among the sample's cells",
    "25%": "A quarter of the cells lie below this value",
    "75%": "Three quarters of the cells lie below this value",
    "% (95% interval)": "The class's share of the cells. More labels make the interval narrower.",
}
_FIGURE_KINDS = (".svg", ".pdf", ".png")


class CompareDock(Dock):
    title = "Compare"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.events = self.workspace.events
        self.state = state = self.workspace.state_of(ComparisonState)
        self.feature = Choice("What is compared", lambda name: state.choose(feature=name))
        self.gate = GateChoice(self.events)
        self.gate.setToolTip("The gate whose cells are compared")
        self.reference = Choice(
            "The condition that the others are compared with",
            lambda name: state.choose(reference=name),
        )
        self.reservoir = QCheckBox("Subtract the reservoir")
        self.reservoir.setToolTip("Compare the median in the channel less that in the reservoir")
        self.reservoir.clicked.connect(lambda checked: state.choose(reservoir=checked))
        choices = row(self.feature, self.gate, QLabel(" against "), self.reference, stretch=None)
        for place, stretch in enumerate((5, 3, 0, 2)):  # features have the longest names
            choices.layout().setStretch(place, stretch)  # type: ignore[union-attr]

        self.figure_button = button("Save figure…", self._save_figure)
        self.table_button = button("Save table…", self._save_table)
        self.cells_button = button("Save cells…", self._save_cells)
        self.report_button = button("Report…", self._save_report)
        self.saved = Line()
        buttons = self.figure_button, self.table_button, self.cells_button, self.report_button

        self.plot, self.notes = ReplicatePlot(), Text()
        self.results, self.samples = Table(4), Table(8)
        for table in (self.results, self.samples):
            table.setStyleSheet(table.styleSheet() + "QTableView::item { padding: 0 7px; }")
        for widget in (choices, self.reservoir, row(*buttons, self.saved, stretch=4)):
            self.body.addWidget(widget)
        self.body.addWidget(self.plot, 1)
        for widget in (self.results, self.notes, self.samples):
            self.body.addWidget(widget)

        self.listen(state.changed, self._show)
        self.watch(self._show_buttons, state.saving, state.computing)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        if hasattr(self, "state"):  # the base class calls this before there is one
            self.state.want(self.is_shown)

    def _show(self) -> None:
        state, study = self.state, self.events.experiment
        question, answer = state.question, state.answer
        features = sorted(((title, name) for name, title in study.titles.items()), key=_by_title)
        share = [(_SHARE, None)] if question.gate else []
        classes = [(title, name) for name, title in share_titles(study.ticked).items()]
        self.feature.offer([*share, *classes, *features], question.feature)
        self.gate.refresh()
        self.reference.offer([(name, name) for name in study.conditions], question.reference)
        self.reservoir.setVisible(has_reservoirs(study))
        self.reservoir.setEnabled(not question.is_share)
        self.reservoir.setChecked(question.reservoir)
        self.plot.show_answer(answer)
        self._show_buttons()
        if state.table is None:  # the sizes stay, so that nothing jumps while new numbers come
            self.results.blank()
            self.samples.blank()
            return
        if (count := state.differential) is not None:
            headings, rows = count.text(only=state.counted_class)
        else:
            headings, rows = summary_text(state.table, next(iter(question.measured), None))
        count_notes = [_CORRECTED, *count.notes] if count else []
        self.samples.fill(rows, headings)
        self.samples.fit_columns()
        self.samples.explain(_TIPS)
        self.results.setVisible(answer is not None)
        if answer is None:
            lacking = dict.fromkeys(
                note for note in state.table["note"] if note not in state.obstacle
            )
            self.notes.say(" ".join([state.obstacle, *lacking, *count_notes]))
            return
        headings, rows = results_text(answer)
        self.results.fill(rows, headings)
        self.results.fit_columns()
        self.results.explain(_TIPS)
        notes = dict.fromkeys([text.tests_text(answer.comparisons), *answer.notes, *count_notes])
        self.notes.say(" ".join(filter(None, notes)))

    def _show_buttons(self) -> None:
        state = self.state
        unless = state.saving.obstacle or ("It is being computed." if state.table is None else "")
        unless = unless or ("" if self.events.experiment.ticked else "Tick a sample first.")
        enable(self.figure_button, unless or state.obstacle, "As SVG, PDF and PNG, with its data")
        enable(self.table_button, unless, "Every sample in every gate, and the comparison")
        enable(self.cells_button, unless, "A sheet of cells from this gate, a row for each sample")
        enable(
            self.report_button, unless, "One file with what you have tested, the gates and methods"
        )
        self.saved.say(f"Saved {state.saving.saved.name}" if state.saving.saved else "")

    def _ask(self, title: str, ending: str, *suffixes: str) -> Path | None:
        study = self.events.experiment
        if study.is_named:
            suggestion = study.path.with_name(f"{study.path.stem}-{ending}{suffixes[0]}")
        else:
            suggestion = study.ticked[0].path.with_name(ending + suffixes[0])
        return ask_to_save_as(self, title, suggestion, *suffixes)

    def _may_write(self, named: Path, paths: list[Path]) -> bool:
        """The file dialog has asked only about the file that was named."""
        return may_replace(self, [path for path in paths if path != named])

    def _save_figure(self) -> None:
        if (answer := self.state.answer) is None:
            return
        path = self._ask("Save the figure", "figure", *_FIGURE_KINDS)
        if path and self._may_write(path, replicate_plot_paths(path)):
            self.state.saving.save(
                path, lambda _: save_replicate_plot(path, answer, overwrite=True)
            )

    def _save_cells(self) -> None:
        study, gate = self.events.experiment, self.state.question.gate
        path = self._ask("Save a sheet of cells", "cells", *_FIGURE_KINDS)
        if path and self._may_write(path, cell_sheet_paths(path)):
            self.state.saving.save(
                path, lambda step: save_cell_sheet(path, study, gate, overwrite=True, progress=step)
            )

    def _save_table(self) -> None:
        study, answer = self.events.experiment, self.state.answer
        features, count = self.state.question.measured, self.state.differential
        if (path := self._ask("Save the table", "table", ".csv")) is None:
            return
        tests = path.with_name(f"{path.stem}-comparison.csv")
        shares = path.with_name(f"{path.stem}-classes.csv")

        def work(progress: Any) -> None:
            save_gate_table(path, study, features, overwrite=True, progress=progress)
            if answer is not None:
                save_comparisons(tests, [answer], overwrite=True)
            if count is not None:
                count.save(shares, overwrite=True)

        others = [
            *(table_outputs(tests) if answer else ()),
            *(table_outputs(shares) if count else ()),
        ]
        if self._may_write(path, others):
            self.state.saving.save(path, work)

    def _save_report(self) -> None:
        study = self.events.experiment
        shown = [self.state.question] if self.state.answer else []
        questions = list(dict.fromkeys([*shown, *tested_questions(study)]))
        if len(questions) > len(shown):
            dialog = ReportDialog(self, study, questions)
            questions = dialog.ticked if dialog.exec() else []
            dialog.deleteLater()
            if not questions:
                return
            self.state.keep_for_report(questions)
        if path := self._ask("Save the report", "report", ".html"):
            self.state.saving.save(
                path,
                lambda step: save_report(path, study, questions, overwrite=True, progress=step),
            )


def _by_title(option: tuple[str, str]) -> str:
    return option[0].casefold()
