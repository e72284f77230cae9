"""Search for the poses of views that are in the order of time.

Two views of a rigid body share one line: the axis about which it turned between them. That gives
the axis at every moment. Only the speed is left, and the right speed is the one at which the
views fit one body.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
from scipy import ndimage

from napari_holotomo.tomography.filters import gaussian_matrix
from napari_holotomo.tomography.poses.body import CLEAR_GAIN, Body, costs_in, predict
from napari_holotomo.tomography.poses.geometry import accumulate, mismatch_deg, steps_between
from napari_holotomo.tomography.poses.harmonics import harmonics
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.poses.refine import EvenTurning, refine

_FINE_LINES = 120  # 1.5° apart
_OFFSETS = 48  # 7.5° apart
_SCANNED_VIEWS = 100
_SAME_START_DEG = 2.0


def fits_in_time(moments: dict[int, Moments], intervals: np.ndarray) -> Iterator[Body]:
    """Rough fits, the likeliest first. `moments` are by highest order."""
    fine = _whitened(moments[8].up_to(8, _FINE_LINES))
    count, lag = fine.shape[1], _views_to_change(fine)

    @cache  # most searches end before they need them all
    def path(number: int) -> tuple[np.ndarray, np.ndarray]:
        if number != 1:
            return _common_lines(fine[4 if number else 2 :], lag)
        steadiest = fine[2:, :, :_FINE_LINES].var(axis=1).sum(axis=0).argmin()
        return np.full(count - 1, np.pi * steadiest / _FINE_LINES), np.zeros(count - 1)

    # A small error of speed adds up over many turns, so a long series starts with about two.
    first_views = 32 * lag if count > 64 * lag else count

    tried: list[tuple[np.ndarray, float, Body]] = []

    def refined(start: np.ndarray, stiffness: float) -> Body:
        """Most starts are near an earlier one, and would end where that did."""
        for earlier, its_stiffness, fit in tried:
            if its_stiffness == stiffness and mismatch_deg(start, earlier) < _SAME_START_DEG:
                return fit
        fit = refine(Body(moments[6], start), EvenTurning(stiffness, intervals, start))
        tried.append((start, stiffness, fit))
        return fit

    def fits(
        pace: np.ndarray, known: int, axis: np.ndarray, spin: np.ndarray, stiffness: float = 3
    ) -> Iterator[Body]:
        turns = pace[:, None] * np.column_stack([np.cos(axis), np.sin(axis), 0 * axis])
        spins = np.outer(spin, [0, 0, -1])
        early = moments[4].of_views(np.arange(known))
        for speed in _likely_speeds(early, turns[: known - 1], spins[: known - 1]):
            rotations = _grow(moments, speed * turns + spins, known, intervals, stiffness)
            yield refined(rotations, stiffness / 30)

    onward = (
        fit
        for number in range(3)
        for pace, known in ((intervals, first_views), (_pace_of_change(moments[6]), count))
        for fit in fits(pace, known, *path(number))
    )
    if (sense := _sense_of_turning(moments[8], lag)).min() < 0:
        # A nearly symmetric cell also retraces its views as it rolls on. Rocking can mimic that,
        # and has more freedom to fit, so the longer it goes back, the more evidence it needs.
        rolling = min(islice(onward, 4), key=lambda fit: fit.cost)
        back_and_forth = (
            fit for number in (0, 1) for fit in fits(sense * intervals, count, *path(number), 0.1)
        )
        rocking = min(back_and_forth, key=lambda fit: fit.cost)
        needed = 1.5 * CLEAR_GAIN * (1 - abs(sense.mean()))
        yield rocking if rocking.cost < rolling.cost - needed else rolling
    yield from onward


def _grow(
    moments: dict[int, Moments],
    steps: np.ndarray,
    known: int,
    intervals: np.ndarray,
    stiffness: float,
) -> np.ndarray:
    """Fit the first `known` views from these guessed steps, then ever more of them."""
    guessed, steps = np.linalg.norm(steps, axis=1), steps.copy()
    start = accumulate(steps[: known - 1])
    while True:
        prior = EvenTurning(stiffness, intervals[: known - 1], start)
        rotations = refine(Body(moments[4].of_views(np.arange(known)), start), prior).rotations
        if known == len(moments[4]):
            return rotations
        body = Body(moments[6].of_views(np.arange(known)), rotations)
        steps[: known - 1] = steps_between(rotations)
        lengths = np.linalg.norm(steps, axis=1)
        speed = lengths[: known - 1].sum() / guessed[: known - 1].sum()
        steps[known - 1 :] *= (speed * guessed / lengths)[known - 1 :, None]
        # The axis goes on as it was guessed, or it stays, since a faint cell's guesses are noisy.
        steady, axis = steps.copy(), steps[: known - 1].sum(axis=0)
        steady[known - 1 :] = np.outer(
            speed * guessed[known - 1 :], axis / (np.linalg.norm(axis) + 1e-30)
        )
        known = min(2 * known, len(moments[4]))
        further = moments[6].of_views(np.arange(known))
        starts = rotations[0] @ accumulate(np.stack([steps, steady])[:, : known - 1])
        starts = np.array([_retimed(body, further, start) for start in starts])
        start = starts[costs_in(further, starts).argmin()]


def _retimed(body: Body, moments: Moments, guessed: np.ndarray) -> np.ndarray:
    """Each pose, turned on or back about its axis to where its view is most like `body`.

    A cell that changes its speed is soon half a turn from the guess, which no small step mends.
    """
    steps = steps_between(guessed)
    step = max(np.linalg.norm(steps, axis=1).mean(), 1 / len(steps))
    axes = ndimage.gaussian_filter1d(np.concatenate([steps, steps[-1:]]), 1 / step, axis=0)
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-30
    offsets = 2 * np.pi * np.arange(_OFFSETS) / _OFFSETS
    turns = accumulate(np.repeat(offsets[1] * axes[:, None], _OFFSETS - 1, axis=1))
    poses = guessed[:, None] @ turns
    tables = harmonics(moments.lines_in_the_cell(poses.reshape(-1, 3, 3)), moments.highest_order)
    predicted = predict(body.fits, tables).reshape(-1, len(poses), _OFFSETS, len(moments.lines))
    squares = ((predicted - moments.values[:, :, None])[2:] ** 2).mean(axis=3)
    costs = np.tensordot(1 / body.variance[2:], squares, 1)
    jumps = np.angle(np.exp(1j * (offsets[:, None] - offsets))) / max(0.4 * step, offsets[1])
    return poses[np.arange(len(poses)), _cheapest_path(costs, jumps**2)]


def order_by_likeness(moments: Moments) -> np.ndarray:
    """A short path through all views, which for shuffled views is mostly the order of time."""
    count = len(moments)
    features = _whitened(moments)[2 : moments.highest_order + 1, :, : len(moments.lines)]
    features = features.swapaxes(0, 1).reshape(count, -1)
    products = features @ features.T
    distance = np.sqrt(
        np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
    )

    # Join the nearest free ends until one path is left.
    paths = {view: [view] for view in range(count)}
    pairs = np.column_stack(np.triu_indices(count, 1))
    for first, second in pairs[np.argsort(distance[tuple(pairs.T)])].tolist():
        if first in paths and second in paths and paths[first] is not paths[second]:
            head, tail = paths.pop(first), paths.pop(second)
            path = (head if head[-1] == first else head[::-1]) + (
                tail if tail[0] == second else tail[::-1]
            )
            paths[path[0]] = paths[path[-1]] = path

    # Reverse stretches while that shortens it. An extra view at no distance closes the loop.
    order, distance = np.array([count, *path]), np.pad(distance, (0, 1))
    for _ in range(count):
        after = np.roll(order, -1)
        links = distance[order, after]
        change = distance[np.ix_(order, order)] + distance[np.ix_(after, after)]
        change = np.triu(change - links[:, None] - links, 2)
        start, end = np.unravel_index(change.argmin(), change.shape)
        if change[start, end] > -1e-6:
            break
        order[start + 1 : end + 1] = order[end:start:-1].copy()
    return order[1:]


def _whitened(moments: Moments) -> np.ndarray:
    """The moments all around, scaled so that every order changes about as much."""
    scale = np.sqrt(moments.change + 0.3 * moments.change[2:].mean() + 1e-20)
    return replace(
        moments, values=(moments.values / scale[:, None, None]).astype("f4")
    ).all_around()


def _pace_of_change(moments: Moments) -> np.ndarray:
    """Each step's share of the whole turn, if the cell turns as fast as its views change."""
    smooth = ndimage.gaussian_filter1d(moments.values, len(moments) / 60, axis=1, mode="nearest")
    speed = np.sqrt((np.diff(smooth, axis=1) ** 2).sum(axis=(0, 2))) + 1e-30
    speed = ndimage.gaussian_filter1d(speed, len(moments) / 20)
    return speed / speed.sum()


