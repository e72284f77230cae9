"""Labels reach the copies that dclab or a sync client makes, or else the user is told."""

import shutil
import sqlite3
from contextlib import closing

import dclab
import h5py
import numpy as np
import pytest
from dclab import cli
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.classify.training import opened
from napari_holotomo.cli.main import run
from napari_holotomo.io.store.event_marks import AMBIGUOUS, mark, match
from napari_holotomo.io.store.measurement_store import MeasurementStore
from napari_holotomo.io.store.places import data_folder
from tests.events.files import write_rtdc
from tests.events.test_files_that_change import posix, store_of
from tests.events.test_nothing_lost import label, yes

pytestmark = pytest.mark.filterwarnings("ignore:::dclab")


@pytest.fixture(autouse=True)
def show_faults_of_matching(caplog):
    caplog.set_level("DEBUG", MeasurementStore.__module__)


def export(source, path, rows=slice(None), features=None, **options):
    with dclab.new_dataset(source) as dataset:
        dataset.filter.manual[:] = False
        dataset.filter.manual[rows] = True
        dataset.apply_filter()
        dataset.export.hdf5(path, features or dataset.features_innate, **options)
    return path


def notes_of(path):
    with ht.open_events(path) as events:
        return " ".join(events.notes)


TOOLS = {
    "condensed": lambda source, path: cli.condense(path_in=source, path_out=path),
    "repacked": lambda source, path: cli.repack(path_in=source, path_out=path),
    "two features": lambda source, path: export(source, path, features=["area_um", "deform"]),
    "basin": lambda source, path: export(source, path, features=["deform"], basins=True),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_copy_in_another_folder_shares_labels_and_gates(rtdc, tmp_path, tool):
    label(rtdc, [3, 7])
    with ht.open_events(rtdc) as events:
        events.gates.put(ht.Gate.above("deform", 0.1))
    TOOLS[tool](rtdc, copy := tmp_path / "copy.rtdc")
    assert label(copy, [9]) == []
    assert yes(copy) == yes(rtdc) == [3, 7, 9]
    with ht.open_events(copy) as events:
        assert len(events.gates) == 1


def test_a_condensed_file_in_the_place_of_its_original_on_another_computer(rtdc, tmp_path):
    label(rtdc, [3, 7])
    TOOLS["condensed"](rtdc, tmp_path / "small.rtdc")
    (tmp_path / "small.rtdc").replace(rtdc)
    shutil.rmtree(data_folder())
    assert (yes(rtdc), notes_of(rtdc)) == ([3, 7], "")


@pytest.mark.parametrize("features", [None, ["area_um", "deform"]])
def test_a_subset_shares_the_labels_of_its_events(rtdc, tmp_path, features):
    label(rtdc, [3, 4, 10])
    label(rtdc, [20])
    even = export(rtdc, tmp_path / "even.rtdc", slice(0, None, 2), features)
    assert yes(even) == [2, 5, 10]
    with ht.open_events(even) as events:
        assert events.labels("t").undo().tolist() == [10]
        events.labels("t").set([5, 6], [False, True])
    assert yes(rtdc) == [3, 4, 12]
    shutil.rmtree(rtdc.parent)
    assert yes(even) == [2, 6]


def test_our_own_export_of_a_gate_shares_labels(rtdc, tmp_path):
    label(rtdc, [3, 45])
    with ht.open_events(rtdc) as events:
        ht.export_events(events, np.arange(50) >= 40, tmp_path / "gated.rtdc")
    assert yes(tmp_path / "gated.rtdc") == [5]


def test_a_copy_cannot_validate_a_model_of_its_original(rtdc, tmp_path):
    label(rtdc, [3, 45])
    first = export(rtdc, tmp_path / "first.rtdc", slice(0, 40))
    last = export(rtdc, tmp_path / "last.rtdc", slice(40, 50))
    with pytest.raises(ht.HolotomoError, match="validate themselves"), opened([rtdc, last]):
        pass
    with ht.open_events(rtdc) as whole, opened([first, last]) as (_, part):
        assert part.known_as()[whole.fingerprint].tolist() == list(range(40, 50))


def test_subsets_that_overlap(rtdc, tmp_path):
    first = export(rtdc, tmp_path / "first.rtdc", slice(0, 30))
    last = export(rtdc, tmp_path / "last.rtdc", slice(28, 50))
    label(first, [0, 29])
    assert (yes(last), notes_of(last)) == ([1], "")


def test_a_store_without_marks_reaches_a_copy_beside_it(rtdc):
    label(rtdc, [3, 4])
    with closing(sqlite3.connect(store_of(rtdc))) as connection, connection:
        connection.execute("DELETE FROM documents WHERE kind = 'marks'")  # as release 0.1.0 wrote
    assert yes(export(rtdc, rtdc.with_name("part.rtdc"), slice(4, 9))) == [0]


@pytest.mark.parametrize(
    "name", ["blood_2021", "blood_dense", "beads_sorter", "no_positions", "red_cells_holograms"]
)
def test_copies_of_real_measurements(real_data, tmp_path, name):
    path = shutil.copyfile(real_data / f"rtdc/{name}.rtdc", tmp_path / "real.rtdc")
    label(path, [0, 2])
    cli.condense(path_in=path, path_out=tmp_path / "small.rtdc", store_ancillary_features=False)
    assert yes(tmp_path / "small.rtdc") == [0, 2]
    assert yes(export(tmp_path / "small.rtdc", tmp_path / "part.rtdc", slice(1, None))) == [1]


def test_a_copy_whose_area_was_rounded_differently(real_data, tmp_path):
    path = shutil.copyfile(real_data / "rtdc/beads_sorter.rtdc", tmp_path / "real.rtdc")
    label(path, [0, 2])  # it stores no area in µm², so each program calculates that
    TOOLS["condensed"](path, copy := tmp_path / "small.rtdc")
    with h5py.File(copy, "r+") as file:
        file["events/area_um"][:] = np.nextafter(file["events/area_um"][:], np.float32(0))
    assert yes(copy) == [0, 2]


def test_a_passing_fault_while_matching_a_copy_is_told_of(rtdc, tmp_path, monkeypatch):
    def fails(*given):
        raise sqlite3.OperationalError("disk I/O error")

    label(rtdc, [3])
    TOOLS["condensed"](rtdc, copy := tmp_path / "copy.rtdc")
    with monkeypatch.context() as patch:
        patch.setattr(MeasurementStore, "_marks_in", fails)
        assert "could not be read (disk I/O error)" in notes_of(copy)
    assert (yes(copy), notes_of(copy)) == ([3], "")


@pytest.mark.parametrize("seed", range(20))
def test_cells_that_measure_the_same_never_swap_labels(seed):
    rng = np.random.default_rng(seed)
    sizes, kept = rng.integers(0, 150, 300), np.flatnonzero(rng.random(300) < 0.5)
    whole, part = mark("", {"area_um": sizes}, 300), mark("", {"area_um": sizes[kept]}, len(kept))
    rows = match(part, whole)
    assert np.all((rows == kept) | (rows == AMBIGUOUS)) and np.mean(rows == kept) > 0.5
    assert match(mark("", {"area_um": rng.permutation(sizes)[:150]}, 150), whole) is None


@pytest.mark.parametrize(
    "ending",
    [
        "-LAB-PC.sqlite",
        " (conflicted copy 2026-01-02).sqlite",
        ".sync-conflict-20260102-101500-ABCDEFG.sqlite",
        " 2.sqlite",
        ".sqlite.conflict1",
    ],
)
def test_a_conflict_copy_is_merged(rtdc, tmp_path, ending):
    def work(row, gate):
        label(rtdc, [row])
        with ht.open_events(rtdc) as events:
            events.gates.put(ht.Gate.above("deform", 0.1, gate))

    label(rtdc, [1])
    synced = shutil.copy(store_of(rtdc), tmp_path / "synced")
    work(2, "here")
    here = store_of(rtdc).rename(tmp_path / "here")
    synced.rename(store_of(rtdc))
    work(3, "there")
    conflict = here.rename(f"{rtdc}.holotomo{ending}")
    before = conflict.read_bytes()
    assert yes(rtdc) == [1, 2, 3] and conflict.read_bytes() == before
    conflict.unlink()
    with ht.open_events(rtdc) as events:
        assert sorted(gate.name for gate in events.gates) == ["here", "there"]
    assert yes(rtdc) == [1, 2, 3]


def test_labels_of_a_file_that_was_there_before_are_told_of(rtdc, caplog, capsys):
    label(rtdc, [3])
    write_rtdc(rtdc, seed=1)
    told = f"{store_of(rtdc).name} holds labels that cannot be matched"
    assert yes(rtdc) == [] and told in caplog.text and told in notes_of(rtdc)
    assert not run(["info", str(rtdc)])
    assert told in "".join(capsys.readouterr())


def test_a_copy_with_too_little_to_match_is_told_of(rtdc, tmp_path):
    label(rtdc, [3])
    copy = export(rtdc, tmp_path / "frames.rtdc", features=["frame"])
    assert yes(copy) == [] and "cannot be matched" in notes_of(copy)


def test_a_label_file_without_its_measurement_is_told_of_until_that_is_found(rtdc):
    label(rtdc, [3])
    other = write_rtdc(rtdc.with_name("other.rtdc"), seed=1)
    assert notes_of(other) == ""
    renamed = rtdc.rename(rtdc.with_name("renamed.rtdc"))
    assert store_of(rtdc).name in notes_of(other)
    assert yes(renamed) == [3] and notes_of(other) == ""


def test_the_label_of_a_removed_picture_is_told_of(tmp_path):
    (folder := tmp_path / "cells").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 255, (4, 32, 32), "u1")):
        Image.fromarray(pixels).save(folder / f"{number}.png")
    with ht.open_events(folder, kind="pictures") as events:
        events.labels("t").set([1], True)
    (folder / "1.png").unlink()
    with ht.open_events(folder, kind="pictures") as events:
        assert "stay stored" in " ".join(events.notes)


@posix
def test_a_measurement_that_is_replaced_while_open(rtdc, tmp_path):
    kept = shutil.copy(rtdc, tmp_path / "kept.rtdc")
    with ht.open_events(rtdc) as events:
        shutil.copy(kept, tmp_path / "same.rtdc").replace(rtdc)  # as a sync client does
        events.labels("t").set([1], True)
        write_rtdc(tmp_path / "other.rtdc", seed=1).replace(rtdc)
        for use in (lambda: events.labels("t").set([2], True), lambda: events.images[5]):
            with pytest.raises(ht.HolotomoError, match=r"blood\.rtdc: The file has been replaced"):
                use()
    assert (yes(kept), yes(rtdc)) == ([1], [])
