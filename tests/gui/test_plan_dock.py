import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_holotomo.gui.gates.avalanche_plot import AvalanchePlot
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


def type_in(field, text):
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def test_a_plan_feeds_the_threshold(window, tmp_path):
    _, dock = window.viewer.window.add_plugin_dock_widget(PLUGIN, "Plan")
    assert "37.0%" in dock.verdict.said
    assert not dock.use_button.isEnabled() and "Open a measurement" in dock.use_button.toolTip()

    type_in(dock.fields["cells_per_ml"], "50")
    type_in(dock.fields["duration_s"], "30 min")
    assert "not plausible" in dock.problem.said and not dock.verdict.isVisible()
    type_in(dock.fields["cells_per_ml"], "5e7")
    assert dock.fields["cells_per_ml"].text() == "50 million" and not dock.problem.said
    assert dock.results["Several cells in a pulse"].text() == "26.4%"

    window.open(write_simulated_rtdc(tmp_path / "cells.rtdc", 400, distinct=4))
    events = window.workspace.events.current
    events.add_task("rod").set(events["userdef1"].nonzero()[0], True)
    events.labels("rod").set((events["userdef1"] == 0).nonzero()[0], False)
    window.workspace.events.set_task("rod")
    window.workspace.open_dock("Plan")
    type_in(dock.shares["target_share"], "10")
    assert "out of reach" in dock.verdict.said and not dock.use_button.isEnabled()
    type_in(dock.shares["target_share"], "25")
    window.settle()
    window.click(dock.use_button)
    threshold = window.workspace.threshold
    window.until(lambda: threshold.sort is not None)
    assert window.workspace.front == "Threshold"
    assert threshold.goal.min_yield == pytest.approx(100_000 / (500 * 0.25 * 0.75 * 1800))
    assert threshold.sort.yield_ >= threshold.goal.min_yield

    window.workspace.open_dock("Plan")
    dock.latency.expand(False)
    window.settle()
    type_in(dock.fields["budget_us"], "10 s")
    window.click(dock.screen_button)
    assert ["96-80", "39,122", "yes"] in [[row[0], row[1], row[3]] for row in dock.timings.rows]

    plot = AvalanchePlot(window.workspace.events.gates_edited)
    plot.show_events(events)
    plot.gate_button.click()
    plot.gate_button.click()
    (gate,) = events.gates
    crowded = (events["frame"][1:] - events["frame"][:-1] == 1).sum()
    assert events.gates.count([gate]) == 400 - crowded and len(plot.marks.data) == crowded > 0
    plot.deleteLater()
