"""The numbers of the ticked samples, as arrays and as tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.experiment.parts.members import Members
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.io.output import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from napari_holotomo.events.exchange.output import Report


class Numbers(Members):
    def lacking(self, features: Iterable[str] = (), gate: str | None = None) -> dict[Sample, str]:
        """Why each ticked sample that `values` or `counts` leaves out cannot give these."""
        features = list(features)
        return {sample: why for sample in self.ticked if (why := sample.lacks(features, gate))}

    def values(self, feature: str, gate: str | None = None) -> dict[Sample, np.ndarray]:
        """A feature's values in a gate, for each ticked sample that has them. See `lacking`."""
        return {s: s.values(feature, gate) for s in self.ticked if not s.lacks([feature], gate)}

    def counts(self, gate: str | None = None) -> dict[Sample, int]:
        """The number of events in a gate, for each ticked sample that has its features."""
        usable = (sample for sample in self.ticked if not sample.lacks((), gate))
        return {sample: sample.gates.count(sample.gates.lineage(gate)) for sample in usable}

    def table(
        self,
        features: str | Sequence[str] = (),
        gate: str | None = None,
        *,
        progress: Progress = no_progress,
    ) -> "pd.DataFrame":
        """Make a table with a row for each ticked sample.

        Parameters
        ----------
        features : sequence of str
            The features to summarise.
        gate : str, optional
            The id of a shared gate. The default is all events.
        progress : callable
            Called as `progress(done, total)`.

        Returns
        -------
        pandas.DataFrame
            The columns are `sample`, `condition`, `replicate`, `count` and `percent` (of the
            parent gate). Each feature adds `FEATURE_n` (the events with a value), `_mean`, `_sd`,
            `_median`, `_q1` and `_q3`. `nudged` says whether the sample has its own version of
            the gate or of a parent. Where a sample lacks something, its numbers are NaN and
            `note` says why.
        """
        from napari_holotomo.events.experiment.tables import sample_table

        return sample_table(self.ticked, _listed(features), gate, progress)

    def event_table(self, features: str | Sequence[str], gate: str | None = None) -> "pd.DataFrame":
        """Make a table with a row for each event of the ticked samples.

        Parameters
        ----------
        features : sequence of str
            The features to include. One that a sample lacks is NaN there.
        gate : str, optional
            The id of a shared gate. The default is all events.

        Returns
        -------
        pandas.DataFrame
            The columns are `sample`, `condition`, `replicate`, `event` and the features.

        Raises
        ------
        HolotomoError
            If a ticked sample cannot be read or gated, or if no sample has a feature.
        """
        from napari_holotomo.events.experiment.tables import event_table

        return event_table(self.require_ticked(), _listed(features), gate)

    def export_table(
        self,
        path: PathLike,
        features: str | Sequence[str],
        gate: str | None = None,
        *,
        overwrite: bool = False,
        progress: Progress = no_progress,
    ) -> "Report":
        """Save `event_table(features, gate)` as a .csv file, one sample at a time."""
        from napari_holotomo.events.experiment.exporting import export_event_table

        samples = self.require_ticked()
        return export_event_table(samples, Path(path), _listed(features), gate, overwrite, progress)


def _listed(features: str | Sequence[str]) -> list[str]:
    """Each name once, as a table has one column for it."""
    return [features] if isinstance(features, str) else list(dict.fromkeys(features))
