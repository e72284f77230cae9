"""Results follow what the user changes, and the docks pass on every choice. Without Qt."""

import threading
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest

from napari_holotomo.classify import samples as scoring
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.events.label_features import label_feature
from napari_holotomo.gui.compare.state import ComparisonState
from napari_holotomo.gui.groups.state import GroupsState
from napari_holotomo.gui.samples.state import SamplesState
from napari_holotomo.gui.shell.opening import open_paths
from napari_holotomo.holography.carrier import NoSidebandError
from tests.events.experiment.conftest import write_sample
from tests.gui.test_state import loop  # noqa: F401 a fixture


def add_samples(loop, folder, *names):  # noqa: F811
    for seed, name in enumerate(names):
        write_sample(folder / name / "M001_data.rtdc", seed)
    loop.workspace.add_samples([folder])
    loop.wait()
    return loop.workspace.events


def test_ticked_videos_are_analysed_with_the_choices_of_the_flow_dock(loop, monkeypatch):  # noqa: F811
    workspace, given = loop.workspace, []
    monkeypatch.setattr(Experiment, "analyse", lambda _, progress, **options: given.append(options))
    for alpha, algorithm in ((0.2, "multislice"), (0.18, "fbp"), (0.2, "multislice")):
        workspace.holograms.set_alpha(alpha)
        workspace.flow.options.set_method(algorithm, "auto")
        workspace.state_of(SamplesState).analyse(tomograms=True)
        loop.wait()
    assert given == [
        {"tomograms": True},  # so that the experiment's own settings count
        {"tomograms": True, "alpha_ml_per_g": 0.18, "algorithm": "fbp"},
        {"tomograms": True, "alpha_ml_per_g": 0.2, "algorithm": None},
    ]


def test_ticked_samples_are_scored_with_the_limit_for_unsure(loop, monkeypatch):  # noqa: F811
    workspace, given = loop.workspace, {}
    monkeypatch.setattr(scoring, "score_samples", lambda *_, **options: given.update(options))
    workspace.classify.model = object()
    workspace.classify.set_confidence(0.8)
    workspace.state_of(SamplesState).score()
    loop.wait()
    assert given["confidence"] == 0.8


def test_filling_in_one_sample_leaves_the_clicks_in_the_next(loop, tmp_path):  # noqa: F811
    events, finish = add_samples(loop, tmp_path / "data", "a", "b"), threading.Event()
    groups = loop.workspace.state_of(GroupsState)
    groups._groups = SimpleNamespace(fill_rest=lambda _: finish.wait(60))
    groups.fill_rest()
    events.select(events.samples[1])
    while events.sample is not events.samples[1]:
        loop.step()
    groups.strays = {3: None}
    finish.set()
    loop.wait()
    assert (groups.strays, groups.message) == ({3: None}, "")


def test_the_medians_of_earlier_axes_are_never_shown(loop, tmp_path):  # noqa: F811
    events, gates = add_samples(loop, tmp_path / "data", "a"), loop.workspace.gates
    assert len(gates.statistics[None].medians) == 2
    gates.set_axes([Axis("pos_x")])
    assert (gates.statistics[None].count, gates.statistics[None].medians) == (300, ())
    loop.wait()
    assert gates.statistics[None].medians == (np.median(events.current["pos_x"]),)


def test_a_missing_sideband_is_told_by_the_type_of_its_error(loop, series):  # noqa: F811
    holograms = loop.workspace.holograms
    open_paths(loop.workspace, [series])
    loop.wait()
    holograms.set_sideband((0.0, 0.0))
    loop.wait()
    assert holograms.opening.error_type is NoSidebandError
    holograms.set_sideband(None)
    assert holograms.opening.error_type is None


def test_a_folder_that_is_dropped_during_an_add_waits_for_it(loop, tmp_path):  # noqa: F811
    for seed, name in enumerate("abc"):
        write_sample(tmp_path / name / "M001_data.rtdc", seed)
    for name in "abc":
        open_paths(loop.workspace, [tmp_path / name])
    loop.wait()
    assert [sample.path.parent.name for sample in loop.workspace.events.samples] == list("abc")


def test_new_optics_reach_the_samples_that_are_open(loop, sample, tmp_path):  # noqa: F811
    path, events = tmp_path / "cell.npz", loop.workspace.events
    np.savez(
        path, holograms=sample.holograms[:1], reference=sample.reference, **asdict(sample.optics)
    )
    loop.workspace.add_samples([path])
    loop.wait()
    mass_pg = events.sample.values("dry_mass_pg")
    optics = replace(sample.optics, wavelength_nm=1.25 * sample.optics.wavelength_nm)
    loop.workspace.state_of(SamplesState).set_optics(optics)
    loop.wait()
    for values in (events.current["dry_mass_pg"], events.sample.values("dry_mass_pg")):
        assert values == pytest.approx(1.25 * mass_pg, rel=0.02)


def test_a_comparison_in_a_gate_on_labels_follows_the_labels(loop, tmp_path):  # noqa: F811
    events = add_samples(loop, tmp_path / "data", "a")
    labels = events.current.add_task("doublet")
    labels.set([0, 1], True)
    gate = events.experiment.gates.put(Gate.range(label_feature("doublet"), 0.5, 1.5, "yes"))
    events.select_gate(gate.id)
    comparison = loop.workspace.state_of(ComparisonState)
    comparison.want(True)
    loop.wait()
    assert comparison.table["count"].tolist() == [2]
    labels.set([2], True)
    events.labels_changed.emit()
    loop.wait()
    assert comparison.table["count"].tolist() == [3]


@pytest.mark.parametrize("unticks", [False, True])
def test_a_count_of_other_samples_is_dropped(loop, tmp_path, monkeypatch, unticks):  # noqa: F811
    events, classify = add_samples(loop, tmp_path / "data", "a", "b"), loop.workspace.classify
    monkeypatch.setattr(scoring, "differential_count", lambda *_, **options: "counted")
    classify.model = SimpleNamespace(digest="d")
    classify.count_classes()
    if unticks:
        events.samples[1].ticked = False
    loop.wait()
    assert classify.differential == (None if unticks else "counted")
