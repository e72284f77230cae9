import numpy as np
import pytest

import napari_holotomo as ht
from tests.holography.real_fields import HELD_OUT, TUNED_ON, outline_f1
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
    assert cells.table["status"].tolist() == ["ok", "ok", "cut off"]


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


def spread_cell(seed, margin_rad, reach):
    """A dome with a nucleolus, on a thin margin with a wavy edge at `reach` times its radius."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((220, 220)) - 110
    r, angle = np.hypot(y, x), np.arctan2(y, x)
    edge = 24 * reach * (1 + sum(0.1 * np.cos(n * angle + rng.uniform(0, 7)) for n in (2, 3, 5)))
    phase = margin_rad * np.clip((edge - r) / 6, 0, 1) + 2 * np.clip(1 - (r / 24) ** 2, 0, 1)
    phase += 0.5 * np.exp(-((y - 5) ** 2 + x**2) / 12)
    return phase + rng.normal(0, 0.02, phase.shape), phase


@pytest.mark.parametrize("reach", [1.6, 2.2, 3])
@pytest.mark.parametrize("margin_rad", [0.06, 0.15, 0.3, 0.5])
def test_a_spread_cell_keeps_its_margin(margin_rad, reach):
    noisy, phase = spread_cell(round(10 * reach), margin_rad, reach)
    table = ht.measure_cells(ht.PhaseMaps(noisy, OPTICS)).table
    assert table["status"].tolist() == ["ok"]
    mass_pg = phase.sum() * 0.2**2 * 0.532 / (2 * np.pi * 0.2)
    assert table["dry_mass_pg"] == pytest.approx([mass_pg], rel=0.05)
    if margin_rad > 0.1:
        assert table["area_um2"] == pytest.approx([np.count_nonzero(phase > 0.01) * 0.04], rel=0.2)


def test_a_cell_with_blebs_and_droplets_is_one_cell():
    parts = [sphere((80, 110), 6), sphere((80, 144), 1.8), sphere((50, 96), 2)]
    parts += [sphere(centre, 1, 0.1) for centre in [(70, 100), (92, 118), (85, 92)]]
    phases, masses = zip(*parts, strict=True)
    table = ht.measure_cells(ht.PhaseMaps(sum(phases), OPTICS)).table
    assert table["dry_mass_pg"] == pytest.approx([sum(masses)], rel=0.02)
    assert table["status"].tolist() == ["ok"]


def test_a_faint_cell_counts_and_a_scrap_does_not():
    (faint, faint_pg), scrap = sphere((110, 160), 5, 0.002), sphere((30, 180), 1)[0]
    noise = np.random.default_rng(0).normal(0, 0.02, faint.shape)
    cells = ht.measure_cells(ht.PhaseMaps(sphere((50, 60), 6)[0] + faint + scrap + noise, OPTICS))
    assert cells.table["dry_mass_pg"][1:] == pytest.approx([faint_pg], rel=0.05)


@pytest.mark.parametrize("dimple", [0.5, 0.95])
def test_touching_red_cells_keep_their_rings(dimple):
    y, x = np.indices((160, 220))
    centres = [(30 + 33 * i, 30 + 38 * j + 19 * (i % 2)) for i in range(4) for j in range(4)]
    squares = [((y - a) ** 2 + (x - b) ** 2) / 19.5**2 for a, b in centres]
    rings = [3 * np.sqrt(np.clip(1 - s, 0, 1)) * (1 - dimple * np.exp(-4 * s)) for s in squares]
    noise = np.random.default_rng(0).normal(0, 0.03, y.shape)
    table = ht.measure_cells(ht.PhaseMaps(sum(rings) + noise, OPTICS)).table
    mass_pg = rings[0].sum() * 0.2**2 * 0.532 / (2 * np.pi * 0.2)
    assert table["dry_mass_pg"] == pytest.approx([mass_pg] * 16, rel=0.05)
    assert set(table["status"]) == {"ok"}


def test_cells_that_overlap_too_far_to_be_parted_are_a_clump():
    phase = sphere((80, 95), 6)[0] + sphere((80, 124), 6)[0]
    assert ht.measure_cells(ht.PhaseMaps(phase, OPTICS)).table["status"].tolist() == ["clump"]


def test_deleting_an_outline_leaves_the_neighbours_mass():
    maps = ht.PhaseMaps(sphere((60, 70), 5)[0] + sphere((60, 118), 5)[0], OPTICS)
    both = ht.measure_cells(maps)
    one = ht.measure_cells(maps, outlines=both.labels == 1)
    assert one.table["dry_mass_pg"] == pytest.approx(both.table["dry_mass_pg"][:1], rel=0.02)


@pytest.mark.parametrize("fields", [TUNED_ON, HELD_OUT])
def test_outlines_agree_with_peoples_on_real_colonies(real_data, fields):
    assert outline_f1(real_data, fields) >= 0.72


def test_a_real_crowd_of_red_cells_has_a_row_for_nearly_every_cell(real_data):
    with ht.open_recording(real_data / "off_axis" / "red_cells_crowded.bmp") as recording:
        table = ht.measure_cells(ht.reconstruct_phase(recording.frames)).table
    assert 75 <= len(table["cell"]) <= 92  # about 80 can be seen, some of them in piles
    area = table["area_px"][(table["status"] == "ok") & ~table["at_edge"]]
    assert len(area) >= 45
    assert np.mean(np.abs(area / np.median(area) - 1) < 0.35) > 0.9  # the rings are whole
