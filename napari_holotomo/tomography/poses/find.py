"""The pose of every view: as given, improved or found, and only if the views support it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.tomography.errors import BARELY_ROLLS, NOT_RIGID, TOO_FEW_FRAMES, RollError
from napari_holotomo.tomography.poses import geometry
from napari_holotomo.tomography.poses.body import CLEAR_GAIN, Body, costs_in
from napari_holotomo.tomography.poses.geometry import ROLL_AXES
from napari_holotomo.tomography.poses.harmonics import even_directions
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.poses.refine import refine
from napari_holotomo.tomography.poses.search import Search, explained_change, polished, smoothed
from napari_holotomo.tomography.poses.stretching import stretching_residuals
from napari_holotomo.tomography.poses.width import may_be_wider
from napari_holotomo.tomography.prepare.views import Views

DECLARED_SPHERE = "not needed: declared a sphere"
FEWEST_FRAMES = 10
VISIBLE_CHANGE = 0.025  # of the views' size; drifting fringes and focus can give less than this
_FEWEST_TO_IMPROVE = 20  # views; fewer would fit their noise
_FAINTEST_CHANGE = 0.008  # that can show a pose; the pixel grid alone gives nearly this
_LEAST_EXPLAINED = 0.7
_WORST_MISFIT = 0.2
_STRETCHED_VIEWS = 80  # are enough to tell a stretch from a turn


@dataclass(frozen=True, eq=False)
class Poses:
    """How the cell was turned and placed in each view. Places are in pixels from the middle."""

    rotations: np.ndarray  # (view, 3, 3), from the lab's (x, y, z) to the cell's; NaN for a sphere
    angles: np.ndarray  # the roll about the main axis, in radians
    seen_at_px: np.ndarray  # (view, 2): the (x, y) of the cell's centre in each map
    centre_px: np.ndarray  # its (x, y, z) in the volume
    axis: str  # the image's axis that is nearest to the main axis
    is_given: bool
    settings: dict[str, Any]
    intervals: np.ndarray | None = None  # of time between the views, if each pose was fitted

    @property
    def is_sphere(self) -> bool:
        return bool(np.isnan(self.angles).all())

    @property
    def is_plain_roll(self) -> bool:
        """Whether the cell only rolls, about exactly the image's x or y."""
        return np.allclose(self.rotations, geometry.rolls(self.angles, ROLL_AXES[self.axis]))

    def mirrored(self) -> "Poses":
        """Of the cell's mirror image in z, which casts the same projections."""
        rotations, centre_px = geometry.mirrored(self.rotations), self.centre_px * [1, 1, -1]
        return replace(self, rotations=rotations, angles=0 - self.angles, centre_px=centre_px)


def sphere_poses(views: Views, axis: str | None) -> Poses | None:
    """For an object that the user declares a sphere; None if its views are not one disc."""
    moments = Moments.of(views, 10)
    average = replace(moments, values=moments.values.mean(axis=1, keepdims=True))
    if moments.relative_size(average.energy + moments.lasting_change) > 2 * VISIBLE_CHANGE:
        return None
    unknown, settings = np.full((len(views), 3, 3), np.nan), {"angles": DECLARED_SPHERE}
    return Poses(
        unknown, unknown[:, 0, 0], views.centres_px, np.zeros(3), axis or "y", False, settings
    )


def recover_poses(views: Views, intervals: np.ndarray, in_flow: bool, progress: Progress) -> Poses:
    """Poses from the views alone. Those of a cell `in_flow` are known to be in the order of time.

    Raises `RollError` unless the views show one rigid body from enough sides.
    """
    if len(views) < FEWEST_FRAMES:
        raise RollError(
            f"Recovering the angles needs at least {FEWEST_FRAMES} frames, and there are "
            f"{len(views)}. Give a longer series, or the angles.",
            status=TOO_FEW_FRAMES,
        )
    search = Search(views, progress)
    moments = search.moments[10]
    if (
        moments.relative_size(moments.lasting_change if in_flow else moments.change)
        < _FAINTEST_CHANGE
    ):
        raise _barely_rolls()
    body = search.in_time(intervals) if in_flow else search.in_any_order(intervals)
    fit = _fit_settings(body)
    if fit["change_explained"] < _LEAST_EXPLAINED or fit["misfit"] > _WORST_MISFIT:
        changes = moments.relative_size(moments.lasting_change if in_flow else moments.change)
        raise _not_rigid() if changes > VISIBLE_CHANGE else _barely_rolls()
    if fit["coverage"] < geometry.LEAST_COVERAGE:
        raise _barely_rolls()
    if _may_only_stretch(views, body):
        raise _not_rigid()
    if may_be_wider(views, body, intervals):
        raise RollError(
            "The cell may never show its broad side, so the views leave its width open. "
            "Give a longer series or the angles.",
            status=BARELY_ROLLS,
        )

    rotations = body.rotations[0].T @ body.rotations
    main = geometry.main_axis(rotations)
    angles = geometry.roll_angles(rotations, main)
    if np.median(np.abs(np.diff(np.unwrap(angles)))) < np.pi / 3.5:  # in the order of time
        angles = np.unwrap(angles)
    source = "recovered from the images" + (" and positions" if in_flow else "")
    settings: dict[str, Any] = {"angles": source} | _axis_settings(main) | fit
    poses = Poses(
        rotations,
        angles,
        _seen_at(views, body),
        np.zeros(3),
        settings["axis"],
        False,
        settings,
        intervals,
    )
    return poses if angles[-1] >= 0 else poses.mirrored()


