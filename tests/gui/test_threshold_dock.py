import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

import napari_holotomo as ht
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.gui.threshold.dock import RECOUNT_MS
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


@pytest.fixture
def path(tmp_path):
    return write_simulated_rtdc(tmp_path / "cells.rtdc", 400, distinct=10)


def settle(window, qtbot):
    qtbot.waitUntil(lambda: not window.workspace.threshold.stale)
    window.wait()
    qtbot.wait(50)  # for the layout


def open_dock(window, qtbot, path):
    window.open(path)
    window.settle()
    window.tab("Threshold")
    window.settle()
    settle(window, qtbot)
    return window.dock("Threshold")


def type_in(field, text):
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def pick(window, combo, start):
    combo.showPopup()
    view = combo.view()
    index = combo.model().index(combo.findText(start, Qt.MatchFlag.MatchStartsWith), 0)
    view.setCurrentIndex(index)
    QTest.keyClick(view, Qt.Key.Key_Return)
    window.wait()


def matrix(dock):
    return [int(label.text()) for label in dock.outcome.counts]


def by_hand(chosen, target):
    return [np.sum(c & t) for t in (target, ~target) for c in (chosen, ~chosen)]


def test_drag_type_gate_save_and_reopen(window, qtbot, path, tmp_path):
    with ht.open_events(path) as events:
        events.gates.put(Gate.above("fl1_max", 250, "<b>GFP"))
        score, area = (events[name].astype(float) for name in ("ml_score_sim", "area_um"))
        target = events["fl1_max"] > 250
    dock = open_dock(window, qtbot, path)
    assert dock.truth.currentText() == "Targets in the gate: <b>GFP"
    assert dock.scroll_area.widget().width() <= dock.scroll_area.viewport().width()
    assert matrix(dock) == by_hand(score > float(dock.goal.value.text()), target)
    assert matrix(dock)[0] >= 0.4 * target.sum()

    for plot, end in ((dock.plots.curves, 0.3), (dock.plots.histograms, 0.6)):
        window.drag_in_plot(plot, (0.5, 5), (end, 5))
        value = float(dock.goal.value.text())
        assert value == pytest.approx(end, abs=0.01) and dock.goal.kinds["fixed"].isChecked()
        assert dock.plots.curves.line.value() == dock.plots.histograms.line.value() == value
        assert matrix(dock) == by_hand(score > value, target)

    type_in(dock.goal.value, "1,500")
    assert "thousands" in dock.status.message.said
    type_in(dock.goal.value, "0,5")
    type_in(dock.share, "2,5")
    found, false = (score[target] > 0.5).mean(), (score[~target] > 0.5).mean()
    purity = 0.025 * found / (0.025 * found + 0.975 * false)
    assert dock.outcome.concentration.text().startswith(f"{purity:.1%}")
    assert not dock.status.message.said
    window.click(dock.as_counted)
    assert dock.share.value() == pytest.approx(100 * target.mean(), abs=0.06)
    type_in(dock.share, "20")

    pick(window, dock.score, "Area [")  # the targets are the small cells
    assert dock.goal.kinds["fixed"].text().endswith("below")
    dock.more.expand(animate=False)
    QTest.mouseClick(dock.log, Qt.MouseButton.LeftButton, pos=QPoint(8, dock.log.height() // 2))
    window.wait()
    window.drag_in_plot(dock.plots.curves, (1.8, 50), (np.log10(45), 50))
    value = float(dock.goal.value.text())
    assert value == pytest.approx(45, abs=0.5)
    window.click(dock.gate_button)
    window.click(dock.gate_button)
    gates = window.workspace.events.current.gates
    _, made = gates
    assert np.array_equal(gates.mask(made.id), area < value)
    assert matrix(dock) == by_hand(area < value, target)

    window.answer(tmp_path / "plot.svg")
    window.click(dock.save_button)
    assert {p.suffix for p in tmp_path.glob("plot*")} == {".png", ".svg", ".csv", ".json"}

    before = dock.state.question, dock.state.goal, dock.state.sort
    window.workspace.events.remove(window.workspace.events.current)
    assert dock.state.sort is None
    dock = open_dock(window, qtbot, path)
    assert (dock.state.question, dock.state.goal, dock.state.sort) == before


def test_follows_labels_only_while_in_sight(window, qtbot, path):
    dock = open_dock(window, qtbot, path)
    assert "needs a truth" in dock.problem.said and not dock.plots.isVisible()
    state = window.workspace.events
    order = np.argsort(state.current["ml_score_sim"])[::40]

    def label(places, value):
        state.current.add_task("rod").set(order[places], value)
        state.set_task("rod")
        state.labels_changed.emit()

    label([6, 7, 8], True)
    settle(window, qtbot)
    assert "only one class" in dock.problem.said
    label([0, 1, 9], False)
    settle(window, qtbot)
    assert matrix(dock) == [3, 0, 1, 2] and "394 unlabelled" in dock.summary.said
    type_in(dock.goal.min_concentration, "76")
    assert "The most is 75%" in dock.missed.said
    type_in(dock.goal.min_concentration, "75")
    assert not dock.missed.isVisible()

    window.tab("Label")
    label([2], False)
    qtbot.wait(RECOUNT_MS + 150)
    assert dock.state.stale and matrix(dock) == [3, 0, 1, 2]
    window.tab("Threshold")
    settle(window, qtbot)
    assert matrix(dock) == [3, 0, 1, 3]


def test_a_sample_unlike_the_held_out_cells_gets_no_figures(window, qtbot, path):
    held_out = {"scores": [0.1, 0.9] * 100, "labels": [0, 1] * 100, "biased": False}
    with ht.open_events(path) as events:
        scores = {"ml_score_rod": np.linspace(0.4, 0.6, len(events), dtype="f4")}
        events.added.put(scores, about={"task": "rod", "validation": held_out})
    dock = open_dock(window, qtbot, path)
    assert dock.outcome.concentration.text() == dock.outcome.yield_.text() == "not known"
    assert "unlike" in dock.summary.said
    assert dock.export_button.isEnabled() and not dock.save_button.isEnabled()