def _sense_of_turning(moments: Moments, lag: int) -> np.ndarray:
    """From 1 to −1 for each step. The turn has reversed where the views retrace their way."""
    count, lag = len(moments), max(lag, 2)
    values = _whitened(moments)[2:].swapaxes(0, 1).reshape(count, -1)
    values = ndimage.gaussian_filter1d(values, lag / 3, axis=0, mode="nearest")
    came, goes = values[lag:-lag] - values[: -2 * lag], values[2 * lag :] - values[lag:-lag]
    lengths = np.linalg.norm(came, axis=1) * np.linalg.norm(goes, axis=1)
    onward = (came * goes).sum(axis=1) / (lengths + 1e-20)
    reversals = np.zeros(count - 1, int)
    reversals[lag : count - lag] = (onward < -0.5) & (
        onward == ndimage.minimum_filter1d(onward, 2 * lag + 1)
    )
    if reversals.sum() > count / 15:
        return np.ones(count - 1)
    sense = ndimage.gaussian_filter1d((-1.0) ** np.cumsum(reversals), lag / 2, mode="nearest")
    return sense + 1e-6


def _views_to_change(fine: np.ndarray) -> int:
    """How far apart two views must be to differ clearly: about 20° of turning."""
    sample, lag = fine[2:, :, ::10].copy(), 1
    enough, longest = 0.3 * sample.var(axis=1).mean(), sample.shape[1] // 8
    while lag < longest and np.mean((sample[:, lag:] - sample[:, :-lag]) ** 2) < enough:
        lag += 1
    return lag


