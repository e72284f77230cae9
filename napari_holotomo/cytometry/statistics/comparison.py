"""The effect of a condition against a reference, with its interval and p-values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.statistics.groups import Group
from napari_holotomo.cytometry.statistics.mixed_model import mixed_model_p_value
from napari_holotomo.cytometry.statistics.replicate_tests import estimate_effect, holm

Groups = Mapping[tuple[Any, Any], Group]  # by condition and replicate


@dataclass(frozen=True)
class Comparison:
    """One condition against the reference. A number that the data cannot give is NaN.

    Attributes
    ----------
    condition, reference
        The two conditions.
    effect : float
        The mean over the replicates' means, the condition's less the reference's. In a partly
        paired design, the complete pairs weigh more.
    interval : tuple of float
        The effect's 95% confidence interval. It is not corrected for several comparisons.
    p_value : float
        From the default test, with the replicate as the unit. Where several comparisons are made,
        it is corrected for them by Holm's method.
    p_value_uncorrected : float
        The same before that correction.
    p_value_lmm : float
        From DCscope's linear mixed model, not corrected. With few replicates it is too small.
    test : str
        The default test's name, or "" if no test is possible.
    degrees_of_freedom : float
        The default test's.
    replicates : tuple of int
        How many replicates have values in the reference, and in the condition.
    comparisons : int
        How many comparisons `p_value` is corrected for.
    note : str
        Why no test is possible, and what was left out. It may be empty.
    """

    condition: Any
    reference: Any
    effect: float
    interval: tuple[float, float]
    p_value: float
    p_value_uncorrected: float
    p_value_lmm: float
    test: str
    degrees_of_freedom: float
    replicates: tuple[int, int]
    comparisons: int = 1
    note: str = ""


def compare_conditions(
    values: ArrayLike,
    condition: ArrayLike,
    replicate: ArrayLike,
    reference: Any,
    *,
    treatment: Any = None,
    reservoir: ArrayLike | None = None,
) -> Comparison:
    """Compare a condition with the reference, with the replicate as the unit.

    A replicate that is in both conditions is a pair. The test is a paired t-test of the
    replicates' means, Welch's test if there are no pairs, or a mix of the two.

    Parameters
    ----------
    values
        A feature's value for each cell. NaN and infinity are left out. For a gate's share, give
        booleans: whether each cell of the parent is in the gate.
    condition, replicate
        Each cell's condition and replicate, as names or numbers.
    reference
        The condition to compare with, such as "control".
    treatment
        The condition to report, if there are several others. `p_value` is corrected for all.
    reservoir
        Whether each cell was measured in the reservoir. If given, each replicate's value is its
        median in the channel less that in the reservoir, as in DCscope.

    Returns
    -------
    Comparison
        `effect`, `interval`, `p_value` and `p_value_lmm`. With one replicate no test is possible:
        the interval and p-values are NaN, and `note` says so.

    Raises
    ------
    HolotomoError
        If the arrays differ in length, a name is missing, or the conditions are not as named.

    Examples
    --------
    >>> result = ht.compare_conditions(
    ...     [10, 12, 20, 23, 30, 34], ["control", "drug"] * 3, [1, 1, 2, 2, 3, 3], "control"
    ... )
    >>> result.effect, round(result.p_value, 3)
    (3.0, 0.035)
    """
    values = np.ma.asarray(values)
    is_share = values.dtype == bool
    cells = np.ma.filled(values.astype(float), np.nan)
    labels = [np.asarray(each) for each in (condition, replicate)]
    in_reservoir = np.zeros(cells.shape, bool) if reservoir is None else np.asarray(reservoir, bool)
    if cells.ndim != 1 or any(each.shape != cells.shape for each in (*labels, in_reservoir)):
        raise HolotomoError("Give one value, one condition and one replicate for each cell.")
    groups = {}
    for key, rows in _rows_by_group(*labels).items():
        if reservoir is None:
            groups[key] = Group.of(cells[rows])
        else:
            resting = in_reservoir[rows]
            groups[key] = Group.less_reservoir(cells[rows[~resting]], cells[rows[resting]])
    return chosen(compare_groups(groups, reference, mixed_model=not is_share), treatment)


def compare_groups(groups: Groups, reference: Any, *, mixed_model: bool = True) -> list[Comparison]:
    """Compare every other condition with the reference."""
    conditions = list(dict.fromkeys(condition for condition, _ in groups))
    if reference not in conditions:
        raise HolotomoError(f'There is no condition "{reference}". {_choices(conditions)}')
    if len(conditions) < 2:
        raise HolotomoError(f'There is no other condition to compare with "{reference}".')
    others = (condition for condition in conditions if condition != reference)
    return corrected([_compare(groups, reference, other, mixed_model) for other in others])


def corrected(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Correct each `p_value` for all of these comparisons."""
    p_values = holm([each.p_value_uncorrected for each in comparisons])
    count = max(1, int(np.isfinite(p_values).sum()))
    return [
        replace(each, p_value=float(p_value), comparisons=count)
        for each, p_value in zip(comparisons, p_values, strict=True)
    ]


