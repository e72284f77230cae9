"""Detect cells that overlap in every frame, and so are tracked as one."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage.measure import find_contours

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.sampling import spread
from napari_holotomo.holography.outlines import background_level
from napari_holotomo.holography.propagate import Propagator
from napari_holotomo.tomography.poses.checks import intervals_of
from napari_holotomo.tomography.poses.find import FEWEST_FRAMES, VISIBLE_CHANGE
from napari_holotomo.tomography.poses.geometry import LEAST_COVERAGE, coverage
from napari_holotomo.tomography.poses.search import Search, explained_change
from napari_holotomo.tomography.prepare.views import prepare_views

_OUTLINE = 0.1  # of the height: low enough to take in a faint cell beside a dense one
_NOTCH, _OFF_ELLIPSE = 0.025, 0.02  # radii; noise on a round cell gives less than 0.01
_DEPTHS = np.linspace(-3, 3, 13)  # radii; one body's rim lies within a radius of its centre
_SECTORS = 12


def may_be_several(close: PhaseMaps, travel: np.ndarray, in_a_crowd: bool) -> bool:
    """Whether the object in these centred views looks like two, and does not move as one.

    A cell with blebs has notches in its outline too, but they turn with it or stand still. An
    outline that is merely no ellipse counts only `in_a_crowd`, as the flow deforms cells too.
    """
    outlines, jitters = zip(
        *(_outline(close.phase[view]) for view in spread(len(close), 15)), strict=True
    )
    # Noise, or the blocks of a compressed video, notch any outline.
    jitter = np.median(jitters)
    notch, off_ellipse = max(_NOTCH, 5 * jitter), max(_OFF_ELLIPSE, 2 * jitter)
    looks_so = (
        np.quantile(list(map(_notch_depth, outlines)), 0.75) > notch
        or (in_a_crowd and np.median(list(map(_ellipse_error, outlines))) > off_ellipse)
        or _has_two_depths(close)
    )
    return looks_so and not _moves_as_one(close, travel)


def is_one_behind_another(close: PhaseMaps, travel: np.ndarray) -> bool:
    """Whether two cells lie at different depths. Their views can pass for those of one body."""
    return _has_two_depths(close) and not _moves_as_one(close, travel)


def _moves_as_one(close: PhaseMaps, travel: np.ndarray) -> bool:
    """Whether these views show a body that stands still, or turns rigidly."""
    if len(close) < FEWEST_FRAMES / 2:
        return False
    search = Search(prepare_views(close))
    moments = search.moments[10]
    if moments.relative_size(moments.lasting_change) < VISIBLE_CHANGE:
        return True
    if len(close) < FEWEST_FRAMES:
        return False
    body = search.in_time(intervals_of(travel, len(close)))
    if coverage(body.rotations) >= LEAST_COVERAGE:
        return explained_change(body) > 0.97
    # Two bodies that slide apart look much like one that makes a quarter turn, but for their area.
    small = np.abs(search.views.small[0])
    areas = np.count_nonzero(small > 0.12 * np.median(small.max(axis=(1, 2))), axis=(1, 2))
    return bool(explained_change(body) > 0.99 and areas.max() < 1.25 * areas.min())


def _outline(phase: np.ndarray) -> tuple[np.ndarray, float]:
    """The outline's points, and how far the background's ripple moves them, in radii."""
    smooth = ndimage.gaussian_filter(phase, 1)
    ripple = background_level(smooth)[1]
    smooth = np.pad(smooth, 1)
    level = np.clip(6 * ripple, _OUTLINE * smooth.max(), 0.4 * smooth.max())
    points = max(find_contours(smooth, level), key=len)
    slope = np.median(ndimage.map_coordinates(np.hypot(*np.gradient(smooth)), points.T, order=1))
    radius_px = np.sqrt(np.count_nonzero(smooth > level) / np.pi)
    return points, float(ripple / (slope * radius_px))


def _notch_depth(outline: np.ndarray) -> float:
    """How far the outline falls inside its convex hull, in radii."""
    hull = ConvexHull(outline)
    beyond = outline @ hull.equations[:, :2].T + hull.equations[:, 2]
    return float(-beyond.max(axis=1).min() / np.sqrt(hull.volume / np.pi))


def _ellipse_error(outline: np.ndarray) -> float:
    """The outline's RMS distance from the best ellipse, in radii."""
    y, x = (outline - outline.mean(axis=0)).T
    terms = np.column_stack([y * y, y * x, x * x, y, x])
    return float(np.std(terms @ np.linalg.lstsq(terms, np.ones(len(y)))[0]) / 2)


def _has_two_depths(close: PhaseMaps) -> bool:
    """Whether parts of the rim come into focus further apart than the object is wide."""
    propagate = Propagator(close.phase.shape[1:], close.optics)
    (pixel_um,) = close.optics.require("Refocusing", "pixel_size_um")

    def shows_two(view: int) -> bool:
        phase = close.phase[view]
        body = phase > _OUTLINE * phase.max()
        rim = ndimage.maximum_filter(body, 7) & ~ndimage.minimum_filter(body, 3)
        around = np.arctan2(*(np.argwhere(rim) - np.argwhere(body).mean(axis=0)).T)
        sectors = (around / (2 * np.pi) % 1 * _SECTORS).astype(int) % _SECTORS
        radius_um = np.sqrt(body.sum() / np.pi) * pixel_um
        spectrum = propagate.spectrum((close.amplitude[view] * phasor(phase))[None])
        fields = propagate.planes(spectrum, _DEPTHS * radius_um / propagate.um_per_defocus)
        blur = np.array([np.bincount(sectors, (np.abs(f[rim]) - 1) ** 2) for f in fields])
        # A second cell spans several sectors. A compressed video's block spoils only one.
        blur = ndimage.uniform_filter1d(blur, 3, axis=1, mode="wrap")
        clear = blur.min(axis=0) < 0.5 * np.median(blur, axis=0)  # noise has no focus
        return bool(clear.any() and np.ptp(_DEPTHS[blur.argmin(axis=0)[clear]]) >= 2)

    return all(map(shows_two, spread(len(close), 3)))
