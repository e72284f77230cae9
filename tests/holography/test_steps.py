"""Each step against a closed form or a peer."""

import array_api_strict
import numpy as np
import pytest
from scipy import ndimage, optimize, sparse
from skimage.restoration import unwrap_phase

import napari_holotomo as ht
from napari_holotomo.core.arrays import angle, to_numpy
from napari_holotomo.holography.background import BackgroundFitter
from napari_holotomo.holography.carrier import Sideband
from napari_holotomo.holography.demodulate import Demodulator
from napari_holotomo.holography.denoise import Denoiser
from napari_holotomo.holography.focus import scan
from napari_holotomo.holography.frames import Frames
from napari_holotomo.holography.masks import closed, dilated
from napari_holotomo.holography.propagate import Propagator
from napari_holotomo.holography.reference import divide
from napari_holotomo.holography.steps import Steps
from napari_holotomo.holography.unwrap import unwrap
from tests.holography.recorder import OPTICS, record, sphere_phase


def wrap(phase):
    return np.angle(np.exp(1j * phase)).astype("f4")


@pytest.mark.parametrize("shape", [(238, 267), (384, 384), (200, 640), (1023, 1021)])
def test_maps_sample_the_pixel_centres_from_edge_to_edge(shape):
    def phase(y, x):
        return 2 * np.exp(-((y - 100.3) ** 2 + (x - 90.7) ** 2) / 20**2)

    y, x = np.indices(shape)
    hologram = 2 + 2 * np.cos(2 * np.pi * (0.213 * y - 0.271 * x) + phase(y, x))
    demodulate = Demodulator(shape, Sideband(0.213, -0.271, 0.13))
    field = demodulate(hologram[None])[0]
    assert np.multiply(field.shape, demodulate.binning) == pytest.approx(shape, rel=2e-3)
    y, x = ((np.arange(m) + 0.5) * n / m - 0.5 for m, n in zip(field.shape, shape, strict=True))
    assert np.abs(field - np.exp(1j * phase(y[:, None], x))).max() < 0.004


@pytest.mark.parametrize(
    "carrier", [(0.3, 0.04), (0.3, -0.04), (-0.03, 0.3), (0.25, 0.45), (-0.47, -0.25)]
)
def test_a_sideband_may_cross_an_axis_or_the_spectrums_edge(carrier):
    def phase(y, x):
        return np.exp(-((y - 70) ** 2 + (x - 95) ** 2) / 20**2)

    y, x = np.indices((160, 180))
    hologram = 2 + 2 * np.cos(2 * np.pi * (carrier[0] * y + carrier[1] * x) + phase(y, x))
    field = Demodulator(y.shape, Sideband(*carrier, 0.12))(hologram[None])[0]
    y, x = ((np.arange(m) + 0.5) * n / m - 0.5 for m, n in zip(field.shape, y.shape, strict=True))
    assert np.abs(field - np.exp(1j * phase(y[:, None], x))).max() < 0.004


def test_masks_grow_as_in_scipy():
    masks = np.random.default_rng(0).random((3, 17, 23)) < 0.2
    cross = ndimage.generate_binary_structure(2, 1)[None]
    grown = ndimage.binary_dilation(masks, cross)
    assert np.array_equal(dilated(masks), grown)
    assert np.array_equal(closed(masks), ndimage.binary_erosion(grown, cross, border_value=1))


def test_propagation_matches_a_gaussian_beam():
    waist, distance, wavelength = 3.0, 40.0, 0.5 / 1.25
    propagate = Propagator((128, 128), ht.Optics(500, 0.4, 1.25))
    r2 = ((np.indices((128, 128)) - 64) ** 2).sum(axis=0) * 0.4**2
    q = 1 + 1j * distance * wavelength / (np.pi * waist**2)
    start = np.exp(-r2 / waist**2).astype("c8")[None]
    moved = propagate(start, np.array([distance / propagate.um_per_defocus]))[0]
    assert np.abs(moved - np.exp(-r2 / waist**2 / q) / q).max() < 1e-3