def chosen(comparisons: Sequence[Comparison], condition: Any) -> Comparison:
    """The comparison of `condition`, which may be None if there is only one."""
    by_condition = {each.condition: each for each in comparisons}
    if condition is None and len(comparisons) == 1:
        return comparisons[0]
    if condition not in by_condition:
        raise HolotomoError(f"Name the condition to compare. {_choices(by_condition)}")
    return by_condition[condition]


def _choices(conditions: Iterable[Any]) -> str:
    return "Choose from: " + ", ".join(f'"{name}"' for name in conditions) + "."


def _rows_by_group(conditions: np.ndarray, replicates: np.ndarray) -> dict[Any, np.ndarray]:
    import pandas as pd  # slow to load

    (first, condition_names), (second, replicate_names) = map(_numbered, (conditions, replicates))
    keys = first * len(replicate_names) + second
    return {
        (condition_names[first[rows[0]]], replicate_names[second[rows[0]]]): rows
        for rows in pd.Series(keys).groupby(keys, sort=False).indices.values()
    }


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """A number for each label, and the label of each number."""
    import pandas as pd

    if pd.isna(labels).any():
        raise HolotomoError("Some cells have no condition or no replicate.")
    # Cells come sample by sample, so only the first label of each run has to be looked up.
    is_new = np.ones(len(labels), bool)
    is_new[1:] = labels[1:] != labels[:-1]
    numbers, names = pd.factorize(labels[is_new].astype(object))
    return numbers[np.cumsum(is_new) - 1], list(names)


def _compare(groups: Groups, reference: Any, condition: Any, mixed_model: bool) -> Comparison:
    names = (reference, condition)
    replicates = dict.fromkeys(replicate for name, replicate in groups if name in names)
    table = [[groups.get((name, replicate), Group()) for name in names] for replicate in replicates]
    counts = np.array([[group.count for group in row] for row in table])
    means = np.array([[group.mean for group in row] for row in table])
    sizes = (counts > 0).sum(axis=0).tolist()
    estimate = estimate_effect(means)
    p_value_lmm = np.nan
    if mixed_model and min(sizes) > 1:
        squares = sum(group.squares for row in table for group in row)
        p_value_lmm = mixed_model_p_value(counts, means, squares)
    notes = []
    if min(sizes) < 2:
        has = "only one replicate" if min(sizes) else "no values"
        short = " and ".join(
            f'"{n}"' for n, size in zip(names, sizes, strict=True) if size == min(sizes)
        )
        notes.append(f"No test is possible with {has} of {short}.")
    elif not estimate.test:
        notes.append("No test is possible, because all replicates give exactly the same result.")
    if empty := [
        f"{r} ({c})" for (c, r), group in groups.items() if c in names and not group.count
    ]:
        notes.append(f"Left out, with no values: {', '.join(empty)}.")
    return Comparison(
        condition,
        reference,
        estimate.effect,
        estimate.interval,
        estimate.p_value,
        estimate.p_value,
        p_value_lmm,
        estimate.test,
        estimate.degrees_of_freedom,
        (sizes[0], sizes[1]),
        note=" ".join(notes),
    )
