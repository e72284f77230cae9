"""Analyse the flow videos of an experiment. Their results then stand for them."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.experiment.batch import Outcome, Work, output_names, run_batch
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.io.output import bare_name
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.results.folder import is_complete
from napari_holotomo.workflows.population import analyse_recording
from napari_holotomo.workflows.settings import AnalysisSettings


def settings_to_use(
    stored: MutableMapping[str, Any],
    settings: AnalysisSettings | None,
    options: Mapping[str, Any],
    may_change: bool,
) -> AnalysisSettings:
    """The given settings or else the stored ones. Samples that are compared must share them."""
    last = AnalysisSettings(**stored.get("settings", {}))
    settings = (settings or last).replace(**options)
    settings = settings.replace(**{k: Path(p).absolute() for k, p in settings.files().items()})
    for name, value in settings:
        if not isinstance(value, Path | str | int | float | None):
            raise HolotomoError(f"An experiment stores its settings, so give the {name} as a file.")
    record, before = json_ready(dict(settings)), json_ready(dict(last))
    changed = [name for name in record if record[name] != before[name] and name != "device"]
    if changed and not may_change:
        raise OutputExistsError.of(
            f"Some samples were analysed with another value of “{changed[0]}”",
            "Keep the settings, or analyse all of them again",
        )
    stored["settings"] = record
    return settings


def analyse_samples(
    samples: Sequence[Sample],
    folder: Path | None,
    optics: Optics | None,
    settings: AnalysisSettings,
    overwrite: bool,
    use_results: Callable[[Sample, Path], None],
    scheduler: str | None,
    progress: Progress,
) -> Outcome:
    outcome, names = Outcome(), output_names(samples)
    settings = settings.for_workers() if scheduler else settings
    jobs: dict[Sample, Work] = {}
    for sample in samples:
        if (video := sample.video) is None:
            continue
        if sample.needs_analysis:
            beside = video.with_name(f"{bare_name(video)}_results")
            results = folder / names[sample] if folder else beside
        elif overwrite or not is_complete(sample.path):
            results = sample.path
        else:
            outcome.kept.append(sample.name)
            continue
        jobs[sample] = partial(_analyse, video, results, optics, settings, overwrite)
    return run_batch(outcome, jobs, use_results, scheduler, progress)


def _analyse(
    video: Path,
    results: Path,
    optics: Optics | None,
    settings: AnalysisSettings,
    overwrite: bool,
    sample: Sample,
    progress: Progress,
) -> Path:
    with open_recording(video) as recording:
        analyse_recording(
            recording,
            results,
            recording.optics_with(optics),
            settings=settings,
            overwrite=overwrite,
            keep_finished=True,
            progress=progress,
        )
    return results
