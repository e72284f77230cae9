"""Every kind of export has the values that the gates used."""

import csv
import json

import dclab
import flowio
import h5py
import numpy as np
import pytest
from dclab.features.emodulus import get_emodulus
from nptdms import ChannelObject, TdmsWriter

import napari_holotomo as ht
from tests.events.files import write_rtdc

pytestmark = pytest.mark.filterwarnings("ignore")  # dclab's own

COUNT = 20
ALL = np.ones(COUNT, bool)
CELLS = {"area_um": np.linspace(50, 110, COUNT), "deform": np.linspace(0.02, 0.06, COUNT)}
CARRIER = {"setup:medium": "CellCarrier", "setup:temperature": 23.0}


def measurement(folder, attributes, **features):
    path = write_rtdc(folder / "m.rtdc", COUNT, images=False, **CELLS)
    with h5py.File(path, "a") as file:
        file.attrs.update(attributes)
        file["events"].update(features)
    return path


def exported(events, feature, folder, mask=ALL):
    for suffix in ("csv", "fcs", "rtdc"):
        ht.export_events(events, mask, folder / f"out.{suffix}")
    with (folder / "out.csv").open() as stream:
        table = [float(row[feature] or "nan") for row in csv.DictReader(stream)]
    fcs = flowio.FlowData(str(folder / "out.fcs"))
    with dclab.new_dataset(folder / "out.rtdc") as copy:
        return table, fcs.as_array()[:, fcs.pnn_labels.index(feature)], copy[feature][:]


def modulus(medium, temperature_c):
    return get_emodulus(
        **CELLS,
        medium=medium,
        temperature=temperature_c,
        flow_rate=0.04,
        visc_model="buyukurganci-2022",
    )


@pytest.mark.parametrize("feature", ["aspect", "time"])
def test_stored_values_that_dclab_knows_to_be_wrong_are_not_exported(tmp_path, feature):
    path = measurement(
        tmp_path,
        {"setup:software version": "ShapeIn 2.0.6", "imaging:frame rate": 2000.0},
        size_x=np.full(COUNT, 12.0),
        size_y=np.full(COUNT, 8.0),
        aspect=np.ones(COUNT),
        time=np.full(COUNT, 9, np.float32),
    )
    with ht.open_events(path) as events:
        right = {"aspect": 1.5, "time": events["frame"] / 2000}[feature]
        for values in (events[feature], *exported(events, feature, tmp_path)):
            np.testing.assert_allclose(values, right, rtol=1e-6)


@pytest.mark.parametrize("stored", [{}, {"emodulus": np.full(COUNT, 9.0)}])
def test_a_corrected_medium_and_temperature_are_used_and_exported(tmp_path, stored):
    path = measurement(tmp_path, CARRIER, temp=np.full(COUNT, 23.0), **stored)
    right = modulus("0.83% MC-PBS", 26.0)
    with ht.open_events(path) as events:
        assert events["emodulus"][0] != pytest.approx(right[0], rel=0.1)
        events.set_elasticity("0.83% MC-PBS", 26.0)
        assert events.values_at(0).get("emodulus") != 9
        for values in (events["emodulus"], *exported(events, "emodulus", tmp_path)):
            np.testing.assert_allclose(values, right, rtol=1e-6)
        lines = [kpa for kpa, _ in events.isoelastics("area_um", "deform")]
    with ht.open_events(tmp_path / "out.rtdc") as copy:
        np.testing.assert_allclose(copy["emodulus"], right)
        assert [kpa for kpa, _ in copy.isoelastics("area_um", "deform")] == lines
        setup = copy.metadata["setup"]
        assert (setup["medium"], setup["temperature"]) == ("0.83% MC-PBS", 26)


def test_a_stored_modulus_is_kept_and_recorded_as_such_until_it_can_be_corrected(tmp_path):
    with ht.open_events(measurement(tmp_path, {}, emodulus=np.full(COUNT, 9.0))) as events:
        with pytest.raises(ht.HolotomoError, match="give the temperature"):
            events.set_elasticity("water", None)
        np.testing.assert_array_equal(exported(events, "emodulus", tmp_path), 9)
    used = json.loads((tmp_path / "out.csv.json").read_text())["elasticity"]
    assert used["stored"] and used["table"] is None


@pytest.mark.parametrize("failed", [slice(0, 5), slice(15, None)])
def test_events_get_no_modulus_while_the_sensor_fails(tmp_path, failed):
    sensor_c = np.linspace(22, 25, COUNT)
    right = modulus("CellCarrier", sensor_c)
    sensor_c[failed], right[failed] = 0, np.nan
    with ht.open_events(measurement(tmp_path, CARRIER, temp=sensor_c)) as events:
        for values in (events["emodulus"], *exported(events, "emodulus", tmp_path)):
            np.testing.assert_allclose(values, right, rtol=1e-6)
        assert "sensor failed for 5 of 20 events" in events.notes[0]
        by_sensor = events.isoelastics("area_um", "deform")[0][0]
        events.set_elasticity("CellCarrier", sensor_c[sensor_c > 0].mean())
        assert events.isoelastics("area_um", "deform")[0][0] == pytest.approx(by_sensor)
        assert np.isfinite(events["emodulus"]).all() and not events.notes


def test_a_tdms_run_of_over_100_events_is_gated_and_exported(tmp_path):
    (tmp_path / "M1_camera.ini").write_text(
        "[Framerate]\nFrame Rate = 2000\n[ROI]\nwidth = 250\nheight = 80\n"
    )
    (tmp_path / "M1_para.ini").write_text(
        '[General]\nFlow Rate [ul/s] = 0.04\nRegion = "Channel"\nChannel width = 20\n'
        "[Image]\nPix Size = 0.34\n"
    )
    circularity = np.linspace(0.9, 1, 150)
    columns = dict.fromkeys(["x", "y", "ax1", "ax2", "area", "raw area"], np.full(150, 20.0))
    columns |= {"time": np.arange(1.0, 151), "circularity": circularity}
    with TdmsWriter(tmp_path / "M1_data.tdms") as writer:
        writer.write_segment([ChannelObject("Cell Track", *column) for column in columns.items()])
    with ht.open_events(tmp_path / "M1_data.tdms") as events:
        mask = events.gates.select([ht.Gate.above("deform", 0.05)])
        for values in exported(events, "deform", tmp_path, mask):
            np.testing.assert_allclose(values, 1 - circularity[:75], rtol=1e-6)
