import imageio.v3 as iio
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from tests.holography.recorder import OPTICS, compare, defocused, record, sphere_phase

SHAPE = (201, 231)
TRUTH = sphere_phase(SHAPE, (90, 120))
FIELD, EMPTY = np.exp(1j * TRUTH), np.ones(SHAPE)


def assert_recovered(phase, truth=TRUTH, ssim=0.97):
    similarity, mass = compare(phase, truth)
    assert similarity > ssim
    assert mass == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("carrier", [(0.21, 0.27), (-0.21, -0.27), (0, 0.25), (-0.3, 0)])
@pytest.mark.parametrize("defocus_um", [-17, 0, 8])
def test_cells_come_back_upright_and_in_focus(carrier, defocus_um):
    maps = ht.reconstruct_phase(record(FIELD, carrier, defocus_um, curve=4), OPTICS)
    assert_recovered(maps.phase[0])
    assert maps.focus_um == pytest.approx([-defocus_um], abs=0.4)
    assert maps.phase.dtype == maps.amplitude.dtype == np.float32
    assert np.median(maps.amplitude) == pytest.approx(1, abs=0.01)
    field_um = np.multiply(maps.phase.shape[1:], maps.optics.pixel_size_um)
    assert field_um == pytest.approx(np.multiply(SHAPE, 0.139), rel=2e-3)


def test_a_reference_removes_what_no_fit_could_and_may_have_drifted():
    y, x = np.indices(SHAPE)
    ripples = np.exp(0.6j * np.sin(x / 9) * np.cos(y / 13))
    reference = record(ripples * np.exp(2j), (0.212, 0.268), curve=5, seed=1)
    maps = ht.reconstruct_phase(record(FIELD * ripples, curve=5), OPTICS, reference)
    assert_recovered(maps.phase[0])
    assert maps.settings["background"] == "reference"


def test_several_references_are_averaged_whatever_their_piston():
    references = [record(EMPTY * np.exp(2j * k), noise=6, seed=k) for k in range(1, 7)]
    assert_recovered(ht.reconstruct_phase(record(FIELD), OPTICS, references).phase[0])


def test_without_optics_the_phase_is_the_same_and_no_length_is_invented():
    maps = ht.reconstruct_phase(record(FIELD, defocus_um=10))
    assert_recovered(maps.phase[0])
    assert maps.optics == ht.Optics()
    assert np.isnan(maps.focus_um).all()


@pytest.mark.parametrize(
    "defocus_um",
    [
        np.full(12, 6.0),
        np.linspace(-10, 10, 12),
        np.random.default_rng(0).uniform(-20, 20, 12),
        np.where(np.arange(12) == 4, -12.0, 6.0),
    ],
    ids=["steady", "drifting", "unrelated", "one stray frame"],
)
def test_each_frame_of_a_series_is_in_focus(defocus_um):
    holograms = [record(FIELD, defocus_um=z, seed=i) for i, z in enumerate(defocus_um)]
    reconstructor = PhaseReconstructor(holograms, OPTICS)
    maps = reconstructor.reconstruct()
    assert maps.focus_um == pytest.approx(-defocus_um, abs=0.5)
    assert reconstructor.reconstruct([4]).phase[0] == pytest.approx(maps.phase[4], abs=1e-3)
    assert reconstructor.focus_of(4) == pytest.approx(maps.focus_um[4], abs=1e-3)


def test_cells_at_different_depths_each_get_their_own_focus():
    big, small = sphere_phase((200, 420), (100, 100)), sphere_phase((200, 420), (100, 320), 28)
    field = defocused(np.exp(1j * big), 6) * defocused(np.exp(1j * small), -4)
    maps = ht.reconstruct_phase(record(field), OPTICS)
    assert maps.focus_um == pytest.approx([-6], abs=0.4)
    assert_recovered(maps.phase[0], big)
    assert_recovered(maps.phase[0], small)


