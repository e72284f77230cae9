"""Score all ticked samples of an experiment, and count their classes."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_holotomo.classify.prediction import predict, score_name, store_scores
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.experiment.batch import Outcome, Work, run_batch
from napari_holotomo.events.experiment.comparing import gate_named
from napari_holotomo.events.experiment.differential import Differential, count_samples
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.events.predictions import check_confidence, set_confidence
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
    confidence: float = 0.0,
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
    confidence : float
        With named classes: where the highest score is below this, the class is unsure. A limit
        above 0 also applies to the samples that are kept.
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
    check_confidence(confidence)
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
                if is_scored and confidence and not classifier.is_yes_no:
                    set_confidence(events, name, confidence)
        except HolotomoError as error:
            outcome.failed[sample.name] = sample.problem or str(error)
            continue
        if is_scored:
            outcome.kept.append(sample.name)
        else:
            jobs[sample] = partial(_scores, classifier)

    def keep(sample: Sample, scores: np.ndarray) -> None:
        with sample.opened() as events:
            store_scores(events, classifier, scores, confidence)

    return run_batch(outcome, jobs, keep, scheduler, progress)


def differential_count(
    study: Experiment,
    model: ClassifierLike,
    gate: str | None = None,
    *,
    confidence: float = 0.0,
    progress: Progress = no_progress,
) -> Differential:
    """Give each class's share of every ticked sample, corrected for the classifier's errors.

    Samples that have no scores of this model are scored first. Afterwards, `study.compare` takes a
    class's share as a feature, such as "percent lymphocyte".

    Parameters
    ----------
    study : Experiment
        From `open_experiment`.
    model : Classifier, str or path
        A trained model, its file, or a feature's name in `study.models`.
    gate : str, optional
        The id or the name of a shared gate. The default is all events.
    confidence : float
        As for `score_samples`. The count is the same for any, as unsure cells are counted too.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    Differential
        Its `rows` have a percentage and a 95% interval for each sample and class. `save(path)`
        writes them as a CSV file.

    Raises
    ------
    HolotomoError
        If no sample can be scored, or the model's errors are not known from a fair sample.
    """
    gate, digest = gate_named(study, gate), _load(study, model)[0].digest
    outcome = score_samples(study, model, confidence=confidence, progress=progress)
    if not (samples := [sample for sample in study.ticked if sample.name not in outcome.failed]):
        raise HolotomoError(next(iter(outcome.failed.values())))
    score = next(name for name, known in study.models.items() if known.digest == digest)
    found = count_samples(samples, score, gate, progress)
    found.notes.extend(f"Left out: {name}. {why}" for name, why in outcome.failed.items())
    return found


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
