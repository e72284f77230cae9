import shutil
from dataclasses import replace

import numpy as np
import pytest

import napari_holotomo as ht
from tests.events.experiment.conftest import write_sample


def cells(low=25, high=120):
    return ht.Gate.range("area_um", low, high, "cells")


def inside(columns, low=25, high=120):
    return (columns["area_um"] >= low) & (columns["area_um"] <= high)


def test_a_folder_tree_becomes_named_samples_with_a_design(study, data):
    assert [sample.name for sample in study.samples] == list(data)
    assert [sample.condition for sample in study.samples] == ["control", "drug"] * 3
    assert [sample.replicate for sample in study.samples[::2]] == ["donor 1", "donor 2", "donor 3"]
    assert not any(sample.is_open for sample in study.samples)


def test_adding_again_adds_nothing_and_keeps_what_was_typed(study, tmp_path):
    study["donor1_drug"].condition = "washed"
    write_sample(tmp_path / "work/data/donor4_drug/M001_data.rtdc", 9)
    study.add(tmp_path / "work/data")
    assert len(study.samples) == 7
    assert study["donor1_drug"].condition == "washed"
    assert study["donor4_drug"].replicate == "donor 4"


def test_the_table_has_each_samples_statistics(study, data):
    gate = study.gates.put(cells())
    study["donor3_drug"].ticked = False
    table = study.table(["deform", "area_um"], gate=gate.id)
    assert list(table["sample"]) == list(data)[:5]
    for row, columns in zip(table.itertuples(), data.values(), strict=False):
        values = columns["deform"][inside(columns)]
        assert (row.count, row.percent) == (len(values), pytest.approx(len(values) / 3))
        assert (row.deform_mean, row.deform_sd) == (values.mean(), values.std(ddof=1))
        assert [row.deform_q1, row.deform_median, row.deform_q3] == pytest.approx(
            np.percentile(values, [25, 50, 75])
        )
    with pytest.raises(ht.HolotomoError, match="Try deform"):
        study.table(["deformation"])
    events = study.event_table(["deform"], gate.id)
    last = events[events["sample"] == "donor3_control"]
    assert len(events) == table["count"].sum()
    assert np.array_equal(last["deform"], data["donor3_control"]["deform"][last["event"]])


def test_a_samples_events_act_on_the_shared_gates(study, data):
    first, second = study.samples[:2]
    gate = first.events.gates.put(cells())
    assert list(study.gates) == list(second.events.gates) == [gate]
    assert np.array_equal(second.events.gates.mask(gate.id), inside(data[second.name]))
    second.events.gates.undo()
    assert not len(first.events.gates)


def test_a_nudge_moves_one_samples_gate_alone(study, data):
    gate, (first, second) = study.gates.put(cells()), study.samples[:2]
    first.nudge(replace(gate, points=((40,), (120,))))
    first.gates.put(replace(first.gates[gate.id], points=((50,), (120,)), name="large"))
    study.gates.put(replace(study.gates[gate.id], points=((30,), (120,))))
    with ht.open_experiment(study.path) as again:
        table = again.table(gate=gate.id)
        assert again.gates[gate.id].name == "large"
    assert list(table["nudged"]) == [True] + [False] * 5
    assert table["count"][0] == inside(data[first.name], 50).sum()
    assert table["count"][1] == inside(data[second.name], 30).sum()
    study.gates.remove(gate.id)
    study.gates.undo()
    assert first.nudged == {gate.id}
    first.reset_gate(gate.id)
    assert first.count(gate.id) == inside(data[first.name], 30).sum()


def test_a_sample_says_what_it_lacks_until_it_is_corrected(study):
    gate = study.gates.put(ht.Gate.range("emodulus", 0, 100, "soft"))
    table = study.table(["deform"], gate.id)
    assert table["count"][0] > 0
    assert table["count"][1:].isna().all()
    assert all("temperature" in note for note in table["note"][1:])
    with pytest.raises(ht.HolotomoError, match=r"donor1_drug.*temperature"):
        study["donor1_drug"].values("deform", gate.id)
    cold = study.samples[0].values("emodulus")
    study.samples[1].events.set_elasticity("CellCarrier", 30)
    assert not study.lacking(gate=gate.id)
    assert np.nanmedian(study.samples[0].values("emodulus") / cold) < 0.95
    study.samples[0].set_corrections(temperature_c=23)
    assert np.array_equal(study.samples[0].values("emodulus"), cold, equal_nan=True)


def test_formulas_are_features_of_every_sample(study, data):
    first, columns = study.samples[0], data["donor1_control"]
    study.define("ratio", "deform / area_um")
    study.define("twice", "2 * ratio")
    gate = study.gates.put(ht.Gate.above("twice", 0.001))
    assert first.count(gate.id) == (2 * columns["deform"] / columns["area_um"] > 0.001).sum()
    assert np.array_equal(first.events["twice"], first.values("twice"))
    study.define("ratio", "deform")
    assert np.array_equal(first.events["twice"], 2 * columns["deform"])
    assert first.count(gate.id) == 300
    for name, formula in [("ratio", "twice"), ("deform", "pos_x"), ("x", "y"), ("ratio", None)]:
        with pytest.raises(ht.HolotomoError):
            study.define(name, formula)


def test_labels_stay_with_the_file_and_tasks_are_shared(study):
    first, second = study.samples[:2]
    first.events.add_task("doublet").set([3], True)
    assert second.events.tasks == study.tasks == ["doublet"]
    with ht.open_events(first.path) as events:
        assert events.labels("doublet").values[3] == 1


