import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.classify.patches import prepare, preprocessing_for, read_patches
from napari_holotomo.classify.patches.background import crop_level
from napari_holotomo.learning.classifier.files import Preprocessing
from tests.classify import red_cells
from tests.classify.blobs import discs
from tests.holography.recorder import record

LIGHT = Preprocessing("brightfield", 32, 0.34)


def disc(shape, centre, radius):
    y, x = np.indices(shape)
    return np.hypot(y - centre[0], x - centre[1]) <= radius


def test_the_lamp_cancels_and_the_cells_own_brightness_stays():
    cell = disc((32, 32), (15.5, 15.5), 9)
    for grey, dark in ((40, 0.2), (200, 0.2), (200, 0.5)):
        patch = prepare(grey * (1 - dark * cell), None, 0.34, LIGHT)
        np.testing.assert_allclose(patch, -dark * cell, atol=1e-6)


def test_phase_is_not_rescaled():
    phase = 3.0 * disc((32, 32), (15.5, 15.5), 9)
    phase[0, 0] = np.nan
    patch = prepare(phase + 0.4, None, 0.34, Preprocessing("phase", 32, 0.34))
    np.testing.assert_allclose(patch, np.nan_to_num(phase), atol=1e-6)


@pytest.mark.parametrize("contrast", [-0.3, 0.3])
def test_background_of_a_crop_that_cells_mostly_fill(contrast):
    cells = disc((32, 32), (15.5, 15.5), 13) | disc((32, 32), (0, 0), 13)
    cells |= disc((32, 32), (31, 0), 13)
    assert cells.mean() > 0.7
    image = 100 * (1 + contrast * cells) + np.random.default_rng(0).normal(0, 1, cells.shape)
    assert crop_level(image[None])[0] == pytest.approx(100, abs=1.5)


def test_background_of_real_crowded_crops(real_data):
    images = red_cells.load(real_data)["image"][::20].astype(np.float32)
    plasma = np.percentile(images, 92, axis=(1, 2))  # stained cells are darker than it
    assert np.mean(np.abs(crop_level(images) / plasma - 1) < 0.05) > 0.985


@pytest.mark.parametrize("slope", [0, 0.03])
@pytest.mark.parametrize("centre", [(40, 170), None])
def test_a_channels_walls_are_taken_away(slope, centre):
    y, x = np.indices((80, 250))
    walls = np.exp(-(((np.abs(y - 40 - slope * (x - 125)) - 28) / 3) ** 2))
    cell = disc((80, 250), (40, 170), 10)
    image = 100 * (1 - 0.6 * walls - 0.3 * cell)
    patch = prepare(image, centre, 0.34, Preprocessing("brightfield", 71, 0.34))
    np.testing.assert_allclose(patch, -0.3 * cell[5:76, 135:206], atol=0.04)


@pytest.mark.parametrize("pixel_um", [0.17, 0.26, 0.68])
def test_other_pixel_sizes_give_the_same_patch(pixel_um):
    sorter = Preprocessing("brightfield", 18, 0.68)
    own, other = (
        prepare(discs([True], p, field_um=13.6)[0], None, p, sorter) for p in (0.34, pixel_um)
    )
    assert np.abs(own - other).mean() < 0.02
    assert other.sum() == pytest.approx(own.sum(), rel=0.12)


def test_an_unknown_pixel_size_is_asked_for():
    with pytest.raises(ht.HolotomoError, match="--pixel-size"):
        prepare(np.eye(32), None, None, LIGHT)


def test_a_mask_clears_the_neighbour():
    image = 100 - 30.0 * (disc((32, 32), (16, 16), 5) | disc((32, 32), (16, 28), 3))
    square = np.array([(9.5, 9.5), (9.5, 22.5), (22.5, 22.5), (22.5, 9.5)])
    patch = prepare(image, None, 0.34, Preprocessing("brightfield", 32, 0.34, True), square)
    np.testing.assert_allclose(patch, -0.3 * disc((32, 32), (16, 16), 5), atol=1e-6)


def test_holograms_stored_as_plain_images_are_read_by_their_fringes(tmp_path):
    phase = 2.0 * disc((96, 96), (47.5, 47.5), 20)
    holograms = np.array([record(np.exp(1j * phase), seed=seed) for seed in range(5)])
    with ht.open_events(red_cells.write_pictures(tmp_path / "a.rtdc", holograms)) as events:
        preprocessing = preprocessing_for(events)
        middles = read_patches(events, range(5), preprocessing)[:, 20:28, 20:28].mean((1, 2))
    assert preprocessing.kind == "hologram"
    np.testing.assert_allclose(middles, 2, rtol=0.15)


def test_rows_keep_their_order_and_the_file_is_read_in_its_own(tmp_path):
    path, read = red_cells.write_pictures(tmp_path / "a.rtdc", discs([0, 1, 0, 1])), []
    with ht.open_events(path) as events:
        every = read_patches(events, range(4), LIGHT)
        some = read_patches(
            events, [3, 0, 3], LIGHT, disturb=lambda i, e: read.append(e) or i * 2.0
        )
    np.testing.assert_allclose(some, every[[3, 0, 3]], atol=1e-6)
    assert read == [0, 3, 3]


def test_events_that_are_read_together_are_as_those_read_alone(real_data):
    with ht.open_events(real_data / "rtdc/blood_dense.rtdc", read_only=True) as events:
        for rows in ([3, 4, 5], [-2, -1], [-1, 0], [5, 3]):
            assert np.array_equal(events.images[rows], [events.images[n] for n in rows])
        pixel_um = events.channel().pixel_size_um
        alone = [prepare(events.images[n], events.centre(n), pixel_um, LIGHT) for n in range(40)]
        np.testing.assert_allclose(read_patches(events, range(40), LIGHT), alone, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "channel", "sign"),
    [
        ("blood_2021", None, -1),
        ("red_cells_holograms", None, 1),
        ("red_cells_holograms", "hologram", 1),
    ],
)
def test_real_cells_stand_in_the_middle_of_nothing(real_data, name, channel, sign):
    with ht.open_events(real_data / f"rtdc/{name}.rtdc", read_only=True) as events:
        patches = read_patches(events, range(10), preprocessing_for(events, "default", channel))
    middles = sign * patches[:, 21:27, 18:30].mean((1, 2))
    assert (middles > 3 * np.median(np.abs(patches[:, 6:12]), axis=(1, 2))).all()


def test_without_optics_a_cell_keeps_its_size_under_other_fringes(tmp_path):
    y, x = np.mgrid[:160, :160]
    phase = 2.5 * np.sqrt((1 - (np.hypot(y - 80, x - 80) / 26) ** 2).clip(0))
    areas, preprocessing = [], None
    for carrier in (0.22, 0.12):
        path = tmp_path / f"{carrier}.npy"
        np.save(path, np.uint8(100 + 60 * np.cos(2 * np.pi * carrier * (x + 0.8 * y) + phase)))
        with ht.open_events(path) as events:
            preprocessing = preprocessing or preprocessing_for(events)
            areas.append(read_patches(events, [0], preprocessing).sum())
    assert preprocessing.kind == "phase" and areas[1] == pytest.approx(areas[0], rel=0.1)
