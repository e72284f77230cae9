from dataclasses import replace

import numpy as np
import pytest
from dclab.external.skimage.measure import points_in_poly
from hypothesis import given
from hypothesis import strategies as st

from napari_holotomo import Gate, read_poly, write_poly
from napari_holotomo.cytometry.threshold import threshold_curve
from tests.properties.seeded import seeded

# Corners and events share a grid, so that many events lie on an edge.
GRID = np.arange(1, 41) / 7
EVENTS = {"x": np.append(np.tile(GRID, 40), np.nan), "y": np.append(np.repeat(GRID, 40), 1)}
value = st.sampled_from(GRID.tolist())
pair = st.tuples(value, value)
corners = st.lists(pair, min_size=3, max_size=8)
shared = {"name": st.text(min_size=1, max_size=8), "inverted": st.booleans()}
x, y = st.just("x"), st.just("y")
gates = st.one_of(
    st.builds(Gate.polygon, x, y, corners, log=st.tuples(st.booleans(), st.booleans()), **shared),
    st.builds(Gate.rectangle, x, y, pair, pair, **shared),
    st.builds(Gate.range, x, value, value, **shared),
    st.builds(Gate.above, y, value, **shared),
)


@seeded(50)
@given(gates)
def test_a_gate_keeps_what_dclab_finds_in_its_outline(gate):
    points = np.column_stack([EVENTS[gate.features[0]], EVENTS[gate.features[-1]]])
    kept = gate.contains(EVENTS)
    measured = np.isfinite(points).all(axis=1)
    assert np.array_equal(kept, (points_in_poly(points, gate.outline()) ^ gate.inverted) & measured)
    others = replace(gate, inverted=not gate.inverted).contains(EVENTS)
    assert np.array_equal(~kept & measured, others)


@seeded(25)
@given(drawn=st.lists(gates, min_size=1, max_size=3))
def test_nested_gates_come_back_from_a_poly_file(folder, drawn):
    nested = [replace(g, parent=drawn[n - 1].id if n else None) for n, g in enumerate(drawn)]
    write_poly(folder / "a.poly", nested, overwrite=True)
    found = read_poly(folder / "a.poly")
    assert [(g.name, g.region) for g in found] == [(g.name, g.region) for g in nested]
    assert [g.parent for g in found] == [None, *(g.id for g in found[:-1])]


score = st.integers(-3, 3).map(float) | st.floats(-1e300, 1e300)
scores = st.lists(score, min_size=1, max_size=12)


@seeded(100)
@given(scores, scores, st.booleans(), st.floats(0, 1))
def test_a_curve_counts_what_each_threshold_selects(targets, others, low, goal):
    truth = np.repeat([1, 0, np.nan], [len(targets), len(others), 1])
    values = np.array([*targets, *others, 0.5])
    curve = threshold_curve(values, truth, low=low)

    def sort(threshold):
        chosen = truth[(values < threshold if low else values > threshold) & ~np.isnan(truth)]
        return chosen.mean() if len(chosen) else np.nan, chosen.sum() / len(targets)

    assert curve.threshold.tolist() == sorted({*targets, *others})
    counted = [sort(threshold) for threshold in curve.threshold]
    np.testing.assert_allclose(np.column_stack([curve.concentration, curve.yield_]), counted)
    assert curve.auc + curve.turned().auc == pytest.approx(1)
    best = curve.purest(goal)
    assert sort(curve.rounded(best.threshold)) == pytest.approx((best.concentration, best.yield_))
    assert best.yield_ >= goal - 1e-12
    assert not any(c > best.concentration + 1e-12 for c, found in counted if found >= goal)
