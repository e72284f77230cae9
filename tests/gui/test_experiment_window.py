"""An experiment in the window: from a dropped folder to a figure, and back after a kill."""

import shutil

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit
from scipy import stats

import napari_holotomo as ht
from napari_holotomo.gui.samples.state import SamplesState
from napari_holotomo.gui.samples.table import CONDITION, TICK
from napari_holotomo.gui.shell.launch import open_viewer
from napari_holotomo.gui.shell.opening import open_paths
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.results.folder import Picture, Trail
from napari_holotomo.io.results.writer import FinishedCell, writing_results
from napari_holotomo.io.store.places import data_folder
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import BUNDLED
from napari_holotomo.workflows.cells import PHASE
from tests.events.experiment.conftest import write_sample
from tests.events.files import write_rtdc
from tests.gui.test_state import loop  # noqa: F401 a fixture
from tests.workflows.conftest import video  # noqa: F401 a fixture

FOLDERS = [f"donor{n}_{condition}" for n in (1, 2, 3) for condition in ("control", "drug")]


def write_measurements(root):
    return [
        write_sample(root / name / "M001_data.rtdc", seed, shift=0.01 * (seed % 2))
        for seed, name in enumerate(FOLDERS)
    ]


def write_flow_results(root):
    """Made-up cells, stored as the analysis of a flow video stores them."""
    tables = []
    for seed, name in enumerate(FOLDERS):
        random, count = np.random.default_rng(seed), 16
        mass = random.uniform(30, 70, count) + 12 * (seed % 2)
        table = pd.DataFrame({"cell": range(count), "status": "ok", "dry_mass_pg": mass})
        table = table.assign(sphericity=random.uniform(0.8, 1, count), area_um2=mass)
        details = {"optics": ht.Optics(532, 0.16, 1.335), "settings": {"recording": name}}
        record = provenance("cells", None, flow=True, analysis={"tomograms": True}, **details)
        (root / name).mkdir(parents=True)
        with writing_results(root / name / "video_cells", {"video": name}) as writer:
            writer.begin(record)
            rows = table.to_dict("records")
            for row in rows:
                trail = Trail(np.array([[10.0 * row["cell"], 50, 50]]), 10 * row["cell"], 20.0)
                phase = Picture(random.random((24, 24), np.float32), 0.5, (12, 12))
                writer.add(FinishedCell(row, trail, {PHASE: phase}))
            writer.finish(list(table), rows)
        tables.append({column: table[column].to_numpy() for column in table})
    return tables


def kill_and_start(user, tmp_path):
    """Only what is on disk now survives. Then start as `holotomo view` does."""
    shutil.copytree(data_folder(), kept := tmp_path / "at the kill")
    user.close()
    QApplication.processEvents()
    shutil.copytree(kept, data_folder(), dirs_exist_ok=True)
    user.viewer, user.clicks = open_viewer(), []
    user.viewer.window.resize(1366, 768)
    user.settle()


def test_flow_results_give_a_gate_a_p_value_and_a_figure_and_outlast_a_kill(window, tmp_path):
    user, tables = window, write_flow_results(tmp_path / "data")
    user.drops(tmp_path / "data")
    state = user.workspace.events
    assert [sample.name for sample in state.samples] == FOLDERS
    user.pushes("Rectangle")
    plot = user.dock("Gates").plot
    assert user.dock("Gates").width() > user.canvas.window().width() / 2
    far_corner = [high - 0.02 * (high - low) for low, high in plot.plotItem.vb.viewRange()]
    user.clicks.append("drag")
    user.drag_in_plot(plot, (40, 0.85), far_corner)
    user.settle()
    (gate,), axes = state.experiment.gates, user.workspace.gates.axes
    assert gate.features == ("dry_mass_pg", "sphericity")

    user.clicks.append("a sample")
    user.pick(state.samples[3])
    assert (state.gate, user.workspace.gates.axes) == (gate.id, axes)
    assert user.bar.name.said.startswith("donor2_drug, cell ")
    user.turns_to("Compare")
    user.saves("Save figure…", tmp_path / "figure.svg")
    assert len(user.clicks) == 7  # one of them answers napari's question about the reader
    assert "drug" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
    means = [table["dry_mass_pg"][gate.contains(table)].mean() for table in tables]
    (result,) = user.dock("Compare").state.answer.comparisons
    assert result.effect == pytest.approx(np.mean(means[1::2]) - np.mean(means[::2]), rel=1e-4)
    assert result.p_value == pytest.approx(stats.ttest_rel(means[1::2], means[::2]).pvalue, rel=0.2)

    user.until(lambda: state.experiment.view.get("dock") == "Compare")  # within a second
    kill_and_start(user, tmp_path)
    user.pushes("donor1_control and 5 more")
    state = user.workspace.events
    assert user.clicks == ["donor1_control and 5 more"] and user.dock("Compare").in_front
    assert (state.name, state.gate, user.workspace.gates.axes) == ("donor2_drug", gate.id, axes)
    assert user.dock("Compare").state.answer.comparisons[0].p_value == result.p_value
    assert not user.viewer.window._qt_viewer.dockLayerControls.isVisible()
    user.pushes("Layer controls")
    assert user.viewer.window._qt_viewer.dockLayerControls.isVisible()


