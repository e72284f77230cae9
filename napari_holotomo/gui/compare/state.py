"""The Compare dock's question, and its answer."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.experiment.comparing import (
    Answer,
    Question,
    answer,
    remember,
    set_tested,
    tested_questions,
    usual_question,
)
from napari_holotomo.events.experiment.differential import Differential, class_named, count_samples
from napari_holotomo.events.label_features import is_label_feature
from napari_holotomo.gui.shell.workspace import Workspace

_Result = tuple[pd.DataFrame, Differential | None, str, Answer | None, str]


class ComparisonState:
    """`table` and `answer` are always those of `question`, or else None.

    They are computed only while `is_wanted`, so that gating never waits for them.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._events = events = workspace.events
        self.computing, self.saving = workspace.jobs.new(), workspace.jobs.new_save()
        self.question = Question("", "")
        self.table: pd.DataFrame | None = None
        self.differential: Differential | None = None  # if a class's share is compared
        self.counted_class = ""
        self.answer: Answer | None = None
        self.obstacle = ""  # why there is no answer
        self.is_wanted = False
        self._is_outdated, self._path = True, events.experiment.path
        for signal in (events.samples_changed, events.gates_changed, events.features_changed):
            signal.connect(self._outdate)
        events.population_changed.connect(self._outdate)
        events.labels_changed.connect(self._follow_labels)
        events.measurement_changed.connect(self._follow_gate)

    def want(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        if is_wanted and self._is_outdated:
            self._compute()

    def choose(self, **choices: Any) -> None:
        """Change the `feature`, `reference` or `reservoir`, and keep that with the experiment."""
        try:
            remember(self._events.experiment, **choices)
        except HolotomoError as error:
            self.computing.fail(str(error))
        else:
            self._outdate()

    def keep_for_report(self, questions: list[Question]) -> None:
        with suppress(HolotomoError):  # a read-only experiment can still be reported
            set_tested(self._events.experiment, questions)

    def _follow_gate(self) -> None:
        if self._events.gate != self.question.gate:
            self._outdate()

    def _follow_labels(self) -> None:
        gates = self._events.experiment.gates
        features = [*self.question.measured, *(name for gate in gates for name in gate.features)]
        if any(map(is_label_feature, features)):
            self._outdate()

    def _outdate(self) -> None:
        self.computing.cancel()
        self.table, self.answer, self.obstacle, self._is_outdated = None, None, "", True
        self.differential = None
        self.want(self.is_wanted)

    def _compute(self) -> None:
        study, gate = self._events.experiment, self._events.gate
        if study.samples:
            with suppress(HolotomoError):  # a read-only experiment can still be looked at
                remember(study, gate=gate)
        question = replace(usual_question(study), gate=gate)
        if (question, study.path) != (self.question, self._path):
            self.saving.saved = None  # that file shows something else
        self.question, self._path, self._is_outdated = question, study.path, False

        def work(progress: Progress) -> _Result:
            table, count, counted = (
                study.table(question.measured, gate, progress=progress),
                None,
                "",
            )
            try:
                if question.feature and question.is_of_class:
                    score, index = class_named(study.ticked, question.feature)
                    count = count_samples(study.ticked, score, gate, progress)
                    counted = count.rows[index]["class"]
                return table, count, counted, answer(study, question, progress), ""
            except HolotomoError as error:
                return table, count, counted, None, str(error)

        def done(result: _Result) -> None:
            self.table, self.differential, self.counted_class, self.answer, self.obstacle = result
            if self.answer is not None:
                self.keep_for_report([*tested_questions(study), question])
            self.changed.emit()

        self.computing.start("Comparing", work, done)
        self.changed.emit()
