"""Gates beside dclab, which reads them from the .poly file that we write."""

import dclab
import numpy as np
import pytest

from napari_holotomo import Gate, HolotomoError, read_poly, write_poly
from napari_holotomo.cytometry import gate_shapes as shapes
from napari_holotomo.cytometry.axes import SCALES, Axis
from napari_holotomo.cytometry.density import Grid, cloud_of

X, Y = "area_um", "deform"


def in_dclab(gates, columns, path):
    write_poly(path, gates, overwrite=True)
    dclab.PolygonFilter.clear_all_filters()
    filters = dclab.PolygonFilter.import_all(path)
    dclab.PolygonFilter.clear_all_filters()
    assert len(filters) == len(gates)
    return np.all([f.filter(*(columns[a] for a in f.axes)) for f in filters], axis=0)


def hard_points(rng, outline, dtype):
    """All over, on every vertex and edge, one step beside those, and not numbers at all."""
    outline = np.clip(outline, -1e6, 1e6)
    edge = rng.integers(len(outline), size=1500)
    on_edges = outline[edge] + rng.random((1500, 1)) * (outline[edge - 1] - outline[edge])
    exact = np.vstack([outline, on_edges])
    mixed = np.column_stack([rng.choice(values, 4000) for values in exact.T])
    points = np.vstack([exact, mixed, mixed * rng.normal(1, 0.6, mixed.shape)])
    if dtype is np.int32:
        points = points.round().astype(dtype)
    else:
        points = points.astype(dtype)
        points = np.vstack([points, *(np.nextafter(points, dtype(to)) for to in (-np.inf, np.inf))])
        for value in (np.nan, np.inf, -np.inf, 0, -1):
            points[rng.integers(len(points), size=40), rng.integers(2, size=40)] = value
    return {X: points[:, 0], Y: points[:, 1]}


@pytest.mark.parametrize("seed", range(45))
def test_any_gate_keeps_the_same_events_as_in_dclab(seed, tmp_path):
    rng = np.random.default_rng(seed)
    log = tuple(rng.random(2) < 0.4)
    corners = 10 ** rng.uniform(0, rng.choice([0.01, 1, 5]), (rng.integers(3, 14), 2))  # they cross
    corners = corners.round() if seed % 2 else corners - 3 * ~np.array(log)
    inverted = {"inverted": seed % 5 == 0}
    for gate in (
        Gate.polygon(X, Y, corners, "a = b\n[c]", log=log, **inverted),
        Gate.rectangle(X, Y, corners[:2, 0], corners[:2, 1], **inverted),
        Gate.range(Y, *corners[:2, 1], **inverted),
        Gate.range(X, -np.inf, corners[0, 0], **inverted),
        Gate.above(X, corners[0, 0], **inverted),
    ):
        columns = hard_points(rng, gate.outline(), (np.float64, np.float32, np.int32)[seed % 3])
        ours = gate.contains(columns)
        # In dclab, an inverted gate also holds the events that have no value.
        measured = np.all([np.isfinite(columns[feature]) for feature in gate.features], axis=0)
        assert np.array_equal(ours, in_dclab([gate], columns, tmp_path / "g.poly") & measured)
        (again,) = read_poly(tmp_path / "g.poly")
        assert (again.region, again.name) == (gate.region, gate.name)


def test_limits_are_included_and_a_threshold_is_not():
    columns = {X: np.arange(5, dtype=np.uint8), Y: np.float32([0.1, 0.1, np.nan, np.inf, 0])}
    assert Gate.range(X, 3, 1).contains(columns).tolist() == [0, 1, 1, 1, 0]
    assert Gate.above(X, 3).contains(columns).tolist() == [0, 0, 0, 0, 1]
    assert Gate.above(Y, 0.1).contains(columns).tolist() == [1, 1, 0, 0, 0]  # float32 0.1 is more


