import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.holography.network import resized
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.learning import run
from tests.holography import can_cases
from tests.holography.recorder import OPTICS, compare, record, sphere_phase

SHAPE = (221, 263)
TRUTH = sphere_phase(SHAPE, (90, 100))
HOLOGRAM = record(np.exp(1j * TRUTH), defocus_um=7)


def can(holograms):
    return ht.reconstruct_phase(holograms, OPTICS, method="can")


def test_the_real_hl60_fields(real_data):
    ssim, mass, agrees, _ = can_cases.hl60(real_data, 3).T
    assert ssim.min() >= 0.95
    assert np.abs(mass - 1).max() <= 0.039
    assert agrees.all()


def test_the_real_red_cells(real_data):
    assert can_cases.red_cells(real_data)[0] == pytest.approx(np.ones(10), abs=0.1)


def test_several_cells_in_one_frame():
    truth = TRUTH + sphere_phase(SHAPE, (160, 200), 28, 2)
    maps = can(record(np.exp(1j * truth), defocus_um=-9))
    assert maps.classical_frames == []
    assert maps.settings["method"] == "can"
    assert maps.focus_um == pytest.approx([9], abs=1)
    ssim, mass = compare(maps.phase[0], truth)
    assert ssim > 0.95
    assert mass == pytest.approx(1, abs=0.03)


def _plateau(phase, softness_px):
    y, x = np.indices(phase.shape)
    distance = np.hypot(y - 0.5 * len(y), x - 0.5 * x.shape[1])
    return phase + 2 * np.pi * np.clip((5 - distance) / softness_px, 0, 1)