def test_a_cell_that_passes_only_briefly_sets_the_sign():
    for carrier in ((0.21, 0.27), (-0.21, -0.27)):
        holograms = [record(FIELD if i == 2 else EMPTY, carrier, seed=i) for i in range(20)]
        maps = ht.reconstruct_phase(holograms, OPTICS)
        assert_recovered(maps.phase[2])
        assert np.abs(maps.phase[3]).max() < 0.1


def test_only_noisy_frames_are_denoised(monkeypatch):
    holograms = [record(FIELD, noise=1), record(FIELD, noise=20)]
    maps = ht.reconstruct_phase(holograms, OPTICS)
    assert maps.settings["denoised_frames"] == 1
    monkeypatch.setattr("napari_holotomo.holography.steps.NOISY_RAD", np.inf)
    plain = ht.reconstruct_phase(holograms, OPTICS)
    assert maps.phase[0] == pytest.approx(plain.phase[0], abs=0.01)
    assert maps.phase[1, :, :20].std() < plain.phase[1, :, :20].std() / 4  # beside the cell
    assert_recovered(maps.phase[1], ssim=compare(plain.phase[1], TRUTH)[0])


@pytest.mark.parametrize("with_reference", [False, True])
def test_a_field_stop_inside_the_frame(with_reference):
    y, x = np.indices(SHAPE)
    stop = 1 / (1 + np.exp(np.hypot(y - 100, x - 115) - 105))
    reference = record(stop, curve=4, seed=1) if with_reference else None
    maps = ht.reconstruct_phase(record(defocused(FIELD, 6) * stop, curve=4), OPTICS, reference)
    assert_recovered(maps.phase[0])
    assert np.abs(maps.phase[0, :5, :5]).max() == 0


@pytest.mark.parametrize(("radius", "defocus_um"), [(45, 0), (60, 0), (80, -10)])
def test_a_rim_too_steep_for_the_hologram_gives_no_wrong_mass(radius, defocus_um):
    y, x = np.indices((301, 480))
    cell = sphere_phase(y.shape, (190, 370), 70, 4)
    for stretch, status in (
        (1, "ok"),
        (1.5, "rim too steep"),
    ):  # only a ball's turns can be counted
        squared = (y - 150) ** 2 + (stretch * (x - 140)) ** 2
        bead = 20 * np.sqrt((1 - squared / radius**2).clip(0))
        hologram = record(np.exp(1j * (bead + cell)), defocus_um=defocus_um)
        maps = ht.reconstruct_phase(hologram, OPTICS)
        table = ht.measure_cells(maps).table
        assert table["status"][np.argsort(table["x_um"])].tolist() == [status, "ok"]
        if status == "ok":
            assert compare(maps.phase[0], bead)[1] == pytest.approx(1, abs=0.03)
        else:
            assert np.isnan(table["dry_mass_pg"]).sum() == 1


@pytest.mark.parametrize(("absorption", "defocus_um"), [(0.12, 10), (0.3, -14), (0.3, 0)])
def test_an_absorbing_cell_is_focused(absorption, defocus_um):
    hologram = record(FIELD * np.exp(-absorption * TRUTH), defocus_um=defocus_um)
    maps = ht.reconstruct_phase(hologram, OPTICS)
    assert maps.focus_um == pytest.approx([-defocus_um], abs=1)
    assert_recovered(maps.phase[0])


def test_a_thick_cell_is_unwrapped():
    truth = sphere_phase((301, 301), radius=90, peak=14)
    assert_recovered(ht.reconstruct_phase(record(np.exp(1j * truth)), OPTICS).phase[0], truth)


