from dataclasses import asdict, astuple

import numpy as np
import pytest
from scipy import special

import napari_holotomo as ht
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps
from napari_holotomo.tomography.readout.inclusions import find_inclusions
from napari_holotomo.tomography.readout.locate import locate
from napari_holotomo.tomography.readout.measure import READOUT_LABELS
from napari_holotomo.tomography.readout.segment import segment
from napari_holotomo.tomography.tomogram import Tomogram
from tests.tomography.scenes import OPTICS, TURN, assert_true_to, tomogram_of

Z, Y, X = np.ogrid[-29.5:30, -29.5:30, -29.5:30]
RADIUS = np.sqrt(Z**2 + Y**2 + X**2)


@pytest.fixture(scope="module")
def ball():
    return tomogram_of(phantoms.sphere(5))


def saved(contrast):
    return Tomogram(1.335 + contrast, 0.25, TURN, OPTICS)


@pytest.mark.parametrize(
    "phantom",
    [
        phantoms.cell(0, 5.5, contrast=0.008, nucleus_excess=0.04),
        phantoms.cell(1, 5.5, contrast=0.03, nucleus_excess=-0.02),
        phantoms.Phantom((phantoms.ellipsoid(6),), 0.015, ((phantoms.ellipsoid(4.5), 0.02),)),
        phantoms.dead_cell(0, 6),
    ],
    ids=["dense nucleus", "light nucleus", "large nucleus", "dead"],
)
def test_the_surface_is_the_cells(phantom):
    assert_true_to(tomogram_of(phantom), phantom)


def test_a_torn_cells_hollow_is_inside_it():
    shell = (RADIUS < 24) & (RADIUS > 16) & ~((np.hypot(Z, Y) < 4) & (X > 0))
    volume_fl = 4 / 3 * np.pi * 6**3
    assert ht.measure(saved(0.02 * shell)).volume_fl == pytest.approx(volume_fl, rel=0.03)


def test_a_red_cells_dimples_are_outside_it():
    across = np.hypot(Y, X) / 26
    thickness = 26 * np.sqrt(np.maximum(1 - across**2, 0))
    disc = 2 * abs(Z) < thickness * (0.21 + 2 * across**2 - 1.12 * across**4)
    volume_fl = disc.sum() * 0.25**3
    assert ht.measure(saved(0.06 * disc)).volume_fl == pytest.approx(volume_fl, rel=0.03)


def test_names_alpha_and_spread(ball):
    cell = ht.measure(ball)
    assert list(asdict(cell)) == list(READOUT_LABELS)
    assert cell.equivalent_radius_um == pytest.approx(5, rel=0.01)
    assert cell.ri_sd < 0.001
    assert ht.measure(ball, alpha_ml_per_g=0.1).dry_mass_pg == pytest.approx(2 * cell.dry_mass_pg)
    halves = saved((RADIUS < 24) * np.where(X > 0, 0.02, 0.026))
    assert ht.measure(halves).ri_sd == pytest.approx(0.003, rel=0.05)


def test_a_saved_volume_measures_the_same(ball):
    again = ht.measure(Tomogram(ball.ri.copy(), 0.25, ball.angles, OPTICS))
    np.testing.assert_equal(asdict(again), asdict(ht.measure(ball)))


@pytest.mark.parametrize("level", [None, 1.341, 1.352])
def test_untouched_corrections_change_nothing(ball, level):
    surface, before = segment(ball, level), astuple(ht.measure(ball, level=level))
    same = astuple(ht.measure(ball, level=surface.level))
    assert same == pytest.approx(before, rel=1e-4, nan_ok=True)
    again = ht.measure(ball, mask=surface.mask.astype(np.uint8))
    assert astuple(again)[:6] == pytest.approx(before[:6], rel=2e-3)


