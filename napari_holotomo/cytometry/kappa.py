"""How well people agree on classes, beyond chance."""

import numpy as np

from napari_holotomo.cytometry.intervals import wilson_interval


def kappa(answers: np.ndarray, classes: int) -> tuple[float, float, float]:
    """Kappa and its 95% interval: Cohen's for two people, and Fleiss's for more.

    `answers` has a class index for each person and event, negative where there is none. Events
    with fewer than two answers are left out. All is NaN if fewer than two classes were used.
    """
    answers = answers[:, (answers >= 0).sum(axis=0) >= 2]
    if len(np.unique(answers[answers >= 0])) < 2:
        return np.nan, np.nan, np.nan
    agreed, chance = (_cohen if len(answers) == 2 else _fleiss)(answers, classes)
    count, observed, expected = len(agreed), agreed.mean(), chance.mean()
    value = (observed - expected) / (1 - expected)
    # This variance is that of Fleiss, Cohen and Everitt (1969). It is zero when all agree, so it
    # only sets the sample size of a Wilson interval for the observed agreement.
    spread = np.var(agreed - 2 * (1 - value) * chance)
    size = count * observed * (1 - observed) / spread if spread > 1e-12 and observed else count
    low, high = (np.array(wilson_interval(observed * size, size)) - expected) / (1 - expected)
    return float(value), float(np.clip(low, -1, value)), float(np.clip(high, value, 1))


def _cohen(answers: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each event, whether the two agree, and its part in the agreement by chance."""
    first, second = answers
    shares = [np.bincount(each, minlength=classes) / len(each) for each in answers]
    return (first == second).astype(float), (shares[1][first] + shares[0][second]) / 2


def _fleiss(answers: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """As `_cohen`. Events may differ in their number of answers (Gwet 2014)."""
    votes = np.stack([(answers == index).sum(axis=0) for index in range(classes)], axis=1)
    people = votes.sum(axis=1)
    shares = votes / people[:, None]
    return (votes * (votes - 1)).sum(axis=1) / (people * (people - 1)), shares @ shares.mean(axis=0)
