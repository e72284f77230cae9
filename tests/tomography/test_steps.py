"""The fast numerical steps, against SciPy and against closed forms."""

import array_api_strict
import numpy as np
import pytest
from scipy import fft, ndimage, special
from scipy.spatial.transform import Rotation

from napari_holotomo.core.progress import no_progress
from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.learning.device import CPU
from napari_holotomo.tomography.filters import blur, rough_blur
from napari_holotomo.tomography.poses.body import Body, costs_in, predict
from napari_holotomo.tomography.poses.geometry import ROLL_AXES, accumulate, rolls, steps_between
from napari_holotomo.tomography.poses.harmonics import even_directions, harmonics
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.prepare.cleaning import heaviest_parts
from napari_holotomo.tomography.prepare.views import shifted
from napari_holotomo.tomography.readout.regions import Regions, depths_px, filled
from napari_holotomo.tomography.solve import roll
from napari_holotomo.tomography.solve.gridding import spectrum_of_cosines, sum_of_waves
from napari_holotomo.tomography.solve.grids import turned
from napari_holotomo.tomography.solve.linear import LinearSolver
from napari_holotomo.tomography.solve.refraction import propagate
from napari_holotomo.tomography.solve.spectra import Caps, axial_frequencies


def error(found, true):
    return np.linalg.norm(found - true) / np.linalg.norm(true)


def direct_sum(frequencies, amplitudes, size):
    places = np.indices((size,) * len(frequencies)) - (size - 1) / 2
    phases = np.tensordot(places, frequencies, (0, 0))
    return (amplitudes * np.exp(1j * phases)).sum(axis=(-2, -1))


@pytest.mark.parametrize(("axes", "size"), [(2, 31), (2, 32), (3, 11), (3, 12)])
def test_gridding_gives_the_direct_sum_of_waves(axes, size):
    rng = np.random.default_rng(0)
    frequencies = rng.uniform(-4, 4, (axes, 3, 70))  # also beyond ±π
    amplitudes = rng.normal(size=(3, 70)) + 1j * rng.normal(size=(3, 70))
    true = direct_sum(frequencies, amplitudes, size).real
    assert error(sum_of_waves(frequencies, amplitudes, size), true) < 3e-3


def test_gridding_gives_the_spectrum_of_a_points_spread():
    frequencies = np.random.default_rng(0).uniform(-np.pi, np.pi, (3, 10, 100))
    amplitudes = np.ones((10, 100), np.float32)
    true = fft.fftn(fft.ifftshift(direct_sum(frequencies, amplitudes, 9).real)).real
    assert error(spectrum_of_cosines(frequencies, amplitudes, 9), fft.fftshift(true)) < 1e-2


def test_a_large_cells_mass_does_not_depend_on_the_size_of_the_grid():
    rotations = rolls(np.linspace(0, np.pi, 40, endpoint=False), ROLL_AXES["y"])
    masses = []
    for size in (32, 41, 50):
        y, x = (np.indices((size, size)) - (size - 1) / 2) / size
        view = np.sqrt(np.maximum(0.42**2 - y**2 - x**2, 0))
        caps = Caps(rotations, size, np.inf)
        values = caps.values(np.repeat(view[None], 40, axis=0).astype(np.complex64))
        masses.append(LinearSolver(caps, CPU).solve(values, 7, 0.03).sum() / view.sum())
    assert masses == pytest.approx([1, 1, 1], abs=0.01)


def test_a_turned_cube_is_scipys():
    cube = np.random.default_rng(0).random((12, 12, 12), np.float32)
    rotation = Rotation.random(random_state=1).as_matrix()
    matrix = rotation[::-1, ::-1]
    true = ndimage.affine_transform(cube, matrix, 5.5 - matrix @ np.full(3, 5.5), order=1)
    true = (true * (np.linalg.norm(np.indices(cube.shape) - 5.5, axis=0) <= 5))[1:-1]
    assert turned(cube, rotation[None], radius_px=5)[..., 0] == pytest.approx(true, abs=1e-5)


def test_a_large_volume_is_blurred_as_by_scipy():
    volume = np.pad(np.random.default_rng(0).random((70, 75, 80), np.float32), 10)
    true = ndimage.gaussian_filter(volume, 1.5, truncate=4.2)
    assert np.abs(blur(volume, 1.5) - true).max() < 1e-5


@pytest.mark.parametrize("sigma_px", [2, 3, 6])
def test_a_rough_blur_of_a_ball_is_nearly_the_exact_one(sigma_px):
    ball = np.linalg.norm(np.indices((60, 61, 62)) - 30, axis=0) < 12
    assert np.abs(rough_blur(ball, sigma_px) - blur(ball, sigma_px)).max() < 0.025


@pytest.mark.parametrize("share", [0, 0.25, 0.8, 1])
def test_parts_holes_and_depths_of_a_mask_are_scipys(share):
    values = np.random.default_rng(0).random((9, 10, 11))
    mask = values < share
    (labels, count), regions = ndimage.label(mask), Regions(mask)
    numbers = np.arange(1, count + 1)
    assert regions.count == count
    assert np.array_equal(regions.only(numbers % 2 == 0), mask & (labels % 2 == 0))
    assert np.array_equal(filled(mask), ndimage.binary_fill_holes(mask))
    true = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1, 1:-1]
    assert np.minimum(depths_px(mask, 3.5), 3.5) == pytest.approx(np.minimum(true, 3.5))
    if count:
        assert regions.sums(values) == pytest.approx(ndimage.sum(values, labels, numbers))
        centres = np.array(ndimage.center_of_mass(mask, labels, numbers))
        assert regions.centres_px() == pytest.approx(centres)


