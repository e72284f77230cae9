"""The settings of an analysis, shared by the Flow dock, the command, batches and resuming."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha
from napari_holotomo.holography.methods import chosen_model, model_record
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.learning.detector.files import load_detector
from napari_holotomo.tomography.reconstruct import DEFAULT_ALGORITHM, check_algorithm

# A run's input and settings, as its record stores them. Only a run of the same job is resumed.
Job = dict[str, Any]

# What a stored job means if it lacks an option, where that is not the field's default.
_DEFAULTS_OF_0_1_0 = {"algorithm": "rytov", "device": "cpu"}
_FILE_OPTIONS = ("reference", "angles", "model", "detector")

DETECTOR_NEEDS_VIDEO = (
    "A detector is for a flow video of holograms, which takes no angles. Leave "
    "it out for a series of one cell."
)
NOT_A_FLOW_VIDEO = "A flow video is of holograms, and takes no angles. Analyse it as one cell."


class AnalysisSettings(BaseModel):
    """How a recording is analysed. The object is checked when it is made, and cannot be changed.

    Parameters
    ----------
    tomograms : bool
        If False, cells are measured in 2D only.
    flow : bool, optional
        True for a flow video, False for a series of one cell. By default it is detected.
    angles : path or array, optional
        A series' roll angle in each frame: radians, or a table in radians or degrees. By default
        they are the file's own, or else are recovered from the frames.
    axis : {"y", "x"}, optional
        The image axis that a series' cell rolls about. By default it is detected.
    algorithm : str, optional
        "multislice" (the default), "rytov" or "fbp". If none is named, an interrupted run keeps
        its own.
    spheres : bool
        Declares that objects which look round are spheres, such as beads. They then get a volume
        without a visible turn.
    alpha_ml_per_g : float
        The refractive-index increment for dry mass, in mL/g.
    method : {"classical", "can"}
        How holograms become phase maps.
    model : path or Model, optional
        For the method "can", a network to use in place of the bundled one.
    detector : path or Detector, optional
        A Mask R-CNN that finds a flow video's cells in place of the built-in detector.
    device : {"auto", "cpu", "cuda"}
        Where the work is done.
    reference : path or array, optional
        A hologram of the empty field.

    Raises
    ------
    HolotomoError
        If a value is not valid, or two options contradict each other.
    """

    model_config = ConfigDict(frozen=True)

    # A new field is recorded, and compared on resuming, without further code. Earlier runs count
    # as having its default; if they behaved otherwise, say so in _DEFAULTS_OF_0_1_0.
    tomograms: bool = True
    flow: bool | None = None
    angles: Any = None
    axis: str | None = None
    algorithm: str | None = None
    spheres: bool = False
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G
    method: str = "classical"
    model: Any = None
    detector: Any = None
    device: str = "auto"
    reference: Any = None

    def __init__(self, **options: Any) -> None:
        if unknown := sorted(options.keys() - type(self).model_fields.keys()):
            raise TypeError(f"There is no option {unknown[0]!r}.")
        try:
            super().__init__(**options)
        except ValidationError as error:
            first = error.errors()[0]
            raise HolotomoError(
                f"The option {first['loc'][0]} cannot be {first['input']!r}. {first['msg']}."
            ) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        """Refuse now what would otherwise fail for every cell."""
        check_alpha(self.alpha_ml_per_g)
        check_algorithm(self.chosen_algorithm)
        if self.detector is not None and (self.flow is False or self.angles is not None):
            raise HolotomoError(DETECTOR_NEEDS_VIDEO)
        if self.flow and self.angles is not None:
            raise HolotomoError(NOT_A_FLOW_VIDEO)
        return self

    @property
    def chosen_algorithm(self) -> str:
        """The algorithm that is named, or else the default."""
        return DEFAULT_ALGORITHM if self.algorithm is None else self.algorithm

    def replace(self, **changes: Any) -> Self:
        """Return a checked copy with these options changed."""
        return type(self)(**dict(self) | changes)

    def with_networks_loaded(self) -> Self:
        """Load the networks once, so that a whole run uses them whatever happens to their files."""
        detector = None if self.detector is None else load_detector(self.detector)
        return self.replace(model=chosen_model(self.method, self.model), detector=detector)

    def for_workers(self) -> Self:
        """Return a copy for other computers: with loaded networks, and absolute paths."""
        loaded = self.with_networks_loaded()
        return loaded.replace(**{role: Path(p).absolute() for role, p in loaded.files().items()})

    def files(self) -> dict[str, Any]:
        """The options that were given as paths, by name."""
        given = {name: getattr(self, name) for name in _FILE_OPTIONS}
        return {name: path for name, path in given.items() if isinstance(path, str | os.PathLike)}

    def record(self) -> dict[str, Any]:
        """The "analysis" part of a provenance record. The networks must have been loaded."""
        record = self.model_dump(exclude={"flow", "axis", *_FILE_OPTIONS})
        record |= {"algorithm": self.chosen_algorithm, **model_record(self.model)}
        if self.detector is not None:
            record["detector"] = self.detector.title
        return record

    def resuming(
        self, stored_jobs: Iterable[Job], job_of: Callable[[Self], Job]
    ) -> tuple[Self, Job]:
        """Return the settings and the job to run with. `job_of` gives the job for some settings.

        If one of the `stored_jobs` is the same job, it is taken as it is, and it supplies the
        algorithm when none is named.
        """
        for stored in stored_jobs:
            earlier = _with_all_options(stored)
            algorithm = self.algorithm or earlier["algorithm"]
            settings = self.model_copy(update={"algorithm": algorithm})
            if _with_all_options(json_ready(job_of(settings))) == earlier:
                return settings.replace(), stored
        settings = self.replace(algorithm=self.chosen_algorithm)
        return settings, job_of(settings)


def _with_all_options(job: Mapping[str, Any]) -> Job:
    options = {**dict(AnalysisSettings()), **_DEFAULTS_OF_0_1_0, **job}
    options.pop("version", None)  # which 0.1.0 stored; a run goes on after an update
    return options
