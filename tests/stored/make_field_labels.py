"""Write a simulated field with labelled cells: `make_field_labels.py labels/field_1.zip`.

field_1.zip was written by commit 872ccd4, which outlined cells in another way. It is never made
again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import napari_holotomo as ht

# Each cell's (y, x), and its label. The last two touch.
CELLS = [(80, 105), (40, 230), (60, 320), (150, 300), (200, 60), (200, 170), (200, 206)]
ANSWERS = [1, 0, 1, 0, 1, 0, 1]


def field():
    """A spread cell with its body to one side, two red cells, a faint cell and three round ones."""
    y, x = np.indices((260, 380))

    def dome(centre, radius, peak):
        return peak * np.sqrt(
            np.clip(1 - (np.hypot(y - centre[0], x - centre[1]) / radius) ** 2, 0, 1)
        )

    phase = dome(CELLS[0], 20, 2.2) + dome((80, 74), 54, 0.45) + dome(CELLS[3], 18, 0.6)
    phase += sum(
        dome(c, 20, 3) * (0.25 + np.hypot(y - c[0], x - c[1]) ** 2 / 400) for c in CELLS[1:3]
    )
    phase += sum(dome(centre, 19, 2.5) for centre in CELLS[4:])
    return (phase + np.random.default_rng(0).normal(0, 0.01, y.shape)).astype(np.float32)


def nearest_events(events):
    """The row of each of `CELLS`."""
    centres = np.column_stack([events["y_um"], events["x_um"]]) / 0.2
    return [int(np.argmin(np.hypot(*(centres - cell).T))) for cell in CELLS]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        np.savez_compressed(path := Path(folder) / "field.npz", phase=field().round(2))
        with ht.open_events(path, ht.Optics(532, 0.2, 1.335)) as events:
            events.labels("alive").set(nearest_events(events), ANSWERS)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", folder)
