"""The features that hold a classifier's predictions, and the class that its scores predict.

A yes/no model has one feature, such as `ml_score_t4x`. For a model with named classes, that is the
highest score. `ml_score_t4x_0` and so on are the classes' scores, and `ml_class_t4x` is the index
of the predicted class.
"""

from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events

UNSURE = -1


def class_score_name(score: str, index: int) -> str:
    return f"{score}_{index}"


def class_feature_name(score: str) -> str:
    return score.replace("ml_score_", "ml_class_")


def check_confidence(confidence: float) -> None:
    if not 0 <= confidence <= 1:
        raise HolotomoError(f"A confidence is from 0 to 1, such as 0.8, not {confidence:g}.")


def predicted_classes(scores: np.ndarray, confidence: float = 0.0) -> np.ndarray:
    """The index of each event's highest score, or `UNSURE`. NaN for an event with no scores."""
    scores = np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
    highest = scores.max(1)
    called = np.where(highest < confidence, UNSURE, scores.argmax(1))
    return np.where(np.isnan(highest), np.nan, called)


def stored_scores(events: Events, score: str) -> np.ndarray:
    """The scores of the model whose feature is `score`, as `predict` gave them."""
    if not (classes := events.added.about(score).get("classes")):
        return events[score]
    return np.column_stack([events[class_score_name(score, n)] for n in range(len(classes))])


def store_classes(
    events: Events,
    score: str,
    about: dict[str, Any],
    scores: np.ndarray,
    confidence: float,
    trained: np.ndarray,
) -> None:
    """Store the predicted class. `about` is the record of the feature `score`."""
    name = class_feature_name(score)
    own = {key: about[key] for key in ("task", "model", "classes")}
    own |= {"kind": "predicted class", "confidence": confidence}
    title = f"Predicted {about['task']} ({name})"
    events.added.put({name: predicted_classes(scores, confidence)}, {name: title}, own, trained)


def set_confidence(events: Events, score: str, confidence: float) -> None:
    """Call the classes again from the stored scores, with another limit for unsure."""
    about, trained = events.added.about(score), events.added.trained(score)
    store_classes(events, score, about, stored_scores(events, score), confidence, trained)
