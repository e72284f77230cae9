"""The Threshold dock's choices and their answer, for the current measurement."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError, cause_of
from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.cytometry.threshold import Sort
from napari_holotomo.events.thresholds import Assessment, Question, assess
from napari_holotomo.events.truths import has_held_out, own_class
from napari_holotomo.figures.threshold_plot import save_threshold_figure
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs

_VIEW_KEY = "threshold-1"  # the number is the format's version


@dataclass(frozen=True)
class Goal:
    """`kind` is "yield" (the purest with `min_yield`), "concentration", or "fixed" at `value`."""

    kind: str = "yield"
    min_yield: float = 0.4
    min_concentration: float = 0.8
    value: float = 0.0


class ThresholdState:
    """Changes elsewhere only mark the answer as `stale`; whoever shows it calls `update`.

    Without an `assessment`, `problem` says why. `missed` says why the goal is out of reach, and
    `message` what was last made or saved. `selection_text` counts what an export would hold.
    """

    outdated = Signal()
    asked = Signal()  # the question, or what there is to choose from
    assessed = Signal()
    moved = Signal()  # the threshold

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.counting, self.saving = jobs.new(), jobs.new_save()
        self.assessment: Assessment | None = None
        self.sort: Sort | None = None
        self.goal = Goal()
        self.stale = False
        self.problem = self.missed = self.message = self.selection_text = ""
        self._events = events
        self._chosen_question = Question("")
        self._scores: list[str] = []  # the current measurement's, when last looked at
        events.features_changed.connect(self._follow_scores)
        for signal in (events.labels_changed, events.gates_changed, events.features_changed):
            signal.connect(self.invalidate)

    @property
    def question(self) -> Question:
        """What the user chose, with a default for what is unchosen or has gone."""
        events, wish = self._events.current, self._chosen_question
        if events is None:
            return wish
        models = [name for name in events.features if name.startswith("ml_score")]
        models[:0] = [name for name in events.added.names[::-1] if has_held_out(events, name)]
        usual = [wish.score, *models, "area_um", "dry_mass_pg", *events.features]
        score = next((name for name in usual if name in events), "")
        gate, against, within = (
            id if id in events.gates else None for id in (wish.gate, wish.against, wish.within)
        )
        task = wish.task or (None if gate else self._events.task)
        trained = has_held_out(events, score)
        if trained and not (wish.task or gate):  # another task's labels say nothing of this model
            own = events.task_once_called(events.added.about(score)["task"])
            task = own if own in events.tasks else None
        elif task is None and gate is None:
            gate = next((each.id for each in events.gates), None)
        against = None if task or against == gate else against
        wish = replace(wish, held_out=wish.held_out if trained else None)
        known = events.labels(task).classes if task else ["no", own_class(events, score)]
        classes = tuple(name for name in wish.classes if name in known)
        if not classes:
            classes = (own if (own := own_class(events, score)) in known else known[0],)
        wish = replace(wish, classes=classes)
        return replace(wish, score=score, task=task, gate=gate, against=against, within=within)

    def ask(self, **changes: Any) -> None:
        """Change fields of the question."""
        before = self.question
        truth: dict[str, Any] = {
            "task": before.task,
            "gate": before.gate,
            "held_out": before.held_out,
        }
        truth["classes"] = before.classes
        if changes.get("score", before.score) != before.score:
            changes = {"low": None, "log": False} | changes
            events = self._events.current
            if events is not None and "class" in events.added.about(changes["score"]):
                changes = {"classes": ()} | changes  # a class's score is for that class
            if self.goal.kind == "fixed":  # the value was in the other feature's units
                self.goal = replace(self.goal, kind="yield")
        if any(changes.get(key, old) != old for key, old in truth.items()):
            changes |= {"share": None, "low": None}  # they were about other targets
        self._chosen_question = replace(
            before if "against" in changes else self._chosen_question, **changes
        )
        self._remember()
        self.update()

    def set_share(self, share: float | None) -> None:
        self._chosen_question = replace(
            self.question, share=share
        )  # of these targets, whatever is labelled next
        self._remember()
        if self.assessment is not None:
            self._show(self.assessment)

    def aim(self, **changes: Any) -> None:
        """Change fields of the goal."""
        self.goal = replace(self.goal, **changes)
        if self.goal.kind == "fixed" and (shown := self.assessment) and not self.counting.doing:
            self._chosen_question = replace(
                self._chosen_question, score=shown.question.score, low=shown.curve.low
            )
        self.message = ""
        self._remember()
        self._place()

    def invalidate(self) -> None:
        self.stale = True
        self.outdated.emit()

    def update(self) -> None:
        events, question = self._events.current, self.question
        self.stale = False
        self.asked.emit()
        if events is None or not (
            question.task or question.gate or has_held_out(events, question.score)
        ):
            self.counting.cancel()
            self._show(
                "Open a measurement to choose a threshold for sorting it."
                if events is None
                else "A threshold needs a truth to judge it by. Label some cells in the "
                "Label tab, or draw a gate around the targets in the Gates tab."
            )
            return

        def work(progress: Progress) -> Assessment | str:
            try:
                return assess(events, question)
            except HolotomoError as error:  # such as one class only, which is no failure
                return cause_of(error, events.path)

        self.counting.start("Counting", work, self._show)

    def judge(self, score: str, like: Question | None = None) -> None:
        """Start afresh on a new score, keeping the goal and the choices in `like`."""
        self._chosen_question = Question(score) if like is None else replace(like, score=score)
        if self.goal.kind == "fixed":
            self.goal = replace(self.goal, kind="yield")
        self._remember()
        self.invalidate()

    def make_gate(self) -> Gate | None:
        if (shown := self.assessment) is None or self.sort is None:
            return None
        gates, gate = shown.events.gates, shown.gate(self.sort.threshold)
        try:
            gate = gates.put_once(gate)
        except HolotomoError as error:
            self.saving.fail(str(error))
            return None
        count = gates.count(gates.lineage(gate.id))
        self.message = f"The gate “{gate.label}” holds {count:,} of {len(shown.events):,} events."
        if unmeasured := gates.count_unmeasured(gates.lineage(gate.id)):
            self.message += f" {unmeasured:,} have no score."
        self._events.gates_edited()
        self.moved.emit()
        return gate

    def export(self, path: Path) -> None:
        """Export the events that the threshold selects, and store their gate."""
        if (shown := self.assessment) is None or (gate := self.make_gate()) is None:
            return
        line = shown.events.gates.lineage(gate.id)

        def work(progress: Progress) -> str:
            from napari_holotomo.events.exchange.export import export_gated

            return export_gated(shown.events, line, path, overwrite=True, progress=progress).message

        def done(message: str) -> None:
            self.message = f"Saved {message}"
            self.moved.emit()

        self.saving.save(path, work, done)

    def save(self, path: Path) -> None:
        if (shown := self.assessment) is None or (sort := self.sort) is None:
            return

        def work(progress: Progress) -> list[Path]:
            return save_threshold_figure(
                path, shown, sort.threshold, overwrite=True, progress=progress
            )

        def done(paths: list[Path]) -> None:
            self.message = (
                f"Saved {paths[0].name}, with an SVG and CSV files, in {paths[0].parent}."
            )
            self.moved.emit()

        self.saving.save(path, work, done)

    def follow_measurement(self) -> None:
        if self.assessment is None or self.assessment.events is not self._events.current:
            stored = self._events.recall(_VIEW_KEY, {})
            self._chosen_question = Question(**stored.get("question", {"score": ""}))
            self.goal = Goal(**stored.get("goal", {}))
            self.message = ""
            self.counting.cancel()
            self._show("")
            self.invalidate()
        self._scores = [] if self._events.current is None else self._events.current.added.names

    def _follow_scores(self) -> None:
        """A new model's scores take the place of an earlier model's for the same task."""
        if (events := self._events.current) is None:
            return
        known, self._scores = self._scores, events.added.names
        old = events.added.about(self._chosen_question.score)
        if old.get("task"):
            for name in self._scores:
                new = events.added.about(name)
                if name not in known and all(new.get(k) == old.get(k) for k in ("task", "class")):
                    self.judge(name, replace(self._chosen_question, low=None, held_out=None))

    def _remember(self) -> None:
        self._events.remember(_VIEW_KEY, {"question": self._chosen_question, "goal": self.goal})

    def _show(self, answer: Assessment | str) -> None:
        if isinstance(answer, str):
            self.assessment, self.problem = None, answer
        else:
            self.assessment, self.problem = answer.with_share(self._chosen_question.share), ""
        self.assessed.emit()
        self._place()

    def _place(self) -> None:
        self.sort, self.missed, self.selection_text = None, "", ""
        if (shown := self.assessment) is not None:
            value = self.goal.value
            if self.goal.kind != "fixed":
                value = shown.rounded(self._best(shown).threshold)
            self.sort = shown.curve.at(value)
            with suppress(HolotomoError):  # the score may have gone since it was assessed
                count, total = shown.count_selected(self.sort.threshold), len(shown.events)
                self.selection_text = f"This threshold selects {count:,} of all {total:,} cells."
        self.moved.emit()

    def _best(self, shown: Assessment) -> Sort:
        if self.goal.kind == "yield":
            return shown.curve.purest(self.goal.min_yield)
        try:
            return shown.curve.best_yield(self.goal.min_concentration)
        except HolotomoError as error:
            self.missed = str(error)
            return shown.curve.purest(0)
