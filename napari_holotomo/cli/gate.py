"""`holotomo gate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import progress_bar
from napari_holotomo.core.errors import HolotomoError


def gate(
    file: options.EventsFile,
    gate_files: Annotated[
        list[Path], Option("--gate", metavar="GATE.poly", help="Gates from DCscope or the dock.")
    ],
    output: Annotated[
        Path, Option("-o", "--output", metavar="OUT", help="An .rtdc, .csv or .fcs file.")
    ],
    names: Annotated[
        list[str] | None,
        Option("--name", metavar="NAME", help="Use only this gate of the file, and its parents."),
    ] = None,
    all_features: Annotated[
        bool, Option("--all-features", help="Also derive slow features, for a large file's table.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Save the events that pass every polygon."""
    import numpy as np

    from napari_holotomo.events.exchange.export import export_events
    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.rtdc.poly import read_population

    gates = read_population(gate_files, names or ())
    with options.opened(file) as events, progress_bar("Gate") as progress:
        check_outputs([output], overwrite=overwrite, inputs=[*events.files, *gate_files])
        for path, one in gates:
            if missing := [name for name in one.features if name not in events]:
                raise HolotomoError(
                    f'{path}: The gate "{one.label}" needs the feature {missing[0]}, which {file} '
                    "does not have. 'holotomo info' lists its features."
                )
        line = [one for _, one in gates]
        kept = events.gates.select(line)
        # Those that no gate has turned away, but that some gate could not judge.
        undecided = [one.contains(events) | ~one.measured(events) for one in line]
        unmeasured = int(np.count_nonzero(np.logical_and.reduce(undecided) & ~kept))
        report = export_events(
            events,
            kept,
            output,
            overwrite=overwrite,
            progress=progress,
            features=events.features if all_features else [f for _, g in gates for f in g.features],
            inputs={f"gate {n}" if n > 1 else "gate": p for n, p in enumerate(gate_files, 1)},
            gates=[one.to_json() for _, one in gates],
            unmeasured=unmeasured,
        )
    print(report)
    if unmeasured:
        print(
            f"{unmeasured:,} events have no value on a gate's axes, and are not saved. "
            f"The gates hold {report.count:,} of the other {len(kept) - unmeasured:,} events."
        )
    if len(gates) > 1:
        print("They pass all of:", ", ".join(f'"{one.label}"' for _, one in gates))
