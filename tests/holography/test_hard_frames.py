"""Crowds, steep rims, walls and cameras' habits."""

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.transform import resize

import napari_holotomo as ht
from napari_holotomo.holography.camera import as_recorded
from napari_holotomo.holography.doubts import refuse_doubtful_cell
from tests.benchmarks import phase_sweep
from tests.holography import fields
from tests.holography.recorder import OPTICS, compare, defocused, record, sphere_phase

TRUTH = sphere_phase((200, 230))
HOLOGRAM = record(np.exp(1j * TRUTH)).astype(np.uint16)


def mass_ratios(field, maps):
    """The summed phase over the true one, for each whole cell."""
    phase = resize(maps.phase[0], field.phase.shape, order=1, mode="edge")
    y, x = np.indices(phase.shape)
    whole = [c for c in field.cells if c[2] + 8 < min(c[:2]) and max(c[:2]) < len(y) - c[2] - 8]
    discs = (np.hypot(y - cy, x - cx) < 1.12 * radius for cy, cx, radius, *_ in whole)
    return np.array([phase[disc].sum() / field.phase[disc].sum() for disc in discs])


@pytest.mark.parametrize(
    ("seed", "kind", "cover", "peak", "defocus_um"),
    [
        (0, "red", 0.7, 2.5, 8),
        (1, "sphere", 0.7, 2.5, 0),
        (2, "soft", 0.7, 0.5, -6),
        (1, "red", 0.08, 7, 4),
        (5, "sphere", 0.08, 17, 0),
    ],
    ids=["red crowd", "round crowd", "faint crowd", "red cells as pits", "beads"],
)
def test_each_cell_has_its_mass(seed, kind, cover, peak, defocus_um):
    field = fields.simulate(seed, kind, cover, peak, defocus_um)
    ratios = mass_ratios(field, ht.reconstruct_phase(field.hologram, fields.OPTICS))
    assert len(ratios) > 0
    assert ratios == pytest.approx(np.ones(len(ratios)), abs=0.05)


@pytest.mark.parametrize(
    "seed",
    [239, 167, 289, 202, 290],
    ids=["steep, defocused", "dense", "dense, faint", "clipped, 4 px a fringe", "bright rims"],
)
def test_hard_fields_of_the_sweep(seed):
    upright, cells = phase_sweep.score(seed)
    assert upright
    assert len(cells) > 0
    assert cells[:, 0] == pytest.approx(np.ones(len(cells)), abs=0.05)


def test_a_real_crowd_is_upright_in_any_part(real_data):
    hologram = iio.imread(real_data / "off_axis/red_cells_crowded.bmp")
    hologram = hologram.reshape(*hologram.shape[:2], -1)[..., 0]
    for part in (hologram[::-1], hologram[:500, :600], hologram[450:, :650:-1]):
        low, high = np.quantile(ht.reconstruct_phase(part).phase, [0.02, 0.9])
        assert low > -0.4
        assert high > 1.3


def test_a_real_paramecium_is_focused_through_speckle(real_data):
    hologram, reference = (
        tifffile.imread(real_data / f"off_axis/paramecium{name}.tif")
        for name in ("", "_background")
    )
    maps = ht.reconstruct_phase(hologram, ht.Optics(630, 1.0, 1.335), reference)
    assert maps.focus_um == pytest.approx([1600], abs=150)
    assert 4 < maps.phase.max() < 8
    without_reference = ht.reconstruct_phase(hologram, ht.Optics(630, 1.0, 1.335))
    assert without_reference.focus_um == pytest.approx([1600], abs=150)
    assert len(ht.measure_cells(without_reference)) == 1  # and no ripple of the background


@pytest.mark.parametrize(
    ("tilt", "defocus_um", "step_rad"), [(0, 0, 3), (0.04, 6, 4), (-0.02, -8, 2)]
)
def test_channel_walls_need_no_reference(tilt, defocus_um, step_rad):
    y, x = np.indices((380, 420))
    truth = sphere_phase(y.shape, radius=36)
    wall = ndimage.gaussian_filter(1.0 * (abs(y - 190 - tilt * (x - 210)) > 80), 2)
    field = np.exp(1j * (truth + step_rad * wall)) * (1 - 2 * wall * (1 - wall))
    inner = (slice(60, -60),) * 2
    phase = ht.reconstruct_phase(
        record(defocused(field, defocus_um)[inner], curve=3), OPTICS
    ).phase[0]
    assert compare(phase, truth[inner])[1] == pytest.approx(1, abs=0.02)
    assert np.abs(phase[:, 5:20]).mean() < 0.06


def stamped(rows, values):
    hologram = HOLOGRAM * 8
    hologram[rows, :150] = values(np.random.default_rng(0).random(hologram[rows, :150].shape))
    return hologram


@pytest.mark.parametrize(
    "hologram",
    [
        (HOLOGRAM * 250).view(np.int16),
        stamped(slice(1), lambda chance: chance * 65535),
        stamped(slice(8), lambda chance: (chance < 0.3) * 4095),
        stamped(slice(-8, None), lambda chance: (chance < 0.3) * 65535),
    ],
    ids=["saved as signed", "a row of data", "a stamp on top", "a stamp below"],
)
def test_a_cameras_habits_change_nothing(hologram):
    given = hologram.copy()
    similarity, mass = compare(ht.reconstruct_phase(hologram, OPTICS).phase[0], TRUTH)
    assert similarity > 0.97
    assert mass == pytest.approx(1, abs=0.015)
    assert np.array_equal(hologram, given)


def test_truly_signed_counts_stay_signed():
    signed = ((HOLOGRAM[None] - 100.0) * 400).clip(-(2**15), 2**15 - 1).astype(np.int16)
    assert np.array_equal(as_recorded(signed), signed)


def test_a_saturated_focal_spot_gives_a_map_but_no_number():
    hologram = np.minimum(record(np.exp(1j * TRUTH), defocus_um=45), 200)
    maps = ht.reconstruct_phase(hologram, OPTICS)
    table = ht.measure_cells(maps).table
    assert table["status"].tolist() == ["saturated"]
    assert np.isnan(table["dry_mass_pg"]).all()
    with pytest.raises(ht.HolotomoError, match="saturated"):
        refuse_doubtful_cell(maps)


def test_a_pit_that_could_not_be_raised_has_a_row_and_a_reason():
    phase = sphere_phase((90, 160), (45, 40), 20) - sphere_phase((90, 160), (45, 115), 15)
    maps = ht.PhaseMaps(phase, OPTICS, settings={"unresolved_at": [[0, 45, 115]]})
    assert ht.measure_cells(maps).table["status"].tolist() == ["ok", "rim too steep"]
