import numpy as np
import pandas as pd
import pytest

import napari_holotomo as ht
from napari_holotomo.cytometry.statistics.text import p_value_text
from napari_holotomo.events.experiment.comparing import usual_question
from napari_holotomo.events.predictions import class_score_name
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.events.experiment.conftest import write_sample


def test_it_compares_without_a_click_and_saves_what_it_shows(window, tmp_path):
    for seed in range(6):
        folder = tmp_path / "data" / f"donor{seed // 2 + 1}_{('aspirin', 'control')[seed % 2]}"
        folder.mkdir(parents=True)
        write_simulated_rtdc(folder / "M001_data.rtdc", 300, distinct=4, seed=seed)
    window.drop(tmp_path / "data")
    window.wait()
    events = window.workspace.events
    window.until(lambda: len(events.samples) == 6 and events.current is not None)
    study = events.experiment
    window.workspace.open_dock("Compare")
    dock = window.dock("Compare")

    def shows(feature, gate=None):
        window.until(lambda: dock.state.answer is not None)
        expected = study.compare(feature, "control", gate)
        assert dock.results.rows[0][0] == "aspirin"
        assert dock.results.rows[0][4] == p_value_text(expected.p_value)
        assert [row[1] for row in dock.samples.rows] == [str(s.count(gate)) for s in study.ticked]

    shows("deform")
    gate = study.gates.put(ht.Gate.range("area_um", 30, 70, "cells"))
    events.gates_edited()
    window.choose(dock.gate, gate.id)
    shows("deform", gate.id)
    window.choose(dock.feature, None)
    shows(None, gate.id)
    assert usual_question(study) == dock.state.question

    for button, name in (
        (dock.figure_button, "figure.pdf"),
        (dock.table_button, "table.csv"),
        (dock.cells_button, "cells.png"),
        (dock.report_button, "report.html"),
    ):
        window.answer(tmp_path / name)
        window.click(button)
        assert (tmp_path / name).stat().st_size and name in dock.saved.said
    assert len(pd.read_csv(tmp_path / "table.csv")) == 12
    assert pd.read_csv(tmp_path / "table-comparison.csv").feature.tolist() == ["percent"]

    study.edit({sample: {"ticked": False} for sample in study.samples[2:]})
    window.until(lambda: "No test is possible" in dock.notes.said)
    study.samples[0].ticked = False
    window.until(lambda: "two conditions" in dock.notes.said)
    assert not dock.figure_button.isEnabled() and len(dock.samples.rows) == 1


def test_a_class_share_is_listed_compared_and_reported(window, tmp_path):
    about = {"kind": "classifier", "task": "type", "classes": ["small", "large", "odd"]}
    about["errors"] = {
        "confusion": (500 * np.eye(3)).tolist(),
        "biased": False,
        "labelled": [9] * 3,
    }
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        for number, large in enumerate([10, 12, 30, 34]):
            write_sample(path := tmp_path / f"{number}.rtdc", number, count=50)
            [sample] = study.add(path, ["control", "drug"][number // 2], number % 2)
            scores = np.eye(3)[np.repeat([0, 1, 2], [40 - large, large, 10])]
            with sample.opened() as events:
                events.added.put(
                    {class_score_name("ml_score_typ", n): scores[:, n] for n in range(3)}
                )
                events.added.put({"ml_score_typ": scores.max(1)}, about=about)
        study.add_model("ml_score_typ", "digest", "types")
    window.workspace.open_experiment(tmp_path / "study.holotomo")
    window.until(lambda: window.workspace.events.current is not None)
    window.workspace.open_dock("Compare")
    dock = window.dock("Compare")
    window.until(lambda: dock.state.answer is not None)
    window.choose(dock.feature, "percent large")
    window.until(lambda: dock.state.differential is not None)
    assert [row[2].split()[0] for row in dock.samples.rows] == ["20.0", "24.0", "60.0", "68.0"]
    assert dock.state.answer.comparisons[0].effect == pytest.approx(42, abs=0.01)
    for button, name in ((dock.table_button, "table.csv"), (dock.report_button, "report.html")):
        window.answer(tmp_path / name)
        window.click(button)
    assert len(pd.read_csv(tmp_path / "table-classes.csv")) == 12
    report = (tmp_path / "report.html").read_text("utf-8")
    assert all(row[2] in report for row in dock.samples.rows) and "<td>odd</td>" in report
