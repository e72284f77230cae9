import multiprocessing
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
from dclab import cli

import napari_holotomo as ht
from tests.events.files import write_rtdc

forks = pytest.mark.skipif(sys.platform != "linux", reason="forks a process for each kill")


def label(path, events, value=True):
    with ht.open_events(path) as opened:
        opened.labels("t").set(events, value)
        return opened.notes


def yes(path):
    with ht.open_events(path) as events:
        return np.flatnonzero(events.labels("t").values == 1).tolist()


def in_child(work, *arguments):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work, args=(sender, *arguments))
    child.start()
    sender.close()
    return child, receiver


def drain(receiver):
    received = []
    with receiver, pytest.raises(EOFError):
        while True:
            received.append(receiver.recv())
    return received


def label_each(confirm, path, rows):
    with ht.open_events(path) as events:
        labels = events.labels("t")
        confirm.send("ready")
        for row in rows:
            labels.set([row], True)
            confirm.send(row)


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fifty_kills_lose_no_confirmed_label(tmp_path):
    path = write_rtdc(tmp_path / "a.rtdc", 50_000, images=False)
    original, rng, confirmed = path.read_bytes(), np.random.default_rng(0), set()
    for kill in range(50):
        child, receiver = in_child(label_each, path, range(1000 * kill, 1000 * (kill + 1)))
        assert receiver.recv() == "ready"
        if kill >= 20:  # on a busy computer, all kills could come before the first label
            confirmed.add(receiver.recv())
        time.sleep(rng.uniform(0, 0.04))
        child.kill()
        child.join()
        confirmed.update(drain(receiver))
        assert confirmed <= set(yes(path))
    assert len(confirmed) > 25
    assert len(set(yes(path)) - confirmed) <= 50  # stored, and killed before it could say so
    assert path.read_bytes() == original


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_writers_lose_nothing(tmp_path):
    path = write_rtdc(tmp_path / "a.rtdc", 200, images=False)
    for child, receiver in [in_child(label_each, path, range(k, 200, 2)) for k in (0, 1)]:
        assert len(drain(receiver)) == 101
        child.join()
    assert yes(path) == list(range(200))


def label_until_full(confirm, path):
    import resource
    import signal

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
    with ht.open_events(path) as events:
        labels = events.labels("t")
        try:
            for row in range(len(events)):
                labels.set([row], True)
        except ht.HolotomoError as error:
            confirm.send((row, str(error), labels.counts[ht.Label.YES]))


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_stops_labelling_and_keeps_the_rest(tmp_path):
    path = write_rtdc(tmp_path / "a.rtdc", 2000, images=False)
    child, receiver = in_child(label_until_full, path)
    [(failed_at, message, shown)] = drain(receiver)
    child.join()
    assert "could not be saved" in message
    assert "a.rtdc" in message
    assert shown == failed_at > 10
    assert yes(path) == list(range(failed_at))


def test_labels_can_be_read_when_they_cannot_be_copied_to_a_moved_file(rtdc, tmp_path, monkeypatch):
    label(rtdc, [4])
    moved = rtdc.rename(tmp_path / "moved.rtdc")

    def full(path):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("napari_holotomo.io.store.places.create_data_folder", full)
    assert yes(moved) == [4]
    with pytest.raises(ht.HolotomoError, match="No space left"):
        label(moved, [5])


def test_a_moved_file_takes_its_labels_along(rtdc, tmp_path):
    label(rtdc, [3, 7])
    moved = rtdc.rename(tmp_path / "other name.RTDC")
    assert yes(moved) == [3, 7]
    shutil.rmtree(rtdc.parent)
    assert yes(moved) == [3, 7]


def test_a_folder_from_another_computer_needs_no_index(rtdc, tmp_path):
    label(rtdc, [3])
    shutil.rmtree(os.environ["HOLOTOMO_DATA_DIR"])
    folder = rtdc.parent.rename(tmp_path / "received")
    assert yes((folder / rtdc.name).rename(folder / "renamed.rtdc")) == [3]


def test_labels_made_on_two_copies_are_merged(rtdc, tmp_path):
    copy = shutil.copy(rtdc, tmp_path)
    with ht.open_events(rtdc) as first, ht.open_events(copy) as second:
        first.labels("t").set([1, 2], True)
        second.labels("t").set([2, 3], [False, True])
    assert yes(rtdc) == yes(copy) == [1, 3]


def test_another_file_of_the_same_name_inherits_nothing_and_destroys_nothing(rtdc, tmp_path):
    label(rtdc, [3])
    kept = rtdc.rename(tmp_path / "kept.rtdc")
    write_rtdc(rtdc, seed=1)
    assert yes(rtdc) == []
    label(rtdc, [5])
    assert (yes(kept), yes(rtdc)) == ([3], [5])


@pytest.mark.filterwarnings("ignore")
def test_labels_survive_compression_and_added_scores(rtdc, tmp_path):
    label(rtdc, [3])
    cli.compress(path_in=rtdc, path_out=tmp_path / "small.rtdc")
    with h5py.File(tmp_path / "small.rtdc", "a") as file:
        file["events/ml_score_abc"] = np.zeros(50)
        file.attrs["experiment:sample"] = "renamed"
    assert yes(tmp_path / "small.rtdc") == [3]


def test_a_read_only_folder(rtdc):
    label(rtdc, [1])
    rtdc.parent.chmod(0o555)
    before = {path: path.read_bytes() for path in rtdc.parent.iterdir()}
    [note] = label(rtdc, [2])
    assert "read-only" in note
    assert os.environ["HOLOTOMO_DATA_DIR"] in note
    assert yes(rtdc) == [1, 2]
    assert {path: path.read_bytes() for path in rtdc.parent.iterdir()} == before
    rtdc.parent.chmod(0o755)
    assert yes(rtdc) == [1, 2]


def test_the_journal_suits_network_drives(rtdc):
    label(rtdc, [1])
    with closing(sqlite3.connect(f"{rtdc}.holotomo.sqlite")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_a_label_file_that_cannot_be_read_is_left_alone(rtdc, fault):
    label(rtdc, [1])
    store = Path(f"{rtdc}.holotomo.sqlite")
    if fault == "damaged":
        store.write_bytes(b"x" * 100 + store.read_bytes()[100:])
    else:
        with closing(sqlite3.connect(store)) as connection:
            connection.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    with pytest.raises(ht.HolotomoError, match=fault):
        label(rtdc, [2])
    assert store.read_bytes() == before


def test_documents_from_two_windows_and_a_copy(rtdc, tmp_path):
    with ht.open_events(rtdc) as first, ht.open_events(rtdc) as second:
        first.store.put("gate", {"a": {"n": 1}, "b": {"n": 2}})
        second.store.put("gate", {"c": {"n": 3}})
    with ht.open_events(shutil.copy(rtdc, tmp_path)) as copy:
        copy.store.put("gate", {"a": {"n": 4}, "b": None})
    with ht.open_events(rtdc) as events:
        assert events.store.documents("gate") == {"a": {"n": 4}, "c": {"n": 3}}
