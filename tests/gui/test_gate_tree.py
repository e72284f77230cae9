from qtpy.QtGui import QFontMetrics

from napari_holotomo import Gate
from napari_holotomo.gui.gates.tree import shortened
from tests.events.test_gate_names_and_shares import partly_measured
from tests.gui.test_gates_dock import Gating


def test_the_tree_names_what_a_gate_holds_and_counts_the_unmeasured(window, tmp_path):
    gating = Gating(window, partly_measured(tmp_path / "a.rtdc"))
    tree, gate = gating.dock.tree, Gate.above("userdef1", 37.5)
    assert not gating.dock.footnote.said
    gating.state.put(gate)
    gating.state.events.select_gate(gate.id)
    gating.settle()
    gating.press(gating.dock.invert_button)
    row = tree.rows[gate.id]
    assert [row.text(column) for column in range(3)] == ["userdef1 ≤ 37.5", "38", "66.7*"]
    assert "not counted: 43 for “userdef1 ≤ 37.5”" in gating.dock.footnote.said
    row.setText(0, "small")
    gating.settle()
    assert row.text(0) == "small"
    gating.press(gating.dock.invert_button)
    assert row.text(0) == "not small"


def test_a_shortened_name_keeps_its_condition(qapp):
    metrics = QFontMetrics(qapp.font())
    width_px = metrics.horizontalAdvance("doub… ≤ 0.4375") + 2
    assert shortened("doublet score ≤ 0.4375", metrics, width_px) == "doub… ≤ 0.4375"
    assert shortened("x ≤ 1", metrics, width_px) == "x ≤ 1"
