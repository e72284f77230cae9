"""A chosen model reaches every route, and each result says where it was not used."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.cli.printing import fallback_text
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.workflows import phase
from tests.stored import CAN_VERSION_1
from tests.workflows.runs import holotomo, rows

SAMPLES = Path(__file__).parents[2] / "sample_data"
OPTICS = ["--wavelength", "532nm", "--pixel-size", "0.1um", "--medium-index", "1.335"]


@pytest.fixture(scope="module")
def faint(tmp_path_factory):
    """A model that sees a quarter of each cell, so that every frame falls back."""
    model, path = load_model(CAN_VERSION_1), tmp_path_factory.mktemp("model") / "faint"
    weights = model.weights | {"last.weight": model.weights["last.weight"] / 4}
    path.write_bytes(replace(model, weights=weights).to_bytes())
    return path


def record_of(table):
    return json.loads(Path(f"{table}.json").read_text())


def test_phase_lists_them_over_all_batches(faint, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(phase, "_BATCH_PIXELS", 1)
    with ht.open_recording(SAMPLES / "rolling_cell.tif") as recording:
        np.save(tmp_path / "five.npy", [recording.frames[i] for i in range(5)])
    maps, table = tmp_path / "maps.tif", tmp_path / "cells.csv"
    line = ["phase", str(tmp_path / "five.npy"), "--model", str(faint)]
    assert run([*line, "-o", str(maps), "--cells", str(table)]) == 0
    assert "in 5 frames, and those parts got the classical result: 0-4." in capsys.readouterr().out
    with ht.open_recording(maps) as saved:
        for settings in (saved.provenance["settings"], record_of(table)["settings"]):
            assert settings["classical_frames"] == [0, 1, 2, 3, 4]
            assert settings["model"] == f"faint ({load_model(faint).digest})"
    methods = [row["method"] for row in csv.DictReader(table.read_text().splitlines())]
    assert methods == ["classical"] * 5
    assert run([*line, "-o", str(faint), "--overwrite"]) == 2
    assert run([*line, "-o", str(tmp_path / "other.tif"), "--method", "classical"]) == 2


def test_a_series_lists_them(faint, tmp_path, capsys):
    line = ["tomogram", str(SAMPLES / "rolling_cell.tif"), *OPTICS, "--model", str(faint)]
    angles = str(SAMPLES / "rolling_cell_angles.csv")
    assert run([*line, "-o", str(tmp_path), "--angles", angles]) == 0
    assert "classical result: 0-44." in capsys.readouterr().out
    assert rows(tmp_path)[0]["classical_frames"] == "45"
    settings = ht.read_tomogram(tmp_path / "cell_0000.ome.tif").settings
    assert settings["phase"]["classical_frames"] == list(range(45))


def test_flow_videos_list_them_by_the_videos_numbers(faint, video, tmp_path, capsys):
    other, out = shutil.copy(video, tmp_path / "other.npy"), tmp_path / "out"
    assert holotomo(video, other, "-o", out, "--2d", "--model", faint) == 0
    cells = rows(out)
    assert len(cells) == 6
    for cell in cells:
        frames = [int(number) for number in cell["classical_frame_numbers"].split()]
        assert len(frames) == int(cell["classical_frames"]) > 0
        assert int(cell["first_frame"]) <= frames[0] <= frames[-1] <= int(cell["last_frame"])
    total = sum(int(cell["classical_frames"]) for cell in cells)
    record = record_of(out / "cells.csv")
    assert record["classical_frames"] == total and f"{total} views" in capsys.readouterr().out
    assert record["analysis"]["model"].startswith("faint")
    with ht.open_events(out / "other") as events:
        assert 2 * events["classical_frames"].sum() == total


def test_a_foreign_model_is_refused_before_anything_is_written(video, tmp_path, capsys):
    assert holotomo(video, "-o", tmp_path / "out", "--model", video) == 2
    assert "model file is damaged" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_frames_are_named_in_runs():
    assert fallback_text([1, 2, 3, 7, 9, 10]).endswith(": 1-3, 7, 9-10.")
    assert fallback_text(range(0, 100, 2)).endswith("22, and more, as the record lists.")
