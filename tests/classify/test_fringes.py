from dataclasses import replace

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.classify.disturbances import Disturbance, RawImage
from napari_holotomo.classify.fringes import find_carrier, fringe_shift
from napari_holotomo.holography.carrier import find_sideband
from tests.classify.simulated_lines import OPTICS, Day, Line, record_line, relit

Y, X = np.indices((96, 110)) - np.array([47.5, 54.5])[:, None, None]
CELL = 7 * np.exp(-((Y**2 + X**2) ** 2) / 26**4)  # more than a turn high
INNER = np.hypot(Y, X) < 40


def hologram(degrees=40.0, light=90.0, visibility=0.8, background=0.0):
    turn = np.radians(degrees)
    fringes = 2 * np.pi * 0.33 * (Y * np.sin(turn) + X * np.cos(turn))
    return light * (1 + visibility * np.cos(fringes + CELL + background))


@pytest.mark.parametrize(
    "day",
    [
        {},
        {"degrees": 220},
        {"degrees": 90},
        {"degrees": 135, "light": 3000, "visibility": 0.15},
        {"light": 60 + 0.4 * X + 0.2 * Y},
        {"background": 1 + (X / 40) ** 2 + 0.5 * (Y / 40) ** 2},
    ],
)
def test_the_shift_is_the_cells_phase_on_any_day(day):
    assert np.abs(fringe_shift(hologram(**day)) - CELL)[INNER].max() < 0.15


def test_the_lamp_leaves_no_trace_in_a_simulated_cells_shift():
    dim, bright = (record_line(Line(), relit(Day(), on), 1)[0][0] for on in (False, True))
    assert bright.mean() > 2 * dim.mean()
    assert np.abs(fringe_shift(dim) - fringe_shift(bright))[20:-20, 20:-20].mean() < 0.04


def test_a_real_cells_shift_has_its_known_height(real_data):
    with np.load(real_data / "off_axis/hl60_with_background.npz") as stored:
        assert fringe_shift(stored["data"]).max() == pytest.approx(4.8, abs=0.3)


def test_a_blank_crop_has_no_shift():
    assert not fringe_shift(np.full((40, 40), 7, np.uint8)).any()


@pytest.mark.parametrize("degrees", [-10, 3])
def test_rotated_fringes_are_those_of_a_moved_reference_beam(degrees):
    turned = RawImage(hologram(), True).disturbed(Disturbance(), degrees, None)
    carrier = find_carrier(turned)
    assert np.degrees(np.arctan2(*carrier)) == pytest.approx(40 + degrees, abs=1.5)
    # The carrier is known to half a step of the spectrum, so the two drift apart from the middle.
    assert np.corrcoef(turned[INNER], hologram(40 + degrees)[INNER])[0, 1] > 0.97


def test_light_is_disturbed_as_a_camera_would_see_it():
    rng, image = np.random.default_rng(0), np.repeat(np.uint8([[100, 200]]), 4000, 0)
    raw = RawImage(image, False)
    assert raw.disturbed(Disturbance(brightness=1.5), 0, rng)[0].tolist() == [150, 255]
    speckled = raw.disturbed(Disturbance(speckle=0.05), 0, rng)
    assert speckled.std(0) == pytest.approx([5, 10], rel=0.05)
    assert speckled.dtype == np.uint8
    assert (image == [100, 200]).all()


def test_a_phase_map_is_disturbed_as_much_as_a_new_reconstruction_would_be():
    clean = record_line(Line(), replace(Day(), depth_um=0), 1)[0][0]
    raw = RawImage(clean, True)
    disturbed = raw.disturbed(Disturbance(speckle=0.05), 0, np.random.default_rng(0))
    before, after = ht.reconstruct_phase(np.stack([clean, disturbed]), OPTICS).phase
    radius = find_sideband(clean).radius
    assert 0.8 < raw.phase_change(disturbed, 0, radius).std() / (after - before).std() < 2
    turned = raw.disturbed(Disturbance(), 10, None)
    assert np.abs(raw.phase_change(turned, 10, radius))[20:-20, 20:-20].mean() < 0.02
