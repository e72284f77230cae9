"""Doublets and close pairs, scored by the bundled model: no labels needed, nothing excluded."""

from dataclasses import replace
from functools import cache

from napari_holotomo.classify.channels import shown_in
from napari_holotomo.classify.prediction import add_scores
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.learning.classifier.files import BUNDLED, Classifier, load_classifier

# The change of light for one unit of each kind, best first. A cell of 3 rad is as dark as usual.
_GAINS = {"brightfield": 1.0, "in-line amplitude": 2.0, "phase": -0.15}


@cache
def doublet_model() -> Classifier:
    """Trained on simulated bright-field events only."""
    return load_classifier(BUNDLED["doublets"])


def doublet_model_for(events: Events) -> Classifier:
    """Without bright-field images, the model reads an amplitude, or phase as darkness."""
    model, kinds = doublet_model(), {shown_in(events, name) for name in events.channels}
    kind = next((kind for kind in _GAINS if kind in kinds), "brightfield")
    patch = replace(model.preprocessing, kind=kind, channel="phase" if kind == "phase" else "image")
    return replace(model, preprocessing=patch, gain=model.gain * _GAINS[kind])


def add_doublet_scores(events: Events, progress: Progress = no_progress) -> str:
    """Score every event with the bundled doublet model, and store the scores as a feature.

    The model was trained on simulated events only. It needs no labels, and excludes no event.

    Parameters
    ----------
    events : Events
        A measurement with bright-field images, in-line amplitudes or phase maps.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    str
        The feature's name. Its values run from 0 (one cell) to 1 (a doublet or a close pair), and
        are NaN for events with no image.

    Raises
    ------
    HolotomoError
        If the measurement has none of these kinds of image.
    """
    return add_scores(events, doublet_model_for(events), progress)
