"""A CAN's own output against the classical result, for a frame and for a tomogram."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.metrics import structural_similarity

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.holography.methods import ModelChoice
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.io.output import PathLike
from napari_holotomo.tomography.readout.measure import CellReadouts, measure
from napari_holotomo.tomography.reconstruct import DEFAULT_ALGORITHM, reconstruct_tomogram
from napari_holotomo.workflows.phase import PhaseSource
from napari_holotomo.workflows.tomogram import angles_for

COMPARED = ("mean_ri", "equivalent_radius_um", "dry_mass_pg", "ri_sd", "sphericity")
_MARGIN_PX = 4
_BATCH_PX = 150_000
_TIMING_S, _MOST_ROUNDS = 0.6, 8  # quick work is timed again and again

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class PhaseComparison:
    """Both `(y, x)` phases, in radians. `agrees` says whether the CAN's passes the check.

    `ssim` and `mass_error` are taken in `boxes`, one around each cell of the classical phase.
    Without a cell, `ssim` is of the whole frame, and `mass_error` is NaN.
    """

    frame: int
    classical: np.ndarray
    can: np.ndarray
    pixel_size_um: float | None
    boxes: list[Box]
    ssim: float
    mass_error: float
    agrees: bool
    classical_s: float
    can_s: float


@dataclass(frozen=True)
class TomogramComparison:
    """The times are those of the phase. `failed_frames` would fall back outside a comparison."""

    classical: CellReadouts
    can: CellReadouts
    failed_frames: list[int]
    classical_s: float
    can_s: float

    @property
    def errors(self) -> dict[str, float]:
        """Each readout's relative error: the CAN's value / the classical value - 1."""
        pairs = {n: (getattr(self.can, n), getattr(self.classical, n)) for n in COMPARED}
        return {name: can / plain - 1 if plain else np.nan for name, (can, plain) in pairs.items()}


def compare_phase(
    source: PhaseSource, frame: int = 0, model: ModelChoice = None
) -> PhaseComparison:
    """One frame by both methods. `model` replaces the source's own, or else the bundled one.

    The times leave out the calibration, which both share. The CAN's includes its check.
    """
    classical, network = _both(source, model)
    # BLAS is held as `reconstruct` holds it, or the times would not be alike.
    with about(source.recording.path), one_blas_thread():
        (own, maps), (can_s, classical_s) = _timed(
            lambda: network.network_maps([frame]), lambda: classical.reconstruct([frame])
        )
    plain, can = maps.phase[0], own.phase[0]
    boxes = [
        tuple(slice(max(0, s.start - _MARGIN_PX), s.stop + _MARGIN_PX) for s in box)
        for box in ndimage.find_objects(measure_cells(maps).labels)
    ]
    inside = np.full(plain.shape, not boxes)
    for box in boxes:
        inside[box] = True
    span = max(float(np.ptp(plain[inside])), 1e-6)
    similarity = structural_similarity(plain, can, data_range=span, full=True)[1]
    mass = float(plain[inside].sum(dtype=float))
    mass_error = float(can[inside].sum(dtype=float)) / mass - 1 if boxes and mass else np.nan
    # As for a cropped box, only windows that lie wholly inside count.
    ssim = float(similarity[ndimage.minimum_filter(inside, 7)].mean())
    pixel_um, agrees = maps.optics.pixel_size_um, bool(own.agrees[0])
    return PhaseComparison(
        frame, plain, can, pixel_um, boxes, ssim, mass_error, agrees, classical_s, can_s
    )


def compare_tomograms(
    source: PhaseSource,
    angles: PathLike | ArrayLike | None = None,
    algorithm: str = DEFAULT_ALGORITHM,
    *,
    model: ModelChoice = None,
    axis: str | None = None,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    progress: Progress = no_progress,
) -> TomogramComparison:
    """A rolling cell by both methods, with no frame falling back. Progress counts to 100."""

    def readouts(maps: PhaseMaps, tell: Progress) -> CellReadouts:
        tomogram = reconstruct_tomogram(maps, radians, algorithm, axis=axis, progress=tell)
        return measure(tomogram, alpha_ml_per_g=alpha_ml_per_g)

    classical, network = _both(source, model)
    radians, whole = angles_for(source.recording, angles), source.whole_frames
    radians = None if radians is None else radians[whole]
    with about(source.recording.path):
        source.optics.require("A tomogram")
        network.network_maps(whole[:1])  # loading the network is no part of its time
        start = time.perf_counter()
        maps = classical.reconstruct(whole, part_of(progress, 0, 25))
        middle = time.perf_counter()
        with one_blas_thread():
            own, failed = _own_maps(network, whole, part_of(progress, 25, 50))
        seconds = middle - start, time.perf_counter() - middle
        plain = readouts(maps, part_of(progress, 50, 75))
        try:
            return TomogramComparison(
                plain, readouts(own, part_of(progress, 75, 100)), failed, *seconds
            )
        except HolotomoError as error:
            raise HolotomoError(f"The CAN's phase gives no tomogram. {error}") from None


def _both(source: PhaseSource, model: ModelChoice) -> tuple[PhaseReconstructor, PhaseReconstructor]:
    if (reconstructor := source.reconstructor) is None:
        raise HolotomoError(f"{source.recording.path}: It holds phase maps. Open its holograms.")
    can = reconstructor.with_method("can", model or reconstructor.model)
    return reconstructor.with_method("classical"), can


def _own_maps(
    network: PhaseReconstructor, frames: list[int], progress: Progress
) -> tuple[PhaseMaps, list[int]]:
    count, parts = len(frames), []
    size = max(1, _BATCH_PX // int(np.prod(network.map_shape)))
    for start in range(0, count, size):
        progress(start, count)
        parts.append(network.network_maps(frames[start : start + size]))
    phase, amplitude, agrees = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("phase", "amplitude", "agrees")
    )
    return PhaseMaps(phase, network.optics, amplitude), np.array(frames)[~agrees].tolist()


def _timed(*works: Callable[[], Any]) -> tuple[list[Any], list[float]]:
    """Each function's result and best time. They take turns, so that load affects all alike."""
    rounds: list[list[float]] = []
    # The first round may have to load the network.
    while len(rounds) < 2 or (len(rounds) < _MOST_ROUNDS and np.sum(rounds[1:]) < _TIMING_S):
        results, clock = [], [time.perf_counter()]
        for work in works:
            results.append(work())
            clock.append(time.perf_counter())
        rounds.append(np.diff(clock).tolist())
    return results, np.min(rounds, axis=0).tolist()
