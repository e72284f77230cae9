"""Exports of holographic cells have what DCscope and DCTag read."""

import shutil
from datetime import datetime
from pathlib import Path

import dclab
import h5py
import numpy as np
import pytest
from scipy.special import ellipe

import napari_holotomo as ht
from napari_holotomo.events.base import Channel, Events
from napari_holotomo.io.recordings.frames import Frames, Source
from tests.holography.recorder import OPTICS, record, sphere_phase

pytestmark = pytest.mark.filterwarnings("ignore")  # dclab's own


@pytest.fixture
def crops(tmp_path):
    phase = sum(sphere_phase((190, 250), *cell) for cell in [((50, 60), 25), ((130, 180), 32)])
    np.save(tmp_path / "cells.npy", [record(np.exp(1j * phase), seed=k) for k in (0, 1)])
    with ht.open_events(tmp_path / "cells.npy", OPTICS) as events:
        yield events


def export_all(events, path):
    ht.export_events(events, np.ones(len(events), bool), path)
    return path


def check_what_they_read(copy):
    about, setup = copy.config["experiment"], copy.config["setup"]
    assert about["sample"] and about["run index"] == 1 and setup["chip region"] == "channel"
    width_um = setup["channel width"]  # which DCscope draws these lines for, whatever it is
    lines = dclab.isoelastics.get_default().get(
        "area_um", "deform", width_um, lut_identifier="LE-2D-FEM-19"
    )
    assert width_um == -1 and all(np.isfinite(line).all() for line in lines)
    assert datetime.fromisoformat(f"{about['date']} {about['time']}") <= datetime.now()
    for feature in ("area_um", "deform", "bright_avg", "bright_sd", "pos_x"):
        assert np.isfinite(copy[feature][:]).all(), feature
    assert np.isnan(copy["time"][:]).all()
    assert copy["mask"][0].shape == copy["image"][0].shape == copy["qpi_pha"][0].shape


def test_crops_keep_the_outline_that_was_measured(crops, tmp_path):
    with dclab.new_dataset(export_all(crops, tmp_path / "out.rtdc")) as copy:
        check_what_they_read(copy)
        areas = [copy["mask"][n].sum() * crops.channel().pixel_size_um ** 2 for n in range(4)]
        np.testing.assert_allclose(areas, crops["area_um2"])
        assert copy["deform"][:].max() < 0.01  # of spheres
        assert "qpi_dm" in copy and "qpi_dm_avg" not in copy


def test_the_cells_of_a_flow_run(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "version_1.zip", tmp_path)
    with (
        ht.open_events(tmp_path / "runs" / "flow") as events,
        dclab.new_dataset(export_all(events, tmp_path / "out.rtdc")) as copy,
    ):
        check_what_they_read(copy)


def test_a_slice_gets_the_shape_of_its_cell_and_the_phase_on_its_grid(tmp_path):
    y, x = np.indices((100, 100)) - 49.5
    cell, droplet = np.hypot(y / 20, x / 40) < 1, np.hypot(y, x) < 5
    slices = [1.335 + 0.03 * cell + 0.08 * droplet, np.full(cell.shape, 1.335)]
    ramp = 0.5 * (np.indices((60, 60))[1] - 29.5)  # x in µm
    (tmp_path / "cells").touch()
    source = Source(tmp_path / "cells")
    with Events(source, 2, "cells") as events:
        events.channels = {
            "index": Channel(Frames(source, slices.__getitem__, 2, cell.shape, float), 0.2),
            "phase": Channel(Frames(source, lambda _: ramp, 2, ramp.shape, float), 0.5),
        }
        export_all(events, tmp_path / "out.rtdc")
    ellipse = 1 - 2 * np.pi * np.sqrt(20 * 40) / (4 * 40 * ellipe(0.75))
    with dclab.new_dataset(tmp_path / "out.rtdc") as copy:
        np.testing.assert_allclose(copy["area_um"][:], [np.pi * 4 * 8, np.nan], rtol=0.02)
        np.testing.assert_allclose(copy["deform"][:], [ellipse, np.nan], atol=0.006)
        np.testing.assert_allclose(copy["qpi_pha"][0], 0.2 * x, atol=1e-6)


def test_a_gate_on_either_name_of_the_dry_mass_works_on_old_and_new_exports(crops, tmp_path):
    new = export_all(crops, tmp_path / "new.rtdc")
    with h5py.File(old := shutil.copy(new, tmp_path / "old.rtdc"), "a") as file:
        file.move("events/qpi_dm", "events/qpi_dm_avg")
    middle_pg = crops["dry_mass_pg"].mean()
    for path in (old, new):
        with ht.open_events(path) as events:
            for name in ("qpi_dm", "qpi_dm_avg"):
                heavy = events.gates.select([ht.Gate.above(name, middle_pg)])
                assert heavy.tolist() == [False, True, False, True]
