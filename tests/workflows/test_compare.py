import csv

import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import structural_similarity

import napari_holotomo as ht
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.workflows.compare import compare_on_example, compare_phase, compare_tomograms
from napari_holotomo.workflows.selection import fallen_back, frames_text, parse_frames, with_method
from tests.holography.recorder import OPTICS, record, sphere_phase


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path, field = (
        tmp_path_factory.mktemp("compare") / "a.npy",
        np.exp(1j * sphere_phase((160, 160))),
    )
    np.save(path, [record(field, seed=seed) for seed in range(24)])
    with ht.open_recording(path) as recording:
        yield ht.PhaseSource(recording, OPTICS)


def network_with_gain(monkeypatch, gain):
    monkeypatch.setattr(run, "predict", lambda model, images, device: gain * images.imag)


@pytest.mark.parametrize("gain", [1.0, 0.8])
def test_the_comparison_is_of_the_networks_own_output(source, monkeypatch, gain):
    network_with_gain(monkeypatch, gain)
    result = compare_phase(source, 3)
    (box,) = result.boxes
    plain, can = result.classical[box], result.can[box]
    assert plain.size < result.classical.size
    assert result.ssim == pytest.approx(
        structural_similarity(plain, can, data_range=np.ptp(plain)), abs=1e-4
    )
    assert result.mass_error == pytest.approx(gain - 1, abs=0.01)
    assert result.agrees == (gain == 1)

    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    tomograms = compare_tomograms(source, angles, "fbp", axis="y")
    assert tomograms.errors["dry_mass_pg"] == pytest.approx(gain - 1, abs=0.01)
    assert tomograms.errors["equivalent_radius_um"] == pytest.approx(0, abs=0.01)
    assert tomograms.failed_frames == ([] if gain == 1 else list(range(24)))


def test_only_selected_frames_get_the_can_and_saved_cells_say_so(source, monkeypatch, tmp_path):
    network_with_gain(monkeypatch, 1.0)
    mixed = with_method(source, load_model(None), [2, 3])
    maps, plain = mixed.reconstruct([5, 2, 0]), source.reconstruct([5, 2, 0])
    np.testing.assert_allclose(maps.phase[::2], plain.phase[::2], atol=1e-5)
    assert [ht.measure_cells(maps, row).table["method"][0] for row in range(3)] == [
        "classical",
        "can",
        "classical",
    ]
    assert not np.array_equal(maps.phase[1], plain.phase[1])
    assert fallen_back(mixed, [2, 3]) == []
    assert with_method(mixed, None).settings == source.settings
    ht.save_cells(tmp_path / "cells.csv", mixed)
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["frame"] for row in rows if row["method"] == "can"] == ["2", "3"]


def test_the_example_shows_a_win():
    example = compare_on_example()
    assert example.kept_cells == len(example.boxes) == 3
    assert example.errors_rad[1] < 2 / 3 * example.errors_rad[0]
    assert example.noise_rad[1] < example.noise_rad[0] / 2


def test_saved_phase_remembers_which_cells_fell_back(monkeypatch, tmp_path):
    def predict(model, images, device):  # wrong for the taller cell
        is_tall = ndimage.maximum_filter(images.imag, (0, 25, 25)) > 2.6
        return images.imag * np.where(is_tall, 0.8, 1)

    def methods(maps, frame):
        table = ht.measure_cells(maps, frame).table
        return table["method"][np.argsort(table["x_um"])].tolist()

    monkeypatch.setattr(run, "predict", predict)
    left, right = (sphere_phase((160, 260), (80, x), 30, peak) for x, peak in ((60, 2), (195, 3)))
    np.save(tmp_path / "a.npy", [record(np.exp(1j * p)) for p in (left, left + right, right)])
    with ht.open_recording(tmp_path / "a.npy") as recording:
        ht.save_phase(tmp_path / "a.tif", ht.PhaseSource(recording, OPTICS, method="can"))
    with ht.open_recording(tmp_path / "a.tif") as saved:
        maps = saved.phase_maps([2, 1, 0])
    assert [methods(maps, row) for row in range(3)] == [
        ["classical"],
        ["can", "classical"],
        ["can"],
    ]
    assert maps.classical_frames == [1, 2]


def test_frames_are_read_as_people_type_them():
    for text in ("0-2, 7", "7;0 – 2", " 2 to 0  7 "):
        assert frames_text(parse_frames(text, 10)) == "0-2, 7"
    assert parse_frames("All", 10) is parse_frames("0-9", 10) is None
    for text, words in (("3-10", "no frame 10"), ("1.5", "names no"), ("-1", "names no")):
        with pytest.raises(ht.HolotomoError, match=words):
            parse_frames(text, 10)
