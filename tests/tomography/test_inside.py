"""The nucleus, the inclusions and the two mean RIs."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.tomography.readout.segment import segment
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.tomogram import readout_texts
from tests.tomography import exact, real, tumbling
from tests.tomography.scenes import OPTICS, TURN

Z, Y, X = np.ogrid[:56, :56, :56]
VOXEL_FL = 0.25**3


def ball(radius, z=28, y=28, x=28):
    return (Z - z) ** 2 + (Y - y) ** 2 + (X - x) ** 2 < radius**2


def imaged(contrast, noise=0.0008):
    grain = np.random.default_rng(0).normal(0, noise, contrast.shape)
    return Tomogram(1.335 + ndimage.gaussian_filter(contrast, 0.7) + grain, 0.25, TURN, OPTICS)


def turned(kind, seed):
    body, poses = tumbling.shape(kind, seed), tumbling.motion(40, 1, seed=seed)
    return body, ht.reconstruct_tomogram(tumbling.views_of(body, poses, 0.05), poses=poses)


CELL, NUCLEUS = ball(22), ball(10, x=24)
DROPLETS = ball(3.5, 28, 30, 42), ball(3, 17, 22, 32)
WHOLE = 0.02 * CELL + 0.01 * NUCLEUS + 0.07 * DROPLETS[0] + 0.06 * DROPLETS[1]


@pytest.mark.parametrize(("kind", "seed", "excess"), [("cell", 0, -0.006), ("long", 4, 0.012)])
def test_the_nucleus_of_a_reconstructed_cell(kind, seed, excess):
    radius_um = 0.4 * np.random.default_rng(seed).uniform(3.8, 4.8)
    cell = ht.measure(turned(kind, seed)[1])
    assert cell.nucleus_volume_fl == pytest.approx(4 / 3 * np.pi * radius_um**3, rel=0.15)
    assert cell.nucleus_ri_difference == pytest.approx(excess, rel=0.2)


def test_a_hollow_cell_has_its_volume_and_no_nucleus():
    body, tomogram = turned("hollow", 27)
    cell = ht.measure(tomogram)
    assert cell.volume_fl == pytest.approx(tumbling.volume_fl(body), rel=0.02)
    assert np.isnan(cell.nucleus_volume_fl)


@pytest.mark.parametrize("excess", [0.008, -0.005])
@pytest.mark.parametrize(
    "nucleus",
    [NUCLEUS, ball(16, x=27), ball(11, x=37), ball(7, x=18) | ball(7, 28, 21, 35) | ball(7, y=39)],
    ids=["usual", "large", "at the rim", "three lobes"],
)
def test_nuclei(nucleus, excess):
    cell = ht.measure(imaged(0.022 * CELL + excess * nucleus))
    assert cell.nucleus_volume_fl == pytest.approx(nucleus.sum() * VOXEL_FL, rel=0.15)
    assert cell.nucleus_mean_ri == pytest.approx(1.357 + excess, abs=0.001)
    assert cell.nucleus_ri_difference == pytest.approx(excess, rel=0.15)
    assert cell.nucleus_volume_fraction == cell.nucleus_volume_fl / cell.volume_fl
    assert cell.nucleus_mass_fraction == pytest.approx(cell.nucleus_dry_mass_pg / cell.dry_mass_pg)
    words = readout_texts(asdict(cell))["Nucleus RI − cytoplasm"]
    assert words.endswith("(denser)" if excess > 0 else "(thinner)")


def test_a_nucleolus_is_part_of_its_nucleus():
    tomogram = imaged(0.025 * CELL - 0.006 * ball(13) + 0.025 * ball(4, x=32))
    assert ht.find_compartments(tomogram).nucleus[ball(11)].all()


@pytest.mark.parametrize(
    "tomogram",
    [
        imaged(0.05 * CELL),
        imaged(0.01 * CELL, noise=0.003),
        imaged(0.02 * CELL + 0.06 * (DROPLETS[0] | DROPLETS[1])),
        imaged(0.02 * CELL + 0.09 * ball(9, x=33)),
        imaged(0.02 * (CELL & ~ball(13, x=30))),
        imaged(-0.03 * CELL),
        imaged(CELL * (0.02 + 0.0002 * (X - 28))),
    ],
    ids=["bead", "noisy", "droplets", "fat cell", "hollow", "bubble", "slope"],
)
def test_no_nucleus_where_there_is_none(tomogram):
    row = asdict(ht.measure(tomogram))
    assert np.isnan([value for name, value in row.items() if "nucleus" in name]).all()
    assert readout_texts(row)["Nucleus"] == "none seen"


def test_no_nucleus_in_a_red_cell_or_an_exact_sphere():
    sphere = ht.reconstruct_tomogram(exact.exact_sphere_maps(4, 0.06, OPTICS, 52, len(TURN)), TURN)
    for tomogram in (turned("red", 5)[1], sphere):
        assert np.isnan(ht.measure(tomogram).nucleus_volume_fl)


def test_the_fdtd_phantoms_nucleus(real_data):
    maps, angles, _ = real.fdtd(real_data)
    cell = ht.measure(ht.reconstruct_tomogram(maps, angles))
    # The phantom holds 64 fL at the RI of its nucleus, with its nucleolus and half of its edge.
    assert cell.nucleus_volume_fl == pytest.approx(64, rel=0.15)
    assert cell.nucleus_ri_difference == pytest.approx(-0.005, abs=0.001)


def test_the_table_of_inclusions():
    tomogram = imaged(WHOLE)
    table = ht.find_compartments(tomogram).inclusions.table()
    places = np.column_stack([table[name] for name in ("z_um", "y_um", "x_um")])
    assert places == pytest.approx(0.25 * np.array([[28, 30, 42], [17, 22, 32]]), abs=0.05)
    assert table["volume_fl"] == pytest.approx([d.sum() * VOXEL_FL for d in DROPLETS], rel=0.25)
    assert table["mean_ri"] == pytest.approx([1.425, 1.415], abs=0.015)
    cell = ht.measure(tomogram)
    assert cell.inclusion_count == 2
    assert cell.inclusion_volume_fl == pytest.approx(table["volume_fl"].sum())
    assert cell.inclusion_dry_mass_pg == pytest.approx(table["dry_mass_pg"].sum())


def test_the_results_hold_the_nucleus_and_the_inclusions(tmp_path):
    tomogram = imaged(WHOLE)
    ht.save_tomogram(tmp_path, tomogram, alpha_ml_per_g=0.1)
    cell = ht.measure(tomogram, alpha_ml_per_g=0.1)
    table = pd.read_csv(tmp_path / "cell_0000_inclusions.csv")
    assert list(table.inclusion) == [1, 2]
    assert table.dry_mass_pg.sum() == pytest.approx(cell.inclusion_dry_mass_pg)
    with ht.open_events(tmp_path) as events:
        assert events["nucleus_volume_fl"] == pytest.approx([cell.nucleus_volume_fl])

    ht.save_tomogram(tmp_path, imaged(0.05 * CELL), overwrite=True)
    assert not (tmp_path / "cell_0000_inclusions.csv").exists()
    assert pd.read_csv(tmp_path / "cells.csv").nucleus_volume_fl.isna().all()


def test_painted_masks_replace_the_search():
    tomogram = Tomogram(1.335 + WHOLE, 0.25, TURN, OPTICS)
    painted = 7 * DROPLETS[0] + 7 * ball(2, y=44) + 3 * (ball(2, y=46) & ~ball(2, y=44))
    painted[0, 0, 0] = 1  # outside the cell
    cell = ht.measure(tomogram, nucleus=ball(6, x=24), inclusions=painted)
    assert cell.nucleus_volume_fl == ball(6).sum() * VOXEL_FL
    assert cell.nucleus_dry_mass_pg == pytest.approx(cell.nucleus_volume_fl * 0.03 / 0.2, rel=1e-4)
    assert cell.inclusion_count == 3
    assert cell.inclusion_volume_fl == (np.count_nonzero(painted) - 1) * VOXEL_FL
    erased = ht.measure(tomogram, nucleus=0 * CELL, inclusions=0 * CELL)
    assert np.isnan(erased.nucleus_volume_fl) and erased.inclusion_count == 0
    assert erased.dry_mass_pg == cell.dry_mass_pg
    for name in ("nucleus", "inclusions"):
        with pytest.raises(ht.HolotomoError, match="shape"):
            ht.measure(tomogram, **{name: CELL[0]})


@pytest.mark.parametrize("level", [None, 1.351])
def test_the_mean_ri_inside_is_that_of_the_voxels(level):
    tomogram = imaged(WHOLE)
    cell, voxels = ht.measure(tomogram, level=level), tomogram.ri[segment(tomogram, level).mask]
    assert cell.mean_ri_inside == pytest.approx(voxels.mean(dtype=float), abs=1e-6)
    assert cell.mean_ri_inside < cell.mean_ri
