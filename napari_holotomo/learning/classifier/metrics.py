"""How scores are judged against labels. This needs no torch."""

from typing import Any

import numpy as np


def auc(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """The chance that a "yes" outscores a "no". None with one class only."""
    yes, no = scores[labels == 1], np.sort(scores[labels == 0])
    if not len(yes) or not len(no):
        return None
    below = np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")
    return float(below.mean() / (2 * len(no)))


def by_class(scores: np.ndarray) -> np.ndarray:
    """Scores as `(n, classes)`. A yes/no model's are `(n,)`, for yes alone."""
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def classification_metrics(scores: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Accuracy, AUC and `confusion[label][predicted]`, where the highest score is predicted.

    The AUC and the balanced accuracy are means over the classes that are among the labels.
    """
    scores, labels = by_class(scores), labels.astype(int)
    confusion = np.zeros((scores.shape[1],) * 2, int)
    np.add.at(confusion, (labels, scores.argmax(1)), 1)
    present = np.unique(labels)
    figures: dict[str, Any] = {"auc": None, "balanced_accuracy": None}
    figures["confusion"] = confusion.tolist()
    if len(present) > 1:
        aucs = [auc(scores[:, index], labels == index) or 0.0 for index in present]
        recalls = confusion.diagonal()[present] / confusion.sum(1)[present]
        figures |= {"auc": float(np.mean(aucs)), "balanced_accuracy": float(recalls.mean())}
    return {"events": len(labels), "accuracy": float(confusion.trace() / len(labels)), **figures}
