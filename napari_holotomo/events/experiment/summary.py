"""The tables of samples and results as text for the Compare dock and the report, and as a file."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.statistics.text import HEADINGS, MISSING, number_text, table_row
from napari_holotomo.events.experiment.comparing import Answer, input_paths, population_name
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.writer import saving_table, write_rows

_STATISTICS = {"mean": "Mean", "sd": "SD", "median": "Median", "q1": "25%", "q3": "75%"}


def results_text(answer: Answer) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows of the comparisons. DCscope has no p-value for a share."""
    end = -1 if answer.question.is_share else None
    return list(HEADINGS[:end]), [table_row(each)[:end] for each in answer.comparisons]


def summary_text(table: pd.DataFrame, feature: str | None) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows of `study.table`, with one feature's statistics."""
    statistics = _STATISTICS if feature else {}

    def cells(row: dict[str, Any]) -> list[str]:
        return [
            row["sample"] + (" (nudged)" if row["nudged"] else ""),
            MISSING if pd.isna(row["count"]) else f"{row['count']:,.0f}",
            number_text(row["percent"]),
            *(number_text(row[f"{feature}_{name}"]) for name in statistics),
        ]

    headings = ["Sample", "Events", "% of parent", *statistics.values()]
    return headings, [cells(row) for row in table.to_dict("records")]


def save_gate_table(
    path: PathLike,
    study: Experiment,
    features: Sequence[str],
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> None:
    """A CSV file with a row for each gate and ticked sample: `study.table`, with a `gate`."""
    study.require_ticked()
    inputs = input_paths(study)
    record = provenance("gate-statistics", inputs, gates=[gate.to_json() for gate in study.gates])
    with saving_table(path, record, overwrite=overwrite, inputs=inputs.values()) as draft:
        rows = []
        for gate in [None, *(gate.id for gate in study.gates)]:
            table = study.table(features, gate, progress=progress)
            table.insert(3, "gate", population_name(study, gate))
            rows += table.to_dict("records")
        write_rows(draft, list(rows[0]), rows)
