"""Contours, and the scales of axes."""

import numpy as np
import pytest
from matplotlib.path import Path

from napari_holotomo import Axis, Gate, HolotomoError
from napari_holotomo.cytometry import gate_shapes
from napari_holotomo.cytometry.contours import contours, profile

SHARES = (0.1, 0.5, 0.9, 0.95)


def inside(lines, places):
    return sum(Path(line).contains_points(places) for line in lines) % 2 == 1


def mixture(count, tight_share):
    rng = np.random.default_rng(count)
    tight = rng.normal((30, 0.09), (1, 0.01), (round(count * tight_share), 2))
    wide = rng.normal((200, 0.5), (70, 0.3), (count - len(tight), 2))
    return np.vstack([tight, wide])


@pytest.mark.parametrize(("count", "tight"), [(100, 0.5), (2000, 0.1), (2000, 0.9), (70_000, 0.5)])
def test_each_contour_holds_its_share_of_a_tight_and_a_wide_cluster(count, tight):
    places = mixture(count, tight)
    for contour in contours(places, SHARES):
        assert all(np.array_equal(line[0], line[-1]) for line in contour.lines)
        assert inside(contour.lines, places).mean() == pytest.approx(contour.share, abs=0.02)


def test_a_tight_cluster_keeps_tight_contours():
    (contour,) = contours(mixture(5000, 0.5), [0.45])
    points = np.vstack(contour.lines)
    assert points[:, 1].min() > 0.05 and points[:, 1].max() < 0.13


def test_a_normal_distribution_gets_its_circles_and_its_bell():
    places = np.random.default_rng(0).normal(size=(20_000, 2))
    for contour in contours(places):
        radius = np.sqrt(-2 * np.log(1 - contour.share))
        assert np.hypot(*np.vstack(contour.lines).T) == pytest.approx(radius, rel=0.12)
    x, height = profile(places[:, 0]).T
    assert height == pytest.approx(np.exp(-(x**2) / 2), abs=0.12)


@pytest.mark.parametrize("steps", [1, 3])
def test_equal_values_give_the_share_that_is_really_held(steps):
    places = np.random.default_rng(0).integers(steps, size=(500, 2)).astype(float)
    for contour in contours(places):
        assert inside(contour.lines, places).mean() == pytest.approx(contour.held)


def test_a_biexponential_axis_shows_negative_values_with_round_ticks():
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(0, 50, 1000), rng.lognormal(9, 0.5, 1000))
    axis = Axis("x", "biexponential").fitted(values)
    assert axis.limits[0] < values.min() and 80 < axis.linear_width < 120
    assert axis.value(axis.place(values)) == pytest.approx(values)
    assert {0, 1000, 10_000} <= set(axis.ticks(*axis.ends, 6)[0])
    assert Axis("x").ticks(-0.05, 0.31, 4)[0] == pytest.approx([0, 0.1, 0.2, 0.3])
    with pytest.raises(HolotomoError, match="above zero"):
        Axis("x", "log", (0, 10))


@pytest.mark.parametrize("y_scale", ["linear", "log", "biexponential"])
def test_a_polygon_on_biexponential_axes_keeps_what_was_drawn_round(y_scale):
    axes = Axis("x", "biexponential", (-500, 1e5), 50), Axis("y", y_scale, (1, 1e4), 20)
    low, high = gate_shapes.ends_of(axes)
    corners = low + (high - low) * np.array([(0.05, 0.1), (0.9, 0.3), (0.6, 0.95)])
    gate = Gate.from_json(gate_shapes.drawn("polygon", corners, axes, "drawn").to_json())
    places = np.random.default_rng(0).uniform(low, high, (5000, 2))
    kept = gate.contains({a.feature: a.value(places[:, n]) for n, a in enumerate(axes)})
    assert (kept != inside([corners], places)).mean() < 0.002
    assert gate_shapes.axes_of(gate)[0] == Axis("x", "biexponential", None, 50)
