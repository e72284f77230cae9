import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_holotomo as ht

SAMPLES = Path(__file__).parents[2] / "sample_data"
OPTICS = ht.Optics(532, 0.1, 1.335)


@pytest.fixture
def recording():
    with ht.open_recording(SAMPLES / "rolling_cell.tif") as opened:
        yield opened


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("napari_holotomo.workflows.phase._BATCH_PIXELS", 4 * 160**2)


def test_streamed_maps_are_those_of_one_call(recording, small_batches, tmp_path):
    ht.save_phase(tmp_path / "maps", ht.PhaseSource(recording, OPTICS))
    direct = ht.reconstruct_phase(np.asarray(recording.frames), OPTICS)
    with ht.open_recording(tmp_path / "maps") as saved:
        maps = saved.phase_maps()
    assert maps.optics == direct.optics
    for name in ("phase", "amplitude", "focus_um"):
        np.testing.assert_allclose(getattr(maps, name), getattr(direct, name), atol=1e-3)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "maps"), maps.phase, strict=True)


def test_memory_does_not_grow_with_the_recording(small_batches, tmp_path):
    frames, peaks = tifffile.imread(SAMPLES / "rolling_cell.tif"), []
    for repeats in (1, 5):
        np.save(tmp_path / "long.npy", np.tile(frames, (repeats, 1, 1)))
        with ht.open_recording(tmp_path / "long.npy") as recording:
            source = ht.PhaseSource(recording, OPTICS)
            tracemalloc.start()
            ht.save_phase(tmp_path / "a.ome.tif", source, overwrite=True)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    added_maps_bytes = 4 * len(frames) * 8 * np.prod(source.map_shape)
    assert peaks[1] - peaks[0] < added_maps_bytes / 4


def test_cancelling_leaves_nothing(recording, small_batches, tmp_path):
    def cancel(done, total):
        if done > 8:
            raise KeyboardInterrupt

    source = ht.PhaseSource(recording)
    with pytest.raises(KeyboardInterrupt):
        ht.save_phase(tmp_path / "new/a.tif", source, cells=tmp_path / "a.csv", progress=cancel)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("first", [None, OPTICS])
def test_the_microscopes_pixel_size_suits_our_coarser_maps(first, recording, tmp_path):
    ht.save_phase(tmp_path / "a.ome.tif", ht.PhaseSource(recording, first))
    with ht.open_recording(tmp_path / "a.ome.tif") as saved:
        source = ht.PhaseSource(saved, OPTICS)
        assert source.optics.pixel_size_um * source.map_shape[1] == pytest.approx(16)
        if first:
            assert ht.PhaseSource(saved, saved.optics).optics == saved.optics
            with pytest.raises(ht.HolotomoError, match="Leave the pixel size out"):
                ht.PhaseSource(saved, ht.Optics(pixel_size_um=0.5))


def test_cells_of_chosen_frames(recording, tmp_path):
    source = ht.PhaseSource(recording, OPTICS, SAMPLES / "rolling_cell_reference.tif")
    assert ht.save_cells(tmp_path / "a.csv", source, frames=[7, 30], alpha_ml_per_g=0.1) == 2
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    truth = json.loads((SAMPLES / "truth.json").read_text())["rolling_cell.tif"]["cells"][0]
    assert [row["frame"] for row in rows] == ["7", "30"]
    assert float(rows[0]["dry_mass_pg"]) == pytest.approx(2 * truth["dry_mass_pg"], rel=0.03)
    record = json.loads((tmp_path / "a.csv.json").read_text())
    assert record["inputs"]["reference"]["path"].endswith("rolling_cell_reference.tif")
    assert (record["alpha_ml_per_g"], record["version"]) == (0.1, ht.__version__)