@pytest.mark.parametrize("size", [None, 24, 25])
def test_maps_are_shifted_about_their_middle(size):
    def spot(pixels, x, y):
        places = (np.arange(pixels) - (pixels - 1) / 2) * 40 / pixels
        return np.exp(-((places - x) ** 2 + (places[:, None] - y) ** 2) / 18)

    moved = shifted(spot(40, 0, 0)[None].astype(np.complex64), np.array([[1.3, -2.6]]), size)
    assert np.abs(moved[0] - spot(size or 40, 1.3, -2.6)).max() < 1e-5


def test_harmonics_follow_the_addition_theorem():
    directions = even_directions(20)
    for odd, table in enumerate(harmonics(directions, 10)):
        cosines = directions @ directions.T
        true = sum((2 * n + 1) * special.eval_legendre(n, cosines) for n in range(odd, 11, 2))
        assert table.T @ table == pytest.approx(true, abs=1e-9)


def test_many_series_of_poses_cost_what_each_does_alone():
    moments = Moments(np.random.default_rng(0).normal(size=(5, 12, 5)), 10.0)
    candidates = Rotation.random(36, random_state=0).as_matrix().reshape(3, 12, 3, 3)
    alone = [Body(moments, rotations).cost for rotations in candidates]
    assert costs_in(moments, candidates) == pytest.approx(alone, abs=1e-9)


def test_moments_on_other_lines_are_those_of_the_points_themselves():
    points = np.random.default_rng(0).uniform(-0.7, 0.7, (3, 20, 2))

    def moments(highest, lines):
        angles = np.pi * np.arange(lines) / lines
        along = points @ [np.cos(angles), np.sin(angles)]
        return np.array([special.eval_chebyu(n, along).mean(axis=1) for n in range(highest + 1)])

    assert Moments(moments(10, 11), 1.0).up_to(8, 30).values == pytest.approx(moments(8, 30))


def test_the_misfit_of_left_out_views_is_that_of_a_body_without_them():
    moments = Moments(np.random.default_rng(0).normal(size=(5, 20, 5)), 10.0)
    body, squares = Body(moments, Rotation.random(20, random_state=0).as_matrix()), 0
    for fold in range(5):
        kept = np.arange(20) % 5 != fold
        fits = Body(moments.of_views(kept), body.rotations[kept]).fits
        errors = moments.values - predict(fits, body.tables).reshape(5, 20, 5)
        squares += (errors[:, ~kept] ** 2).mean(axis=(1, 2)) / 5
    assert body.left_out_misfit() == pytest.approx(squares)


def test_each_image_keeps_its_own_heaviest_part():
    weights = np.array([[[1, 0, 2], [2, 0, 0]], [[0, 0, 0], [0, 0, 0]], [[1, 0, 1], [1, 0, 3]]])
    kept = heaviest_parts(weights > 0, weights, np.ones((3, 3), bool))
    assert np.argwhere(kept).tolist() == [[0, 0, 0], [0, 1, 0], [2, 0, 2], [2, 1, 2]]


def test_shared_work_can_be_nested_and_raises_its_first_error():
    def row(first):
        return on_all_cores(lambda second: first / second, [1, 2, 4])

    assert on_all_cores(row, range(40)) == [[n, n / 2, n / 4] for n in range(40)]
    with pytest.raises(KeyError, match="1"):
        on_all_cores({0: "found"}.__getitem__, range(9))


def test_steps_are_recovered_from_their_poses():
    steps = even_directions(12) * np.linspace(0, 3.1, 12)[:, None]
    assert accumulate(steps[:, None])[:, 1] == pytest.approx(
        Rotation.from_rotvec(steps).as_matrix()
    )
    assert steps_between(accumulate(steps)) == pytest.approx(steps, abs=1e-9)


@pytest.mark.parametrize("xp", [np, array_api_strict])
def test_light_through_one_faint_grating_is_defocused_as_theory_says(xp):
    slices = np.zeros((5, 16, 16, 1), np.float32)
    slices[0] = 1e-3 * np.cos(np.pi / 2 * np.arange(16))[:, None]  # 4 px before the centre
    light = propagate(xp.asarray(slices), axial_frequencies(16, 3.0))
    bent, first_order = np.from_dlpack(light)
    true = 1j * slices[0] * np.exp(4j * (np.sqrt(9 - np.pi**2 / 4) - 3))  # log of the light
    assert np.abs(np.log(bent) - true).max() < 2e-6
    assert np.abs(first_order - (true.imag + 1j * true.real)).max() < 1e-8


def test_rytov_moves_views_as_if_they_had_been_shifted_before():
    y, x = np.indices((30, 32)) - 15
    by_px = np.random.default_rng(0).uniform(-2, 2, (9, 2))
    field = np.repeat([np.exp(-((x - 3) ** 2 + y**2) / 8) * (1 + 0.2j)], 9, axis=0).astype("c8")
    angles = np.radians([0, 2, 4, 6, 40, 42, 90, 130, 176])
    volumes = [
        roll.back_propagate(*roll.bridge_gaps(views, angles, by, np.ones(3)), 3.0, no_progress)
        for views, by in ((field, by_px), (shifted(field, by_px), 0 * by_px))
    ]
    assert error(*volumes) < 1e-3
