"""`holotomo threshold`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import print_fields
from napari_holotomo.core.errors import about
from napari_holotomo.core.wording import counted


def threshold(
    table: Annotated[Path, Argument(metavar="TABLE.csv", help="A row for each event.")],
    score: Annotated[str, Option(metavar="COLUMN", help="Higher scores are selected.")],
    truth: Annotated[str, Option(metavar="COLUMN", help="1 or 0, or a class's name.")],
    output: Annotated[Path, Option("-o", "--output", metavar="CURVE.csv", help="The curve.")],
    min_yield: Annotated[
        str | None, Option(metavar="0.4", help="Print the purest sort with this yield.")
    ] = None,
    min_concentration: Annotated[
        str | None, Option(metavar="0.8", help="Print the best yield at this concentration.")
    ] = None,
    share: Annotated[
        str | None, Option(metavar="0.05", help="The targets' share of the starting sample.")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="A class to sort for, such as no. It can be repeated."),
    ] = None,
    low: Annotated[bool, Option("--low", help="Select score < threshold instead.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Concentration and yield against the threshold, selecting score > threshold."""
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.tables.writer import table_outputs
    from napari_holotomo.workflows.curves import read_curve, save_curve

    typed = {"--min-yield": min_yield, "--min-concentration": min_concentration, "--share": share}
    least_yield, least_concentration, starting_share = (
        None if text is None else options.parse_fraction(text, name) for name, text in typed.items()
    )
    check_outputs(table_outputs(output), overwrite=overwrite, inputs=[table])
    curve, trained = read_curve(table, score, truth, starting_share, target or (), low)
    sorts = {}
    with about(table):
        if least_yield is not None:
            goal = f"Purest sort with a yield of at least {100 * least_yield:g}%"
            sorts[goal] = curve.purest(least_yield)
        if least_concentration is not None:
            goal = f"Best yield at a concentration of at least {100 * least_concentration:g}%"
            sorts[goal] = curve.best_yield(least_concentration)
    details = {"score": score, "truth": truth, "sorts": sorts, "trained_on": trained}
    details |= {"target_classes": target, "low": low}
    save_curve(output, curve, table, overwrite=overwrite, **details)
    left_out = f"{curve.unlabelled:,} unlabelled"
    if trained:
        left_out += f" and {trained:,} that the model trained on"
    print(
        f"{output}: {counted(len(curve.threshold), 'row')}, from "
        f"{counted(curve.targets, 'target')} and {counted(curve.others, 'other')}; "
        f"{left_out} left out. Targets are {100 * curve.starting_share:.3g}% "
        f"of the starting sample, as {'counted' if share is None else 'given'}."
    )
    if target and not low and curve.auc < 0.5:
        print("The targets mostly have low scores. Add --low to select those.")
    for goal, sort in sorts.items():
        everything = " (every event is selected)" if math.isinf(sort.threshold) else ""
        print(f"{goal}:")
        print_fields(
            {
                "  threshold": f"{sort.threshold!r}{everything}",
                "  concentration": _estimate(sort.concentration, sort.concentration_interval),
                "  yield": _estimate(sort.yield_, sort.yield_interval),
            }
        )


def _estimate(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.4f} (95% interval {interval[0]:.4f} to {interval[1]:.4f})"
