"""The fast steps of focusing, against their plain NumPy forms."""

import numpy as np
import pytest
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.progress import no_progress
from napari_holotomo.inline.crop import filled, quantile
from napari_holotomo.inline.focus.forward_model import ForwardModel
from napari_holotomo.inline.focus.scan import remeasure, scan
from napari_holotomo.inline.pixel_math import add_differences

SQUARED = scipy.fft.fftfreq(60)[:, None] ** 2 + scipy.fft.fftfreq(72) ** 2
BODY = np.exp(-(np.hypot(*(np.indices((60, 72)) - 25)) ** 2) / 30).astype(np.float32)
TRUTH = np.array([40, 2.2, 0.8, 1])  # defocus, material's angle, blur's variance, lamp


def contrast_of(body, defocus, angle, variance, lamp):
    spectrum = scipy.fft.fft2(np.exp(np.exp(1j * angle) * body))
    light = np.abs(scipy.fft.ifft2(spectrum * np.exp(-1j * np.pi * defocus * SQUARED))) ** 2
    light = scipy.fft.ifft2(scipy.fft.fft2(light) * np.exp(-2 * np.pi**2 * variance * SQUARED))
    return (lamp * light.real - 1)[:50, :60].astype(np.float32)


@pytest.mark.parametrize("height", [1, 9])  # the taller body's phase wraps
def test_the_true_body_leaves_no_misfit(height):
    model = ForwardModel(contrast_of(height * BODY, *TRUTH), 0)
    gradient, _, noise = model.misfit(height * BODY, TRUTH, np.inf)
    assert np.abs(gradient).max() < 1e-3
    assert noise == pytest.approx(0.01 * model.scale, rel=0.01)  # its floor


def test_the_gradient_is_that_of_the_squared_misfit():
    model, body, change = ForwardModel(contrast_of(BODY, *TRUTH), 0), 0.6 * BODY, BODY**3
    less, more = (model.misfit(body + step * change, TRUTH, np.inf)[2] for step in (-0.01, 0.01))
    expected = (more**2 - less**2) * model.count / 2 / 0.02
    gradient = model.misfit(body, TRUTH, np.inf)[0]
    assert (gradient * change).sum() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("number", range(4))
@pytest.mark.parametrize("error", [-0.05, 0.05])
def test_each_value_steps_towards_the_truth(number, error):
    values = TRUTH.copy()
    values[number] *= 1 + error
    steps = ForwardModel(contrast_of(BODY, *TRUTH), 0).misfit(BODY, values, np.inf)[1]
    assert 0.05 < steps[number] / (values - TRUTH)[number] < 1


def test_a_candidate_measured_again_keeps_its_height():
    contrast = contrast_of(BODY, *TRUTH)
    candidate = scan(contrast, no_progress)[0]
    assert remeasure(contrast, candidate).height == pytest.approx(candidate.height, rel=0.02)


@pytest.mark.parametrize("parts", [(1,), (1, 1j)])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("direction", [1, -1])
def test_differences_wrap_around(parts, axis, direction):
    values = np.random.default_rng(0).normal(size=(5, 19, len(parts))) @ parts
    values = values.astype("f4" if len(parts) == 1 else "c8")
    total = np.ones_like(values)
    add_differences(total, values, axis, direction)
    assert total == pytest.approx(1 + np.roll(values, -direction, axis) - values, abs=1e-5)


def test_quantiles_and_filled_masks_are_the_usual_ones():
    values = np.random.default_rng(0).random((20, 30))
    for share in (0, 0.5, 0.995, 1):
        assert quantile(values, share) == pytest.approx(np.quantile(values, share))
    assert (filled(values > 0.4) == ndimage.binary_fill_holes(values > 0.4)).all()
