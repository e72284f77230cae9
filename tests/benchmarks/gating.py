"""Redrawing after a gate moves, beside dclab: python -m tests.benchmarks.gating

The measurements are simulated, and the polygon holds about half of their events. Ours is all that
the Gates dock works out for a new picture: the events inside, their count, two medians, their
density and the isoelasticity lines. dclab's is its polygon filter, and its histogram density of
the events inside. Neither side paints.
"""

import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import dclab
import numpy as np

import napari_holotomo as ht
from napari_holotomo.events.plotting.numbers import statistics_of
from napari_holotomo.events.plotting.plotter import Plotter
from napari_holotomo.events.plotting.sources import Source
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.benchmarks.speed_table import fastest_s, report

FEATURES = "area_um", "deform"
_TURN = np.linspace(0, 2 * np.pi, 13, endpoint=False)
CORNERS = np.column_stack([52 + 20 * np.cos(_TURN), 0.03 + 0.02 * np.sin(_TURN)])
MOVES = 5


def redraw(events, log):
    """Our seconds and dclab's, for the quickest of the moves."""
    axes = [ht.Axis(feature, "log" if log else "linear") for feature in FEATURES]
    gate = events.gates.put(ht.Gate.polygon(*FEATURES, CORNERS, log=(log, log)))
    plotter, source = Plotter(), Source(events, "")
    x, y = (events[feature] for feature in FEATURES)
    # The window keeps the limits that the first picture has fitted.
    plot = plotter.draw(ht.Plot("density", *axes, gate=gate.id), [source], isoelastics=True).plot

    def ours(gate):
        statistics_of(source, [gate], FEATURES)
        plotter.draw(plot, [source], dragged=gate, isoelastics=True)

    def dclabs(gate):
        inside = dclab.PolygonFilter(FEATURES, gate.outline()).filter(x, y)
        dclab.kde.methods.kde_histogram(x[inside], y[inside])
        assert np.array_equal(inside, events.gates.select([gate]))

    moves = [replace(gate, points=CORNERS * (1 + n / 200)) for n in range(1, MOVES + 1)]
    return [min(fastest_s(partial(work, gate), 1) for gate in moves) for work in (ours, dclabs)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOLOTOMO_DATA_DIR"] = folder
        for count, scales in ((10**6, (False, True)), (10**7, (False,))):
            path = write_simulated_rtdc(Path(folder) / f"{count}.rtdc", count, images=False)
            with ht.open_events(path) as events:
                for log in scales:
                    ours, dclabs = redraw(events, log)
                    work = "Moving a gate, log axes" if log else "Moving a gate"
                    report(work, f"{count:,} events", ours, peer=("dclab", dclabs))


if __name__ == "__main__":
    main()
