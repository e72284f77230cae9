"""Tell the columns of a user's table that may hold the answer from those that were measured."""

from collections.abc import Mapping

import numpy as np

from napari_holotomo.io.tables.text import words

_ANSWER_WORDS = {
    *("label", "labels", "class", "classes", "category", "type", "celltype", "target", "truth"),
    *("annotation", "cluster", "population", "pred", "predicted", "prediction", "prob", "proba"),
    *("probability", "logit", "confidence", "score"),
}
_MOST_CODES, _MOST_ODD_CODES = 60, 10  # odd ones, such as 10, 20 and 30, do not start at 0 or 1


def answer_columns(columns: Mapping[str, np.ndarray]) -> set[str]:
    """Those with class numbers or a model's output, and row numbers, as tables are often sorted."""
    return {
        name
        for name, values in columns.items()
        if words(name) & _ANSWER_WORDS or _are_codes(values[np.isfinite(values)])
    }


def _are_codes(values: np.ndarray) -> bool:
    if not len(values) or (2 * values != np.round(2 * values)).any():  # 0.5 may mean unsure
        return False
    distinct = np.unique(values)
    if len(distinct) == len(values):
        is_counter = np.ptp(distinct) < 2 * len(distinct) or (distinct == values).all()
        return bool(is_counter) and len(values) > _MOST_ODD_CODES
    most = _MOST_CODES if distinct[0] <= 1 else _MOST_ODD_CODES
    return len(distinct) <= min(most, len(values) / 2)
