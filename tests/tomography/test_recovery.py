import h5py
import numpy as np
import pytest
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.simulate import fields, phantoms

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


def test_wrong_angles_show_in_the_view_error():
    angles = roll(45, 1)
    phase = rolled(phantoms.distorted_cell(1), angles)
    right, wrong = (recover(phase, angles=a).settings["view_error"] for a in (angles, 1.6 * angles))
    assert wrong > 4 * right


def test_a_featureless_sphere_has_readouts_but_no_angles():
    tomogram = recover(rolled(phantoms.sphere(5), roll(40, 1)))
    assert np.isnan(tomogram.angles).all()
    assert "featureless" in tomogram.settings["angles"]
    cell, truth = ht.measure(tomogram), phantoms.sphere(5).truth(1.335)
    assert cell.dry_mass_pg == pytest.approx(truth.dry_mass_pg, rel=0.02)
    assert cell.volume_fl == pytest.approx(truth.volume_fl, rel=0.03)


@pytest.mark.parametrize(
    ("phantom", "angles", "message"),
    [
        (phantoms.cell(4), roll(40, 0.2), "barely rolls"),
        (phantoms.cell(4), roll(40, 0), "barely rolls"),
        (phantoms.spheroid(6, 4), roll(40, 0), "barely rolls"),
        (phantoms.cell(4), np.random.default_rng(0).permutation(roll(40, 1)), "order of time"),
        (phantoms.cell(4), roll(8, 1), "at least 10 frames"),
    ],
)
def test_series_that_give_no_angles(phantom, angles, message):
    with pytest.raises(ht.HolotomoError, match=message):
        recover(rolled(phantom, angles))


def test_the_real_hl60_cell(real_data):
    with h5py.File(real_data / "rotating/hl60_series.h5") as file:
        phase, amplitude = (
            [file[f"qpi_{i}/{name}/raw"][:] for i in range(140)] for name in ("phase", "amplitude")
        )
    maps = ht.PhaseMaps(phase, ht.Optics(647, 0.139, 1.335), amplitude)
    published = np.loadtxt(real_data / "rotating/hl60_angles.txt")
    tomogram = ht.reconstruct_tomogram(maps)
    assert error_deg(tomogram.angles, published) <= 8
    ours, theirs = ht.measure(tomogram), ht.measure(ht.reconstruct_tomogram(maps, published))
    assert ours.dry_mass_pg == pytest.approx(theirs.dry_mass_pg, rel=0.03)
    assert ours.volume_fl == pytest.approx(theirs.volume_fl, rel=0.03)
