import json

import numpy as np
import pytest
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps
from tests.tomography.exact import exact_sphere_field, exact_sphere_maps
from tests.tomography.real import fdtd, hl60, relative_error
from tests.tomography.scenes import OPTICS, TURN, assert_true_to, projections, tomogram_of

SPHERE, PROLATE = phantoms.sphere(5), phantoms.spheroid(6, 3, seed=3)
each_algorithm = pytest.mark.parametrize("algorithm", ["multislice", "rytov", "fbp"])


def from_phase(phase, angles=TURN, **options):
    return ht.reconstruct_tomogram(ht.PhaseMaps(phase, OPTICS), angles, **options)


@each_algorithm
@pytest.mark.parametrize(
    ("phantom", "pixel_um", "shape"),
    [
        (phantoms.sphere(0.8), 0.08, (33, 33)),
        (phantoms.sphere(5, 0.002), 0.5, (32, 32)),
        (phantoms.sphere(5, 0.1), 0.25, (42, 42)),
        (PROLATE, 0.25, (57, 64)),
        (phantoms.spheroid(3, 6, seed=4), 0.25, (64, 57)),
    ],
)
def test_analytic_shapes(algorithm, phantom, pixel_um, shape):
    optics = ht.Optics(532, pixel_um, 1.335)
    assert_true_to(tomogram_of(phantom, TURN, shape, optics, algorithm), phantom)


@each_algorithm
@pytest.mark.parametrize("shape", [(40, 48), (41, 47)])
def test_the_volume_is_centred_on_the_field(algorithm, shape):
    place_um = np.array([1.5, -1.0, 2.0])
    tomogram = tomogram_of(phantoms.sphere(2.5).moved(place_um), shape=shape, algorithm=algorithm)
    assert tomogram.ri.shape == (shape[1], *shape)
    assert tomogram.ri.dtype == np.float32
    centre = ndimage.center_of_mass(np.maximum(tomogram.ri - 1.337, 0))
    assert centre == pytest.approx(
        place_um / 0.25 + (np.array(tomogram.ri.shape) - 1) / 2, abs=0.05
    )


@pytest.mark.parametrize(
    "angles",
    [
        np.arange(12) * np.pi / 12,
        np.linspace(0, np.radians(155), 40),
        np.linspace(0, 6 * np.pi, 61),
        np.random.default_rng(0).uniform(-9, 9, 60),
        -np.pi * np.linspace(0, 1.3, 50) ** 2,
    ],
    ids=["few", "short", "repeated", "unsorted", "uneven"],
)
def test_any_angles(angles):
    phantom = PROLATE.moved((1, -1, 1))
    assert_true_to(tomogram_of(phantom, angles, (68, 68)), phantom)


@each_algorithm
def test_noise_offset_and_tilt(algorithm):
    rng = np.random.default_rng(0)
    phase = projections(PROLATE) + rng.normal(0, 0.2, (len(TURN), 60, 60))
    phase += rng.uniform(-7, 7, (len(TURN), 1, 1)) + np.linspace(0, 1, 60)
    tomogram = from_phase(phase, algorithm=algorithm)
    assert_true_to(tomogram, PROLATE)
    assert tomogram.ri.min() >= np.float32(1.335)
    assert json.loads(json.dumps(tomogram.settings))["constraint"] == "RI >= medium"


@each_algorithm
def test_an_exactly_diffracting_sphere(algorithm):
    maps = exact_sphere_maps(5, 0.012, OPTICS, 64, len(TURN))
    assert_true_to(ht.reconstruct_tomogram(maps, TURN, algorithm), phantoms.sphere(5, 0.012))


@pytest.mark.parametrize(
    ("radius_um", "contrast", "defocus_um", "limit"),
    [(6, 0.03, 0, 0.02), (5, 0.06, 0, 0.03), (6, 0.03, 2, 0.02), (5, 0.06, -1, 0.03)],
)
def test_dense_spheres_are_not_enlarged(radius_um, contrast, defocus_um, limit):
    maps = exact_sphere_maps(radius_um, contrast, OPTICS, 68, len(TURN), defocus_um)
    cell = ht.measure(ht.reconstruct_tomogram(maps, TURN))
    truth = phantoms.sphere(radius_um, contrast).truth(1.335)
    assert cell.volume_fl == pytest.approx(truth.volume_fl, rel=limit)
    assert cell.dry_mass_pg == pytest.approx(truth.dry_mass_pg, rel=0.015)