def test_gates_that_files_have_stored_select_what_they_did(tmp_path, data):
    paths = sorted((tmp_path / "work/data").glob("*/*.rtdc"))
    copied = cells()
    for path, gate in zip(
        paths, [copied, replace(copied, points=((60,), (120,))), cells(90)], strict=False
    ):
        with ht.open_events(path) as events:
            events.gates.put(gate)
    with ht.open_experiment() as study:
        samples = study.add(paths)
        shared, other = study.gates
        assert other.name == "cells (donor2_control)"
        assert samples[1].nudged == {shared.id}
        for sample, gate, low in zip(samples, [shared, shared, other], [25, 60, 90], strict=False):
            assert sample.count(gate.id) == inside(data[sample.name], low).sum()


def test_one_open_file_keeps_its_gates_with_its_labels(tmp_path, data):
    first, second = sorted((tmp_path / "work/data").glob("*/*.rtdc"))[:2]
    with ht.open_experiment() as study:
        gate = study.add_events(ht.open_events(first)).events.gates.put(cells())
        with ht.open_events(first) as events:
            assert list(events.gates) == [gate]
            small = events.gates.put(cells(0, 25))
        assert study.gates.refresh()
        study.add(second)
        assert list(study.samples[1].gates) == [gate, small]


def test_an_unnamed_experiment_survives_a_kill_and_can_be_named(tmp_path, data):
    killed = ht.open_experiment()  # and never closed
    killed.add(tmp_path / "work/data")
    gate = killed.gates.put(cells())
    killed.view["plots"] = [{"x": "area_um"}]
    [recent] = ht.recent_experiments()
    assert (recent.title, recent.sample_count) == ("donor1_control and 5 more", 6)
    with ht.open_experiment(recent.path) as study:
        study.save_as(tmp_path / "named.holotomo")
        study.add_task("dead")
    assert [recent.title for recent in ht.recent_experiments()] == ["named"]
    with ht.open_experiment(tmp_path / "named.holotomo") as study:
        assert (study.view["plots"], study.tasks) == ([{"x": "area_um"}], ["dead"])
        assert list(study.counts(gate.id).values()) == [inside(c).sum() for c in data.values()]
        assert not any(sample.is_open for sample in study.samples)


@pytest.mark.parametrize("what", ["work", "work/study.holotomo"])
def test_it_survives_a_move_with_or_without_its_data(study, tmp_path, what):
    before = study.table(["deform"])
    study.close()
    (tmp_path / "new").mkdir()
    shutil.move(tmp_path / what, tmp_path / "new")
    with ht.open_experiment(next((tmp_path / "new").rglob("study.holotomo"))) as moved:
        assert moved.table(["deform"]).equals(before)


def test_two_windows_keep_each_others_changes(study):
    with ht.open_experiment(study.path) as other:
        theirs = other.gates.put(cells())
        other.samples[0].condition = "theirs"
        study.samples[0].replicate = "ours"
        ours = study.gates.put(cells(50))
    assert list(study.gates) == [theirs, ours]
    assert (study.samples[0].condition, study.samples[0].replicate) == ("theirs", "ours")


def test_a_deleted_experiment_is_written_again(study):
    study.path.unlink()
    study.gates.put(cells())
    with ht.open_experiment(study.path) as again:
        assert (len(again.samples), len(again.gates)) == (6, 1)


def test_a_template_gives_everything_but_the_samples(study, tmp_path):
    gate = study.gates.put(cells())
    study.samples[0].nudge(replace(gate, points=((40,), (120,))))
    study.set_corrections(temperature_c=25)
    study.define("ratio", "deform / area_um")
    with ht.open_experiment(tmp_path / "next.holotomo", template=study.path) as new:
        assert (new.samples, list(new.gates)) == ([], [gate])
        assert (new.corrections, new.formulas) == ({"temperature_c": 25}, study.formulas)
        assert not new.add(study.samples[0].path)[0].nudged
    with pytest.raises(ht.HolotomoError, match="exists"):
        ht.open_experiment(tmp_path / "next.holotomo", template=study.path)


def test_a_file_that_changes_is_read_again(study):
    sample, gate = study.samples[1], study.gates.put(cells())
    sample.count(gate.id)
    columns = write_sample(sample.path, 1, count=500)
    assert sample.count(gate.id) == inside(columns).sum()


def test_damaged_files_and_copies_do_not_count(study, tmp_path):
    folder = tmp_path / "work/data"
    (folder / "bad.rtdc").write_text("no")
    with pytest.raises(ht.HolotomoError, match="not an RT-DC"):
        study.add(folder / "bad.rtdc")
    assert len(study.samples) == 6
    shutil.copy(study.samples[0].path, folder / "copy.rtdc")
    study.add(folder)
    assert "not an RT-DC" in study["bad"].problem
    assert not study["copy"].ticked
    assert len(study.counts()) == 6


def test_other_files_are_never_overwritten(study, tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes, which are long enough for a header." * 9)
    study.samples[0].events.add_task("doublet")
    for path in (study.samples[0].path, study.samples[0].events.store.path, tmp_path / "notes.txt"):
        before = path.read_bytes()
        with pytest.raises(ht.HolotomoError):
            ht.open_experiment(path)
        assert path.read_bytes() == before


def test_shares_follow_a_file_that_has_grown(study):
    sample, gate = study.samples[0], study.gates.put(ht.Gate.above("area_um", 80))
    assert 0 < sample.percent(gate.id) < 100
    area = write_sample(sample.path, 0, count=900)["area_um"]
    assert sample.percent(gate.id) == pytest.approx(100 * np.mean(area > 80))
    assert study.counts()[sample] == 900
