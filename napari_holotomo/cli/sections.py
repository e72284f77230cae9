"""`holotomo sections`."""

import json
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from napari_holotomo.cli import options
from napari_holotomo.cli.printing import note, progress_bar
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.units import parse_length_um
from napari_holotomo.core.wording import counted


@options.with_optics
def sections(
    files: options.RecordingFiles,
    output: Annotated[Path, Option("-o", "--output", metavar="OUT.ome.tif", help="The stack.")],
    optics: Optics = options.NO_OPTICS,
    microscope: options.Microscope = None,
    reference: options.Reference = None,
    frame: Annotated[
        int | None, Option(metavar="N", help="Of a video, from 0.  [default: one with organisms]")
    ] = None,
    first: Annotated[str | None, Option("--from", metavar="1mm", help="The nearest depth.")] = None,
    last: Annotated[str | None, Option("--to", metavar="3mm", help="The farthest depth.")] = None,
    count: Annotated[int | None, Option(metavar="N", help="Sections.  [default: up to 41]")] = None,
    kind: Annotated[
        str | None, Option(metavar="in-line|off-axis", help="Overrule what the frames look like.")
    ] = None,
    background: Annotated[
        str, Option(metavar="auto|median|smooth", help="Where there is no reference.")
    ] = "auto",
    propagation: Annotated[
        str, Option(metavar="angular|fresnel", help="The angular spectrum, or Fresnel's.")
    ] = "angular",
    keep_twin: Annotated[bool, Option("--keep-twin", help="Leave the twin image in.")] = False,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Find a hologram's focus, and save the sections around it."""
    with about(files[0]):
        ends = [None if end is None else _depth_um(end) for end in (first, last)]

    from napari_holotomo.io.output import check_outputs
    from napari_holotomo.io.recordings.recording import open_recording
    from napari_holotomo.workflows.inline import sections_saving as saving
    from napari_holotomo.workflows.inline.sections import SectionSource
    from napari_holotomo.workflows.kinds.frames import PHASE, kind_of

    with open_recording(files) as recording:
        if recording.kind == "phase" and kind is None and kind_of(recording) == PHASE:
            raise HolotomoError(
                f"{recording.path}: It looks like phase maps, not holograms. If it is an in-line "
                "hologram whose background has been subtracted, add --kind in-line."
            )
        source = SectionSource(
            recording,
            recording.optics_with(optics, options.saved_optics(microscope)),
            reference,
            kind,
            method=propagation,
            suppress_twin=not keep_twin,
            background=background,
        )
        check_outputs([output], overwrite=overwrite, inputs=saving.section_inputs(source))
        with progress_bar("Focus") as progress:
            if frame is None and None in ends:
                frame, volume = source.first_with_organisms(progress)
            else:
                frame = frame or 0
                volume = source.volume(frame, progress)
        with about(recording.path):
            depths = saving.saved_depths(volume, ends[0], ends[1], count)
        with progress_bar("Sections") as progress:
            saving.save_sections(
                output, source, frame, depths, volume=volume, overwrite=overwrite, progress=progress
            )
    focus_um = volume.focus_um if volume.objects else None
    if as_json:
        found = {"focus_um": focus_um, "output": str(output), "frame": frame, **source.settings}
        found |= {"z_um": depths.tolist(), "organisms": saving.organism_rows(volume)}
        print(json.dumps(found, indent=2))
        return
    (height, width), sections = volume.shape, counted(len(depths), "section")
    span = f"from {depths[0]:.5g} to {depths[-1]:.5g} µm"
    print(f"{output}: {sections} of {width} × {height} px, {span}")
    where = "" if focus_um is None else f"; the main one is in focus at {focus_um:.4g} µm"
    which = f" in frame {frame} of {len(source)}" if len(source) > 1 else ""
    print(f"{counted(len(volume.objects), 'organism')}{which}{where} ({source.kind}).")
    note(*filter(None, [source.dust_note]))


def _depth_um(text: str) -> float:
    """Parse a depth. Unlike other lengths, it may be 0 or negative."""
    size = text.strip().removeprefix("-")
    if re.fullmatch(r"[0.,]+\D*", size):
        return 0.0
    return parse_length_um(size, "depth") * (1 if size == text.strip() else -1)
