"""The numbers beside a plot: each gate's count, share and medians."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.gates import Lineage
from napari_holotomo.events.plotting.sources import Source


@dataclass(frozen=True)
class Statistics:
    """A gate's numbers. `medians` are of the plot's features.

    `unmeasured` counts the parent's events without a value on the gate's axes, and `percent` is of
    the parent's other events. `percent_of_all` multiplies the shares of the gate and its ancestors.
    """

    count: int | None = None
    percent: float = np.nan
    percent_of_all: float = np.nan
    medians: tuple[float, ...] = ()
    problem: str = ""  # why there is no count
    unmeasured: int | None = None


def statistics_of(source: Source, line: Lineage, features: Sequence[str]) -> Statistics:
    gates = source.gates
    try:
        gates.check(line)
    except HolotomoError as error:
        return Statistics(medians=(np.nan,) * len(features), problem=str(error))
    shares = [gates.percent(line[:depth]) / 100 for depth in range(len(line) + 1)]
    return Statistics(
        gates.count(line),
        gates.percent(line),
        0.0 if 0 in shares else 100 * float(np.prod(shares)),
        tuple(gates.median(line, f) if f in source.columns else np.nan for f in features),
        unmeasured=gates.count_unmeasured(line),
    )
