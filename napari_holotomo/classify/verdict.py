"""A classifier's accuracy in a sentence, for the dock and the command."""

from typing import Any

from napari_holotomo.cytometry.intervals import wilson_interval

_LEAST_CELLS = 10
_CELLS = {
    "measurement": "held-out cells of other measurements",
    "cell": "held-out cells of the measurements that it trained on",
    "audit": "cells of the audit",
}


def verdict(validation: dict[str, Any]) -> str:
    """With very few held-out cells it gives no figure. The record's notes say how many to label."""
    if "events" not in validation:
        return ""
    count = validation["events"]
    cells = f"{count:,} {_CELLS.get(validation.get('by', ''), 'held-out cells')}"
    if count < _LEAST_CELLS or validation["auc"] is None:
        return f"The accuracy cannot be told yet from {cells}."
    low, high = wilson_interval(round(validation["accuracy"] * count), count)
    return (
        f"Accuracy {validation['accuracy']:.1%} ({100 * low:.0f} to {high:.0%}), balanced "
        f"{validation['balanced_accuracy']:.1%}, AUC {validation['auc']:.3f}, on {cells}."
    )