def test_the_list_edits_exports_finds_and_makes_a_template(window, tmp_path):
    tables = write_measurements(tmp_path / "data")
    window.drops(tmp_path / "data")
    state, dock = window.workspace.events, window.dock("Samples")

    def choose(action, path=None):
        window.answer(path)
        dock.actions_by_name[action].trigger()
        window.settle()

    window.pick(state.samples[1], CONDITION)
    QTest.keyClick(dock.table, Qt.Key.Key_F2)
    editor = dock.table.findChild(QLineEdit)
    QTest.keyClicks(editor, "<b>=aspirin")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    window.settle()
    assert [s.condition for s in state.samples[:4]] == ["control", "<b>=aspirin", "control", "drug"]
    (tmp_path / "design.csv").write_text("file;condition;replicate\ndonor1_drug;drug;donor 1\n")
    window.drop(tmp_path / "design.csv", on=dock)
    window.settle()
    assert state.experiment.conditions == ["control", "drug"] and "not name" in dock.note.said

    window.pick(state.samples[5], TICK)
    gate = state.experiment.gates.put(ht.Gate.range("area_um", 50, 90, "cells"))
    state.gates_edited()
    state.select_gate(gate.id)
    choose("table", tmp_path / "cells.csv")
    counts = pd.read_csv(tmp_path / "cells.csv").groupby("sample").size().to_dict()
    assert counts == {
        name: gate.contains(t).sum() for name, t in zip(FOLDERS[:5], tables[:5], strict=True)
    }
    choose("csv", tmp_path)
    assert len(pd.read_csv(tmp_path / "donor2_drug.csv")) == counts["donor2_drug"]

    stiff = state.experiment.gates.put(ht.Gate.range("emodulus", 1, 2, "stiff"))
    state.select_gate(stiff.id)
    window.pick(state.samples[2])
    assert "temperature" in dock.note.said and len(dock.state.lacking) == 6
    state.select_gate(gate.id)

    choose("save", tmp_path / "week 1.holotomo")
    choose("template")
    assert not state.samples and [each.name for each in state.experiment.gates] == [
        "cells",
        "stiff",
    ]
    (tmp_path / "data/donor3_control").rename(tmp_path / "moved")
    window.drops(tmp_path / "week 1.holotomo")
    assert dock.heading.said == "week 1" and state.name == "donor2_control"
    assert list(dock.state.lacking) == [state.samples[4]]
    window.saves("Find the missing files…", tmp_path / "moved")
    assert not dock.state.lacking and not dock.find_button.isVisible()

    # Neither a progress bar nor a message moves what the pointer may be over.
    place = dock.ticked_button.mapToGlobal(QPoint()), dock.table.geometry()
    dock.status._progress.show()
    window.settle()
    assert (dock.ticked_button.mapToGlobal(QPoint()), dock.table.geometry()) == place


def test_a_classifier_learns_from_labelled_samples_and_scores_the_ticked(loop, tmp_path):  # noqa: F811
    (tmp_path / "data").mkdir()
    for seed, name in enumerate("abc"):
        with ht.open_events(write_rtdc(tmp_path / f"data/{name}.rtdc", seed=seed)) as events:
            if name != "a":
                events.labels("big").set([0, 1, 2], [True, False, False])
    workspace, run.apart = loop.workspace, False
    open_paths(workspace, [tmp_path / "data/a.rtdc", tmp_path / "data/b.rtdc"])
    open_paths(workspace, [tmp_path / "data"])  # before the first drop has opened
    loop.wait()
    state, classify = workspace.events, workspace.classify
    assert (state.name, state.task, classify.label_counts()) == ("a", "big", {"yes": 2, "no": 4})
    state.samples[1].ticked = False
    assert [events.path.name for events in classify.sources] == ["c.rtdc"]

    classify.choose_model(BUNDLED["doublets"])
    loop.wait()
    workspace.state_of(SamplesState).score()
    loop.wait()
    assert [not sample.lacks([classify.score]) for sample in state.samples] == [True, False, True]


def test_an_unticked_sample_keeps_its_unconfirmed_clicks(loop, tmp_path):  # noqa: F811
    paths = [write_rtdc(tmp_path / f"{name}.rtdc", seed=seed) for seed, name in enumerate("ab")]
    with ht.open_events(paths[0]) as events:
        events.labels("big").set([0], True)
    open_paths(loop.workspace, paths)
    loop.wait()
    state, labelling = loop.workspace.events, loop.workspace.labelling
    clicked, other = state.samples
    clicked.ticked = False
    labelling.set_grid(True)
    labelling.mark(3)
    for sample, marks in ((other, {}), (clicked, {3: 1})):
        state.select(sample)
        loop.wait()
        assert (labelling.marks, labelling.unconfirmed) == (marks, 1)


def test_dropped_videos_are_analysed_and_then_shown(loop, video, tmp_path):  # noqa: F811
    (tmp_path / "data").mkdir()
    shutil.copy(video, tmp_path / "data")
    state, samples = loop.workspace.events, loop.workspace.state_of(SamplesState)
    samples.set_optics(ht.Optics(532, 0.16, 1.335))
    open_paths(loop.workspace, [tmp_path / "data"])
    loop.wait()
    assert state.current is None and "Analyse it" in samples.lacking[state.samples[0]]
    samples.analyse(tomograms=False)
    loop.wait()
    assert (samples.message, samples.lacking) == ("1 done.", {})
    assert state.current.path.name == "flow_results"


def test_a_new_measurement_is_offered(window, tmp_path):
    for seed in (1, 2):
        write_sample(tmp_path / f"study/donor{seed}/M001_data.rtdc", seed)
    window.drop(tmp_path / "study")
    window.settle()
    dock = window.dock("Samples")
    assert not window.workspace.state_of(SamplesState).new_paths
    write_sample(tmp_path / "study/donor3/M001_data.rtdc", 3)
    window.until(dock.add_new_button.isVisible)
    assert dock.add_new_button.text() == "Add 1 new measurement"
    window.click(dock.add_new_button)
    assert len(window.workspace.events.samples) == 3 and not dock.add_new_button.isVisible()
