import csv
import shutil
import subprocess
import sys
from pathlib import Path

import dclab
import flowio
import h5py
import numpy as np
import pytest
from dclab.rtdc_dataset.check import check_dataset

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.events.exchange import contents
from tests.events.files import write_rtdc

FILES = "beads_fluorescence beads_sorter blood_2021 blood_dense missing_basin no_positions"
FILES += " more_masks_than_events red_cells_holograms scalars_only"
TDMS = "beads_tdms/M1_20160905_greenBeads.tdms"


@pytest.mark.filterwarnings("ignore")  # dclab's own
@pytest.mark.parametrize("name", [*(f"{name}.rtdc" for name in FILES.split()), TDMS])
def test_an_export_has_the_sources_values_and_is_as_valid(real_data, tmp_path, name):
    source, out = real_data / "rtdc" / name, tmp_path / "out.rtdc"
    with ht.open_events(source) as events:
        mask = np.arange(len(events)) % 3 != 0
        ht.export_events(events, mask, out)
        rows, original = np.flatnonzero(mask), events.dataset
        with dclab.new_dataset(out) as copy:
            assert len(copy) == len(rows) and not copy.basins
            wanted = {*original.features_innate, *events.features}
            derived = {"index", "basinmap0", "emodulus", "contour_count", "time_gap_ms"}
            for feature in wanted - derived:
                if feature in events:
                    np.testing.assert_array_equal(copy[feature][:], events[feature][rows], feature)
                    continue
                pairs = [(copy[feature], original[feature])]
                if feature == "trace":
                    pairs = [(copy[feature][n], original[feature][n]) for n in original[feature]]
                for ours, theirs in pairs:
                    present = rows[rows < len(theirs)].tolist()
                    assert len(getattr(ours, "h5group", ours)) == len(present)
                    for number, row in enumerate(present):
                        np.testing.assert_array_equal(ours[number], theirs[row], feature)

    def violations(path):
        return {text.split(" (")[0] for text in check_dataset(path)[0]}

    assert violations(out) <= violations(source)


def test_basins_are_copied_in_and_never_replaced(tmp_path):
    raw = write_rtdc(tmp_path / "raw.rtdc", bright_avg=np.arange(50.0))
    picks, background = np.array([9, 2, 2, 30]), np.full((1, 30, 60), 7, np.uint8)
    with dclab.RTDCWriter(tmp_path / "part.rtdc") as writer:
        writer.store_feature("deform", np.arange(4) / 10)
        writer.store_basin("raw", "file", "hdf5", [raw], basin_map=picks, verify=False)
        writer.store_basin(
            *("bg", "internal", "h5dataset", ["basin_events"]),
            basin_feats=["image_bg"],
            basin_map=np.zeros(4, int),
            internal_data={"image_bg": background},
        )
    with ht.open_events(tmp_path / "part.rtdc") as events:
        mask, image = np.array([True, False, True, True]), events.images[3]
        events.labels("t").set([0], True)
        (tmp_path / "link.csv").symlink_to(events.store.path)
        for path in (raw, events.path, tmp_path / "link.csv"):
            with pytest.raises(ht.HolotomoError, match="is an input"):
                ht.export_events(events, mask, path, overwrite=True)
        ht.export_events(events, mask, tmp_path / "out.rtdc")
    with h5py.File(tmp_path / "out.rtdc") as file:
        assert not {"basins", "basin_events"} & set(file) and "basinmap0" not in file["events"]
        assert file["events/bright_avg"][:].tolist() == [9, 2, 30]
        np.testing.assert_array_equal(file["events/image"][2], image)
        np.testing.assert_array_equal(file["events/image_bg"], background.repeat(3, 0))
        assert file["tables/napari-holotomo-events"]["event"].tolist() == [0, 2, 3]


def test_tables_keep_signs_nan_and_every_digit(tmp_path):
    odd = np.where(np.arange(50) == 4, np.nan, -np.arange(50) / 7)
    with ht.open_events(write_rtdc(tmp_path / "a|b.rtdc", userdef1=odd)) as events:
        mask = np.arange(50) % 2 == 0
        expected = {"event": np.flatnonzero(mask)} | {n: events[n][mask] for n in events.features}
        for suffix in ("csv", "fcs"):
            ht.export_events(events, mask, tmp_path / f"out.{suffix}")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    fcs = flowio.FlowData(str(tmp_path / "out.fcs"))
    assert list(rows[0]) == fcs.pnn_labels == list(expected)
    assert "Area [µm²]" in fcs.pns_labels
    for (name, values), column in zip(expected.items(), fcs.as_array(False).T, strict=True):
        np.testing.assert_array_equal([float(row[name] or "nan") for row in rows], values)
        np.testing.assert_array_equal(column, values.astype(np.float32))


