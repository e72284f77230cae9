"""The Gates dock, under real mouse events."""

import csv
from concurrent.futures import wait

import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit

import napari_holotomo as ht
from napari_holotomo.events.plotting.sources import sources_of
from napari_holotomo.gui.gates.plot_state import PlotState, read_view
from napari_holotomo.gui.shell.jobs import Job
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.cytometry.test_gates import in_dclab
from tests.gui.window import LEFT, NO_BUTTON, NO_KEY


class Gating:
    def __init__(self, window, path):
        self.window = window
        window.drop(path) if path.is_dir() else window.open(path)
        window.settle()
        self.dock = window.viewer.window.dock_widgets[f"Gates ({PLUGIN})"]
        window.workspace.show("Gates")
        self.state = self.dock.state
        self.settle()

    @property
    def plot(self):
        return self.dock.plot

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

    def choose(self, menu, value):
        assert menu.findData(value) >= 0
        menu.setCurrentIndex(menu.findData(value))
        menu.activated.emit(menu.currentIndex())
        self.settle()

    def type(self, field, text):
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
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
    for menu in dock.axes.scales:
        gating.choose(menu, "log")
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


def test_pick_histogram_and_export(gating, tmp_path):
    dock, state, events, window = gating.dock, gating.state, gating.events, gating.window
    places = state.picture.parts[0].grid.places(slice(None))
    shown = places[:, 1] < state.picture.axes[1].ends[1]
    lonely = int(np.argmax(np.where(shown, places[:, 1], 0)))
    gating.click(*places[lonely])
    assert state.events.event == lonely and np.array_equal(gating.plot.marked, places[lonely])

    gating.choose(dock.axes.menus[1], "")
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
        gating.type(dock.limits.fields[end, 0], text)
    gate = state.selected
    inside = np.flatnonzero((events["area_um"] >= 42.5) & (events["area_um"] <= 90))
    assert gating.count(gate) == len(inside)

    gating.export("csv", tmp_path / "gated")
    with (tmp_path / "gated.csv").open() as stream:
        assert [int(row["event"]) for row in csv.DictReader(stream)] == inside.tolist()
    gating.export("gate", tmp_path / "gate.poly")

    gating.choose(dock.axes.menus[1], "deform")
    ht.write_poly(tmp_path / "other.poly", [ht.Gate.above("fl3_area", 1)])
    window.drop(tmp_path / "other.poly", on=dock)
    assert "fl3_area" in dock.status.message.said and list(events.gates) == [gate]
    window.drop(tmp_path / "gate.poly", on=dock)
    gating.settle()
    assert len(events.gates) == 2 and gating.count(state.selected) == len(inside)

    dock.elasticity_action.trigger()
    dock.elasticity.medium.setCurrentText("water")
    dock.elasticity.temperature.setText("24,5")
    dock.elasticity.apply_button.click()
    gating.choose(dock.axes.menus[0], "emodulus")
    assert events.elasticity["temperature_c"] == 24.5
    notes = dock.plots.cards[state.active].notes.said
    assert f"{np.isnan(events['emodulus'][inside]).sum():,} without a value" in notes


def test_linked_plots_of_an_experiment(window, tmp_path):
    for seed, name in enumerate(f"donor{n}_{c}" for n in (1, 2) for c in ("control", "treated")):
        (folder := tmp_path / "study" / name).mkdir(parents=True)
        write_simulated_rtdc(folder / "M001_data.rtdc", 3000, images=False, seed=seed)
    gating = Gating(window, tmp_path / "study")
    dock, state, form = gating.dock, gating.state, gating.dock.axes
    samples, (own, overlay) = state.events.samples, state.plots
    assert [each.name for each in overlay.picture.series] == ["control", "treated"]

    gating.press(dock.tools["rectangle"])
    gating.drag((35, 0.01), (70, 0.06))
    gate = state.selected
    counts = [sample.count(gate.id) for sample in samples]
    assert [each.count for each in overlay.picture.series] == [sum(counts[::2]), sum(counts[1::2])]
    gating.press(dock.fit_button)
    assert state.axes[0].limits == pytest.approx((33, 72), abs=1.5)
    gating.type(form.limits[0][1], "90,5")
    axes = state.axes
    window.pick(samples[1])
    gating.settle()
    assert state.axes == axes and axes[0].limits[1] == 90.5 and state.selected == gate
    assert state.picture.title == f"{samples[1].name}: Gate 1" and gating.count(gate) == counts[1]

    gating.tick(dock.nudge)
    gating.drag((50, 0.03), (56, 0.03))
    assert [s.count(gate.id) == n for s, n in zip(samples, counts, strict=True)] == [1, 0, 1, 1]
    assert dock.tree.rows[gate.id].text(5) == "nudged" and samples[1].name in overlay.picture.unseen
    gating.tick(dock.nudge)
    assert gating.count(gate) == counts[1]

    gating.choose(form.colour, "feature:size_x")
    gating.press(dock.add_button)
    dock.formula_action.trigger()
    dock.formula.name.setEditText("<b>ratio")
    gating.type(dock.formula.formula, "size_x / sizey")
    assert "sizey" in dock.formula.message.said
    gating.type(dock.formula.formula, "size_x / size_y")
    assert np.allclose(gating.events["<b>ratio"], gating.events["size_x"] / gating.events["size_y"])
    assert state.picture.axes[1].feature == "<b>ratio"
    gating.choose(form.scales[0], "biexponential")
    for kind in ("scatter", "histogram", "violin", "box"):
        gating.choose(form.kind, kind)
        assert state.picture.plot.kind == kind
    gating.export("plot", tmp_path / "figure.pdf")
    assert (tmp_path / "figure-C.csv").read_text().startswith("group,feature")

    plots, path = [each.plot for each in state.plots], state.events.experiment.path
    for opened in (None, path):
        window.workspace.open_experiment(opened)
        gating.settle()
    assert [each.plot for each in state.plots] == plots and state.selected == gate
    gating.press(dock.plots.cards[overlay].close_button)
    assert [each.picture.plot.kind for each in state.plots] == ["scatter", "box"]
    assert state.active is own


def test_fitted_limits_stay_unless_they_miss_a_sample(tmp_path):
    plot = PlotState(Job(lambda call: call()), lambda: None)
    plot.plot = ht.Plot("histogram", "mass")

    def limits(low, high):
        events.added.put({"mass": np.linspace(low, high, len(events))})
        plot.clear()
        plot.draw(None, sources_of(events))
        wait(plot.drawing.unfinished.copy())
        return plot.plot.x.limits

    with ht.open_events(write_simulated_rtdc(tmp_path / "a.rtdc", 200, images=False)) as events:
        assert limits(0, 100) == limits(20, 110) == (-5, 105)
        assert limits(200, 300) == (195, 305)
        plot.automatic = False
        assert limits(0, 100) == (195, 305)


def test_the_plot_of_version_1_is_restored():
    axes = [{"feature": "area_um", "log": True, "limits": [1, 2]}]
    (plot,) = read_view({"axes": axes, "isoelastics": True, "version": 1})
    assert plot.axes == (ht.Axis("area_um", "log", (10, 100)),)


def test_backspace_deletes_a_gate_in_the_list(gating):
    gating.press(gating.dock.tools["rectangle"])
    gating.drag((30, 0.02), (60, 0.06))
    assert len(gating.events.gates) == 1
    gating.window.press(Qt.Key.Key_Backspace, on=gating.dock.tree)
    assert len(gating.events.gates) == 0
