"""Figures, movies, meshes, masks and profiles, of a cell whose shape is known."""

import av
import numpy as np
import pandas as pd
import pytest
import tifffile
import trimesh
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.figures.cut_away import CutAwayCamera, cut_away
from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.tomography.tomogram import Tomogram

MEDIUM, VOXEL_UM, MIDDLE = 1.335, 0.25, (26, 28, 30)


def ball(radius_um, centre=MIDDLE):
    offsets = np.indices((52, 56, 60)) - np.reshape(centre, (3, 1, 1, 1))
    return np.linalg.norm(offsets, axis=0) * VOXEL_UM < radius_um


def tomogram_of(contrast):
    ri = MEDIUM + ndimage.gaussian_filter(contrast, 0.8)
    return Tomogram(ri, VOXEL_UM, None, ht.Optics(532, VOXEL_UM, MEDIUM))


@pytest.fixture(scope="module")
def cell():
    return tomogram_of(0.02 * ball(5) + 0.06 * ball(0.8, (26, 28, 42)))


def test_the_cut_shows_the_cavity_of_a_hollow_cell():
    hollow = tomogram_of(0.03 * (ball(5) & ~ball(3)))
    vertices, _, ri = cut_away(hollow, ball(5), MIDDLE).cut
    radii_um = np.linalg.norm(vertices - MIDDLE, axis=1) * VOXEL_UM
    np.testing.assert_allclose(ri[radii_um < 2], MEDIUM, atol=1e-3)
    np.testing.assert_allclose(ri[abs(radii_um - 4) < 0.3], MEDIUM + 0.03, atol=1e-3)

    camera, scale = CutAwayCamera(hollow, ball(5), MIDDLE, 200), RiScale(MEDIUM, MEDIUM + 0.04)
    picture = camera.picture(scale)
    np.testing.assert_allclose(picture[100, 100], scale.colours(np.array(MEDIUM)), atol=0.02)
    width_um = np.count_nonzero((picture[100] < 0.99).any(axis=1)) * camera.pixel_size_um
    assert width_um == pytest.approx(10, rel=0.04)  # so the scale bar is true


def test_a_figure_and_a_movie_have_their_bars(cell, tmp_path):
    _, svg = ht.save_tomogram_figure(tmp_path / "a", cell, bands=True)
    text = svg.read_text(encoding="utf-8")
    assert text.count("2 µm") == 4 and "Refractive index" in text
    with pytest.raises(ht.HolotomoError):
        ht.save_tomogram_figure(tmp_path / "a", cell)
    with pytest.raises(ht.HolotomoError, match="outside the tomogram"):
        ht.save_tomogram_figure(tmp_path / "b", cell, point_um=(-1, 2, 2))
    with av.open(ht.save_tomogram_movie(tmp_path / "a.mp4", cell, frames=3)) as movie:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in movie.decode(video=0)]
    assert len(frames) == 3 and np.abs(frames[0] - frames[1]).max() > 50  # the droplet has turned


@pytest.mark.parametrize("kind", ["stl", "ply"])
def test_meshes_are_closed_and_have_the_measured_size(cell, tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    whole, nucleus, droplet = map(trimesh.load_mesh, ht.save_meshes(path, cell, nucleus=ball(2)))
    assert whole.is_watertight and whole.volume == pytest.approx(ht.measure(cell).volume_fl, 1e-4)
    assert nucleus.volume == pytest.approx(4 / 3 * np.pi * 2**3, rel=0.04)
    np.testing.assert_allclose(droplet.center_mass, (10.5, 7, 6.5), atol=0.05)
    ht.save_meshes(path, cell, nucleus=ball(0), overwrite=True)
    assert {file.stem for file in tmp_path.iterdir()} == {"a-cell", "a-inclusions"}


def test_masks_and_the_profile_hold_the_right_values(cell, tmp_path):
    paths = ht.save_masks(tmp_path / "a.tif", cell, nucleus=ball(2))
    whole, nucleus, droplets = map(tifffile.imread, paths)
    assert whole.sum() == pytest.approx(ball(5).sum(), rel=0.03)
    np.testing.assert_array_equal(nucleus, ball(2))
    assert droplets[26, 28, 42] == droplets.max() == 1

    ht.save_profile(tmp_path / "line", cell, (6.5, 7, 0), (6.5, 7, 14.75))
    table = pd.read_csv(tmp_path / "line.csv")
    np.testing.assert_allclose(table["ri"], cell.ri[26, 28], atol=1e-5)
    np.testing.assert_allclose(table["distance_um"], np.arange(60) * VOXEL_UM)
