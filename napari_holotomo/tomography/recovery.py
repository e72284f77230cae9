"""The roll axis and the angles, from the maps alone or with the distance travelled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.sampling import spread
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.tomography import alignment
from napari_holotomo.tomography.angles import LARGEST_GAP_DEG, gaps
from napari_holotomo.tomography.consistency import ORDERS, Consistency, Fit, row_moments

FEATURELESS = "not recoverable: the cell is a featureless sphere"
_FEWEST_FRAMES = 10
_MOST_FRAMES = 300  # longer series are fitted on this many, and interpolated
_STIFFNESS = 1e-4
_CONVINCING = 0.96  # of the change between views
_UNCHANGED = 0.025  # of the views' size


class RollError(HolotomoError):
    """The views give no tomogram. `status` is the reason in a few words, for a table."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Roll:
    """`angles` start at 0, and are NaN for a featureless sphere. `tilt` is as in `alignment`."""

    angles: np.ndarray
    tilt: float
    settings: dict[str, Any]


def recover_roll(
    phase: np.ndarray, axis: str | None = None, travel: ArrayLike | None = None
) -> Roll:
    """How the cell in these centred `(frame, y, x)` maps rolled.

    `travel` is any measure of each frame that an even roll is proportional to, such as the
    distance along the channel; without it, frames count as evenly spaced. Projections do not tell
    the sense of the roll, so the angles grow with the travel.
    """
    if len(phase) < _FEWEST_FRAMES:
        raise RollError(
            f"Recovering the angles needs at least {_FEWEST_FRAMES} frames, and there are "
            f"{len(phase)}. Give a longer series, or the angles.",
            "too few frames",
        )
    progress = _from_0_to_1(travel, len(phase))
    used = spread(len(phase), _MOST_FRAMES)
    small, y, x, inside = _shrunk(phase[used])
    tilt, fit = _fitted(small, y, x, inside, progress[used], axis)
    angles = np.interp(progress, *_sorted(progress[used], fit.angles))
    angles -= angles[0]
    source = "recovered from the images" + ("" if travel is None else " and positions")
    rolls = fit.explained > 0.5 + 5 / len(used)
    if rolls and np.degrees(gaps(angles)[1].max()) <= LARGEST_GAP_DEG:
        return Roll(angles, tilt, {"angles": source, "change_explained": round(fit.explained, 3)})
    if _is_sphere(small, y, x, inside):
        return Roll(np.full(len(phase), np.nan), np.pi / 2 * (axis == "x"), {"angles": FEATURELESS})
    if rolls or small[:, inside].std(axis=0).mean() < 0.03 * small[:, inside].mean():
        raise RollError(
            "The cell barely rolls: a tomogram needs nearly half a turn or more. Give a longer "
            "series, or measure this cell in 2D.",
            "barely rolls",
        )
    raise RollError(
        "The angles cannot be recovered: these are not the views of one rigid cell rolling about "
        "one axis, in the order of time. Check the frames, or give the angles.",
        "no steady roll",
    )


def moves_as_one(phase: np.ndarray, travel: ArrayLike) -> bool:
    """Whether these roughly centred maps show a body that stands still, or rolls rigidly."""
    if len(phase) < _FEWEST_FRAMES / 2:
        return False
    used = spread(len(phase), _MOST_FRAMES)
    small, y, x, inside = _shrunk(alignment.centre_closely(phase[used].astype(np.complex64)).real)
    if _change(small[:, inside]) < _UNCHANGED:
        return True
    if len(phase) < _FEWEST_FRAMES:
        return False
    _, fit = _fitted(small, y, x, inside, _from_0_to_1(travel, len(phase))[used], None)
    if np.ptp(fit.angles) > np.pi:
        return fit.explained > 0.9
    # Two bodies that slide apart look much like one that makes a quarter turn, but for their area.
    areas = np.count_nonzero(small > 0.12 * np.median(small.max(axis=(1, 2))), axis=(1, 2))
    return bool(fit.explained > 0.99 and areas.max() < 1.25 * areas.min())


