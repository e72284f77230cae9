"""Plan a sort: how many cells share a sorting pulse, and what yield is needed."""

import math
from dataclasses import dataclass

from napari_holotomo.core.errors import HolotomoError

_POSITIVE = {
    "cells_per_ml": "concentration",
    "sample_ul_per_s": "sample flow",
    "pulse_ms": "pulse length",
    "wanted_cells": "number of cells wanted",
    "duration_s": "time for the sort",
}


@dataclass(frozen=True)
class SortPlan:
    """The rates and probabilities of a planned sort.

    Cells are assumed to arrive independently. The defaults are those of Herbig et al. (2022).

    Parameters
    ----------
    cells_per_ml
        The concentration in the sample, before the sheath dilutes it.
    sample_ul_per_s
        The sample's flow rate in µL/s.
    sheath_ul_per_s
        The sheath's flow rate in µL/s. It may be 0.
    pulse_ms
        The length of one sorting pulse in ms.
    target_share
        The fraction of the cells that are targets: above 0, and at most 1.
    aggregate_loss
        The fraction of the targets that are lost in aggregates: at least 0, and below 1.
    wanted_cells
        The number of targets to collect.
    duration_s
        The time for the sort in seconds.

    Raises
    ------
    HolotomoError
        If a fraction lies outside its range, or another value is not a positive number.

    Examples
    --------
    >>> ht.SortPlan(cells_per_ml=20e6).cells_per_s
    200.0
    """

    cells_per_ml: float = 20e6
    sample_ul_per_s: float = 0.01
    sheath_ul_per_s: float = 0.03
    pulse_ms: float = 2.0
    target_share: float = 0.5
    aggregate_loss: float = 0.25
    wanted_cells: float = 100_000
    duration_s: float = 3600.0

    def __post_init__(self) -> None:
        for name, what in _POSITIVE.items():
            if not 1e-15 < getattr(self, name) < 1e15:
                raise HolotomoError(f"The {what} must be a plausible number above zero.")
        if not 0 <= self.sheath_ul_per_s < 1e15:
            raise HolotomoError("The sheath flow must be zero or more.")
        if not 1e-15 < self.target_share <= 1:
            raise HolotomoError("The targets' share must be above 0%, and at most 100%.")
        if not 0 <= self.aggregate_loss < 1:
            raise HolotomoError("The loss to aggregates must be at least 0%, and below 100%.")

    @property
    def cells_per_s(self) -> float:
        """The rate at which cells pass the camera."""
        return self.cells_per_ml * self.sample_ul_per_s / 1000

    @property
    def pulse_volume_nl(self) -> float:
        """The volume of sample and sheath that flows during one pulse, in nL."""
        return (self.sample_ul_per_s + self.sheath_ul_per_s) * self.pulse_ms

    @property
    def cells_per_pulse(self) -> float:
        """The mean number of cells in a pulse's volume.

        The sheath flow has no effect, because it adds volume as fast as it dilutes.
        """
        return self.cells_per_s * self.pulse_ms / 1000

    def chance_of(self, cells: int) -> float:
        """The probability that a pulse's volume holds exactly this many cells."""
        mean = self.cells_per_pulse
        return math.exp(cells * math.log(mean) - mean - math.lgamma(cells + 1))

    @property
    def p_multiple(self) -> float:
        """The probability that a pulse's volume holds two cells or more."""
        return max(0.0, self.p_company - self.chance_of(1))

    @property
    def p_company(self) -> float:
        """The probability that a pulse for one cell also takes at least one other."""
        return -math.expm1(-self.cells_per_pulse)

    @property
    def targets_per_s(self) -> float:
        """The rate of targets that arrive as single cells, and so can be sorted."""
        return self.cells_per_s * self.target_share * (1 - self.aggregate_loss)

    @property
    def most_cells(self) -> float:
        """The number of targets that a yield of 100% would collect in the time."""
        return self.targets_per_s * self.duration_s

    @property
    def min_yield(self) -> float:
        """The yield that is needed, as a fraction. Above 1, the plan cannot be met."""
        return self.wanted_cells / self.most_cells

    @property
    def feasible(self) -> bool:
        """Whether enough targets arrive in the time."""
        return self.min_yield <= 1 + 1e-12

    @property
    def sample_ul(self) -> float:
        """The volume of sample that the sort uses, in µL."""
        return self.sample_ul_per_s * self.duration_s

    def results(self) -> dict[str, float | bool]:
        """Return all derived figures by name."""
        names = (
            *("p_multiple", "p_company", "cells_per_pulse", "pulse_volume_nl", "cells_per_s"),
            *("targets_per_s", "min_yield", "feasible", "most_cells", "sample_ul"),
        )
        return {name: getattr(self, name) for name in names}
