from dataclasses import replace

import pandas as pd
from qtpy.QtCore import Qt

import napari_holotomo as ht
from napari_holotomo.cytometry.statistics.text import p_value_text
from napari_holotomo.events.experiment.comparing import usual_question
from napari_holotomo.figures.replicate_plot import Layout
from napari_holotomo.gui.compare.report_dialog import ReportDialog
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


def few_cells(answer):
    return replace(answer, cells={key: values[:3] for key, values in answer.cells.items()})


def test_it_compares_without_a_click_and_saves_what_it_shows(window, tmp_path, monkeypatch):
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
    dots = sum(len(each.cells) for each in Layout.of(few_cells(dock.state.answer)).replicates)
    assert dots == 6 * 3  # none of a small sample is taken for an outlier
    gate = study.gates.put(ht.Gate.range("area_um", 30, 70, "cells"))
    events.gates_edited()
    window.choose(dock.gate, gate.id)
    shows("deform", gate.id)
    window.choose(dock.feature, None)
    shows(None, gate.id)
    assert usual_question(study) == dock.state.question

    def untick_all_events(dialog):
        assert [each.gate for each in dialog.ticked] == [gate.id, None, gate.id]
        dialog.items[1].setCheckState(Qt.CheckState.Unchecked)
        return 1

    monkeypatch.setattr(ReportDialog, "exec", untick_all_events)
    for button, name in (
        (dock.figure_button, "figure.pdf"),
        (dock.table_button, "table.csv"),
        (dock.cells_button, "cells.png"),
        (dock.report_button, "report.html"),
    ):
        window.answer(tmp_path / name)
        window.click(button)
        assert (tmp_path / name).stat().st_size and name in dock.saved.said
    report = (tmp_path / "report.html").read_text("utf-8")
    assert report.count(", against control</h3>") == 2 and "for 2 comparisons (Holm)" in report
    assert f"this gives p = {dock.results.rows[0][4]} for aspirin" in report
    assert len(pd.read_csv(tmp_path / "table.csv")) == 12
    assert pd.read_csv(tmp_path / "table-comparison.csv").feature.tolist() == ["percent"]

    study.edit({sample: {"ticked": False} for sample in study.samples[2:]})
    window.until(lambda: "No test is possible" in dock.notes.said)
    study.samples[0].ticked = False
    window.until(lambda: "two conditions" in dock.notes.said)
    assert not dock.figure_button.isEnabled() and len(dock.samples.rows) == 1