def test_the_level_moves_the_surface_and_keeps_the_rims_mass(ball):
    wide, tight = (ht.measure(ball, level=level) for level in (1.341, 1.352))
    assert wide.volume_fl > 1.1 * tight.volume_fl
    assert wide.dry_mass_pg == pytest.approx(tight.dry_mass_pg, rel=0.005)


def test_erasing_half_leaves_a_hemisphere(ball):
    whole, half = ht.measure(ball), ht.measure(ball, mask=segment(ball).mask & (Z > 0))
    assert half.volume_fl == pytest.approx(whole.volume_fl / 2, rel=0.02)
    assert half.dry_mass_pg == pytest.approx(whole.dry_mass_pg / 2, rel=0.02)
    assert half.sphericity == pytest.approx(0.84, abs=0.03)


def test_a_stroke_in_one_slice_adds_its_own_volume(ball):
    before, mask = ht.measure(ball), segment(ball).mask
    painted = mask.copy()
    painted[30, 20:40, 2:30] = True
    after = ht.measure(ball, mask=painted)
    added_fl = (painted.sum() - mask.sum()) * 0.25**3
    assert after.volume_fl - before.volume_fl == pytest.approx(added_fl, rel=0.25)
    assert after.dry_mass_pg == pytest.approx(before.dry_mass_pg, rel=1e-3)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("no surface", {"level": 1.5}),
        ("no surface", {"level": 1.3}),
        ("no surface", {"level": np.nan}),
        ("empty", {"mask": np.zeros((60, 60, 60))}),
        ("shape", {"mask": np.ones((60, 60))}),
        ("mL/g", {"alpha_ml_per_g": 200}),
    ],
)
def test_bad_corrections(ball, words, options):
    with pytest.raises(ht.HolotomoError, match=words):
        ht.measure(ball, **options)


@pytest.mark.parametrize(
    "phantom",
    [
        phantoms.sphere(5, 0.05),
        phantoms.cell(1, 5.5, droplets=0, nucleus_excess=0.03),
        phantoms.dead_cell(0, 5.5),
        phantoms.cell(2, 5.5, droplets=3),
        phantoms.cell(3, 5.5, droplets=7),
    ],
)
def test_inclusions(phantom):
    tomogram = ht.reconstruct_tomogram(diffracted_maps(phantom, OPTICS, (64, 64), TURN), TURN)
    found = find_inclusions(tomogram, segment(tomogram).mask)
    assert found.count == found.labels.max() == len(phantom.droplets)
    for droplet, _ in phantom.droplets:
        label = found.labels[tuple(np.rint(droplet.centre_um / 0.25 + 31.5).astype(int))]
        assert label > 0
        assert found.volumes_fl[label - 1] == pytest.approx(droplet.volume_fl, rel=0.3)


def test_a_small_cells_volume_does_not_jump_as_its_nucleus_nears_the_rim():
    radii = np.linalg.norm(np.indices((36, 36, 36)) - 17.5, axis=0)
    errors = []
    for nucleus_px in np.linspace(4.5, 7, 21):
        cell, nucleus = (special.ndtr((radius - radii) / 0.6) for radius in (11, nucleus_px))
        tomogram = Tomogram(1.335 + 0.02 * cell + 0.012 * nucleus, 0.4, None, OPTICS)
        errors.append(ht.measure(tomogram).volume_fl / (4 / 3 * np.pi * 4.4**3) - 1)
    assert np.abs(errors).max() < 0.03
    assert np.abs(np.diff(errors)).max() < 0.005


def test_the_slow_rise_of_a_flat_cell_is_not_taken_for_a_nucleus():
    depth = np.minimum(6 - np.abs(Z), 26 - np.hypot(Y, X))
    contrast = 0.035 * special.ndtr(depth) + 0.025 * special.ndtr((depth - 2.5) / 2.5) * (depth > 0)
    tomogram = Tomogram(1.335 + contrast, 0.15, None, OPTICS)
    cell = locate(tomogram)
    assert cell.rim.plateau > 0.85 * cell.smooth.max()
