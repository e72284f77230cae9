"""The simulated experiment that Start offers and the demo writes."""

from pathlib import Path

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.experiment.study import open_experiment
from napari_holotomo.workflows.simulated_rtdc import write_simulated_experiment


def make_simulated_experiment(path: Path, progress: Progress) -> None:
    """Write the measurements beside `path`, and then that file. Earlier ones are replaced."""
    measurements = write_simulated_experiment(path.parent, overwrite=True, progress=progress)
    with open_experiment() as study:
        study.add(measurements)
        study.save_as(path, overwrite=True)
