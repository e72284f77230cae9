"""A gate's name says what it holds, and its percentage leaves out unmeasured events."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo import Gate
from napari_holotomo.cli.main import run
from napari_holotomo.events import truths
from napari_holotomo.events.plotting.numbers import statistics_of
from napari_holotomo.events.plotting.sources import Source
from napari_holotomo.events.timing import avalanche_gate
from tests.events.files import write_rtdc


def inverted(gate):
    return replace(gate, inverted=not gate.inverted)


def as_released(gate, name):
    record = gate.to_json() | {"version": 1, "name": name}
    del record["named_inverted"]
    return Gate.from_json(record)


def partly_measured(path, measured=57):
    values = np.where(np.arange(100) < measured, np.arange(100.0), np.nan)
    return write_rtdc(path, 100, seed=measured, images=False, userdef1=values)


@pytest.mark.parametrize(
    ("gate", "label"),
    [
        (Gate.above("score", 0.5), "score ≤ 0.5"),
        (Gate.range("score", -math.inf, math.nextafter(0, -1), "score < 0"), "score ≥ 0"),
        (Gate.range("score", 0.5, math.inf, "score ≥ 0.5"), "score < 0.5"),
        (Gate.above("score", 0.5, "doublets"), "not doublets"),
        (avalanche_gate(2), "not No avalanche (2 ms)"),
    ],
)
def test_inverting_changes_the_label_and_back(gate, label, tmp_path):
    assert inverted(gate).label == label
    assert inverted(inverted(gate)) == gate and gate.label == gate.name
    ht.write_poly(tmp_path / "g.poly", [inverted(gate)])
    assert f"Name = {gate.name}\n" not in (tmp_path / "g.poly").read_text(encoding="utf-8")
    assert [each.label for each in ht.read_poly(tmp_path / "g.poly")] == [label]


def test_a_threshold_that_is_moved_names_its_new_place():
    assert replace(Gate.above("score", 0.5), points=((0.75,),)).name == "score > 0.75"


def test_gates_stored_by_the_first_release_get_true_labels():
    gate = Gate.above("score", 0.5, inverted=True)
    assert as_released(gate, "score > 0.5").name == "score ≤ 0.5"
    # It may have been named before or after it was inverted.
    assert as_released(gate, "stiff").label == "stiff (outside)"
    assert as_released(avalanche_gate(2), "No avalanche (2 ms)").label == "No avalanche (2 ms)"


def test_unmeasured_events_are_counted_apart(tmp_path):
    with ht.open_events(partly_measured(tmp_path / "a.rtdc")) as events:
        parent = Gate.range("frame", 1, 80)
        gate = Gate.range("userdef1", 0, 18, parent=parent.id)
        inside, outside = (
            statistics_of(Source(events, ""), [parent, g], []) for g in (gate, inverted(gate))
        )
        assert (inside.count, outside.count, inside.unmeasured) == (19, 38, 23)
        assert (inside.percent, outside.percent) == pytest.approx((100 / 3, 200 / 3))
        assert inside.percent_of_all == pytest.approx(80 / 3)
        truth = truths.gated(events, "deform", (gate,), ())
        assert (truth.targets.sum(), truth.others.sum()) == (19, 38)


def test_a_gate_around_every_point_holds_all_of_each_sample(tmp_path):
    gate = Gate.range("userdef1", -1, 200, "all")
    with (
        ht.open_events(partly_measured(tmp_path / "control.rtdc", 100)) as control,
        ht.open_events(partly_measured(tmp_path / "treated.rtdc")) as treated,
    ):
        control.gates.put(gate), treated.gates.put(gate)
        plot = ht.Plot("histogram", "userdef1", gate=gate.id)
        ht.save_plots(tmp_path / "plot.png", [control, treated], plot)
    rows = csv.DictReader((tmp_path / "plot-gates.csv").read_text().splitlines())
    numbers = [(float(row["percent_of_parent"]), float(row["unmeasured"])) for row in rows]
    assert numbers == [(100, 0), (100, 0), (100, 0), (100, 43)]


def test_the_gate_command_counts_the_unmeasured(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    partly_measured(tmp_path / "a.rtdc")
    ht.write_poly("g.poly", [Gate.above("userdef1", 9.5, inverted=True)])
    assert not run(["gate", "a.rtdc", "--gate", "g.poly", "-o", "low.csv"])
    said = capsys.readouterr().out
    assert "43 events have no value" in said and "10 of the other 57" in said