@pytest.mark.parametrize(("radius_um", "contrast", "limit"), [(6, 0.03, 0.02), (5, 0.06, 0.03)])
def test_dense_spheres_from_holograms_with_our_own_focus(radius_um, contrast, limit):
    optics = ht.Optics(532, 0.1, 1.335)
    light = exact_sphere_field(radius_um, contrast, optics, 256, defocus_um=4)
    y, x = np.indices(light.shape)
    maps = ht.reconstruct_phase(np.abs(light + np.exp(2j * np.pi * 0.3 * (x + y))) ** 2, optics)
    cell = ht.measure(ht.reconstruct_tomogram(maps, spheres=True))
    truth = phantoms.sphere(radius_um, contrast).truth(1.335)
    assert cell.volume_fl == pytest.approx(truth.volume_fl, rel=limit)
    assert cell.dry_mass_pg == pytest.approx(truth.dry_mass_pg, rel=0.015)


def test_a_hollow_cell():
    phantom = phantoms.dead_cell(0, 5.5)
    assert_true_to(
        ht.reconstruct_tomogram(diffracted_maps(phantom, OPTICS, (64, 64), TURN)), phantom
    )


def test_diffraction_is_recognised_without_amplitude():
    phase = exact_sphere_maps(5, 0.012, OPTICS, 64, len(TURN)).phase
    assert from_phase(phase).settings["light"] == "diffracted"
    assert tomogram_of(SPHERE).settings["light"] == "straight rays"


def test_the_opposite_sense_only_mirrors_the_volume():
    maps = diffracted_maps(phantoms.cell(0, 5), OPTICS, (60, 60), TURN)
    forward, backward = (ht.reconstruct_tomogram(maps, sense * TURN) for sense in (1, -1))
    assert (forward.settings["beam_direction"], backward.settings["beam_direction"]) == ("+z", "-z")
    np.testing.assert_allclose(backward.ri[::-1], forward.ri, atol=5e-4)


def test_a_roll_about_x():
    phase = projections(PROLATE, shape=(56, 64))
    turned = from_phase(phase.swapaxes(1, 2), axis="x")
    np.testing.assert_allclose(turned.ri.swapaxes(1, 2), from_phase(phase).ri, atol=1e-5)
    assert_true_to(turned, PROLATE)


@pytest.mark.parametrize(
    "phantom", [phantoms.sphere(5, -0.335), phantoms.cell(0, 5, nucleus_excess=-0.03)]
)
def test_the_constraint_is_dropped_where_it_is_false(phantom):
    tomogram = tomogram_of(phantom)
    assert tomogram.settings["constraint"].startswith("none")
    assert tomogram.ri.min() < 1.33
    assert_true_to(tomogram, phantom)


def test_a_bead_in_air():
    bead = phantoms.sphere(5, 0.45)
    assert_true_to(tomogram_of(bead, optics=ht.Optics(532, 0.25, 1.0)), bead)


@pytest.mark.parametrize(
    ("place_um", "rolls"), [((0, 0, 8.5), False), ((0, 0, 8.5), True), ((0, 8, 0), True)]
)
def test_a_neighbour_is_not_counted(place_um, rolls):
    neighbour = phantoms.sphere(2, 0.05).moved(place_um)
    phase = projections(SPHERE, shape=(88, 88)) + projections(neighbour, TURN * rolls, (88, 88))
    assert_true_to(from_phase(phase), SPHERE)


@each_algorithm
def test_progress_advances_and_can_cancel(algorithm):
    phase, reports = projections(SPHERE), []
    from_phase(
        phase, algorithm=algorithm, progress=lambda done, total: reports.append(done / total)
    )
    assert reports == sorted(reports)
    assert len(reports) > 10
    assert reports[-1] == 1

    def cancel(done, total):
        if done > total / 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        from_phase(phase, algorithm=algorithm, progress=cancel)


@each_algorithm
def test_the_real_hl60_cell(real_data, algorithm):
    cell = ht.measure(ht.reconstruct_tomogram(*hl60(real_data), algorithm))
    assert 1.351 <= cell.mean_ri <= 1.360
    assert 155 <= cell.dry_mass_pg <= 178


def test_the_fdtd_phantom(real_data):
    maps, angles, phantom = fdtd(real_data)
    ri = ht.reconstruct_tomogram(maps, angles).ri
    assert relative_error(ri, phantom) < min(0.105, relative_error(ri[::-1], phantom))
