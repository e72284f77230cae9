"""`holotomo phase`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import (
    fallback_text,
    note,
    note_unused_can,
    optics_text,
    progress_bar,
)
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics
from napari_holotomo.core.units import parse_focus_um
from napari_holotomo.core.wording import counted

if TYPE_CHECKING:
    from napari_holotomo.io.recordings.recording import Recording
    from napari_holotomo.workflows.phase import PhaseSource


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
    outlines: Annotated[
        Path | None,
        Option(metavar="FILE", help="Measure these masks: TIFF, PNG, .npy, or a folder of them."),
    ] = None,
    sideband: Annotated[
        str, Option(metavar="auto|other", help="other: if the cells come out as pits.")
    ] = "auto",
    focus: Annotated[
        str, Option(metavar="auto|1.6mm", help="Refocus all frames by this distance.")
    ] = "auto",
    alpha: options.Alpha = str(DEFAULT_ALPHA_ML_PER_G),
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Turn holograms into phase maps. Without optics, they are in pixels."""
    with about(files[0]):
        alpha_ml_per_g = options.parse_alpha(alpha)
        focus_um = None if focus.strip().lower() == "auto" else parse_focus_um(focus)
        if (sideband := sideband.strip().lower()) not in ("auto", "other"):
            raise HolotomoError(f'--sideband is "auto" or "other", not "{sideband}".')
        if outlines and not cells:
            raise HolotomoError("--outlines are for the table of cells. Add --cells OUT.csv.")

    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import input_files
    from napari_holotomo.io.recordings.recording import open_recording
    from napari_holotomo.workflows.kinds.files import refuse_volume
    from napari_holotomo.workflows.outlines import chosen_outlines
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
        with about(recording.path):
            _check_choices(source, sideband, focus_um)
        if sideband == "other":
            twin = source.reconstructor.sideband.twin()
            chosen["sideband"] = twin.fy, twin.fx
            source = PhaseSource(recording, optics, reference, device=device, **chosen)
        source = source.refocused(focus_um)
        with chosen_outlines(outlines, source) if cells else nullcontext() as masks:
            count = save_phase(
                output,
                source,
                cells=cells,
                outlines=masks,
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
    record = {} if masks is None else masks.record
    if corrected := record.get("corrected_frames"):
        note(f"The outlines corrected in napari are used in {counted(len(corrected), 'frame')}.")
    if record.get("masks") == 1 < len(source):
        note(f"The one mask is used for all {len(source):,} frames.")


def _check_choices(source: "PhaseSource", sideband: str, focus_um: float | None) -> None:
    if source.reconstructor is None:
        if sideband != "auto" or focus_um is not None:
            raise HolotomoError("It holds phase maps. --sideband and --focus are for holograms.")
    elif focus_um and source.reconstructor.focus_unit != "µm":
        raise HolotomoError(f"--focus needs the {' and the '.join(source.optics.missing())}.")


def _explain_in_line(recording: "Recording") -> None:
    from napari_holotomo.workflows.kinds.frames import IN_LINE, kind_of

    if kind_of(recording) == IN_LINE:
        raise HolotomoError(
            f"{recording.path}: It has no fringes from a tilted beam, so it is not an off-axis "
            "hologram. If it is an in-line one, with rings around each cell, 'holotomo sections' "
            "gives its amplitude and phase. If it is off-axis, use the raw camera frames, neither "
            "binned nor resized."
        ) from None