def test_clean_phase_is_unwrapped_exactly():
    truth = sphere_phase((90, 101), peak=25)[None] + np.arange(101) * 0.5
    error = unwrap(wrap(truth), np.ones_like(truth, "f4")) - truth
    assert np.ptp(error) < 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_unwrapping_reaches_the_graph_cuts_global_minimum(seed):
    """The same energy, as a linear program over the turns of each pixel."""
    rng = np.random.default_rng(seed)
    wrapped = wrap(sphere_phase((17, 22), radius=8, peak=9) + rng.normal(0, 1.2, (17, 22)))
    eye = sparse.eye_array
    down, across = (np.diff(np.eye(n), axis=0) for n in (17, 22))
    difference = sparse.vstack([sparse.kron(down, eye(22)), sparse.kron(eye(17), across)])
    steps, edges = difference @ wrapped.ravel(), difference.shape[0]
    chords, bounds = [], []
    for k in range(-3, 3):
        low, high = ((steps + 2 * np.pi * turns) ** 2 for turns in (k, k + 1))
        chords.append(sparse.hstack([sparse.diags_array(high - low) @ difference, -eye(edges)]))
        bounds.append(k * (high - low) - low)
    cost = np.r_[np.zeros(wrapped.size), np.ones(edges)]
    least = optimize.linprog(
        cost, sparse.vstack(chords), np.concatenate(bounds), bounds=(None, None)
    )

    phase = unwrap(wrapped[None], np.ones((1, 17, 22), "f4"))[0]
    assert np.abs(wrap(phase - wrapped)).max() < 1e-4
    assert ((difference @ phase.ravel()) ** 2).sum() == pytest.approx(least.fun, rel=1e-5)


def test_noisy_phase_is_unwrapped_better_than_by_scikit_image():
    truth = sphere_phase((128, 128), radius=50, peak=14)
    wrapped = wrap(truth + np.random.default_rng(0).normal(0, 0.95, truth.shape))

    def wrong_share(phase):
        return np.mean(np.abs(phase - truth - np.median(phase - truth)) > np.pi)

    ours = wrong_share(unwrap(wrapped[None], np.ones((1, 128, 128), "f4"))[0])
    assert ours < 0.005
    assert ours < wrong_share(unwrap_phase(wrapped)) / 3


@pytest.mark.parametrize("size", [110, 330])
def test_the_denoiser_measures_the_noise_and_removes_most_of_it(size):
    field = np.exp(1j * sphere_phase((size, size), radius=size / 4, peak=4))
    demodulate = Demodulator(field.shape, Sideband(0.21, 0.27, 0.15))
    clean, noisy = demodulate(np.array([record(field, noise=0), record(field, noise=12)]))
    denoise = Denoiser(demodulate.map_shape, 0.15 * demodulate.binning)
    noise = np.angle(noisy / clean).std()
    assert denoise.noise_rad(noisy[None])[0] == pytest.approx(noise, rel=0.25)
    assert denoise(clean, 0) == pytest.approx(clean, abs=0.02 * float(np.abs(clean).mean()))
    scale = np.abs(clean).mean()
    assert np.angle(denoise(noisy / scale, noise) / clean).std() < 0.6 * noise


@pytest.mark.parametrize(
    "cells",
    [[((50, 60), 46)], [((50, 3), 25)], [((25, 30), 14), ((70, 40), 12), ((50, 95), 16)], []],
    ids=["filling the frame", "cut by the edge", "several", "none"],
)
def test_the_background_is_fitted_around_the_cells(cells):
    truth = sum((sphere_phase((100, 120), *cell) for cell in cells), np.zeros((100, 120)))
    v, u = np.indices(truth.shape) / 55 - 1
    noise = np.random.default_rng(0).normal(0, 0.02, truth.shape)
    phase = (truth + 5 * u**2 - 3 * u * v + 4 * v + 0.5 * u**3 + noise).astype("f4")[None]
    fitter = BackgroundFitter(truth.shape)
    background = fitter.fit(phase)
    error = (phase - fitter.surface(background.coefficients, phase))[0] - truth - noise
    assert np.abs(error).mean() < 0.01
    assert background.has_object[0] == bool(cells)


def test_the_steps_run_on_any_array_library():
    holograms = record(np.exp(1j * sphere_phase((128, 140))), defocus_um=9, noise=30)[None]
    holograms[0, 50:70, 60:80] = np.random.default_rng(0).integers(0, 255, (20, 20))  # residues
    steps = Steps(Frames(holograms, "hologram"), None, Sideband(0.21, 0.27, 0.15), OPTICS)
    results = []
    for xp in (np, array_api_strict):
        fields = steps.demodulate(xp.asarray(holograms.astype("f4"))) / 45
        fields = divide(fields, xp.ones_like(fields))[0]
        defocus = np.array([scan(fields[0, ...], steps.propagate)])
        flat = steps.flatten(steps.propagate(fields, defocus))
        assert flat.denoised[0]
        results.append(to_numpy(flat.phase))
    assert results[1] == pytest.approx(results[0], abs=1e-3)


def test_the_fast_angle_is_numpys():
    rng = np.random.default_rng(0)
    field = np.exp(rng.uniform(-20, 20, 5000) + 1j * rng.uniform(-4, 4, 5000)).astype(np.complex64)
    field[:5] = 0, 1, -1, 1j, -1j
    assert angle(field) == pytest.approx(np.angle(field), abs=1e-6)
