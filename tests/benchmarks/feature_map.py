"""Debris on the map of simulated holograms, and the map's speed on simulated RT-DC events.

python -m tests.benchmarks.feature_map [--events 1000000] [--picture MAP.png]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import napari_holotomo as ht
from napari_holotomo.classify.feature_map import SAMPLE, add_map
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.classify.cell_lines import gate_around, write_mixture
from tests.classify.simulated_lines import OPTICS


def debris(folder, panels):
    kinds = write_mixture(folder / "mixture.tif", 500, debris=0.12)
    with ht.open_events(folder / "mixture.tif", OPTICS) as events:
        kinds = kinds[events["frame"]]
        for channel, panel in zip(("hologram", "phase"), panels, strict=False):
            began = time.process_time()
            names = add_map(events, channel=channel)
            inside = gate_around(events, names, kinds == 2)
            print(
                f"{channel}: one gate removes {inside[kinds == 2].sum()} of {(kinds == 2).sum()} "
                f"pieces of debris and {inside[kinds < 2].sum()} of {(kinds < 2).sum()} cells; "
                f"{time.process_time() - began:.0f} s",
                flush=True,
            )
            panel.scatter(*(events[name] for name in names), 6, kinds)
            panel.set_title(f"Simulated {channel}s: two lines, and debris (yellow)")


def speed(folder, count, panel):
    with ht.open_events(write_simulated_rtdc(folder / "many.rtdc", count)) as events:
        times = []
        names = add_map(events, progress=lambda *step: times.append((time.process_time(), *step)))
        seconds, left = np.array([(t, total - done) for t, done, total in times if total]).T
        placed = max(count - SAMPLE, 1)
        placing = time.process_time() - seconds[np.argmax(left <= placed)]
        places = np.column_stack([events[name] for name in names])
        doublet, some = events["userdef2"] > 0, slice(0, 2000)  # later pictures repeat these
        nearest = KDTree(places[some]).query(places[some], 6)[1][:, 1:]
        print(
            f"{count:,} RT-DC events: {time.process_time() - seconds[0]:.0f} s, of which "
            f"{1e3 * placing / placed:.2f} ms for each beyond the sample; "
            f"{np.isnan(places).any(1).sum()} have no place; a doublet's neighbours are doublets "
            f"in {doublet[nearest][doublet[some]].mean():.0%} (by chance {doublet.mean():.0%})"
        )
        panel.scatter(*places[:20_000].T, 2, (events["userdef1"] + 2 * doublet)[:20_000])
        panel.set_title("Simulated RT-DC events: targets, others and doublets")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    figure = Figure((16, 5), layout="tight")
    panels = figure.subplots(1, 3)
    with tempfile.TemporaryDirectory() as scratch:
        debris(Path(scratch), panels)
        speed(Path(scratch), arguments.events, panels[2])
    if arguments.picture:
        figure.savefig(arguments.picture)
