"""`holotomo threshold`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.errors import HolotomoError, about


def threshold(
    table: Annotated[Path, Argument(metavar="TABLE.csv", help="A row for each event.")],
    score: Annotated[str, Option(metavar="COLUMN", help="Higher scores are selected.")],
    truth: Annotated[str, Option(metavar="COLUMN", help="1 for a target, 0, or empty.")],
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
    overwrite: options.Overwrite = False,
) -> None:
    """Concentration and yield against the threshold, selecting score > threshold."""
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.tables import sidecar
    from napari_holotomo.workflows.curves import read_curve, save_curve

    least_yield = _fraction(min_yield, "--min-yield")
    least_concentration = _fraction(min_concentration, "--min-concentration")
    starting_share = _fraction(share, "--share")
    check_outputs([output, sidecar(output)], overwrite=overwrite, inputs=[table])
    curve, sorts = read_curve(table, score, truth, starting_share), {}
    with about(table):
        if least_yield is not None:
            goal = f"Purest sort with a yield of at least {100 * least_yield:g}%"
            sorts[goal] = curve.purest(least_yield)
        if least_concentration is not None:
            goal = f"Best yield at a concentration of at least {100 * least_concentration:g}%"
            sorts[goal] = curve.best_yield(least_concentration)
    save_curve(output, curve, table, overwrite=overwrite, score=score, truth=truth, sorts=sorts)
    print(
        f"{output}: {options.counted(len(curve.threshold), 'row')}, from "
        f"{options.counted(curve.targets, 'target')} and {options.counted(curve.others, 'other')}; "
        f"{curve.unlabelled:,} unlabelled left out. Targets are {100 * curve.starting_share:.3g}% "
        f"of the starting sample, as {'counted' if share is None else 'given'}."
    )
    for goal, sort in sorts.items():
        everything = " (every event is selected)" if math.isinf(sort.threshold) else ""
        print(f"{goal}:")
        options.print_fields(
            {
                "  threshold": f"{sort.threshold!r}{everything}",
                "  concentration": _estimate(sort.concentration, sort.concentration_interval),
                "  yield": _estimate(sort.yield_, sort.yield_interval),
            }
        )


def _estimate(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.4f} (95% interval {interval[0]:.4f} to {interval[1]:.4f})"


def _fraction(text: str | None, option: str) -> float | None:
    """Such as 0.4, "0,4" or 40%. A bare 40 is refused."""
    if text is None:
        return None
    number = text.strip().replace(",", ".")
    try:
        value = float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise HolotomoError(
            f'{option} is a fraction from 0 to 1, not "{text}". Type it as 0.4, or as 40%.'
        )
    return value
