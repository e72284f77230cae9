"""Labels from a release that outlined cells in another way. See make_field_labels.py."""

import shutil
from pathlib import Path

import napari_holotomo as ht
from tests.stored.make_field_labels import ANSWERS, nearest_events


def test_labels_find_their_cells_in_today_s_outlines(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "labels/field_1.zip", tmp_path)
    with ht.open_events(tmp_path / "field.npz") as events:
        labels = events.labels("alive")
        assert labels.values[nearest_events(events)].tolist() == ANSWERS
        assert not labels.has_unmatched
