"""Score all ticked samples of an experiment."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_holotomo.classify.prediction import predict, score_name, store_scores
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.experiment.batch import Outcome, Work, run_batch
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.learning.classifier.files import (
    BUNDLED,
    Classifier,
    ClassifierLike,
    load_classifier,
)


def score_samples(
    study: Experiment,
    model: ClassifierLike,
    *,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Outcome:
    """Score every ticked sample with a classifier, which then belongs to the experiment.

    The scores are one feature in all samples, so a shared gate can use them. They are stored with
    each file's labels as it is done. Samples that have them are kept, so a stopped run goes on.

    Parameters
    ----------
    study : Experiment
        From `open_experiment`.
    model : Classifier, str or path
        A model, its file, "doublets" for the bundled one, or a feature's name in `study.models`.
    scheduler : str, optional
        The address of a Dask cluster, which must see the experiment and its files.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    Outcome
        The names of the samples that were `done` or `kept`, and why any `failed`.

    Raises
    ------
    HolotomoError
        If the model cannot be read, or no sample is ticked.
    """
    samples, classifier, path = study.require_ticked(), *_load(study, model)
    outcome = Outcome()
    jobs: dict[Sample, Work] = {}
    for sample in samples:
        progress(0, len(samples))
        try:
            with sample.opened(lambda *_: progress(0, len(samples))) as events:
                name = score_name(events, classifier)
                study.add_model(name, classifier.digest, classifier.name, path)
                is_scored = events.added.about(name).get("digest") == classifier.digest
        except HolotomoError as error:
            outcome.failed[sample.name] = sample.problem or str(error)
            continue
        if is_scored:
            outcome.kept.append(sample.name)
        else:
            jobs[sample] = partial(_scores, classifier)

    def keep(sample: Sample, scores: np.ndarray) -> None:
        with sample.opened() as events:
            store_scores(events, classifier, scores)

    return run_batch(outcome, jobs, keep, scheduler, progress)


def _load(study: Experiment, model: ClassifierLike) -> tuple[Classifier, Path | None]:
    """The classifier, and its file if the user has one."""
    if isinstance(model, Classifier):
        return model, None
    if (known := study.models.get(str(model))) is None:
        return load_classifier(model), Path(model) if Path(model).is_file() else None
    for path in filter(None, (known.path, *BUNDLED.values())):
        if path.is_file() and (found := load_classifier(path)).digest == known.digest:
            return found, None
    raise HolotomoError(f"The model {known.name} has been moved or changed. Choose its file.")


def _scores(model: Classifier, sample: Sample, progress: Progress) -> np.ndarray:
    with sample.opened() as events:
        return predict(events, model, progress=progress)
