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
