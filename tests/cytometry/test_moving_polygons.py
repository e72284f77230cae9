import dclab
import numpy as np
import pytest

import napari_holotomo as ht


@pytest.mark.parametrize("log", [False, True])
def test_a_polygon_that_moves_over_the_same_columns_keeps_dclabs_events(log):
    random = np.random.default_rng(0)
    columns = {name: random.lognormal(0, 1, 20_000).astype("f4") for name in ("area_um", "deform")}
    for values in columns.values():
        values.flags.writeable = False  # as those of events are, whose grid is then kept
    corners = random.uniform(0.2, 4, (7, 2))
    for factor in (1, 1.01, 1.05, 0.97, 1.5, 0.3, 0.31):
        gate = ht.Gate.polygon(*columns, corners * factor, log=(log, log))
        expected = dclab.PolygonFilter(tuple(columns), gate.outline()).filter(*columns.values())
        assert np.array_equal(gate.contains(columns), expected)


def test_limits_are_not_rounded_to_a_single_precision_column():
    near = np.float32([0.1, 0.7, 0])
    values = np.r_[
        near, np.nextafter(near, 9), np.nextafter(near, -9), np.float32([np.inf, -np.inf])
    ]
    assert values.dtype == np.float32
    for low, high in ((0.1, 0.7), near[:2].tolist(), (1e-300, np.inf), (-np.inf, 0)):
        exact = np.isfinite(values) & (values.astype(float) >= low) & (values.astype(float) <= high)
        assert np.array_equal(ht.Gate.range("x", low, high).contains({"x": values}), exact)
