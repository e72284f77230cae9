"""Torn frames, and a pixel size that cannot belong to the picture."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.workflows.population import analyse_recording

SAMPLES = Path(__file__).parents[2] / "sample_data"
OPTICS, CAMERA = ht.Optics(532, 0.1, 1.335), ht.Optics(532, 4, 1.335)
TRUE_MASS_PG = 56.7


@pytest.fixture
def holograms():
    return tifffile.imread(SAMPLES / "rolling_cell.tif")


def opened(folder, frames):
    np.save(folder / "x.npy", frames)
    return ht.open_recording(folder / "x.npy")


def test_each_kind_of_tear_is_found(tmp_path, holograms):
    holograms[0, 80:] = 0
    holograms[3, :, 100:] = 255
    holograms[7, 60:] = np.roll(holograms[7, 60:], 7, axis=1)
    holograms[22] = 0  # the middle frame, from which the sideband is taken
    holograms[33, 90:] = np.random.default_rng(0).integers(255, size=holograms[33, 90:].shape)
    with opened(tmp_path, holograms) as recording:
        source = ht.PhaseSource(recording, OPTICS)
        assert source.torn_frames == [0, 3, 7, 22, 33]
        (mass,) = ht.measure_cells(source.reconstruct([10])).table["dry_mass_pg"]
    assert mass == pytest.approx(TRUE_MASS_PG, rel=0.05)


@pytest.mark.parametrize("angles", [None, SAMPLES / "rolling_cell_angles.csv"])
def test_a_torn_frame_is_named_and_left_out(tmp_path, holograms, caplog, angles):
    holograms[20, 80:] = 0
    with opened(tmp_path, holograms) as recording:
        (row,) = analyse_recording(recording, tmp_path / "r", OPTICS, angles=angles).rows
    assert (row["status"], row["views"]) == ("ok", 44)
    assert row["dry_mass_pg"] == pytest.approx(TRUE_MASS_PG, rel=0.05)
    assert "torn or blank: frame 20" in caplog.text


def test_many_torn_frames_are_refused(tmp_path, holograms):
    holograms[1:10, 80:] = holograms[13:18, 80:] = 0
    with (
        opened(tmp_path, holograms) as recording,
        pytest.raises(ht.HolotomoError, match="torn or blank: frames 1, 2, 3"),
    ):
        ht.make_tomogram(ht.PhaseSource(recording, OPTICS))


@pytest.mark.parametrize("name", ["rotating/hl60_series.h5", "rtdc/red_cells_holograms.rtdc"])
def test_real_frames_are_not_taken_for_torn(real_data, name):
    with ht.open_recording(real_data / name) as recording:
        assert ht.PhaseSource(recording).torn_frames == []


@pytest.mark.parametrize("use", [ht.reconstruct_phase, FlowVideo])
def test_the_cameras_pixel_is_refused(holograms, use):
    with pytest.raises(ht.HolotomoError, match=r"camera's pixel\?.*0.1 µm at 40×"):
        use(holograms, CAMERA)


@pytest.mark.parametrize("name", ["rotating/hl60_series.h5", "off_axis/hl60_with_background.npz"])
def test_the_cameras_pixel_is_refused_for_real_cells(real_data, name):
    with (
        ht.open_recording(real_data / name) as recording,
        pytest.raises(ht.HolotomoError, match="camera's pixel"),
    ):
        ht.PhaseSource(recording, ht.Optics(633, 3.45, 1.335))


def test_a_large_organism_is_accepted(tmp_path):
    y, x = np.mgrid[-64:64, -64:64] * 4
    thickness_um = 2 * np.sqrt(np.clip(125**2 - x**2 - y**2, 0, None))
    np.savez(tmp_path / "x.npz", phase=2 * np.pi / 0.532 * 0.01 * thickness_um)
    with ht.open_recording(tmp_path / "x.npz") as recording:
        (mass,) = ht.measure_cells(ht.PhaseSource(recording, CAMERA).reconstruct()).table[
            "dry_mass_pg"
        ]
    assert mass == pytest.approx(4 / 3 * np.pi * 125**3 * 0.01 / 0.2, rel=0.02)


def test_the_real_paramecium_is_accepted(real_data):
    with ht.open_recording(real_data / "off_axis/paramecium.tif") as recording:
        maps = ht.PhaseSource(recording, ht.Optics(630, 1, 1.33)).reconstruct()
    assert ht.measure_cells(maps).table["area_um2"].max() > 30_000
