"""Which picture a label belongs to, where content and name disagree."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.io.recordings import frame_list
from tests.stored.make_labels import picture, write_ome


def write(folder, cells, change=lambda pixels: pixels):
    folder.mkdir(exist_ok=True)
    for number, cell in enumerate(cells):
        Image.fromarray(change(picture(cell))).save(folder / f"{number:02d}.png")
    return folder


def label(path, rows):
    with ht.open_events(path, kind="pictures") as events:
        events.labels("alive").set(rows, True)


def labelled(path):
    with ht.open_events(path, kind="pictures") as events:
        return np.flatnonzero(events.labels("alive").values == 1).tolist()


@pytest.fixture
def folder(tmp_path):
    label(write(tmp_path / "cells", range(8)), [3])
    return tmp_path / "cells"


def test_identical_pictures_are_told_apart_by_name(tmp_path):
    folder = write(tmp_path / "cells", [1, 5, 5, 5, 2])
    label(folder, [2])
    (folder / "01.png").rename(folder / "90.png")
    assert labelled(folder) == [1]
    (folder / "02.png").unlink()
    assert labelled(folder) == []


def test_a_picture_that_is_edited_and_renamed_has_no_label_until_it_is_back(folder):
    (folder / "03.png").rename(kept := folder.with_name("kept.png"))
    Image.fromarray(picture(3) // 2).save(folder / "03b.png")
    assert labelled(folder) == []
    kept.rename(folder / "50.png")
    assert labelled(folder) == [8]


def test_all_pictures_may_be_edited_but_not_replaced(folder):
    assert labelled(write(folder, range(8), lambda pixels: pixels // 2)) == [3]
    assert labelled(write(folder, range(20, 28))) == []


def test_a_folder_that_is_both_moved_and_changed_finds_its_labels(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    moved = Path(shutil.move(folder, tmp_path / "elsewhere/renamed"))
    (moved / "00.png").unlink()
    assert labelled(moved) == [2]


def test_any_file_of_an_ome_data_set_shows_its_labels(tmp_path):
    write_ome(tmp_path / "set", 0)
    label(tmp_path / "set/a.ome.tif", [3])
    assert labelled(tmp_path / "set/b.ome.tif") == [3]


def test_a_picture_that_has_gone_refuses_its_label_and_spares_the_others(tmp_path):
    folder = write(tmp_path / "cells", range(8))
    with ht.open_events(folder) as events:
        (folder / "05.png").unlink()
        with pytest.raises(ht.HolotomoError, match=r"05\.png"):
            events.labels("alive").set([4, 5], True)
        events.labels("alive").set([6], True)
    assert labelled(folder) == [5]


def test_a_large_folder_is_not_read_to_open_label_or_follow_it(tmp_path, monkeypatch):
    folder, read = write(tmp_path / "cells", range(250)), []
    content = frame_list._content_of
    monkeypatch.setattr(frame_list, "_QUICK_FRAMES", 100)
    monkeypatch.setattr(frame_list, "_content_of", lambda path: read.append(path) or content(path))
    label(folder, [7])
    (folder / "20.png").unlink()
    assert labelled(folder) == [7]
    assert 0 < len({path for path in read if path.suffix == ".png"}) < 70
