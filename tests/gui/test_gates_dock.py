"""The Gates dock, under real mouse events."""

import csv

import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit

import napari_holotomo as ht
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.cytometry.test_gates import in_dclab
from tests.gui.window import LEFT, NO_BUTTON, NO_KEY


class Gating:
    def __init__(self, window, path):
        self.window = window
        window.open(path)
        self.dock = window.viewer.window.dock_widgets[f"Gates ({PLUGIN})"]
        window.workspace.show("Gates")
        self.state, self.plot = self.dock.state, self.dock.plot
        self.settle()

    @property
    def events(self):
        return self.state.events.current

    def settle(self):
        self.window.wait()
        QTest.qWait(30)  # for the layout

    def pixel(self, values):
        place = [float(a.place(v)) for a, v in zip(self.plot.axes, values, strict=False)]
        point = self.plot.plotItem.vb.mapViewToScene(QPointF(*[*place, 0.5][:2]))
        return self.plot.mapFromScene(point)

    def click(self, *values, double=False):
        click = QTest.mouseDClick if double else QTest.mouseClick
        click(self.plot.viewport(), LEFT, pos=self.pixel(values))
        self.settle()

    def drag(self, start, end):
        self.window.drag(self.plot.viewport(), self.pixel(start), self.pixel(end))
        self.settle()

    def press(self, button):
        self.window.click(button)
        self.settle()

    def choose(self, side, feature):
        menu = self.dock.axes.menus[side]
        menu.setCurrentIndex(menu.findData(feature))
        menu.activated.emit(menu.currentIndex())
        self.settle()

    def tick(self, box):
        QTest.mouseClick(box, LEFT, pos=QPoint(8, box.height() // 2))
        self.settle()

    def count(self, gate):
        return int(self.dock.tree.rows[gate.id].text(1).replace(",", ""))

    def export(self, what, path):
        self.window.answer(path)
        buttons = {"csv": self.dock.table_button, "plot": self.dock.figure_button}
        buttons[what].click() if what in buttons else self.dock.exports[what].trigger()
        self.settle()
        assert self.dock.status.message.said == ""


@pytest.fixture
def gating(window, tmp_path):
    return Gating(window, write_simulated_rtdc(tmp_path / "a.rtdc", 3000, images=False))


def test_draw_drag_nest_delete_and_reopen(gating, tmp_path):
    dock, state, events = gating.dock, gating.state, gating.events
    for box in dock.axes.logs:
        gating.tick(box)
    corners = [(30, 0.012), (70, 0.012), (70, 0.08), (35, 0.05)]
    gating.press(dock.tools["polygon"])
    for corner in [*corners, corners[0]]:
        gating.click(*corner)
    gating.click(*corners[0], double=True)  # the second half of a double click
    first = state.selected
    assert first.log == (True, True) and np.allclose(first.points, corners, rtol=0.03)
    assert gating.count(first) == in_dclab([first], events, tmp_path / "g.poly").sum() > 100

    gating.drag(corners[2], (90, 0.07))
    gating.drag((50, 0.03), (55, 0.03))
    assert np.allclose(state.selected.points[2], (99, 0.07), rtol=0.05)
    for count in (5, 4):
        gating.click(52, 0.012, double=True)
        assert len(state.selected.points) == count
    outer = state.selected

    gating.press(dock.tools["rectangle"])
    gating.drag((45, 0.02), (60, 0.04))
    inner = state.selected
    assert inner.parent == outer.id and gating.count(inner) == events.gates.mask(inner.id).sum()
    gating.press(dock.tools["rectangle"])
    gating.drag((100, 0.09), (140, 0.11))
    assert state.selected.parent == outer.id  # beside the selected gate, not inside it
    gating.press(dock.undo_button)

    tree = dock.tree
    QTest.mouseClick(tree.viewport(), LEFT, pos=tree.visualItemRect(tree.rows[outer.id]).center())
    assert state.events.gate == outer.id
    gating.press(dock.rename_button)
    QTest.keyClicks(editor := tree.findChild(QLineEdit), "<b>=yes 1")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    gating.settle()
    QTest.keyClick(tree, Qt.Key.Key_Delete)
    assert len(events.gates) == 0 and "2 gates" in dock.hint.said
    gating.press(dock.undo_button)
    assert [gate.name for gate in events.gates] == ["<b>=yes 1", "Gate 2"]

    state.events.select_gate(inner.id)
    at = QPointF(gating.pixel((50, 0.03)))
    turn = QPoint(), QPoint(0, 240), NO_BUTTON, NO_KEY, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(gating.plot.viewport(), QWheelEvent(at, at, *turn))
    gating.settle()
    before = state.axes, list(events.gates), gating.count(inner)
    assert state.axes[0].limits is not None
    state.events.remove(events)
    gating.window.open(events.path)
    gating.settle()
    assert (state.axes, list(gating.events.gates), gating.count(inner)) == before
    assert state.selected == inner


def test_pick_histogram_compare_and_export(gating, tmp_path):
    dock, state, events, window = gating.dock, gating.state, gating.events, gating.window
    places = state.picture.grid.places(slice(None))
    shown = places[:, 1] < state.picture.axes[1].ends[1]
    lonely = int(np.argmax(np.where(shown, places[:, 1], 0)))
    gating.click(*places[lonely])
    assert state.events.event == lonely and np.array_equal(gating.plot.marked, places[lonely])

    gating.choose(1, "")
    assert not dock.tools["polygon"].isEnabled()
    gating.press(dock.tools["range"])
    gating.click(30)
    QTest.keyClick(gating.plot, Qt.Key.Key_Escape)
    assert gating.plot.tool == "" and len(events.gates) == 0
    gating.press(dock.tools["range"])
    gating.drag([40], [80])
    gating.drag([80], [100])
    assert np.allclose(state.selected.points, [[40], [100]], atol=2)
    for end, text in enumerate(["42,5", "90"]):
        dock.limits.fields[end, 0].selectAll()
        QTest.keyClicks(dock.limits.fields[end, 0], text)
        QTest.keyClick(dock.limits.fields[end, 0], Qt.Key.Key_Return)
    gating.settle()
    gate = state.selected
    inside = np.flatnonzero((events["area_um"] >= 42.5) & (events["area_um"] <= 90))
    assert gating.count(gate) == len(inside)

    gating.export("csv", tmp_path / "gated")
    with (tmp_path / "gated.csv").open() as stream:
        assert [int(row["event"]) for row in csv.DictReader(stream)] == inside.tolist()
    gating.export("gate", tmp_path / "gate.poly")

    window.open(write_simulated_rtdc(tmp_path / "b.rtdc", 200, images=False, seed=1))
    other = gating.events
    state.events.choose(events)
    gating.settle()
    gating.tick(dock.compare.switch)
    expected = [f"{len(inside):,}", str(gate.contains(other).sum())]
    assert [row[1] for row in dock.compare.table.rows] == expected and len(other.gates) == 0
    gating.choose(1, "deform")
    gating.export("plot", tmp_path / "plot.png")
    assert (tmp_path / "plot-comparison.csv").read_text().count("\n") == 3
    gating.press(dock.compare.copy_button)
    assert list(other.gates) == [gate]

    ht.write_poly(tmp_path / "other.poly", [ht.Gate.above("fl3_area", 1)])
    window.drop(tmp_path / "other.poly", on=dock)
    assert "fl3_area" in dock.status.message.said and list(events.gates) == [gate]
    window.drop(tmp_path / "gate.poly", on=dock)
    gating.settle()
    assert len(events.gates) == 2 and gating.count(state.selected) == len(inside)

    dock.elasticity_section.expand(animate=False)
    dock.elasticity.medium.setCurrentText("water")
    dock.elasticity.temperature.setText("24,5")
    dock.elasticity.apply_button.click()
    gating.choose(0, "emodulus")
    assert events.elasticity["temperature_c"] == 24.5
    assert f"{np.isnan(events['emodulus'][inside]).sum():,} without a value" in dock.unseen.said


def test_backspace_deletes_a_gate_in_the_list(gating):
    gating.press(gating.dock.tools["rectangle"])
    gating.drag((30, 0.02), (60, 0.06))
    assert len(gating.events.gates) == 1
    gating.window.press(Qt.Key.Key_Backspace, on=gating.dock.tree)
    assert len(gating.events.gates) == 0
