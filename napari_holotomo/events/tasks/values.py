"""The rows and labels that a script gives, checked and turned into numbers."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.tasks.classes import ClassTable
from napari_holotomo.events.tasks.steps import NONE, UNSURE, Label


def rows_of(events: ArrayLike, count: int) -> np.ndarray:
    rows = np.atleast_1d(events)
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.size and (rows.dtype.kind not in "iu" or rows.ndim != 1):
        raise HolotomoError("Give the events as whole numbers, or as one True or False each.")
    if (outside := rows[(rows < 0) | (rows >= count)]).size:
        raise HolotomoError(
            f"There is no event {outside[0]}: they are numbered from 0 to {count - 1}."
        )
    return rows.astype(np.int64)


def indices_of(value: Any, count: int, table: ClassTable) -> np.ndarray:
    """A class index, NONE or UNSURE for each of `count` events."""
    if isinstance(value, str | int):  # one key's label, for which NumPy is slow
        return np.full(count, _index_of(value, table), np.int8)
    # As objects, or NumPy would turn Label.UNSURE into the index 2.
    given = np.asarray(value, dtype=None if hasattr(value, "dtype") else object)
    if given.shape not in ((), (1,), (count,)):
        raise _not_a_label(table)
    if given.dtype == object:
        items = [(type(each), each) for each in given.flat]
        try:
            known = {item: _index_of(item[1], table) for item in set(items)}
        except TypeError:
            raise _not_a_label(table) from None
        indices = np.array([known[item] for item in items], np.int8)
    else:
        distinct, places = np.unique(given, return_inverse=True)
        # A plain 2 or -1 could be another program's class number. Only our own int8 arrays, such
        # as `codes` and `indices`, say "unsure" or "none" with a number.
        own: dict[int, int] = {}
        if given.dtype == np.int8:
            own = {NONE: NONE, UNSURE: UNSURE} | ({Label.UNSURE: UNSURE} if table.is_yes_no else {})
        found = [own[each] if each in own else _index_of(each, table) for each in distinct.tolist()]
        indices = np.array(found, np.int8)[places.ravel()]
    return np.broadcast_to(indices, count)


def _index_of(value: Any, table: ClassTable) -> int:
    if value is None or value is Label.NONE or (isinstance(value, Real) and value != value):
        return NONE
    if value is Label.UNSURE:
        return UNSURE
    if isinstance(value, bool | np.bool_ | Label):
        return table.index("yes" if value else "no")
    if isinstance(value, str):
        return table.index(value)
    if isinstance(value, Real) and value in range(len(table.names)):
        return int(float(value))
    raise _not_a_label(table)


def _not_a_label(table: ClassTable) -> HolotomoError:
    classes = "True, False" if table.is_yes_no else "a class's name or index"
    return HolotomoError(f"A label is {classes}, None or Label.UNSURE: one, or one an event.")
