import numpy as np
import pytest

import napari_holotomo as ht
from tests.holography.recorder import record

OPTICS = ht.Optics(532, 0.2, 1.335)


def sphere(centre, radius_um, contrast=0.03):
    """The phase of a uniform sphere, and its dry mass in closed form."""
    r2 = ((np.indices((160, 220)).T - centre) ** 2).sum(axis=-1).T * 0.2**2
    phase = 2 * np.pi / 0.532 * contrast * 2 * np.sqrt(np.clip(radius_um**2 - r2, 0, None))
    return phase, contrast * 4 / 3 * np.pi * radius_um**3 / 0.2


def test_area_mean_phase_and_mass_of_spheres():
    (tall, tall_pg), (faint, faint_pg) = sphere((50, 60), 6), sphere((110, 160), 4, 0.01)
    noise = np.random.default_rng(0).normal(0.1, 0.02, tall.shape)
    cells = ht.measure_cells(ht.PhaseMaps(tall + faint + noise, OPTICS))
    assert cells.table["dry_mass_pg"] == pytest.approx([tall_pg, faint_pg], rel=0.01)
    assert cells.table["area_um2"] == pytest.approx([np.pi * 36, np.pi * 16], rel=0.06)
    assert cells.table["mean_phase_rad"][0] == pytest.approx(2 / 3 * tall.max(), rel=0.05)
    assert cells.table["x_um"] == pytest.approx([12.1, 32.1], abs=0.05)
    assert cells.labels[110, 160] == 2
    other = ht.measure_cells(ht.PhaseMaps(tall, OPTICS), alpha_ml_per_g=0.19)
    assert other.table["dry_mass_pg"] == pytest.approx([tall_pg * 0.2 / 0.19], rel=0.01)


def test_a_soft_rim_counts_towards_the_mass():
    phase = 3 * np.exp(-((np.indices((160, 160)) - 80) ** 2).sum(axis=0) / 400)
    mass_pg = 3 * np.pi * 400 * 0.2**2 * 0.532 / (2 * np.pi * 0.2)
    cells = ht.measure_cells(ht.PhaseMaps(phase, OPTICS))
    assert cells.table["dry_mass_pg"] == pytest.approx([mass_pg], rel=0.02)


def test_touching_cells_are_parted_and_cut_cells_are_marked():
    phases, masses = zip(
        sphere((60, 70), 5), sphere((60, 118), 5), sphere((155, 40), 4), strict=True
    )
    cells = ht.measure_cells(ht.PhaseMaps(sum(phases), OPTICS))
    assert cells.table["dry_mass_pg"][:2] == pytest.approx(masses[:2], rel=0.02)
    assert cells.table["at_edge"].tolist() == [False, False, True]


def test_readouts_that_need_unknown_optics_are_withheld():
    cells = ht.measure_cells(ht.PhaseMaps(sphere((50, 60), 6)[0]))
    assert list(cells.table) == [
        "cell",
        "y_px",
        "x_px",
        "area_px",
        "mean_phase_rad",
        "at_edge",
        "status",
    ]


@pytest.mark.parametrize("noise", [0, 3, 25])
def test_an_empty_field_has_no_cells(noise):
    maps = ht.reconstruct_phase(record(np.ones((180, 201)), curve=3, noise=noise), OPTICS)
    assert len(ht.measure_cells(maps)) == 0


@pytest.mark.parametrize("dtype", [np.uint16, np.int64, np.float32])
def test_outlines_from_another_tool_keep_their_numbers(dtype):
    (one, one_pg), (two, two_pg) = sphere((50, 60), 6), sphere((110, 160), 4)
    outlines = (900 * (one > 0.5) + 7 * (two > 0.5)).astype(dtype)
    cells = ht.measure_cells(ht.PhaseMaps(one + two, OPTICS), outlines=outlines)
    assert np.array_equal(cells.labels, outlines)
    assert cells.table["cell"].tolist() == [7, 900]
    assert cells.table["status"].tolist() == ["ok", "ok"]
    assert cells.table["dry_mass_pg"] == pytest.approx([two_pg, one_pg], rel=0.01)


@pytest.mark.parametrize(
    ("outlines", "message"),
    [(np.ones((80, 110), int), "80 × 110"), (np.full((160, 220), 0.5), "whole numbers")],
)
def test_outlines_that_do_not_fit_are_refused(outlines, message):
    with pytest.raises(ht.HolotomoError, match=message):
        ht.measure_cells(ht.PhaseMaps(sphere((50, 60), 6)[0]), outlines=outlines)
