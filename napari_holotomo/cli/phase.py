"""`holotomo phase`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import (
    counted,
    fallback_text,
    note_unused_can,
    optics_text,
    progress_bar,
)
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics

if TYPE_CHECKING:
    from napari_holotomo.io.recordings.recording import Recording


@options.with_optics
def phase(
    files: options.RecordingFiles,
    output: Annotated[Path, Option("-o", "--output", metavar="OUT.ome.tif", help="The maps.")],
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    reference: options.Reference = None,
    method: options.Method = None,
    model: options.Model = None,
    cells: Annotated[
        Path | None,
        Option(metavar="OUT.csv", help="Also save each cell's area, mean phase and dry mass."),
    ] = None,
    alpha: options.Alpha = str(DEFAULT_ALPHA_ML_PER_G),
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Turn holograms into phase maps. Without optics, they are in pixels."""
    with about(files[0]):
        alpha_ml_per_g = options.parse_alpha(alpha)

    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import input_files
    from napari_holotomo.io.recordings.recording import open_recording
    from napari_holotomo.workflows.kinds.files import refuse_volume
    from napari_holotomo.workflows.phase import PhaseSource
    from napari_holotomo.workflows.phase_saving import phase_outputs, save_phase

    refuse_volume(files[0])
    with open_recording(files) as recording, progress_bar("Phase") as progress:
        inputs = recording.files + input_files({"reference": reference, "model": model})
        check_outputs(phase_outputs(output, cells), overwrite=overwrite, inputs=inputs)
        optics = recording.optics_with(optics, options.saved_optics(microscope))
        chosen = options.phase_method(method, model)
        try:
            source = PhaseSource(recording, optics, reference, device=device, **chosen)
        except HolotomoError:
            _explain_in_line(recording)
            raise
        count = save_phase(
            output,
            source,
            cells=cells,
            alpha_ml_per_g=alpha_ml_per_g,
            overwrite=overwrite,
            progress=progress,
        )
    height, width = source.map_shape
    maps = f"{counted(len(source), 'phase map')} of {width} × {height} px"
    print(f"{output}: {maps} ({optics_text(source.optics)})")
    note_unused_can(recording, chosen["method"])
    if source.reconstructor and source.reconstructor.model:
        with open_recording(output) as saved:
            print(fallback_text(saved.provenance["settings"]["classical_frames"]))
    if cells:
        missing = source.optics.missing("wavelength_nm", "pixel_size_um")
        lacking = f"; dry mass needs the {' and the '.join(missing)}" if missing else ""
        print(f"{cells}: {counted(count, 'cell')}{lacking}")


def _explain_in_line(recording: "Recording") -> None:
    from napari_holotomo.workflows.kinds.frames import IN_LINE, kind_of

    if kind_of(recording) == IN_LINE:
        raise HolotomoError(
            f"{recording.path}: It has no fringes from a tilted beam, so it is not an off-axis "
            "hologram. If it is an in-line one, with rings around each cell, 'holotomo sections' "
            "gives its amplitude and phase. If it is off-axis, use the raw camera frames, neither "
            "binned nor resized."
        ) from None
