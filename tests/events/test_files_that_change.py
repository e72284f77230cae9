"""Label files and measurements that change under an open window, or between two openings."""

import shutil
import sys
from pathlib import Path

import dclab
import h5py
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.io.store.places import data_folder
from tests.events.files import write_rtdc
from tests.events.test_nothing_lost import label, yes

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps open files in place")


def store_of(path):
    return Path(f"{path}.holotomo.sqlite")


@posix
@pytest.mark.parametrize("goes_on", [False, True])
@pytest.mark.parametrize("mishap", ["deleted", "renamed", "replaced", "overwritten"])
def test_a_label_file_that_is_lost_while_open_is_made_again(rtdc, tmp_path, mishap, goes_on):
    label(rtdc, [1])
    store = store_of(rtdc)
    old = shutil.copy(store, tmp_path / "backup")
    with ht.open_events(rtdc) as events:
        events.labels("other").set([9], True)
        events.gates.put(Gate.above("area_um", 50))
        labels = events.labels("t")
        labels.set([2], True)
        labels.set([3], True)
        {
            "deleted": store.unlink,
            "renamed": lambda: store.rename(tmp_path / "elsewhere"),
            "replaced": lambda: old.replace(store),
            "overwritten": lambda: shutil.copy(old, store),
        }[mishap]()
        if goes_on:
            labels.undo()
            labels.set([4], True)
            assert np.flatnonzero(labels.values == 1).tolist() == [1, 2, 4]
    if goes_on:  # then the file itself is whole again
        shutil.rmtree(data_folder())
    assert yes(rtdc) == [1, 2, 4 if goes_on else 3]
    with ht.open_events(rtdc) as events:
        assert (len(events.gates), events.labels("other")[9]) == (1, ht.Label.YES)


@posix
def test_a_folder_that_goes_stops_labelling_until_it_is_back(rtdc, tmp_path):
    with ht.open_events(rtdc) as events:
        labels = events.labels("t")
        labels.set([1], True)
        away = rtdc.parent.rename(tmp_path / "away")
        with pytest.raises(ht.HolotomoError, match="folder has been moved"):
            labels.set([2], True)
        assert labels[2] is ht.Label.NONE
        away.rename(rtdc.parent)
        labels.set([3], True)
    assert yes(rtdc) == [1, 3]


@posix
def test_labels_outlast_their_folder_if_it_is_deleted_while_open(rtdc, tmp_path):
    with ht.open_events(rtdc) as events:
        events.labels("t").set([1], True)
        copy = shutil.copy(rtdc, tmp_path)
        shutil.rmtree(rtdc.parent)
    assert yes(copy) == [1]


def test_a_label_file_that_was_left_behind_is_named(rtdc, tmp_path):
    label(rtdc, [1])
    store_of(rtdc).rename(tmp_path / "elsewhere")
    with ht.open_events(rtdc) as events:
        assert str(store_of(rtdc)) in events.notes[0]


def first_events(source, path, count, images):
    shutil.copy(source, path)
    with h5py.File(path, "a") as file:
        for name, stored in file["events"].items():
            stored.resize(images if name == "image" else count, axis=0)


@pytest.mark.parametrize("moved", [False, True])
def test_labels_made_during_the_recording_stay_as_the_file_grows(rtdc, tmp_path, moved):
    path = tmp_path / "running.rtdc"
    for count, images in ((10, 8), (10, 10), (30, 29), (50, 50)):
        first_events(rtdc, path, count, images)
        label(path, [images - 1])
        if moved:
            (tmp_path / str(images)).mkdir()
            path = tmp_path / str(images) / "running.rtdc"
    first_events(rtdc, path, 50, 50)
    assert yes(path) == [7, 9, 28, 49]
    with h5py.File(path, "a") as file:  # the same beginning, and then other cells
        file["events/deform"][1:] = 0.5
    assert yes(path) == []


def test_an_undo_on_one_copy_reaches_the_other(rtdc, tmp_path):
    label(rtdc, [1])
    label(rtdc, [2])
    copy = shutil.copy(rtdc, tmp_path)
    with ht.open_events(rtdc) as first, ht.open_events(copy) as second:
        first.labels("t").undo()
        second.labels("t").set([3], True)
    assert yes(rtdc) == yes(copy) == [1, 3]


@posix
def test_a_link_shares_its_targets_labels(rtdc, tmp_path):
    link = tmp_path / "link.rtdc"
    link.symlink_to(rtdc)
    label(link, [1])
    link.unlink()
    link.symlink_to(write_rtdc(tmp_path / "other.rtdc", seed=1))
    assert (yes(rtdc), yes(link)) == ([1], [])


@posix
@pytest.mark.parametrize(("folder", "writers"), [(0o775, 0o220), (0o755, 0o200), (0o1777, 0o200)])
def test_those_who_share_a_folder_share_its_label_file(rtdc, folder, writers):
    rtdc.parent.chmod(folder)
    label(rtdc, [1])
    assert store_of(rtdc).stat().st_mode & 0o222 == writers


def test_a_file_that_is_nothing_without_its_basin_waits_for_it(rtdc, tmp_path):
    path = rtdc.with_name("scores.rtdc")
    with dclab.RTDCWriter(path) as writer, dclab.new_dataset(rtdc) as source:
        writer.store_metadata({name: source.config[name] for name in ("experiment", "imaging")})
        writer.store_feature("userdef1", np.arange(50.0))
        writer.store_basin("raw", "file", "hdf5", [rtdc])
    label(path, [1])
    away = rtdc.rename(tmp_path / "away.rtdc")
    with pytest.raises(ht.HolotomoError, match=r"missing: blood\.rtdc"):
        label(path, [2])
    away.rename(rtdc)
    assert yes(path) == [1]