def test_edges_drawn_on_log_axes_are_straight_there():
    places = np.random.default_rng(0).uniform(0, 4, (50_000, 2))
    gate = Gate.polygon(X, Y, [(1, 1), (1e4, 1), (1, 1e4)], log=(True, True))
    wrong = gate.contains({X: 10 ** places[:, 0], Y: 10 ** places[:, 1]}) != (places.sum(1) < 4)
    assert np.abs(places[wrong].sum(1) - 4).max(initial=0) < 4 / 1000


@pytest.mark.parametrize("drawn_log", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("shown_log", [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("swapped", [False, True])
def test_the_outline_on_any_axes_encloses_what_the_gate_keeps(drawn_log, shown_log, swapped):
    corners = [(2, 3), (900, 20), (400, 800), (90, 40)]
    corners[0] = corners[0] if any(drawn_log) else (-50, -20)
    gate = Gate.polygon(X, Y, corners, log=drawn_log)
    pairs = zip((Y, X) if swapped else (X, Y), shown_log, strict=True)
    axes = [Axis(feature, SCALES[log], (int(log), 1000)) for feature, log in pairs]
    low, high = shapes.ends_of(axes)
    places = np.random.default_rng(1).uniform(low, high, (20_000, 2))
    outline = shapes.outline_on(gate, axes)
    seen = Gate.polygon(X, Y, outline).contains({X: places[:, 0], Y: places[:, 1]})
    kept = gate.contains({a.feature: a.value(places[:, n]) for n, a in enumerate(axes)})
    assert kept.sum() > 100
    for place in places[seen != kept]:  # less than half a pixel of a 300 px plot
        assert shapes.distance_to(outline, place, (high - low) / 300) < 0.5


def test_gates_that_mean_nothing_are_refused():
    for make, cause in (
        (lambda: Gate.polygon(X, Y, [(0, 0), (1, 1)]), "at least 3"),
        (lambda: Gate.polygon(X, Y, [(0, 1), (1, 1), (2, 3)], log=(True, False)), "above zero"),
        (lambda: Gate.above(X, np.nan), "not a number"),
    ):
        with pytest.raises(HolotomoError, match=cause):
            make()


def test_a_plot_counts_every_event_once_and_ignores_wild_values():
    rng = np.random.default_rng(2)
    x, y = rng.lognormal(3, 0.4, 20_000), rng.normal(5, 1, 20_000)
    x[:7], x[7:10], y[10:15], y[15:17] = 0, -4, np.nan, (1e9, np.inf)
    axes = [Axis(X, "log").fitted(x), Axis(Y).fitted(y)]
    assert -1 < axes[1].limits[0] < 2 and 8 < axes[1].limits[1] < 11
    grid = Grid(axes, [x, y])
    cloud = cloud_of([(grid, np.ones(len(x), bool))])
    assert (cloud.not_positive, cloud.no_value, cloud.outside) == (10, 5, 2)
    expected = np.histogram2d(y[17:], np.log10(x[17:]), grid.edges[::-1])[0]
    assert np.array_equal(cloud.counts, expected)
    assert grid.nearest(np.ones(len(x), bool), grid.places([99])[0], np.array([0.1, 0.1])) == 99


@pytest.mark.parametrize("values", [[np.nan] * 3, [0.0], [5.0] * 300 + [6.0], [-1.0, -2.0]])
@pytest.mark.parametrize("scale", SCALES)
def test_odd_features_still_get_a_histogram(values, scale):
    values = np.array(values)
    cloud = cloud_of(
        [(Grid([Axis(X, scale).fitted(values)], [values]), np.ones(len(values), bool))]
    )
    assert cloud.total == len(values) and cloud.outside == 0


def test_whole_numbers_get_bars_of_equal_width():
    values = np.tile(np.arange(250), 40)
    counts = cloud_of([(Grid([Axis(X).fitted(values)], [values]), values >= 0)]).counts
    assert len(set(counts[counts > 0][1:-1])) == 1
