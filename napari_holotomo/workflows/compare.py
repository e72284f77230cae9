"""A CAN's own output against the classical result, for a frame and for a tomogram."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.metrics import structural_similarity

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.maps import PhaseMaps, cell_methods
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.holography.methods import ModelChoice
from napari_holotomo.holography.network import resized
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.holography.unwrap import unwrap
from napari_holotomo.io.output import PathLike
from napari_holotomo.simulate.samples import speckled_cells
from napari_holotomo.tomography.filters import robust_sd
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
    """Both `(y, x)` phases, in radians. `rejected` marks where the CAN's fails the check.

    `boxes` has one around each cell of the classical phase, and the CAN keeps `kept_cells` of them.
    `ssim` and `mass_error` are taken in the boxes. Without a cell, `ssim` is of the whole frame,
    and `mass_error` is NaN. Only a simulated frame has a `truth`.
    """

    frame: int
    classical: np.ndarray
    can: np.ndarray
    pixel_size_um: float | None
    boxes: list[Box]
    ssim: float
    mass_error: float
    rejected: np.ndarray
    kept_cells: int
    classical_s: float
    can_s: float
    truth: np.ndarray | None = None

    @property
    def agrees(self) -> bool:
        return not self.rejected.any()

    @property
    def noise_rad(self) -> tuple[float, ...]:
        """The classical and the CAN's phase noise between the cells; NaN if there is no room."""
        clear = ~_inside(self.boxes, self.can.shape) & (self.classical != 0)  # 0 is unlit
        return tuple(
            robust_sd(phase[clear]) if clear.any() else np.nan
            for phase in (self.classical, self.can)
        )

    @property
    def errors_rad(self) -> tuple[float, ...]:
        """The classical and the CAN's RMS error in the boxes, against the truth."""
        inside = _inside(self.boxes, self.can.shape)
        errors = ((phase - self.truth)[inside] for phase in (self.classical, self.can))
        return tuple(float(np.sqrt(np.mean(error**2))) for error in errors)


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

    The times leave out the calibration, which both share. The CAN's includes the classical
    steps before it, and its check.
    """
    classical, network = _both(source, model)
    with about(source.recording.path):
        return _compare(classical, network, frame)


def compare_on_example(model: ModelChoice = None) -> PhaseComparison:
    """Both methods on a simulated hologram with heavy speckle, whose true phase is known."""
    hologram, optics, field = speckled_cells()
    classical = PhaseReconstructor(hologram, optics)
    result = _compare(classical, classical.with_method("can", model), 0)
    truth = resized(unwrap(np.angle(field), np.abs(field)), classical.map_shape)[0]
    return replace(result, truth=truth)


def _compare(
    classical: PhaseReconstructor, network: PhaseReconstructor, frame: int
) -> PhaseComparison:
    with one_blas_thread():  # as in `reconstruct`, or the times would not be alike
        (own, maps), (can_s, classical_s) = _timed(
            lambda: network.network_maps([frame]), lambda: classical.reconstruct([frame])
        )
    plain, can, rejected = maps.phase[0], own.phase[0], own.rejected[0]
    cells = measure_cells(maps)
    boxes = [
        tuple(slice(max(0, s.start - _MARGIN_PX), s.stop + _MARGIN_PX) for s in box)
        for box in ndimage.find_objects(cells.labels)
    ]
    inside = _inside(boxes, plain.shape) | (not boxes)
    span = max(float(np.ptp(plain[inside])), 1e-6)
    similarity = structural_similarity(plain, can, data_range=span, full=True)[1]
    mass = float(plain[inside].sum(dtype=float))
    mass_error = float(can[inside].sum(dtype=float)) / mass - 1 if boxes and mass else np.nan
    # As for a cropped box, only windows that lie wholly inside count.
    ssim = float(similarity[ndimage.minimum_filter(inside, 7)].mean())
    pixel_um, kept = (
        maps.optics.pixel_size_um,
        int(np.sum(cell_methods(rejected, cells.labels) == "can")),
    )
    return PhaseComparison(
        frame, plain, can, pixel_um, boxes, ssim, mass_error, rejected, kept, classical_s, can_s
    )


def _inside(boxes: list[Box], shape: tuple[int, ...]) -> np.ndarray:
    inside = np.zeros(shape, bool)
    for box in boxes:
        inside[box] = True
    return inside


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
            own, failed = _own_phase(network, whole, part_of(progress, 25, 50))
        seconds = middle - start, time.perf_counter() - middle
        own_maps = PhaseMaps(own, maps.optics, maps.amplitude)
        plain = readouts(maps, part_of(progress, 50, 75))
        try:
            return TomogramComparison(
                plain, readouts(own_maps, part_of(progress, 75, 100)), failed, *seconds
            )
        except HolotomoError as error:
            raise HolotomoError(f"The CAN's phase gives no tomogram. {error}") from None


def _both(source: PhaseSource, model: ModelChoice) -> tuple[PhaseReconstructor, PhaseReconstructor]:
    if (reconstructor := source.reconstructor) is None:
        raise HolotomoError(f"{source.recording.path}: It holds phase maps. Open its holograms.")
    can = reconstructor.with_method("can", model or reconstructor.model)
    return reconstructor.with_method("classical"), can


def _own_phase(
    network: PhaseReconstructor, frames: list[int], progress: Progress
) -> tuple[np.ndarray, list[int]]:
    count, parts = len(frames), []
    size = max(1, _BATCH_PX // int(np.prod(network.map_shape)))
    for start in range(0, count, size):
        progress(start, count)
        parts.append(network.network_maps(frames[start : start + size]))
    agrees = np.concatenate([part.agrees for part in parts])
    return np.concatenate([part.phase for part in parts]), np.array(frames)[~agrees].tolist()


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
