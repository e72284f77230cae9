"""Redrawing after a gate moves, beside dclab: python -m tests.benchmarks.gating

The measurements are simulated. Ours is all that the Gates dock works out for a new picture: the
events inside, their count, two medians, their density and the isoelasticity lines. dclab's is its
polygon filter, and its histogram density of the events inside, or of them all.
"""

import os
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import dclab
import numpy as np

import napari_holotomo as ht
from napari_holotomo.events.plotting.numbers import statistics_of
from napari_holotomo.events.plotting.plotter import Plotter
from napari_holotomo.events.plotting.sources import Source
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

FEATURES = "area_um", "deform"
_TURN = np.linspace(0, 2 * np.pi, 13, endpoint=False)
CORNERS = np.column_stack([52 + 20 * np.cos(_TURN), 0.03 + 0.02 * np.sin(_TURN)])


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), 1000 * (time.perf_counter() - start)


def redraw(events, log, moves):
    axes = [ht.Axis(feature, "log" if log else "linear") for feature in FEATURES]
    gate = events.gates.put(ht.Gate.polygon(*FEATURES, CORNERS, log=(log, log)))
    plot, plotter, source = ht.Plot("density", *axes, gate=gate.id), Plotter(), Source(events, "")
    x, y = (events[feature] for feature in FEATURES)

    def draw(gate):
        statistics_of(source, [gate], FEATURES)
        return plotter.draw(plot, [source], dragged=gate, isoelastics=True)

    picture, first = timed(draw, gate)
    plot = picture.plot  # the window keeps the fitted limits too
    times = []
    for move in range(1, moves + 1):
        gate = replace(gate, points=CORNERS * (1 + move / 200))
        _, ours = timed(draw, gate)
        mask, polygon = timed(dclab.PolygonFilter(FEATURES, gate.outline()).filter, x, y)
        assert np.array_equal(mask, events.gates.select([gate]))
        density = dclab.kde.methods.kde_histogram
        times.append((ours, polygon, timed(density, x[mask], y[mask])[1], timed(density, x, y)[1]))
    tracemalloc.start()
    draw(replace(gate, points=CORNERS * 0.99))
    peak_mb = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    ours, polygon, inside, whole = np.median(times, axis=0)
    print(
        f"{len(events):>10,} events, {'log' if log else 'linear'} axes, {mask.mean():.0%} inside: "
        f"first picture {first:.0f} ms, redraw {ours:.0f} ms and {peak_mb:.0f} MB; dclab polygon "
        f"{polygon:.0f} ms, density {inside:.0f} ms ({(polygon + inside) / ours:.1f} times), "
        f"of all {whole:.0f} ms ({(polygon + whole) / ours:.1f} times)"
    )
    return ours


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOLOTOMO_DATA_DIR"] = folder
        times = []
        for count, images, moves in ((10**6, True, 11), (10**7, False, 3)):
            path = write_simulated_rtdc(Path(folder) / f"{count}.rtdc", count, images)
            with ht.open_events(path) as events:
                times.append([redraw(events, log, moves) for log in (False, True)])
        linear, log = np.divide(*times[::-1])
        print(f"Ten times the events take {linear:.1f} times as long; on log axes {log:.1f}.")


if __name__ == "__main__":
    main()
