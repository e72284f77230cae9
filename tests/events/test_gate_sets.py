import csv
import shutil
import threading
from dataclasses import replace

import dclab
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo import Gate
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.cytometry.test_gates import in_dclab


@pytest.fixture
def events(tmp_path):
    with ht.open_events(write_simulated_rtdc(tmp_path / "a.rtdc", 3001, images=False)) as events:
        yield events


def nest(events):
    corners = [(20, 0.005), (150, 0.02), (60, 0.2)]
    outer = Gate.polygon("area_um", "deform", corners, "=outer", log=(True, True))
    inner = Gate.range("area_um", 40, 50, "inner", parent=outer.id, inverted=True)
    events.gates.put(outer, inner)
    return outer, inner


def test_dcscopes_gate_keeps_dclabs_events(real_data, tmp_path):
    poly = real_data / "rtdc/scalars_only.poly"
    with ht.open_events(shutil.copy(real_data / "rtdc/scalars_only.rtdc", tmp_path)) as events:
        mask = events.gates.mask(events.gates.put(*ht.read_poly(poly)).id)
        dclab.PolygonFilter.clear_all_filters()
        theirs = dclab.PolygonFilter(filename=poly).filter(events["area_um"], events["deform"])
    assert mask.sum() == 1945 and np.array_equal(mask, theirs)


def test_nested_gates_match_dclab_and_numpy(events, tmp_path):
    outer, inner = nest(events)
    line, mask = events.gates.lineage(inner.id), events.gates.mask(inner.id)
    assert 0 < mask.sum() < events.gates.mask(outer.id).sum() < len(events)
    assert np.array_equal(mask, in_dclab(line, events, tmp_path / "g.poly"))
    for gates in (line, line[:1], ()):
        values = events["deform"][events.gates.select(gates)].astype(float)
        assert events.gates.median(gates, "deform") == np.median(values)
    events.gates.put(replace(outer, inverted=True))
    assert not (events.gates.mask(inner.id) & mask).any()


def test_gates_are_stored_shared_between_windows_and_undone(events):
    with ht.open_events(events.path) as second:
        assert len(second.gates) == 0
        outer, inner = nest(events)
        other = second.gates.put(Gate.range("deform", -np.inf, 0.1))
        assert list(second.gates) == [outer, inner, other]
    events.gates.remove(outer.id)
    assert list(events.gates) == [other]
    events.gates.undo()
    for bad in (replace(outer, parent=inner.id), replace(outer, parent="gone")):
        with pytest.raises(ht.HolotomoError, match="another parent"):
            events.gates.put(bad)
    with ht.open_events(events.path) as again:
        assert list(again.gates) == [outer, inner, other]


def test_a_gate_follows_youngs_modulus_and_says_what_it_lacks(events):
    events.set_elasticity("0.49% MC-PBS", 20)
    gate = events.gates.put(Gate.above("emodulus", float(np.nanmedian(events["emodulus"]))))
    before = events.gates.count([gate])
    events.set_elasticity("0.49% MC-PBS", 30)
    assert before != events.gates.count([gate]) == (events["emodulus"] > gate.points[0][0]).sum()
    with pytest.raises(ht.HolotomoError, match="no feature 'fl3_area', which the gate 'x'"):
        events.gates.select([Gate.above("fl3_area", 1, "x")])


def test_images_do_not_wait_for_a_derived_feature(tmp_path, monkeypatch):
    from dclab.rtdc_dataset.feat_anc_core import AncillaryFeature

    path = write_simulated_rtdc(tmp_path / "a.rtdc", 120)
    started, read = threading.Event(), threading.Event()

    compute, waits = AncillaryFeature.compute, []

    def slow(feature, dataset):
        started.set()
        waits.append(read.wait(10))
        return compute(feature, dataset)

    with ht.open_events(path) as events:
        monkeypatch.setattr(AncillaryFeature, "compute", slow)
        worker = threading.Thread(target=events.__getitem__, args=["tilt"])
        worker.start()
        assert started.wait(10) and not events.has_read("tilt")
        assert events.images[3].ndim == 2
        read.set()
        worker.join()
        assert all(waits) and np.array_equal(events["tilt"], events.dataset["tilt"])


@pytest.mark.parametrize(
    "plot", [("histogram", ht.Axis("area_um", "log")), ("density", "deform", "area_um")]
)
def test_a_saved_plot_holds_its_numbers(events, tmp_path, plot):
    outer, inner = nest(events)
    ht.save_plots(tmp_path / "plot.png", events, ht.Plot(*plot, gate=inner.id), isoelastics=True)
    with (tmp_path / "plot.csv").open() as data, (tmp_path / "plot-gates.csv").open() as numbers:
        rows, gates = list(csv.DictReader(data)), list(csv.DictReader(numbers))
    counts = [events.gates.mask(id).sum() for id in (None, outer.id, inner.id)]
    assert [int(gate["events"]) for gate in gates] == counts
    assert not gates[1]["gate"].startswith("=")
    assert sum(int(row.get("in_gate") or row["events_in_gate"]) for row in rows) == counts[2]
    assert "inner (outside)" in (tmp_path / "plot.svg").read_text(encoding="utf-8")