def _shrunk(phase: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """As `alignment.shrink`, made positive, and with the mask of where the cell is ever seen."""
    small, y, x = alignment.shrink(phase)
    small *= np.sign(small.sum())
    seen = small > 0.12 * np.median(small.max(axis=(1, 2)))
    return small, y, x, ndimage.binary_dilation(seen.mean(axis=0) > 0.02, iterations=2)


def _fitted(
    small: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    inside: np.ndarray,
    travel: np.ndarray,
    axis: str | None,
) -> tuple[float, Fit]:
    """The tilt of the roll axis, and the angles."""
    with one_blas_thread():
        radius_px = np.sqrt(inside.sum() / np.pi) * (y[1] - y[0])
        tilt = alignment.find_tilt(small * inside, y, x, radius_px, axis)
        return tilt, _best_fit(Consistency(row_moments(small, y, x, tilt, inside), travel))


def _best_fit(model: Consistency) -> Fit:
    """Start from an even roll, and from more unusual ones only if that explains too little."""
    fits: list[Fit] = []
    for pace in (model.travel, *model.paces()):
        fits.append(_rough_fit(model, pace))
        if len(fits) == 1:
            first = _fine_fit(model, fits[0].angles)
            if first.explained > _CONVINCING and np.ptp(first.angles) > np.pi:
                return first
    if first.explained > 0.9 and np.ptp(first.angles) > np.pi:
        # Rocking to and fro can mimic any roll that repeats, and has more freedom to fit.
        fits = [fits[0], *(fit for fit in fits[1:] if np.ptp(fit.angles) > np.pi)]
    best = min(fits, key=lambda fit: fit.cost)
    return first if best is fits[0] else _fine_fit(model, best.angles)


def _rough_fit(model: Consistency, pace: np.ndarray) -> Fit:
    """Refine the likeliest multiples of this pace, and let the low orders choose among them.

    The high orders have so many harmonics that they fit anything over a short range of angles.
    """
    totals = np.geomspace(0.8, 0.65 * len(pace), 40 + len(pace) // 4)
    costs = model.costs(np.outer(totals, pace), 4)
    valleys = np.flatnonzero(costs == ndimage.minimum_filter1d(costs, 5))
    starts = [totals[i] * pace for i in valleys[np.argsort(costs[valleys])[:3]]]
    rough = [_refine(model, start, 4, pieces_per_turn=4) for start in starts]
    return min(rough, key=lambda fit: fit.cost)


def _fine_fit(model: Consistency, start: np.ndarray) -> Fit:
    uneven = _refine(model, start, ORDERS, pieces_per_turn=12)
    even = model.improve(uneven.angles, 0, ORDERS)
    smooth = _as_far_as_shown(model, even, uneven)
    return _as_far_as_shown(model, smooth, model.loosen(smooth))


def _as_far_as_shown(model: Consistency, plain: Fit, freer: Fit) -> Fit:
    """Diffraction and noise alone make an even roll look slightly uneven: ask for evidence."""
    gain = max(plain.cost - freer.cost, 0)
    trust = gain**2 / (gain**2 + 0.8**2)
    return model.score(plain.angles + trust * (freer.angles - plain.angles))


def _refine(model: Consistency, angles: np.ndarray, orders: int, pieces_per_turn: int) -> Fit:
    turns = np.ptp(angles) / (2 * np.pi)
    pieces = min(int(pieces_per_turn * (turns + 0.6)), len(angles) // 2)
    return model.improve(angles, pieces, orders, _STIFFNESS / max(turns, 1) ** 3)


def _from_0_to_1(travel: ArrayLike | None, frames: int) -> np.ndarray:
    values = np.arange(frames, dtype=float) if travel is None else np.asarray(travel, float)
    if values.shape != (frames,) or not np.isfinite(values).all() or np.ptp(values) == 0:
        raise HolotomoError("The travel must be a changing number, one for each frame.")
    values = values if values[-1] >= values[0] else -values
    return (values - values.min()) / np.ptp(values)


def _sorted(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(x)
    return x[order], y[order]


def _change(views: np.ndarray) -> float:
    """How much the views differ, relative to their size. Noise, new in each frame, drops out."""
    changes = views - views.mean(axis=0)
    return float(np.sqrt(max(np.mean(changes[1:] * changes[:-1]), 0) / np.mean(views**2)))


def _is_sphere(small: np.ndarray, y: np.ndarray, x: np.ndarray, inside: np.ndarray) -> bool:
    """The same in every view, and in every direction from its centre."""
    radius, mean = np.hypot(y[:, None], x)[inside], small.mean(axis=0)[inside]
    rings = np.polynomial.Chebyshev.fit(radius**2, mean, 12)(radius**2)
    lopsided = np.sqrt(np.mean((mean - rings) ** 2) / np.mean(mean**2))
    return bool(np.hypot(lopsided, _change(small[:, inside])) < _UNCHANGED)
