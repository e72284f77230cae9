"""A threshold's histograms, curves and confusion matrix, saved with their numbers."""

from pathlib import Path

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.thresholds import Assessment, number_text
from napari_holotomo.figures.drawing import (
    Histogram,
    Line,
    Marker,
    Matrix,
    Panel,
    save_figure,
)
from napari_holotomo.io.output import PathLike

TABLES = ("", "histograms", "chosen")
COLOURS = {
    "targets": "#2bab6f",
    "others": "#8d93a1",
    "concentration": "#2fa4e7",
    "yield": "#f28e2b",
}


def percent_text(value: float, interval: tuple[float, float]) -> str:
    """Such as "77.1% (75.2–79.0)"."""
    if np.isnan(value):
        return "none selected"
    return f"{_percent(value)}% ({_percent(interval[0])}–{_percent(interval[1])})"


def save_threshold_figure(
    path: PathLike,
    assessment: Assessment,
    threshold: float,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Write PNG and SVG, and as CSV the whole curve, the histograms and the chosen threshold."""
    events, curve, axis = assessment.events, assessment.curve, assessment.axis
    sort, drawn = curve.at(threshold), curve.table(axis.samples)
    score = events.title_of(assessment.question.score)
    targets, others = axis.percents()
    histograms = [
        Histogram(axis.edges, others, "Others", COLOURS["others"]),
        Histogram(axis.edges, targets, "Targets", COLOURS["targets"]),
    ]
    curves = [
        Line(
            axis.samples,
            100 * drawn[name],
            name.title(),
            COLOURS[name],
            band=(100 * drawn[f"{name}_low"], 100 * drawn[f"{name}_high"]),
        )
        for name in ("concentration", "yield")
    ]
    matrix = Matrix(
        [[sort.true_positives, sort.false_negatives], [sort.false_positives, sort.true_negatives]],
        ("Targets", "Others"),
        ("Selected", "Rejected"),
    )
    limits, marker = (axis.edges[0], axis.edges[-1]), Marker(threshold)
    panels = [
        Panel([*histograms, marker], score, "Share of the class [%]", axis.log, x_range=limits),
        Panel([*curves, marker], f"Threshold on {score}", "%", axis.log, False, limits, (0, 102)),
        Panel([matrix]),
    ]
    edges = np.concatenate([[np.nan], axis.edges, [np.nan]])
    bins = {"above": edges[:-1], "up_to": edges[1:], "targets": axis.targets, "others": axis.others}
    return save_figure(
        path,
        panels,
        dict(zip(TABLES, (curve.table(), bins, curve.table([threshold])), strict=True)),
        title=f"{score} {assessment.sign} {number_text(threshold)}: concentration "
        f"{percent_text(sort.concentration, sort.concentration_interval)}, yield "
        f"{percent_text(sort.yield_, sort.yield_interval)}",
        caption=f"{events.path.name}, judged by {assessment.truth}. {assessment.summary} Targets "
        f"are {100 * curve.starting_share:.3g}% of the starting sample, as {curve.share_source}. "
        "Bands and brackets are 95% confidence intervals.",
        inputs={"measurement": events.path},
        details={
            "score": assessment.question.score,
            "selects": f"score {assessment.sign} threshold",
            "truth": assessment.truth,
            "gates": {role: [g.to_json() for g in line] for role, line in assessment.gates.items()},
            "starting_share": curve.starting_share,
            "share_source": curve.share_source,
            "counted_share": curve.counted_share,
            "left_out": assessment.left_out,
            "chosen": sort,
        },
        overwrite=overwrite,
        progress=progress,
    )


def _percent(value: float) -> str:
    """Nothing but none reads as 0, and nothing but all as 100."""
    gap = 100 * min(value, 1 - value)
    return f"{100 * value:.{1 if gap >= 0.1 or gap <= 0 else min(6, 1 - int(np.log10(gap)))}f}"