@pytest.mark.parametrize(
    "camera",
    [
        lambda h: h.astype("u2") * 200,
        lambda h: h / 255,
        lambda h: (h - h.mean()) * 1e-9,
        lambda h: np.minimum(h, 130),
        lambda h: iio.imread(iio.imwrite("<bytes>", h, extension=".jpg", quality=85)),
        lambda h: h * np.tile([[1, 0.4], [0.4, 0.1]], (101, 116))[:201, :231],
    ],
    ids=["16 bits", "floats", "tiny signed floats", "saturated", "JPEG", "Bayer"],
)
def test_cameras(camera):
    hologram = camera(record(FIELD, (0.13, -0.15), defocus_um=5))
    assert_recovered(ht.reconstruct_phase(hologram, OPTICS).phase[0], ssim=0.94)


def test_the_user_can_overrule_sideband_and_focus():
    hologram = record(FIELD, defocus_um=8)
    twin = PhaseReconstructor(hologram, OPTICS, sideband=(-0.2, -0.26))
    assert_recovered(-twin.reconstruct().phase[0])
    assert twin.focus_of(0) == pytest.approx(8, abs=0.4)
    blurred = twin.refocused(-5).reconstruct()
    assert blurred.focus_um == pytest.approx([-5])
    assert blurred.amplitude.std() > 5 * twin.reconstruct().amplitude.std()


def test_progress_counts_up_and_cancels():
    holograms = np.broadcast_to(record(FIELD), (80, *SHAPE))
    seen = []
    ht.reconstruct_phase(holograms, OPTICS, progress=lambda *step: seen.append(step))
    assert seen == sorted(seen)
    assert seen[-1] == (80, 80)

    def cancel(done, total):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        ht.reconstruct_phase(holograms, OPTICS, progress=cancel)


GOOD = record(FIELD)
NOISE = np.random.default_rng(0).normal(100, 5, SHAPE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"holograms": NOISE}, "No interference fringes"),
        ({"holograms": [GOOD, NOISE, GOOD, GOOD]}, "Frame 1 of the hologram has no fringes"),
        ({"holograms": [GOOD, GOOD, 0 * GOOD]}, "Frame 2 of the hologram has no fringes"),
        ({"holograms": [GOOD, GOOD, record(FIELD, (0.2, -0.2))]}, "Frame 2 .* other fringes"),
        ({"holograms": [GOOD, GOOD * np.nan]}, "Frame 1 of the hologram holds NaN"),
        ({"holograms": [GOOD, GOOD[1:]]}, "differ in size"),
        ({"holograms": GOOD[0]}, "has the shape"),
        ({"holograms": FIELD}, "real numbers"),
        ({"holograms": GOOD, "reference": GOOD[1:]}, "reference is 231 × 200 pixels"),
        ({"holograms": GOOD, "reference": NOISE}, "reference has no fringes"),
        ({"holograms": GOOD, "reference": record(EMPTY, (0.2, -0.2))}, "reference has no fringes"),
        ({"holograms": GOOD, "method": "magic"}, "no method 'magic'"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ht.HolotomoError, match=message):
        ht.reconstruct_phase(optics=OPTICS, **arguments)


def test_a_long_search_for_cells_can_be_cancelled():
    seen = []

    def cancel(*step):
        seen.append(step)
        if len(seen) == 10:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        PhaseReconstructor(np.broadcast_to(record(EMPTY), (60, *SHAPE)), OPTICS, progress=cancel)
    assert set(seen) == {(0, 60)}


@pytest.mark.parametrize("sign", [1, -1])
def test_reading_ahead_changes_neither_the_maps_nor_the_messages(sign, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    field = np.exp(sign * 1j * sphere_phase((128, 128), radius=25))
    holograms = np.array([record(field, seed=seed) for seed in range(23)], np.float32)
    plain = PhaseReconstructor(holograms, OPTICS).reconstruct()
    assert np.abs(ht.reconstruct_phase(holograms, OPTICS).phase - plain.phase).max() < 1e-5
    holograms[1, 5, 5] = np.nan
    with pytest.raises(ht.HolotomoError, match="Frame 1 of the hologram holds NaN"):
        ht.reconstruct_phase(holograms, OPTICS)
