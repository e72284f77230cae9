"""Tables of an experiment: a row for each sample, or for each event of all samples."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.experiment.sample import Sample

if TYPE_CHECKING:
    import pandas as pd

DESIGN = ("sample", "condition", "replicate")
STATISTICS = ("n", "mean", "sd", "median", "q1", "q3")


def sample_table(
    samples: Sequence[Sample],
    features: Sequence[str],
    gate: str | None,
    progress: Progress = no_progress,
) -> "pd.DataFrame":
    import pandas as pd  # slow to load

    rows = []
    for done, sample in enumerate(samples):
        progress(done, len(samples))
        row, reasons = design_of(sample), [sample.lacks((), gate)]
        if not reasons[0]:
            nudged = sample.nudged & {each.id for each in sample.gates.lineage(gate)}
            row |= {"count": sample.count(gate), "percent": sample.percent(gate)}
            row["nudged"] = bool(nudged)
            for feature in features:
                reasons.append(sample.lacks([feature]))
                if not reasons[-1]:
                    found = _statistics(sample.values(feature, gate))
                    row |= {f"{feature}_{name}": value for name, value in found.items()}
        rows.append({"nudged": False} | row | {"note": " ".join(dict.fromkeys(reasons)).strip()})
    _refuse_mistyped(samples, features)
    numbers = [f"{feature}_{name}" for feature in features for name in STATISTICS]
    return pd.DataFrame(rows, columns=[*DESIGN, "count", "percent", *numbers, "nudged", "note"])


def event_table(
    samples: Sequence[Sample], features: Sequence[str], gate: str | None
) -> "pd.DataFrame":
    import pandas as pd

    groups = zip(samples, event_columns(samples, features, gate), strict=True)
    tables = (pd.DataFrame(design_of(sample) | columns) for sample, columns in groups)
    return pd.concat(tables, ignore_index=True)


def event_columns(
    samples: Sequence[Sample],
    features: Sequence[str],
    gate: str | None,
    progress: Progress = no_progress,
) -> Iterator[dict[str, np.ndarray]]:
    """`event` and the features of each sample. One that only some have is NaN in the others."""
    for name in {*DESIGN, "event"}.intersection(features):
        raise HolotomoError(f"The table has its own column “{name}”. Leave that feature out.")
    for feature in features:
        if samples and all(sample.lacks([feature]) for sample in samples):
            raise HolotomoError(f"{samples[0].name}: {samples[0].lacks([feature])}")
    for done, sample in enumerate(samples):
        progress(done, len(samples))
        rows = np.flatnonzero(sample.mask(gate))
        empty = np.full(len(rows), np.nan)
        columns = {f: empty if sample.lacks([f]) else sample.columns[f][rows] for f in features}
        yield {"event": rows} | columns


def design_of(sample: Sample) -> dict[str, Any]:
    return dict(zip(DESIGN, (sample.name, sample.condition, sample.replicate), strict=True))


def _refuse_mistyped(samples: Sequence[Sample], features: Sequence[str]) -> None:
    """A modulus, a score or a formula may still come, so the table says what those lack."""
    known = list({name: None for sample in samples for name in (*sample.titles, *sample.formulas)})
    for name in features if known else ():
        expected = name in known or name == "emodulus" or name.startswith("ml_score_")
        if not expected and all(sample.lacks([name]) for sample in samples):
            near = ", ".join(get_close_matches(name, known, 3) or known[:8])
            raise HolotomoError(f"No ticked sample has a feature “{name}”. Try {near}.")


def _statistics(values: np.ndarray) -> dict[str, float]:
    values = values[np.isfinite(values)].astype(float)
    if not len(values):
        return {"n": 0}
    q1, median, q3 = np.percentile(np.sort(values), [25, 50, 75])  # faster with the sort
    sd = values.std(ddof=1) if len(values) > 1 else np.nan
    return dict(zip(STATISTICS, (len(values), values.mean(), sd, median, q1, q3), strict=True))