def test_an_empty_selection_is_empty_in_every_format(rtdc, tmp_path):
    with ht.open_events(rtdc) as events:
        for suffix in ("rtdc", "csv", "fcs"):
            assert ht.export_events(events, np.zeros(50, bool), tmp_path / f"o.{suffix}").count == 0
    with dclab.new_dataset(tmp_path / "o.rtdc") as copy:
        assert len(copy) == len(copy["deform"]) == 0
    assert len((tmp_path / "o.csv").read_text().splitlines()) == 1
    assert flowio.FlowData(str(tmp_path / "o.fcs")).event_count == 0


def test_slow_features_of_a_large_file_are_derived_only_on_request(
    real_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(contents, "MAX_EVENTS_TO_DERIVE", 5)
    with ht.open_events(shutil.copy(real_data / "rtdc/beads_sorter.rtdc", tmp_path)) as events:
        report = ht.export_events(events, np.ones(10, bool), tmp_path / "o.csv", features=["tilt"])
        assert ": inert_ratio_prnc, volume. " in str(report)
        events["volume"]  # as a plot reads it
        report = ht.export_events(events, np.ones(10, bool), tmp_path / "p.csv")
    assert "volume" not in str(report).partition("Left out")[2]
    assert "volume" in (tmp_path / "p.csv").read_text().splitlines()[0].split(",")
    header = (tmp_path / "o.csv").read_text().splitlines()[0].split(",")
    assert {"tilt", "bright_avg", "area_um"} <= set(header) and "volume" not in header


def test_a_cancelled_export_leaves_the_old_file(rtdc, tmp_path):
    def cancel(done, total):
        if done:
            raise KeyboardInterrupt

    (out := tmp_path / "out.rtdc").write_text("old")
    with ht.open_events(rtdc) as events, pytest.raises(KeyboardInterrupt):
        ht.export_events(events, np.ones(50, bool), out, overwrite=True, progress=cancel)
    assert out.read_text() == "old" and not list(tmp_path.glob(".*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_a_full_disk_gives_a_message_and_no_file(tmp_path):
    script = """if True:
        import os, resource, numpy, napari_holotomo as ht
        with ht.open_events("a.rtdc") as events:
            size = ht.export_events(events, numpy.ones(50, bool), "out.rtdc").paths[0].stat()
            os.remove("out.rtdc")
            for room in numpy.linspace(0, size.st_size - 100, 60).astype(int):
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
                try:
                    ht.export_events(events, numpy.ones(50, bool), "out.rtdc")
                except ht.HolotomoError as error:
                    print(error)"""
    write_rtdc(tmp_path / "a.rtdc", contour=[np.eye(9, 2, dtype=int)] * 50)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"cannot be written") == 60
    assert [path.name for path in tmp_path.iterdir()] == ["a.rtdc"]


def test_a_results_folder_exports_its_readouts_and_keeps_its_own_table(tmp_path):
    series = Path(__file__).parents[2] / "sample_data/rolling_cell.tif"
    optics = ["--wavelength", "532nm", "--pixel-size", "0.1um", "--medium-index", "1.335"]
    assert run(["tomogram", str(series), "-o", str(tmp_path / "cell"), *optics]) == 0
    with ht.open_events(tmp_path / "cell") as events:
        with pytest.raises(ht.HolotomoError, match="is an input"):
            ht.export_events(events, [True], tmp_path / "cell/cells.csv", overwrite=True)
        events.labels("t").set([0], True)
        ht.export_labels(events, "t", tmp_path / "l.csv")
        assert ht.import_labels(events, "u", tmp_path / "l.csv").count == 1
        (yes,) = ht.export_classes(events, "u", tmp_path).paths
        with dclab.new_dataset(yes) as copy:
            assert copy["image"].shape == events.images.shape
            assert copy["volume"][0] == events["volume_fl"][0]
            assert copy.tables["napari-holotomo-events"]["sphericity"] == events["sphericity"]


def test_an_export_keeps_the_gaps_to_the_events_that_it_left_out(tmp_path):
    path = write_rtdc(tmp_path / "all.rtdc", images=False, time=np.arange(50) / 1000)
    with ht.open_events(path) as events:
        ht.export_events(events, np.arange(50) % 5 == 1, tmp_path / "part.rtdc")
    with ht.open_events(tmp_path / "part.rtdc") as part:
        np.testing.assert_allclose(part["time_gap_ms"], np.ones(10))
