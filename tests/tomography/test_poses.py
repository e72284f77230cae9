import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_holotomo as ht
from napari_holotomo.simulate import fields, phantoms
from napari_holotomo.tomography.errors import RollError
from napari_holotomo.tomography.poses.geometry import ROLL_AXES, rolls
from tests.benchmarks.awkward_cells import awkward_cell
from tests.tomography import tumbling
from tests.tomography.real import hl60, tilted_fdtd, tumbling_cell

OPTICS = ht.Optics(532, 0.27, 1.335)


def rolled(phantom, angles, noise=0.03):
    phase = fields.projected_phase(phantom, OPTICS, (72, 72), angles)
    return phase + np.random.default_rng(0).normal(0, noise, phase.shape)


def roll(frames, turns, unevenness=0.0):
    even = np.linspace(0, 2 * np.pi * turns, frames)
    return 1 + even + unevenness * (np.sin(1.3 * even) + 0.2 * np.sin(3.1 * even))


def error_deg(found, true):
    """Up to the start and the sense, which images cannot tell."""
    return min(np.degrees(np.std(sense * found - true)) for sense in (1, -1))


def recover(phase, **options):
    return ht.reconstruct_tomogram(ht.PhaseMaps(phase, OPTICS), **options)


@pytest.mark.parametrize("turns", [0.55, 1, 2.4])
@pytest.mark.parametrize(("unevenness", "limit_deg"), [(0, 1), (0.35, 3)])
def test_angles_from_diffracted_images(turns, unevenness, limit_deg):
    angles = roll(int(30 + 20 * turns), turns, unevenness)
    tomogram = ht.reconstruct_tomogram(
        fields.diffracted_maps(phantoms.cell(1), OPTICS, (64, 64), angles)
    )
    assert error_deg(tomogram.angles, angles) <= limit_deg
    assert tomogram.angles[-1] > 0  # the amplitude shows the sense
    assert tomogram.settings["angular_coverage_deg"] == pytest.approx(
        np.degrees(np.ptp(angles)), abs=8
    )
    assert tomogram.settings["view_error"] < 0.04


@pytest.mark.parametrize(
    ("turned_deg", "axis", "tilt_deg"), [(90, "x", 0), (12, "y", 12), (70, "x", 20)]
)
def test_the_axis_is_found_and_the_cell_is_centred(turned_deg, axis, tilt_deg):
    angles, phantom = roll(60, 1.1, 0.2), phantoms.distorted_cell(1, 4)
    phase = ndimage.rotate(rolled(phantom, angles), turned_deg, (1, 2), reshape=False)
    jitter = np.random.default_rng(1).uniform(-3, 3, (60, 2))
    tomogram = recover([ndimage.shift(view, by) for view, by in zip(phase, jitter, strict=True)])
    assert tomogram.settings["axis"] == axis
    assert tomogram.settings["axis_tilt_deg"] == pytest.approx(tilt_deg, abs=2)
    assert error_deg(tomogram.angles, angles) < 2
    cell, truth = ht.measure(tomogram), phantom.truth(1.335)
    assert cell.dry_mass_pg == pytest.approx(truth.dry_mass_pg, rel=0.02)
    assert cell.volume_fl == pytest.approx(truth.volume_fl, rel=0.03)


def test_positions_bridge_missing_frames():
    angles = np.delete(roll(80, 1.2), [10, 11, 12, 13, 40, 41, 42, 60])
    tomogram = recover(rolled(phantoms.cell(2), angles), travel=-37 * angles)
    assert error_deg(tomogram.angles, angles) < 0.5


@pytest.mark.parametrize(
    "speeds",
    [
        np.random.default_rng(0).uniform(0.3, 1.7, 50),
        1 - 1.8 * np.exp(-(((np.arange(90) - 36) / 6.3) ** 4)),
    ],
    ids=["jerky", "reversing"],
)
def test_rolls_that_are_far_from_even(speeds):
    angles = 3 * np.pi * np.cumsum(speeds) / speeds.sum()
    assert error_deg(recover(rolled(phantoms.cell(1), angles)).angles, angles) < 1.5


