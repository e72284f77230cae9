import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.events.sources import crops
from napari_holotomo.holography.cells import PhaseCells, measure_cells
from tests.holography.recorder import OPTICS, record, sphere_phase

SAMPLES = Path(__file__).parents[2] / "sample_data"


@pytest.fixture
def recording(tmp_path):
    def frame(k):
        cells = [((50, 60 + 5 * k), 25), ((130, 180), 32)]
        return record(np.exp(1j * sum(sphere_phase((190, 250), *cell) for cell in cells)), seed=k)

    np.save(tmp_path / "cells.npy", [frame(k) for k in range(3)])
    return tmp_path / "cells.npy"


def test_each_cell_of_a_recording_is_an_event(recording):
    with ht.open_events(recording, OPTICS) as events:
        assert events["frame"].tolist() == [0, 0, 1, 1, 2, 2]
        assert events["x_um"][::2] == pytest.approx((60.5 + 5 * np.arange(3)) * 0.139, abs=0.1)
        assert events.images[3].max() == pytest.approx(3, abs=0.1)
        assert events.channel("hologram").pixel_size_um == pytest.approx(0.139)
        for name, channel in events.channels.items():
            middle = (np.array(channel.frames.shape[1:]) - 1) / 2
            assert events.centre(3, name) == pytest.approx(middle, abs=0.6)
            assert events.outline(3, name).mean(axis=0) == pytest.approx(middle, abs=2)
        mass = events["dry_mass_pg"]
    with ht.open_events(recording) as events:  # the optics are remembered
        np.testing.assert_array_equal(events["dry_mass_pg"], mass)


def test_another_analysis_neither_moves_nor_deletes_labels(recording, monkeypatch):
    with ht.open_events(recording) as events:
        events.labels("t").set([2, 3], [False, True])

    def without_small_cells(*arguments):
        cells = measure_cells(*arguments)
        return PhaseCells(cells.labels, {name: v[1:] for name, v in cells.table.items()})

    with monkeypatch.context() as patch:
        patch.setattr(crops, "measure_cells", without_small_cells)
        with ht.open_events(recording, OPTICS) as events:
            np.testing.assert_array_equal(events.labels("t").values, [np.nan, 1, 0, np.nan])
            assert events.status[2] == crops.NOT_FOUND
            events.labels("t").set([3], False)
    with ht.open_events(recording, ht.Optics(wavelength_nm=633)) as events:
        assert events.labels("t").codes.tolist() == [-1, -1, 0, 1, -1, 0]


def test_a_results_folder_keeps_its_labels_when_it_is_made_again(tmp_path):
    def analyse(folder, *more):
        optics = ["--wavelength", "532nm", "--pixel-size", "0.15um", "--medium-index", "1.335"]
        angles = ["--angles", str(next(SAMPLES.glob("*angles*")))]
        command = ["tomogram", str(SAMPLES / "rolling_cell.tif"), "-o", str(folder)]
        assert run([*command, *optics, *angles, *more]) == 0
        return ht.open_events(folder)

    with analyse(tmp_path / "first") as events:
        assert len(events) == 1
        assert events.title_of("dry_mass_pg") == "Dry mass [pg]"
        assert events.images[0].max() > events["mean_ri"][0] > 1.335
        events.labels("t").set([0], True)
    shutil.rmtree(tmp_path / "first")
    with analyse(tmp_path / "second", "--algorithm", "fbp") as events:
        assert events.labels("t").values.tolist() == [1]
