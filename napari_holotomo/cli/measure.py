"""`holotomo measure`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import print_fields, progress_bar
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics
from napari_holotomo.core.units import parse_length_um
from napari_holotomo.core.wording import counted


@options.with_optics
def measure(
    files: Annotated[
        list[Path], Argument(metavar="VOLUME", help="Tomograms: TIFF, HDF5, TCF, MRC or MATLAB.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="CELLS.csv", help="A row a cell.")],
    optics: Optics = options.NO_OPTICS,
    slice_spacing: Annotated[
        str | None, Option(metavar="0.2um", help="The distance between slices.")
    ] = None,
    microscope: options.Microscope = None,
    alpha: options.Alpha = str(DEFAULT_ALPHA_ML_PER_G),
    overwrite: options.Overwrite = False,
) -> None:
    """Measure each cell in refractive-index volumes, also those of other instruments."""
    from napari_holotomo.workflows.volumes import measure_volumes

    spacing_um = parse_length_um(slice_spacing, "slice spacing") if slice_spacing else None
    with progress_bar("Measuring") as progress:
        rows = measure_volumes(
            files,
            output,
            optics,
            slice_spacing_um=spacing_um,
            microscope=options.saved_optics(microscope),
            alpha_ml_per_g=options.parse_alpha(alpha),
            overwrite=overwrite,
            progress=progress,
        )
    counts = Counter(row["status"] for row in rows)
    statuses = ", ".join(f"{status}: {count:,}" for status, count in counts.most_common())
    cells = counted(sum("cell" in row for row in rows), "cell")
    print_fields({"Found": f"{cells} ({statuses})", "Saved": str(output)})