def test_a_small_cell_in_wide_maps_keeps_the_whole_field():
    phantom = phantoms.cell(1, 4)
    phase = np.pad(rolled(phantom, roll(40, 1), noise=0), ((0, 0), (30, 5), (0, 18)))
    tomogram = recover(phase.swapaxes(1, 2))
    assert tomogram.ri.shape == (90, 90, 107)
    centre = ndimage.center_of_mass(tomogram.ri - np.float32(1.335))
    np.testing.assert_allclose(centre, (44.5, 44.5, 53), atol=0.2)
    truth = phantom.truth(1.335).dry_mass_pg
    assert ht.measure(tomogram).dry_mass_pg == pytest.approx(truth, rel=0.01)


def test_given_angles_find_their_axis():
    angles = roll(45, 1)
    phase = rolled(phantoms.spheroid(6, 3, seed=3), angles, noise=0)
    upright, turned = (recover(p, angles=angles) for p in (phase, phase.swapaxes(1, 2)))
    np.testing.assert_allclose(turned.ri.swapaxes(1, 2), upright.ri, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "motion"),
    [
        ("cell", {"turns": 1.3, "wander_deg": 25}),
        ("blebbed", {"turns": 2, "wander_deg": 45}),
        ("blebbed", {"turns": 1.2, "lean_deg": 35}),
        ("plain", {"turns": 1.5, "speeds": tumbling.reversal(70)}),
    ],
    ids=["wandering", "tumbling", "leaning", "reversing"],
)
def test_poses_with_nothing_given(kind, motion):
    body, poses = tumbling.shape(kind, 1), tumbling.motion(70, **motion)
    tomogram = ht.reconstruct_tomogram(tumbling.views_of(body, poses))
    assert tumbling.pose_error_deg(tomogram.poses, poses) < 2
    assert ht.measure(tomogram).volume_fl == pytest.approx(tumbling.volume_fl(body), rel=0.02)


def test_very_many_turns():
    poses = tumbling.motion(330, 29.3, wander_deg=5)
    maps = tumbling.views_of(tumbling.shape("cell"), poses, diffract=False, size=40)
    tomogram = ht.reconstruct_tomogram(maps)
    assert tumbling.pose_error_deg(tomogram.poses, poses) < 2
    assert tomogram.settings["angular_coverage_deg"] == pytest.approx(29.3 * 360, rel=0.01)


def test_a_faint_cell_that_changes_its_speed_over_many_turns():
    time = np.linspace(0, 1, 200)
    angles = 24 * np.pi * time + 5 * np.sin(9 * time)
    phase = fields.projected_phase(phantoms.cell(1, 3.5, 3, 0.007, 0.004), OPTICS, (40, 40), angles)
    noisy = phase + np.random.default_rng(0).normal(0, 0.03, phase.shape)
    assert error_deg(recover(noisy, travel=time).angles, angles) < 3


def test_shuffled_views():
    body = tumbling.shape("cell", 2)
    poses = np.random.default_rng(0).permutation(tumbling.motion(50, 1.4, wander_deg=45))
    tomogram = ht.reconstruct_tomogram(tumbling.views_of(body, poses))
    assert tumbling.pose_error_deg(tomogram.poses, poses) < 5
    assert ht.measure(tomogram).volume_fl == pytest.approx(tumbling.volume_fl(body), rel=0.02)


def test_given_poses_are_kept_if_right_and_mended_if_not():
    body, poses = tumbling.shape("blebbed", 3), tumbling.motion(40, 1, wander_deg=30)
    maps = tumbling.views_of(body, poses)
    kept = ht.reconstruct_tomogram(maps, poses=poses)
    np.testing.assert_allclose(kept.poses, poses, atol=1e-9)
    x = (np.arange(52) - 25.5) * 0.3
    inside = body(np.ix_(x, x, x)[::-1])[0] > 0  # the poses refer to the volume's own axes
    assert np.mean((kept.ri > 1.335 + 0.011) != inside) < 0.004

    errors = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.08, (40, 3))).as_matrix()
    mended = ht.reconstruct_tomogram(maps, poses=poses @ errors)
    assert tumbling.pose_error_deg(mended.poses, poses) < 2
    assert "improved" in mended.settings["angles"]


