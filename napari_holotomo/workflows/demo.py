"""The main job on the built-in simulated sample."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.holography.reconstruct import reconstruct_phase
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.progress import Progress, no_progress
from napari_holotomo.simulate.samples import SimulatedRecording, rolling_cell
from napari_holotomo.tomography.reconstruct import reconstruct_tomogram
from napari_holotomo.workflows.summary import draw_summary
from napari_holotomo.workflows.tomogram import tomogram_outputs, write_results


@dataclass(frozen=True)
class DemoResult:
    recording: Path
    tomogram: Path
    summary: Path
    row: dict[str, Any]


def run_demo(
    folder: PathLike, *, overwrite: bool = False, progress: Progress = no_progress
) -> DemoResult:
    """Write the sample's results into `folder`, with its holograms and a PNG summary."""
    recording, summary = Path(folder) / "simulated_holograms.npz", Path(folder) / "summary.png"
    outputs = [*tomogram_outputs(folder), recording, summary]
    with atomic_outputs(outputs, overwrite=overwrite) as (*results, recording_draft, png_draft):
        progress(0, 5)
        sample = rolling_cell()
        write_sample(recording_draft, sample)
        progress(1, 5)
        maps = reconstruct_phase(sample.holograms, sample.optics, sample.reference)
        progress(2, 5)
        tomogram = reconstruct_tomogram(maps, sample.angles)
        tomogram.settings["phase"] = maps.settings
        progress(3, 5)
        row = write_results(results, tomogram, inputs={"recording": "simulated rolling cell"})
        progress(4, 5)
        draw_summary(png_draft, sample, maps, tomogram, row)
        progress(5, 5)
    return DemoResult(recording, outputs[0], summary, row)


def write_sample(path: Path, sample: SimulatedRecording) -> None:
    """Write a simulated recording as .npz, with its reference, optics and angles."""
    arrays: dict[str, Any] = {"holograms": sample.holograms, "reference": sample.reference}
    if sample.angles is not None:
        arrays["angles_rad"] = sample.angles
    with path.open("wb") as stream:
        np.savez_compressed(stream, **arrays, **asdict(sample.optics))
