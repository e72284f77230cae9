import h5py
import hdf5plugin  # noqa: F401
import imageio.v3 as iio
import numpy as np
import pytest

from napari_holotomo import HolotomoError
from napari_holotomo.holography.carrier import find_sideband, has_fringes, log_spectrum
from tests.holography.recorder import defocused, record, sphere_phase

FIELD = np.exp(1j * sphere_phase((201, 255)))


def assert_carrier(frame, carrier, within=0.006):
    found = find_sideband(frame)
    errors = (np.array([found.fy, found.fx]) * [[1], [-1]] - carrier + 0.5) % 1 - 0.5
    assert np.abs(errors).max(axis=1).min() < within


@pytest.mark.parametrize(
    "carrier", [(0.21, 0.27), (0, 0.25), (0.33, 0), (-0.05, 0.04), (0.4, -0.42), (0.5, 0.2)]
)
def test_any_carrier_is_found(carrier):
    assert_carrier(record(FIELD, carrier), carrier)


def test_curved_fringes_are_found_at_the_plateau_centre():
    assert_carrier(record(FIELD, (0.25, -0.3), curve=20), (0.25, -0.3), within=0.012)


@pytest.mark.parametrize("gains", [[[1, 0.4], [0.4, 0.1]], [[0.1, 1], [1, 0.2]], [[1, 0], [0, 0]]])
def test_a_bayer_mosaic_does_not_pass_for_the_sideband(gains):
    mosaic = np.tile(gains, (101, 128))[:201, :255]
    assert_carrier(record(FIELD, (0.11, 0.13)) * mosaic, (0.11, 0.13))


def test_walls_stronger_than_the_fringes_do_not_pass_for_the_sideband():
    frame = 0.15 * record(FIELD) + 100
    frame[30:36], frame[44:50], frame[160:170] = 0, 0, 255
    assert_carrier(frame, (0.21, 0.27))


def test_saturated_fringes_give_the_first_order():
    assert_carrier(np.minimum(record(FIELD, (0.1, 0.12)), 50), (0.1, 0.12))


def test_images_without_fringes():
    rng = np.random.default_rng(0)
    inline = 100 * np.abs(defocused(FIELD, 30)) ** 2
    jpeg = iio.imread(iio.imwrite("<bytes>", inline.clip(0, 255).astype("u1"), extension=".jpg"))
    walls = np.full(FIELD.shape, 100.0)
    walls[30:50:5], walls[160:180:5] = 0, 0
    for frame in (
        np.zeros((64, 64)),
        np.full((64, 64), 7),
        rng.normal(100, 10, (128, 128)),
        rng.poisson(3, (40, 33)),
        np.add.outer(np.arange(90), np.arange(70)),
        sphere_phase((128, 128)),
        inline,
        jpeg,
        walls,
        inline * np.tile([[1, 0.5], [0.5, 0.2]], (101, 128))[:201, :255],
    ):
        assert not has_fringes(frame)
        with pytest.raises(HolotomoError, match="No interference fringes"):
            find_sideband(frame)


def test_real_images_without_fringes(real_data):
    frames = [iio.imread(path) for path in (real_data / "inline").glob("*.tif")]
    for path in (real_data / "inline").glob("*.npy"):
        stack = np.load(path).squeeze()
        frames += [stack] if stack.ndim == 2 else list(stack[::20])
    for path in (real_data / "rtdc").glob("*.rtdc"):
        with h5py.File(path) as file:
            frames += list(file["events"].get("image", [])[:10]) if "events" in file else []
    assert len(frames) > 40
    assert not any(has_fringes(frame) for frame in frames)


def test_a_chosen_sideband_must_hold_fringes():
    frame = record(FIELD)
    assert find_sideband(frame, (-0.2, -0.28)).fy == -0.2
    for centre in ((0, 0), (0.25, -0.25)):
        with pytest.raises(HolotomoError, match="no fringes at the chosen sideband"):
            find_sideband(frame, centre)


def test_the_displayed_spectrum_has_the_sideband_where_it_is_reported():
    spectrum = log_spectrum(record(FIELD))
    row, column = np.unravel_index(np.argmax(spectrum[110:]), spectrum[110:].shape)
    assert ((row + 110) / 201 - 0.5, column / 255 - 0.5) == pytest.approx((0.21, 0.27), abs=0.01)