@pytest.mark.parametrize(
    "invent",
    [
        lambda phase: 1.07 * phase,
        lambda phase: 0 * phase,
        lambda phase: np.roll(phase, 3, axis=1),
        lambda phase: phase + np.roll(phase, np.array(phase.shape) // 2, axis=(0, 1)) / 2,
        lambda phase: _plateau(phase, 0.01),
        lambda phase: _plateau(phase, 3),
        lambda phase: phase * np.nan,
    ],
    ids=["heavy", "no cell", "moved", "extra cell", "sharp turn", "soft turn", "NaN"],
)
def test_an_invented_frame_gets_the_classical_result(monkeypatch, invent):
    classical = ht.reconstruct_phase([HOLOGRAM] * 2, OPTICS).phase

    def predict(model, images, device):
        return np.array([1.005 * images[0].imag, invent(images[1].imag)], np.float32)

    monkeypatch.setattr("os.cpu_count", lambda: 1)  # so that both frames are one batch
    monkeypatch.setattr(run, "predict", predict)
    maps = can([HOLOGRAM] * 2)
    assert maps.classical_frames == [1]
    np.testing.assert_allclose(maps.phase[1], classical[1], atol=0.05)
    assert ht.measure_cells(maps, 0).table["method"].tolist() == ["can"]
    assert len(ht.measure_cells(maps, 1)) == 1
    fallen = maps.classical_mask[1]
    np.testing.assert_allclose(maps.phase[1][fallen], classical[1][fallen], atol=1e-3)


@pytest.mark.parametrize("gap_px", [0, 50], ids=["touching", "apart"])
@pytest.mark.parametrize("gain", [0.0, 0.9, 1.1])
def test_only_the_wrong_cell_falls_back_and_leaves_no_seam(monkeypatch, gap_px, gain):
    shape, middle = (160, 300), 150
    left, right = (
        sphere_phase(shape, (80, middle + side * (36 + gap_px / 2)), 36) for side in (-1, 1)
    )
    hologram = record(np.exp(1j * (left + right)))
    classical = ht.reconstruct_phase(hologram, OPTICS)

    def predict(model, images, device):
        profile, quarter = images[0].imag.max(axis=0), images.shape[2] // 4
        valley = quarter + np.argmin(profile[quarter:-quarter])
        return images.imag * np.interp(np.arange(len(profile)), [valley, valley + 2], [1, gain])

    monkeypatch.setattr(run, "predict", predict)
    maps = can(hologram)
    ours, theirs = ht.measure_cells(maps).table, ht.measure_cells(classical).table
    assert ours["method"][np.argsort(ours["x_um"])].tolist() == ["can", "classical"]
    assert "method" not in theirs and maps.classical_frames == [0]
    assert ours["dry_mass_pg"] == pytest.approx(theirs["dry_mass_pg"], rel=0.005)
    assert np.abs(np.diff(maps.phase - classical.phase)).max() < 0.06


def test_the_network_runs_only_around_the_cell(monkeypatch):
    shapes = []
    monkeypatch.setattr(
        run, "predict", lambda model, images, device: shapes.append(images.shape) or images.imag
    )
    maps = can(record(np.exp(1j * sphere_phase((384, 384), (90, 250)))))
    assert np.prod(shapes) < maps.phase.size / 4 and maps.classical_frames == []


@pytest.mark.parametrize("peak_rad", [0.06, 0.3])
def test_a_faint_speck_far_from_the_cell_stays(peak_rad):
    speck = sphere_phase(SHAPE, (180, 220), 7, peak_rad)
    hologram = record(np.exp(1j * (TRUTH + speck)), noise=1)
    ours, theirs = (
        resized(maps.phase, SHAPE)[0][speck > speck.max() / 2].mean()
        for maps in (can(hologram), ht.reconstruct_phase(hologram, OPTICS))
    )
    assert ours == pytest.approx(theirs, rel=0.15)


def test_a_frame_does_not_depend_on_the_others(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)  # so that the frames are one batch
    others = (sphere_phase(SHAPE, (130, 150), radius) for radius in (40, 60))
    holograms = [record(np.exp(1j * phase)) for phase in (TRUTH, *others)]
    reconstructor = PhaseReconstructor(holograms, OPTICS, method="can")
    alone = [reconstructor.reconstruct([frame]).phase[0] for frame in range(3)]
    np.testing.assert_allclose(reconstructor.reconstruct().phase, alone, atol=1e-3)


def test_most_real_cells_keep_the_networks_result(real_data):
    kept, cells = np.sum(list(can_cases.real_cells(real_data).values()), axis=0)
    assert cells > 100 and kept >= 0.9 * cells


def test_smoothed_fringes_do_not_become_cells(real_data):
    with ht.open_recording(real_data / "off_axis/red_cells_rgb.jpg") as recording:
        source = ht.PhaseSource(recording, method="can").reconstructor
        ours, theirs = (
            ht.measure_cells(source.with_method(method).reconstruct()).table
            for method in ("can", "classical")
        )
    assert ours["method"].tolist() == ["can"] * 6
    assert ours["area_px"] == pytest.approx(theirs["area_px"], rel=0.1)


def test_the_network_wins_in_speckle_and_loses_nothing_on_clean_frames():
    in_cell, whole = can_cases.error_ratios(speckle=0.3, grain_px=3, cases=3)
    assert in_cell <= 2 / 3 and whole <= 2 / 3
    assert max(can_cases.error_ratios(cases=3)) <= 1


def test_a_missed_cell_that_fills_the_frame_is_noticed(monkeypatch):
    monkeypatch.setattr(
        run, "predict", lambda model, images, device: np.zeros(images.shape, np.float32)
    )
    assert can(record(np.exp(1j * sphere_phase((140, 140), radius=55)))).classical_frames == [0]


@pytest.mark.parametrize(("absorption", "peak"), [(0.3, 4), (0.3, 3), (0.2, 5)])
def test_an_absorbing_cell_keeps_its_mass(absorption, peak):
    truth = sphere_phase((192, 192), radius=42, peak=peak)
    maps = can(record(np.exp((1j - absorption) * truth), defocus_um=5))
    assert compare(maps.phase[0], truth)[1] == pytest.approx(1, abs=0.035)


def test_noise_and_blank_frames_give_no_cell():
    with pytest.raises(ht.HolotomoError, match="No interference fringes"):
        can(np.random.default_rng(0).normal(100, 20, SHAPE))
    for noise in (0, 3, 40):
        assert len(ht.measure_cells(can(record(np.ones(SHAPE), noise=noise)))) == 0


@pytest.mark.parametrize("radius", [70, 100])
def test_a_20_rad_object_keeps_its_mass(radius):
    truth = sphere_phase((301, 301), radius=radius, peak=20)
    assert compare(can(record(np.exp(1j * truth))).phase[0], truth)[1] == pytest.approx(
        1, abs=0.035
    )


def test_a_model_needs_the_method():
    with pytest.raises(ht.HolotomoError, match="for the method 'can'"):
        ht.reconstruct_phase(HOLOGRAM, OPTICS, model="any")
