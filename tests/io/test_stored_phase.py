import h5py
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from napari_holotomo import HolotomoError, Optics, open_recording

Y, X = np.ogrid[-32:32, -40:40]
DOME = np.sqrt(np.clip(1 - (X**2 + Y**2) / 20**2, 0, None))
BUMP = gaussian_filter(DOME, 1.5)
NOISE = np.random.default_rng(0).normal(size=DOME.shape)


def opened(tmp_path, frame):
    np.save(tmp_path / "a.npy", frame)
    return open_recording(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "phase", [3 * DOME, -2 * DOME, 0.4 * DOME + 0.01 * NOISE, 25 * BUMP + 0.2 * NOISE]
)
def test_float_phase_is_recognised(phase, tmp_path):
    with opened(tmp_path, phase) as recording:
        np.testing.assert_allclose(recording.phase_maps().phase[0], phase, atol=1e-5)


NOT_PHASE = {
    "blank": 0 * DOME,
    "grey": 0 * DOME + 0.5,
    "dark noise": 0.1 * NOISE,
    "bright field": 120 - 40 * DOME + NOISE,
    "normalised": 1 - 0.4 * DOME + 0.01 * NOISE,
    "scaled to 0..1": 0.5 + 0.3 * DOME + 0.01 * NOISE,
    "fluorescence": np.rint(5 + 200 * DOME + NOISE) / 255,
    "counts": np.rint(20 * DOME),
    "hologram": 1 + np.cos(1.7 * X + 1.3 * Y + 3 * DOME),
    "hologram less its mean": np.cos(0.7 * X + 0.9 * Y + 3 * DOME),
    "all NaN": np.nan * DOME,
}


@pytest.mark.parametrize("name", NOT_PHASE)
def test_camera_frames_never_pass_as_phase(name, tmp_path):
    with opened(tmp_path, NOT_PHASE[name].astype(np.float32)) as recording:
        assert recording.kind == "holograms"
        with pytest.raises(HolotomoError, match="not phase maps"):
            recording.phase_maps()


def test_fields_and_wrapped_phase_are_unwrapped(tmp_path):
    field = (1 - 0.2 * BUMP) * np.exp(9j * BUMP)
    with opened(tmp_path, field * np.exp(2j)) as recording:
        maps = recording.phase_maps()
    np.testing.assert_allclose(maps.phase[0], 9 * BUMP, atol=1e-4)
    np.testing.assert_allclose(maps.amplitude[0], 1 - 0.2 * BUMP, atol=1e-6)
    with opened(tmp_path, np.angle(field)) as recording:
        np.testing.assert_allclose(recording.phase_maps().phase[0], 9 * BUMP, atol=1e-4)


def test_nan_names_its_frame(tmp_path):
    phase = np.stack([DOME] * 5)
    phase[3, 9, 9] = np.nan
    with (
        opened(tmp_path, phase) as recording,
        pytest.raises(HolotomoError, match=r"Frame 3 .* NaN"),
    ):
        recording.phase_maps([2, 3])


def test_qpimage_backgrounds_are_applied_in_numeric_order(tmp_path):
    with h5py.File(tmp_path / "series.h5", "w") as file:
        for index in range(11):
            group = file.create_group(f"qpi_{index}")
            group.attrs.update({"wavelength": 647e-9, "pixel size": 1.39e-7, "medium index": 1.0})
            group["phase/raw"] = index * DOME + 0.1 * X + 2
            group["phase/bg_data/data"] = 0.1 * X + 0 * DOME
            group["phase/bg_data/fit"] = 2 + 0 * DOME
            group["amplitude/raw"] = 8 - DOME
            group["amplitude/bg_data/data"] = 8 + 0 * DOME
    with open_recording(tmp_path / "series.h5") as recording:
        maps = recording.phase_maps()
    assert maps.optics == Optics(647, 0.139, 1.0)
    np.testing.assert_allclose(maps.phase, np.arange(11)[:, None, None] * DOME, atol=1e-5)
    np.testing.assert_allclose(maps.amplitude[4], 1 - DOME / 8, atol=1e-6)


def test_real_phase_and_camera_frames(real_data, tmp_path):
    with open_recording(real_data / "rotating/fdtd_cell.npz") as recording:
        assert (recording.kind, recording.frames.shape) == ("phase", (180, 188, 188))
    with open_recording(real_data / "rotating/hl60_series.h5") as recording:
        assert recording.optics == Optics(647, 0.139, 1.335)
        phase = recording.frames[:5]
    with opened(tmp_path, phase) as recording:
        assert recording.kind == "phase"
    for name in ("inline/E_coli.tif", "inline/plankton_prey.npy", "off_axis/cell_odd_width.tif"):
        with open_recording(real_data / name) as recording:
            frame = recording.frames[0]
        for scaled in (frame / 255, frame / frame.mean()):
            with opened(tmp_path, scaled) as recording:
                assert recording.kind == "holograms"