def given_poses(
    views: Views, given: np.ndarray, axis: str | None, improve: bool, progress: Progress
) -> Poses:
    """Poses from a roll's angles or from rotations, kept unless others fit clearly better.

    A roll's axis is always fitted. With `improve`, each view may turn on its own too.
    """
    search = Search(views, progress)
    moments, is_roll = search.moments[10], given.ndim == 1
    if is_roll:
        main = ROLL_AXES[_rolls_about(search.moments[6], given, axis)]
        angles, start = given, geometry.rolls(given, main)
    else:
        main = geometry.main_axis(given)
        angles, start = np.unwrap(geometry.roll_angles(given, main)), given
    body = as_given = Body(moments, start)
    intervals = None
    if views.is_whole and moments.relative_size(moments.change) > _FAINTEST_CHANGE:
        if is_roll and explained_change(body) < 0.99:
            tilted = _fitted_axis(search.moments[4], angles, main)
            body = _better(body, Body(moments, geometry.rolls(angles, tilted)))
            main = main if body is as_given else tilted
        reference = body
        if len(views) >= _FEWEST_TO_IMPROVE and (improve or _is_unexplained(body)):
            body = _improved(search, body)
        if _is_unexplained(body):
            raise _not_rigid()
        if body is not reference:
            body = Body(
                moments, geometry.nearest_to(reference.rotations, body.rotations), body.shifts
            )
            turned = geometry.roll_angles(body.rotations, main) + angles[0] - angles
            angles, intervals = angles + np.angle(np.exp(1j * turned)), np.ones(len(views) - 1)

    centre_px, seen_at_px = _placement(views, body)
    source = "given" if body is as_given else "given, and improved from the images"
    settings: dict[str, Any] = {"angles": source} | _axis_settings(main) | _fit_settings(body)
    return Poses(
        body.rotations, angles, seen_at_px, centre_px, settings["axis"], True, settings, intervals
    )


def _improved(search: Search, given: Body) -> Body:
    """Let each view turn on its own. If that leaves doubt, search as if nothing were given."""
    moments, rough = given.moments, refine(Body(search.moments[6], given.rotations))
    body = _better(given, polished(moments, rough.rotations))
    moved_far = geometry.distance_deg(body.rotations, given.rotations) > 15
    turns = moments.relative_size(moments.lasting_change) > VISIBLE_CHANGE
    if moved_far or (turns and explained_change(body) < _LEAST_EXPLAINED) or _is_unexplained(body):
        return _better(body, search.in_any_order(np.ones(len(moments) - 1)))
    return body


def _better(body: Body, trial: Body) -> Body:
    """`body`, unless `trial` fits clearly better and shows enough of the cell."""
    clear = trial.cost < body.cost - CLEAR_GAIN and explained_change(trial) > _LEAST_EXPLAINED
    enough = geometry.coverage(trial.rotations) >= geometry.LEAST_COVERAGE
    return trial if clear and enough else body


def _is_unexplained(body: Body) -> bool:
    misfit = body.moments.relative_size(body.misfit)
    mostly = misfit > 2 * VISIBLE_CHANGE and explained_change(body) < _LEAST_EXPLAINED
    return mostly or misfit > _WORST_MISFIT


def adjusted_poses(poses: Poses, corrected: Views) -> Poses:
    """Fitted poses, fitted again to views without refraction, which had moved them by a degree."""
    if poses.intervals is None or len(corrected) != len(poses.angles):
        return poses
    rotations = smoothed(Moments.of(corrected, 10), poses.rotations, poses.intervals).rotations
    rotations = geometry.aligned(rotations, poses.rotations)
    main = geometry.main_axis(poses.rotations)
    turned = geometry.roll_angles(rotations, main) - geometry.roll_angles(poses.rotations, main)
    return replace(poses, rotations=rotations, angles=poses.angles + np.angle(np.exp(1j * turned)))