def _common_lines(fine: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the axis's angle in the image, and the spin about the beam, in radians."""
    from napari_holotomo.tomography.poses import kernels

    count, group = fine.shape[1], max(lag // 3, 1)  # pairs of views so near are taken as one
    lines = np.arange(0, _FINE_LINES, 3)[:, None]
    spins = np.arange(-_FINE_LINES // 6, _FINE_LINES // 6 + 1)
    by_angle = np.ascontiguousarray(fine.transpose(2, 0, 1))
    costs = np.zeros((len(lines), len(spins), count - lag), np.float32)
    kernels.compare_lines(by_angle, lines - spins // 2, lines + (spins + 1) // 2, lag, costs)
    costs /= costs.min(axis=1).mean(axis=0) + 1e-12
    smoothing = gaussian_matrix(count - lag, (lag + 1) / 2, group)
    costs = np.log(np.tensordot(costs, smoothing, (2, 1)) + 0.03)
    costs += 0.5 * (spins[:, None] / spins.max()) ** 2

    jumps = np.abs(lines - lines.T) * np.pi / _FINE_LINES
    jumps = lag / group * np.minimum(jumps, np.pi - jumps)
    path = _cheapest_path(costs.min(axis=1).T, 4 * group * jumps**2 + 2 * jumps)
    axis = np.unwrap(lines[path, 0] * np.pi / _FINE_LINES, period=np.pi)
    spin = spins[costs[path, :, np.arange(len(path))].argmin(axis=1)] * np.pi / _FINE_LINES / lag

    def for_each_step(values: np.ndarray) -> np.ndarray:
        smooth = ndimage.gaussian_filter1d(values, lag / group, mode="nearest")
        middles = np.linspace(0, count - lag - 1, len(path)) + lag / 2
        return np.interp(np.arange(count - 1) + 0.5, middles, smooth)

    return for_each_step(axis), for_each_step(spin)


def _cheapest_path(costs: np.ndarray, jump_costs: np.ndarray) -> np.ndarray:
    """One column for each row of `costs`, by Viterbi's algorithm."""
    total, choices = costs[0], []
    for row in costs[1:]:
        options = total[:, None] + jump_costs
        choices.append(options.argmin(axis=0))
        total = options.min(axis=0) + row
    path = [total.argmin()]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return np.array(path[::-1])


def _likely_speeds(moments: Moments, turns: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """The two factors on `turns` that fit best, from a third of a turn to 8 views a turn."""
    count = len(moments)
    speeds = np.geomspace(2, 0.8 * count, 30 + min(count // 3, 100))
    speeds /= np.linalg.norm(turns, axis=1).sum()
    # Evenly spaced views could all show one side of a cell that turns fast.
    sample = np.random.default_rng(0).permutation(count)[:_SCANNED_VIEWS]
    candidates = accumulate(speeds[:, None, None] * turns + spins).take(sample, axis=1)
    costs = costs_in(moments.of_views(sample), candidates)
    valleys = np.flatnonzero(costs == ndimage.minimum_filter1d(costs, 5))
    return speeds[valleys[np.argsort(costs[valleys])[:2]]]
