"""Stored outlines, tables, sections and recent work open whole. See make_results.py."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_holotomo as ht
from napari_holotomo.events.audit import is_biased
from napari_holotomo.events.experiment.recent import recent_experiments
from napari_holotomo.events.summary import summarise
from napari_holotomo.workflows.outlines import CorrectedOutlines
from tests.stored.make_results import OUTLINES

ARCHIVES = sorted(Path(__file__).with_name("results").glob("*.zip"))


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.stem)
def examples(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_corrected_outlines():
    with ht.open_recording("hologram.png") as image, closing(CorrectedOutlines(image)) as outlines:
        assert outlines.frames == [0]
        assert np.array_equal(outlines.get(0, OUTLINES.shape), OUTLINES)


def test_labels_that_followed_a_model_s_order_are_still_no_fair_sample():
    with ht.open_events("cells.csv") as events:
        assert events.labels("rare").values[3] == 1 and is_biased(events, "rare")


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        ("phase-cells.csv", "dry_mass_pg"),
        ("volume-cells.csv", "volume_fl"),
        ("events.csv", "score"),
        ("scores.csv", "score"),
        ("experiment-events.csv", "area_um"),
    ],
)
def test_tables_of_cells_open_as_events(name, feature):
    with ht.open_events(name) as events:
        assert len(events) and events[feature] == pytest.approx(pd.read_csv(name)[feature].tolist())


def test_sections_are_known_as_such():
    summary = summarise(Path("sections.ome.tif"))
    assert summary["kind"] == "sections" and len(summary["provenance"]["z_um"]) == 2


def test_recent_work(monkeypatch):
    monkeypatch.setenv("HOLOTOMO_DATA_DIR", "data")
    Path("study.holotomo").touch()
    (recent,) = recent_experiments()
    assert (recent.title, recent.sample_count) == ("Zoë's study", 2)
