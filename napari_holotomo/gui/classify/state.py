"""The current classifier: training it on the open measurements, and scoring them with it."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from napari_holotomo.core.progress import Progress
from napari_holotomo.events import predictions
from napari_holotomo.events.base import Events
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs, Post
from napari_holotomo.gui.shell.model_places import free_model_path

if TYPE_CHECKING:
    from napari_holotomo.classify.robustness_table import RobustnessTable
    from napari_holotomo.classify.training import Screening
    from napari_holotomo.events.experiment.differential import Differential
    from napari_holotomo.learning.classifier.files import Classifier

_VIEW_KEY = "classifier"


@dataclass(frozen=True)
class TrainingOptions:
    """Arguments of `train_classifier`."""

    architecture: str = "default"
    channel: str | None = None
    start_from: Path | str | None = None
    learning_rate: float | None = None


class ClassifyState:
    """`model` is kept when another measurement is opened, so that it can score that one.

    The classify package is imported in the background, as opening a file must not wait for it.
    """

    changed = Signal()

    def __init__(self, jobs: Jobs, post: Post, events: EventsState) -> None:
        self.training = jobs.new("A classifier is still being trained.")
        self.scoring = jobs.new("The cells are still being scored.")
        self.doublet_scoring = jobs.new("The doublet scores are still being computed.")
        self.loading, self.checking, self.saving = jobs.new(), jobs.new(), jobs.new_save()
        self.counting = jobs.new("The classes are still being counted.")
        self.events = events
        self.training_options = TrainingOptions()
        self.model: Classifier | None = None
        self.model_path: Path | None = None
        self.epochs: list[dict[str, Any]] = []
        self.screening: Screening | None = None
        self.table: RobustnessTable | None = None
        self.differential: Differential | None = None
        self.confidence = 0.0
        self.message = ""
        self._post = post
        self._training_task: str | None = None
        for signal in (events.population_changed, events.samples_changed, events.features_changed):
            signal.connect(self._forget_counts)

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(task for each in self.events.measurements for task in each.tasks))

    @property
    def task(self) -> str | None:
        """The task to train on. A file without a task keeps the task of the files before it."""
        if self.events.task:
            return self.events.task
        tasks, learnt = self.tasks, self._learnt_task
        return learnt if learnt in tasks else next(iter(tasks), None)

    @property
    def sources(self) -> list[Events]:
        """The ticked samples that have labels of the task."""
        task, opened = self.task, self.events.measurements
        return [each for each in opened if task and each.channels and each.is_labelled(task)]

    @property
    def score(self) -> str | None:
        """The feature that holds the model's scores of the current measurement, if it has one."""
        if (events := self.events.current) is None or self.model is None:
            return None
        scores = (name for name in events.added.names if name.startswith("ml_score"))
        digest = self.model.digest
        return next((n for n in scores if events.added.about(n).get("digest") == digest), None)

    @property
    def model_task(self) -> str | None:
        """The task that the model learnt, or that is being learnt."""
        if self.training.doing and self._training_task:
            return self._training_task
        return self._learnt_task

    @property
    def _learnt_task(self) -> str | None:
        """Today's name of the model's task."""
        task, events = self.model.record.get("task") if self.model else None, self.events.current
        return events.task_once_called(task) if task and events is not None else task

    @property
    def fits_task(self) -> bool:
        """Whether the model's figures belong under the task that is shown."""
        return self.task is None or self.task == self.model_task

    def label_counts(self) -> dict[str, int]:
        """How many labels of each class all the sources have together."""
        counts: Counter[str] = Counter()
        for each in self.sources:
            counts.update(each.labels(self.task or "").class_counts)
        return dict(counts)

    def image_obstacle(self) -> str:
        if (events := self.events.current) is None:
            return "Open a measurement. Label some of its cells, and train a classifier here."
        return "" if events.channels else "This measurement has no images to learn from or score."

    def training_obstacle(self) -> str:
        if obstacle := self.image_obstacle():
            return obstacle
        if self.events.reading_labels.doing:
            return "The other samples' labels are still being read."
        if sum(map(bool, self.label_counts().values())) < 2:
            return "Label some cells of each class in the Label tab first."
        return "Training is under way." if self.training.doing else ""

    def model_obstacle(self) -> str:
        if obstacle := self.image_obstacle():
            return obstacle
        return "Train or choose a model first." if self.model is None else ""

    def set_training_options(self, **changes: Any) -> None:
        if "learning_rate" not in changes:  # that was found for another network
            self.screening, changes["learning_rate"] = None, None
        if changes.get("start_from"):  # which brings its own
            changes |= {"architecture": "default", "channel": None}
        self.training_options = replace(self.training_options, **changes)
        self.changed.emit()

    def train(self) -> None:
        sources, task, training_options = self.sources, self.task, self.training_options
        if self.training_obstacle() or task is None:
            return
        epochs: list[dict[str, Any]] = []

        def add(epoch: dict[str, Any]) -> None:
            epochs.append(epoch)
            self.changed.emit()

        def work(progress: Progress) -> tuple["Classifier", Path]:
            from napari_holotomo.classify.training import train_classifier

            path = free_model_path(sources[0].path, f"{task}_classifier")
            options = vars(training_options).copy()
            options["on_epoch"] = lambda epoch: self._post(partial(add, epoch))
            return train_classifier(sources, task, path, progress=progress, **options), path

        self.epochs, self.message, self._training_task = epochs, "", task
        self.loading.cancel()
        self.training.start("Training", work, lambda result: self._take(*result, sources))

    def screen(self) -> None:
        sources, task, options = self.sources, self.task, vars(self.training_options).copy()
        if self.training_obstacle() or task is None:
            return
        del options["learning_rate"]

        def work(progress: Progress) -> "Screening":
            from napari_holotomo.classify.training import screen_learning_rates

            return screen_learning_rates(sources, task, progress=progress, **options)

        def done(screening: "Screening") -> None:
            self.screening = screening
            self.set_training_options(learning_rate=float(f"{screening.best:.2g}"))

        self._training_task = None
        self.training.start("Trying learning rates", work, done)

    def choose_model(self, path: Path | None) -> None:
        if path is None:
            self.loading.cancel()
            self._take(None, None, [])
            self.events.remember(_VIEW_KEY, None)
            return

        def work(progress: Progress) -> "Classifier":
            from napari_holotomo.learning.classifier.files import load_classifier

            return load_classifier(path)

        self.loading.start("Opening the model", work, lambda model: self._take(model, path, []))

    def add_scores(self) -> None:
        model, confidence = self.model, self.confidence
        if (events := self.events.current) is None or model is None:
            return

        def work(progress: Progress) -> list[str]:
            from napari_holotomo.classify.prediction import add_scores, notes_on

            name = add_scores(events, model, progress, confidence=confidence)
            said = f"Each cell has a score now. Saved tables call it {name}."
            if not model.is_yes_no:
                said = "The predicted class and each class's score are features now, for gates."
            return [said, *notes_on(events, model)]

        def done(notes: list[str]) -> None:
            if events is self.events.current:
                self.message = " ".join(notes)
            self._added(events)

        self.scoring.start(f"Scoring {self.events.name}", work, done)

    @property
    def shown_confidence(self) -> float:
        """The limit for unsure that the current measurement's classes were called with."""
        if (events := self.events.current) is None or (score := self.score) is None:
            return self.confidence
        return float(events.added.about(predictions.class_feature_name(score)).get("confidence", 0))

    def set_confidence(self, confidence: float) -> None:
        self.confidence, events, score = confidence, self.events.current, self.score
        if events is not None and score is not None:
            self.scoring.start(
                "Marking the unsure cells",
                lambda _: predictions.set_confidence(events, score, confidence),
                lambda _: self._added(events),
            )
        self.changed.emit()

    def count_classes(self) -> None:
        """Score the ticked samples that have no scores yet, and make their differential count."""
        if (model := self.model) is None:
            return
        study, gate, confidence = self.events.experiment, self.events.gate, self.shown_confidence
        asked = self._what_is_counted()

        def work(progress: Progress) -> "Differential":
            from napari_holotomo.classify.samples import differential_count

            return differential_count(study, model, gate, confidence=confidence, progress=progress)

        def done(found: "Differential") -> None:
            self.events.features_changed.emit()
            self.differential = found if asked == self._what_is_counted() else None
            self.changed.emit()

        self.counting.start("Counting the classes", work, done)

    def save_counts(self, path: Path) -> None:
        if (found := self.differential) is not None:
            self._save(path, lambda: found.save(path, overwrite=True))

    def _what_is_counted(self) -> tuple[Any, ...]:
        study, gate = self.events.experiment, self.events.gate
        lines = [each.gates.lineage(gate) for each in study.ticked if gate in each.gates]
        return self.model and self.model.digest, study.ticked, lines

    def _forget_counts(self) -> None:
        if self.differential is not None:
            self.differential = None
            self.changed.emit()

    def find_doublets(self, found: Callable[[str], None]) -> None:
        """Call `found` with the score's name, unless the user has gone on to another file."""
        if (events := self.events.current) is None:
            return

        def work(progress: Progress) -> str:
            from napari_holotomo.classify.doublets import add_doublet_scores

            return add_doublet_scores(events, progress)

        def done(score: str) -> None:
            self._added(events)
            if events is self.events.current:
                found(score)

        self.doublet_scoring.start("Scoring doublets", work, done)

    def make_map(self, made: Callable[[str, str], None]) -> None:
        """Call `made` with the map's two features, unless the user has gone on to another file."""
        if (events := self.events.current) is None:
            return
        model = self.model if self.model and self.model.architecture == "autoencoder" else None
        channel = None if model else self.training_options.channel

        def work(progress: Progress) -> tuple[str, str]:
            from napari_holotomo.classify.feature_map import add_map

            return add_map(events, model, channel, progress=progress)

        def done(names: tuple[str, str]) -> None:
            self._added(events)
            if events is self.events.current:
                made(*names)

        self.checking.start("Making the map", work, done)

    def check_robustness(self) -> None:
        if (model := self.model) is None:
            return
        task = self._learnt_task or self.events.task or ""
        sources = [each for each in self.events.measurements if each.is_labelled(task)]
        if not sources:
            self.checking.fail(f"Open a measurement with labels of “{task}” to judge the model by.")
            return

        def work(progress: Progress) -> "RobustnessTable":
            from napari_holotomo.classify.robustness import robustness

            return robustness(sources, task, model, progress=progress)

        def done(table: "RobustnessTable") -> None:
            self.table = table if model is self.model else None
            self.changed.emit()

        self.checking.start("Disturbing the images", work, done)

    def save_table(self, path: Path) -> None:
        if (table := self.table) is not None:
            self._save(path, lambda: table.save(path, overwrite=True))

    def export_onnx(self, path: Path) -> None:
        def work() -> None:
            from napari_holotomo.classify.prediction import export_onnx

            assert model is not None
            export_onnx(model, path, overwrite=True)

        if (model := self.model) is not None:
            self._save(path, work)

    def _save(self, path: Path, work: Callable[[], Any]) -> None:
        def done(_: Any) -> None:
            self.message = self.saving.message
            self.changed.emit()

        self.saving.save(path, lambda _: work(), done)

    def _take(self, model: "Classifier | None", path: Path | None, sources: list[Events]) -> None:
        self.model, self.model_path, self.table, self.differential = model, path, None, None
        self.message = (
            f"Saved the model in the folder {path.parent.name}." if sources and path else ""
        )
        if not self.training.doing:
            self.epochs = model.record.get("validation", {}).get("history", []) if model else []
        if path is not None:
            self.events.remember(_VIEW_KEY, str(path.absolute()))
        self.changed.emit()

    def _added(self, events: Events) -> None:
        if events is self.events.current:
            self.events.features_changed.emit()
        self.changed.emit()

    def follow_measurement(self) -> None:
        for job in (self.training, self.scoring, self.doublet_scoring, self.checking):
            if job.error:  # about another file
                job.cancel()
        events, self.message = self.events.current, ""
        if events is not None and self.training_options.channel not in (None, *events.channels):
            self.training_options = replace(self.training_options, channel=None)
        last = self.events.recall(_VIEW_KEY)
        if self.model is None and last and (path := self._find_model(last)):
            self.choose_model(path)
        self.changed.emit()

    def _find_model(self, last: str) -> Path | None:
        """A model is saved beside the data, so it moves with them, even to another system."""
        study, name = self.events.experiment, PureWindowsPath(last).name
        beside = (each.with_name(name) for each in (*(s.path for s in study.samples), study.path))
        return next(filter(os.path.isfile, dict.fromkeys([Path(last), *beside])), None)
