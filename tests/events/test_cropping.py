import numpy as np

import napari_holotomo as ht
from napari_holotomo.events.cropping import cut
from tests.holography.recorder import OPTICS, record, sphere_phase


def test_a_crop_is_filled_beyond_the_image():
    image = np.arange(1, 10).reshape(3, 3)
    assert cut(image, (0, 2), (3, 3), fill=0).tolist() == [[0, 0, 0], [2, 3, 0], [5, 6, 0]]
    assert image.min() == 1


def test_a_cell_at_the_edge_of_a_hologram_is_not_smeared(tmp_path):
    phase = sum(sphere_phase((190, 250), *cell) for cell in [((90, 10), 30), ((100, 170), 30)])
    np.save(tmp_path / "cells.npy", record(np.exp(1j * phase)))
    with ht.open_events(tmp_path / "cells.npy", OPTICS) as events:
        crop = events.crop(int(np.argmin(events["x_um"])), "phase")
    assert crop.max() > 0.5 * phase.max() and not crop[:, :2].any()