def _may_only_stretch(views: Views, body: Body) -> bool:
    """Whether a cell that is stretched, and does not turn, would explain the views as well."""
    size = body.moments.relative_size
    chosen = np.random.default_rng(0).permutation(len(views))[:_STRETCHED_VIEWS]
    stretching = size((stretching_residuals(views, body.moments, chosen) ** 2).mean(axis=(1, 2)))
    residuals = body.residuals.reshape(body.moments.values.shape)[:, chosen]
    turning = size((residuals**2).mean(axis=(1, 2)))
    # An oval's half turn is just like one stretch and release, so it needs clearer evidence.
    turned = np.linalg.norm(geometry.steps_between(body.rotations), axis=1).sum()
    return stretching < (1.4 if turned < 1.1 * np.pi else 0.85) * turning


def _rolls_about(moments: Moments, angles: np.ndarray, named: str | None) -> str:
    """The image's axis that is named, or else y, unless the views clearly show the other."""
    first = named or "y"
    other = "x" if first == "y" else "y"
    assumed, swapped = (Body(moments, geometry.rolls(angles, ROLL_AXES[a])) for a in (first, other))
    if swapped.cost > assumed.cost - CLEAR_GAIN:
        return first
    if named and explained_change(swapped) > _LEAST_EXPLAINED:
        raise HolotomoError(
            f"The cell rolls about the image's {other} axis, not about {named}. "
            f"Set the roll axis to {other}."
        )
    return named or other


def _fitted_axis(moments: Moments, angles: np.ndarray, assumed: np.ndarray) -> np.ndarray:
    """The direction in the lab about which these angles fit best."""

    def costs(axes: list[np.ndarray]) -> np.ndarray:
        rolls = [geometry.rolls(angles, axis / np.linalg.norm(axis)) for axis in axes]
        return costs_in(moments, np.array(rolls))

    nearby = [assumed, *(axis for axis in even_directions(60) if axis @ assumed > 0.5)]
    start = nearby[costs(nearby).argmin()]
    sideways = np.linalg.svd(start[None])[2][1:]
    options = {"xatol": 3e-3, "fatol": 1e-2, "initial_simplex": 0.1 * np.eye(3, 2)}
    found = optimize.minimize(
        lambda step: costs([start + step @ sideways])[0],
        np.zeros(2),
        method="Nelder-Mead",
        options=options,
    )
    axis = start + found.x @ sideways
    return axis / np.linalg.norm(axis)


def _seen_at(views: Views, body: Body) -> np.ndarray:
    return views.centres_px - body.shifts * body.moments.radius_px


def _placement(views: Views, body: Body) -> tuple[np.ndarray, np.ndarray]:
    """The cell's centre in the volume, and in each map.

    The centre circles about an axis that may lie anywhere in the maps. The volume keeps the maps'
    grid, and puts that axis at the depth 0.
    """
    if not views.is_whole:  # the centre of the part that is seen tells nothing
        return np.zeros(3), np.zeros((len(views), 2))
    seen_at = _seen_at(views, body)
    projections = body.rotations.mT[:, :2]
    terms = np.concatenate([projections, np.broadcast_to(np.eye(2), (len(views), 2, 2))], axis=2)
    terms = terms.reshape(-1, 5)
    fitted = np.linalg.lstsq(terms, seen_at.ravel(), rcond=0.03)[0]
    circling = (terms @ fitted).reshape(-1, 2)
    # Light that the cell bends moves the centre of mass a little, so small steps are no jitter.
    steady = np.sqrt(np.mean((circling - seen_at) ** 2)) < 0.01 * views.radius_px
    centre_px = np.round(fitted[:3] + np.append(fitted[3:], 0), 4)  # a centred cell gets exactly 0
    return centre_px, circling if steady else seen_at


def _axis_settings(main: np.ndarray) -> dict[str, Any]:
    x, y, z = main
    name, tilt = ("y", np.arctan(x / y)) if abs(y) >= abs(x) else ("x", np.arctan(y / x))
    return {
        "axis": name,
        "axis_tilt_deg": round(float(np.degrees(tilt)), 2) + 0.0,
        "axis_lean_deg": round(float(np.degrees(np.arcsin(min(abs(z), 1)))), 2),
    }


def _fit_settings(body: Body) -> dict[str, float]:
    misfit = body.left_out_misfit()
    return {
        "coverage": round(geometry.coverage(body.rotations), 3),
        "misfit": round(body.moments.relative_size(misfit), 4),
        "change_explained": round(max(explained_change(body, misfit), 0.0), 3),
    }


def _barely_rolls() -> RollError:
    return RollError(
        "The cell barely rolls, or shows no turn: its volume needs nearly half a turn or more. "
        "Give a longer series or the angles. Beads can be declared spheres.",
        status=BARELY_ROLLS,
    )


def _not_rigid() -> RollError:
    return RollError(
        "These are not the views of one rigid cell: it may change its shape, or be several cells. "
        "Check the frames.",
        status=NOT_RIGID,
    )
