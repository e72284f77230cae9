import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.io.recordings.recording import open_recording
from tests.holography.real_cases import hl60_scores, red_cell_scores


@pytest.mark.parametrize("as_series", [True, False])
def test_red_cells_agree_with_the_instrument(real_data, as_series):
    ratio, correlation = red_cell_scores(real_data, as_series).T
    assert ratio == pytest.approx(np.ones(10), abs=0.08)
    assert correlation.min() >= 0.98


def test_hl60_fields_survive_recording(real_data):
    ssim, mass = hl60_scores(real_data, cases=16).T
    assert ssim.min() >= 0.96
    assert mass == pytest.approx(np.ones(32), abs=0.02)


@pytest.mark.parametrize(
    ("name", "fewest", "most"),
    [
        ("hl60_with_background.npz", 1, 1),
        ("hl60_curved_background.jpg", 1, 1),
        ("sphere_series.h5", 1, 1),
        ("cell_odd_width.tif", 1, 1),
        ("red_cells_rgb.jpg", 6, 6),
        ("red_cells_non_telecentric.tiff", 30, 45),
    ],
)
def test_upright_cells_on_a_flat_background(real_data, name, fewest, most):
    with open_recording(real_data / "off_axis" / name) as recording:
        maps = ht.reconstruct_phase(recording.frames, recording.optics, recording.reference)
    cells = ht.measure_cells(maps)
    assert fewest <= np.sum(~cells.table["at_edge"]) <= most
    height = np.median(cells.table["mean_phase_rad"])
    assert height > 1.5
    assert np.median(np.abs(maps.phase[0][cells.labels == 0])) < 0.1 * height
