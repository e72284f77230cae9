"""`holotomo phase` and `holotomo tomogram`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from napari_holotomo.cli import options
from napari_holotomo.errors import HolotomoError, about
from napari_holotomo.optics import DEFAULT_ALPHA_ML_PER_G, Optics
from napari_holotomo.units import parse_optics

Files = Annotated[
    list[Path], Argument(metavar="FILE", help="A file, a folder of images, or several images.")
]
Reference = Annotated[Path | None, Option(metavar="FILE", help="A hologram of the empty field.")]
Method = Annotated[str, Option(metavar="NAME", help="How holograms become phase.")]


def phase(
    files: Files,
    output: Annotated[Path, Option("-o", "--output", metavar="OUT.ome.tif", help="The maps.")],
    wavelength: options.Wavelength = None,
    pixel_size: options.PixelSize = None,
    medium_index: options.MediumIndex = None,
    camera_pixel: options.CameraPixel = None,
    magnification: options.Magnification = None,
    microscope: options.Microscope = None,
    reference: Reference = None,
    method: Method = "classical",
    cells: Annotated[
        Path | None,
        Option(metavar="OUT.csv", help="Also save each cell's area, mean phase and dry mass."),
    ] = None,
    alpha: options.Alpha = str(DEFAULT_ALPHA_ML_PER_G),
    overwrite: options.Overwrite = False,
) -> None:
    """Turn holograms into phase maps. Without optics, they are in pixels."""
    with about(files[0]):
        typed = parse_optics(wavelength, pixel_size, medium_index, camera_pixel, magnification)
        alpha_ml_per_g = options.parse_alpha(alpha)

    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import input_files
    from napari_holotomo.io.recording import open_recording
    from napari_holotomo.workflows.phase import PhaseSource, phase_outputs, save_phase

    with open_recording(files) as recording, options.progress_bar("Phase") as progress:
        inputs = recording.files + input_files({"reference": reference})
        check_outputs(phase_outputs(output, cells), overwrite=overwrite, inputs=inputs)
        optics = _optics(typed, recording.optics, microscope)
        source = PhaseSource(recording, optics, reference, method=method)
        count = save_phase(
            output,
            source,
            cells=cells,
            alpha_ml_per_g=alpha_ml_per_g,
            overwrite=overwrite,
            progress=progress,
        )
    height, width = source.map_shape
    maps = f"{options.counted(len(source), 'phase map')} of {width} × {height} px"
    print(f"{output}: {maps} ({options.optics_text(source.optics)})")
    if cells:
        missing = source.optics.missing("wavelength_nm", "pixel_size_um")
        note = f"; dry mass needs the {' and the '.join(missing)}" if missing else ""
        print(f"{cells}: {options.counted(count, 'cell')}{note}")


def tomogram(
    files: Files,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The results folder.")],
    wavelength: options.Wavelength = None,
    pixel_size: options.PixelSize = None,
    medium_index: options.MediumIndex = None,
    camera_pixel: options.CameraPixel = None,
    magnification: options.Magnification = None,
    microscope: options.Microscope = None,
    angles: Annotated[
        Path | None, Option(metavar="FILE", help="Radians or degrees; else they are recovered.")
    ] = None,
    axis: Annotated[
        Literal["y", "x"] | None, Option(help="The image axis that it rolls about.")
    ] = None,
    algorithm: Annotated[
        Literal["rytov", "fbp"], Option(help="Diffraction tomography, or back-projection.")
    ] = "rytov",
    reference: Reference = None,
    method: Method = "classical",
    alpha: options.Alpha = str(DEFAULT_ALPHA_ML_PER_G),
    overwrite: options.Overwrite = False,
) -> None:
    """Turn a rolling cell's holograms or phase maps into a tomogram and readouts."""
    with about(files[0]):
        typed = parse_optics(wavelength, pixel_size, medium_index, camera_pixel, magnification)
        alpha_ml_per_g = options.parse_alpha(alpha)

    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.provenance import input_files
    from napari_holotomo.io.recording import open_recording
    from napari_holotomo.workflows import tomogram as workflow
    from napari_holotomo.workflows.phase import PhaseSource

    with open_recording(files) as recording, options.progress_bar("Tomogram") as progress:
        companions = {"reference": reference, "angles": angles}
        inputs = recording.files + input_files(companions)
        check_outputs(workflow.tomogram_outputs(output), overwrite=overwrite, inputs=inputs)
        optics = _optics(typed, recording.optics, microscope)
        if missing := optics.missing():
            flags = ", ".join(f"--{words.replace(' ', '-')}" for words in missing)
            raise HolotomoError(
                f"{recording.path}: A tomogram needs the {' and the '.join(missing)}, which the "
                f"file does not state. Give {flags}, or a saved --microscope."
            )
        radians = workflow.angles_for(recording, angles)
        source = PhaseSource(recording, optics, reference, method=method)
        volume = workflow.make_tomogram(source, radians, algorithm, axis=axis, progress=progress)
        row = workflow.save_tomogram(
            output,
            volume,
            inputs=source.inputs | companions,
            alpha_ml_per_g=alpha_ml_per_g,
            overwrite=overwrite,
        )
    options.print_readouts(row)
    print(f"Saved in {output} ({options.optics_text(volume.optics)})")


def _optics(typed: Optics, stated: Optics, microscope: str | None) -> Optics:
    """What was typed, else what the file states, else the saved microscope's."""
    from napari_holotomo.io.microscopes import load_microscope

    return typed.over(stated).over(load_microscope(microscope) if microscope else Optics())
