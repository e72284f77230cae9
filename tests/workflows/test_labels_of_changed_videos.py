"""Labels on a results folder, when its video is changed and analysed again."""

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.results.folder import Trail, frame_hash, read_frame_hashes
from napari_holotomo.io.results.writer import FinishedCell, writing_results


def analyse(folder, recording, cells):
    """Made-up cells that all pass the same place, ten frames apart. The mass is who they are."""
    details = {"optics": ht.Optics(532, 0.16, 1.335), "settings": {"recording": recording}}
    rows = [{"cell": n, "status": "ok", "area_um2": 9, "mass": who} for n, who in enumerate(cells)]
    with writing_results(folder, {"video": recording}, overwrite=True) as writer:
        writer.begin(provenance("cells", None, flow=True, analysis={"tomograms": False}, **details))
        for row, who in zip(rows, cells, strict=True):
            writer.frame_hashes = {10 * row["cell"]: frame_hash(np.full((8, 8), who))}
            trail = Trail(np.array([[10.0 * row["cell"], 50, 50]]), 10 * row["cell"], 20.0)
            writer.add(FinishedCell(row, trail, {}))
        writer.finish(list(rows[0]), rows)


def labelled(folder):
    with ht.open_events(folder) as events:
        values = events.labels("who").values
        found = {int(who): int(v) for who, v in zip(events["mass"], values, strict=True) if v >= 0}
        return found, " ".join(events.notes), len(events.gates)


@pytest.fixture
def folder(tmp_path):
    analyse(tmp_path / "cells", "first", range(8))
    with ht.open_events(tmp_path / "cells") as events:
        events.labels("who", list("abcdefghij")).set(np.arange(8), np.arange(8))
        events.gates.put(ht.Gate.range("mass", 1, 3))
    return tmp_path / "cells"


def test_labels_follow_their_cells_and_return_with_them(folder):
    analyse(folder, "cut", [2, 3, 4, 9, 6, 7])
    found, notes, gates = labelled(folder)
    assert found == {n: n for n in (2, 3, 4, 6, 7)} and "stay stored" in notes and gates == 1
    with ht.open_events(folder) as events:
        events.labels("who").set(3, 9)
    analyse(folder, "whole", [9, *range(8)])
    assert labelled(folder)[0] == {n: n for n in (9, *range(8))}


def test_frames_that_moved_under_the_same_fingerprint_take_their_labels_along(folder):
    for order in ([0, 1, 4, 5, 2, 3, 6, 7], range(8)):
        analyse(folder, "first", order)
        assert labelled(folder)[0] == {n: n for n in range(8)}


def test_an_analysis_stores_the_hashes_of_its_frames(video, plain):
    frames, hashes = np.load(video), dict(read_frame_hashes(plain).tolist())
    with ht.open_events(plain, read_only=True) as events:
        for number in np.concatenate(events.tracks)[:, 0].astype(int):
            assert hashes[number] == frame_hash(frames[number])


def test_another_video_gets_no_labels_and_destroys_none(folder):
    analyse(folder, "other", range(10, 18))
    found, notes, _ = labelled(folder)
    assert not found and "stay stored" in notes
    analyse(folder, "first", range(8))
    assert labelled(folder)[0] == {n: n for n in range(8)}
