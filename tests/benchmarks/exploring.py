"""How fast a file's cells are put in a model's order, and on a map.

python -m tests.benchmarks.exploring
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import napari_holotomo as ht
from napari_holotomo.classify.feature_map import add_map
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.benchmarks.classifier_speed import read_images
from tests.benchmarks.speed_table import fastest_s, report


def main(folder, count):
    path = write_simulated_rtdc(folder / f"{count}.rtdc", count, distinct=1000)
    size, floor = f"{count:,} events", ("reading the images", fastest_s(partial(read_images, path)))
    with ht.open_events(path) as events:
        doublet, assistant = events["userdef2"] > 0, ht.Assistant(events)
        labels = events.labels("doublet")
        labels.set(np.flatnonzero(doublet)[:1], True)

        def order_all():
            assistant.table().fill(np.arange(count), lambda *_: None)
            return assistant.likeliest("doublet")

        report(
            "Describing all cells, and ordering them", size, fastest_s(order_all, 1), floor=floor
        )

        def next_page():
            page = assistant.likeliest("doublet")[:40]
            labels.set(page, doublet[page])

        report("A new order after a page of labels", size, fastest_s(next_page), floor=floor)
        seconds = fastest_s(partial(add_map, events), 1)
        report("Making a map, with its training", size, seconds, floor=floor)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 10_000):
            main(Path(scratch), count)
