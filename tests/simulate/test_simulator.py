import numpy as np
import pytest
from scipy import fft

import napari_holotomo as ht
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_fields, projected_phase
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.samples import cell_field, rolling_cell
from napari_holotomo.tomography.readout.inclusions import find_inclusions
from napari_holotomo.tomography.readout.segment import segment
from tests.tomography.exact import exact_sphere_field

OPTICS = ht.Optics(532, 0.1, 1.335)


def test_truth_matches_closed_forms():
    prolate = phantoms.spheroid(6, 3, 0.02, seed=1).truth(1.335)
    assert prolate.volume_fl == pytest.approx(72 * np.pi, rel=1e-4)
    assert prolate.sphericity == pytest.approx(0.92874, abs=1e-4)
    assert prolate.dry_mass_pg == pytest.approx(7.2 * np.pi, rel=1e-4)
    # Two unit spheres, one radius apart.
    pair = phantoms.Phantom((phantoms.ellipsoid(1), phantoms.ellipsoid(1, (0, 0, 1))), 0.02)
    assert pair.truth(1.335).volume_fl == pytest.approx(9 * np.pi / 4, rel=2e-3)
    assert pair.truth(1.335).surface_um2 == pytest.approx(6 * np.pi, rel=2e-3)


@pytest.mark.parametrize("make", [phantoms.cell, phantoms.distorted_cell, phantoms.dead_cell])
def test_projections_hold_the_true_mass(make):
    phantom = make(3)
    sums = projected_phase(phantom, OPTICS, (180, 180), [0, 1, 2]).sum(axis=(1, 2))
    masses_pg = sums * 0.532 / (2 * np.pi) * 0.1**2 / 0.2
    assert masses_pg == pytest.approx(phantom.truth(1.335).dry_mass_pg, rel=3e-3)


@pytest.mark.parametrize("seed", range(8))
def test_every_part_lies_inside_the_cell(seed):
    points = np.random.default_rng(0).normal(size=(500, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    phantom = phantoms.cell(seed, droplets=8)
    for part, _ in phantom.parts:
        assert phantom.outline[0].contains(part.centre_um + points @ part.axes_um.T).all()


def test_the_field_matches_the_exact_solution():
    ball = phantoms.sphere(4, 0.03)
    exact = exact_sphere_field(4, 0.03, OPTICS, 128)
    sliced = diffracted_fields(ball, OPTICS, (128, 128))[0]
    straight = np.exp(1j * projected_phase(ball, OPTICS, (128, 128))[0])
    # Steeper light than an objective of NA 1 collects wraps round the two grids differently.
    frequency = fft.fftfreq(128, 0.1)
    pupil = np.hypot(frequency[:, None], frequency) < 1 / 0.532

    def error(field):
        return np.linalg.norm(fft.fft2(field - exact)[pupil])

    assert error(sliced) < 0.02 * error(1)
    assert error(sliced) < 0.3 * error(straight)


def test_the_sideband_holds_the_field_edge_to_edge():
    def wave(size):
        place = (np.arange(size) + 0.5) / size
        return np.exp(0.5j * np.sin(2 * np.pi * (place[:, None] + 2 * place)))

    recorder = Recorder((0.25, 0.25), aberration_rad=0, speckle=0, photons=None)
    holograms, _ = recorder.record(wave(48), OPTICS, (128, 128))
    sideband = np.roll(fft.fft2(holograms[0]), (-32, -32), (0, 1))
    sideband *= np.hypot(fft.fftfreq(128)[:, None], fft.fftfreq(128)) < 0.125
    assert np.abs(np.angle(fft.ifft2(sideband) / wave(128))).max() < 0.02


def test_samples_are_seeded():
    first, again, other = cell_field(0), cell_field(0), cell_field(1)
    assert first.holograms.dtype == np.uint8
    assert first.angles is None
    assert np.array_equal(first.holograms, again.holograms)
    assert not np.array_equal(first.holograms, other.holograms)


def test_the_rolling_cell_gives_back_its_truth():
    sample = rolling_cell()
    maps = ht.reconstruct_phase(sample.holograms, sample.optics, sample.reference)
    tomogram = ht.reconstruct_tomogram(maps, sample.angles)
    cell = ht.measure(tomogram)
    assert cell.dry_mass_pg == pytest.approx(sample.truth.dry_mass_pg, rel=0.02)
    assert cell.volume_fl == pytest.approx(sample.truth.volume_fl, rel=0.03)
    assert cell.sphericity == pytest.approx(sample.truth.sphericity, abs=0.01)
    assert find_inclusions(tomogram, segment(tomogram).mask).count == 5