@pytest.mark.parametrize("algorithm", ["multislice", "rytov", "fbp"])
def test_the_place_and_tilt_of_a_given_rolls_axis_are_fitted(algorithm):
    angles, phantom = roll(45, 1), phantoms.distorted_cell(1, 3.5)
    off_centre = np.roll(rolled(phantom, angles), 8, axis=2)
    tilted = ndimage.rotate(off_centre, 15, (1, 2), reshape=False)
    for phase, tilt_deg in ((off_centre, 0), (tilted, 15)):
        tomogram = recover(phase, angles=angles, algorithm=algorithm)
        assert tomogram.settings["axis_tilt_deg"] == pytest.approx(tilt_deg, abs=1)
        truth = phantom.truth(1.335).volume_fl
        assert ht.measure(tomogram).volume_fl == pytest.approx(truth, rel=0.02)


def test_wrong_angles_are_replaced():
    angles = roll(45, 1)
    tomogram = recover(rolled(phantoms.distorted_cell(1), angles), angles=1.6 * angles)
    assert tumbling.pose_error_deg(tomogram.poses, rolls(angles, ROLL_AXES["y"])) < 2


def test_only_a_declared_sphere_has_a_volume_without_a_turn():
    phase = rolled(phantoms.sphere(5), roll(40, 1))
    with pytest.raises(ht.HolotomoError, match="declared spheres"):
        recover(phase)
    tomogram = recover(phase, spheres=True)
    assert np.isnan(tomogram.angles).all()
    cell, truth = ht.measure(tomogram), phantoms.sphere(5).truth(1.335)
    assert cell.dry_mass_pg == pytest.approx(truth.dry_mass_pg, rel=0.02)
    assert cell.volume_fl == pytest.approx(truth.volume_fl, rel=0.03)
    with pytest.raises(ht.HolotomoError, match="barely rolls"):
        recover(rolled(phantoms.spheroid(6, 4), roll(40, 0)), spheres=True)


@pytest.mark.parametrize("seed", [10, 17, 29, 41])
def test_cells_that_deform_slide_rock_or_spin_get_no_volume(seed):
    maps = awkward_cell(seed)[-1]
    with pytest.raises(RollError):
        ht.reconstruct_tomogram(maps, travel=np.arange(len(maps)))


def test_a_red_cell_that_hides_its_face_is_not_taken_for_a_narrow_one():
    maps = awkward_cell(167)[-1]
    with pytest.raises(RollError, match="width open"):
        ht.reconstruct_tomogram(maps, travel=np.arange(len(maps)))


def test_noise_coarsens_the_resolution_and_raises_the_misfit():
    body, poses = tumbling.shape("cell"), tumbling.motion(40, 1)
    clean, noisy = (
        ht.reconstruct_tomogram(tumbling.views_of(body, poses, noise, False), poses=poses)
        for noise in (0.01, 0.3)
    )
    assert 2 * 0.3 <= clean.resolution_um < noisy.resolution_um / 1.3
    assert clean.settings["misfit"] < noisy.settings["misfit"] / 3


@pytest.mark.parametrize(
    ("phantom", "angles", "message"),
    [
        (phantoms.cell(4), roll(40, 0.2), "barely rolls"),
        (phantoms.cell(4), roll(40, 0), "barely rolls"),
        (phantoms.spheroid(6, 4), roll(40, 0), "barely rolls"),
        (phantoms.cell(4), roll(8, 1), "at least 10 frames"),
    ],
)
def test_series_that_give_no_angles(phantom, angles, message):
    with pytest.raises(ht.HolotomoError, match=message):
        recover(rolled(phantom, angles))


def test_the_real_hl60_cell(real_data):
    maps, published = hl60(real_data)
    tomogram = ht.reconstruct_tomogram(maps)
    assert error_deg(tomogram.angles, published) <= 8
    ours, theirs = ht.measure(tomogram), ht.measure(ht.reconstruct_tomogram(maps, published))
    assert ours.dry_mass_pg == pytest.approx(theirs.dry_mass_pg, rel=0.03)
    assert ours.volume_fl == pytest.approx(theirs.volume_fl, rel=0.03)


def test_the_tilted_fdtd_phantom(real_data):
    maps, poses = tilted_fdtd(real_data)
    assert tumbling.pose_error_deg(ht.reconstruct_tomogram(maps).poses, poses) < 2


def test_a_real_tumbling_red_cell_in_no_order(real_data):
    tomogram = ht.reconstruct_tomogram(tumbling_cell(real_data, 48))
    assert tomogram.settings["change_explained"] > 0.7
    cell = ht.measure(tomogram)
    assert 80 < cell.volume_fl < 120  # a normal red cell, and flat as they are
    assert cell.sphericity < 0.8
