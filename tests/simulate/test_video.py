import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo

OPTICS = ht.Optics(532, 0.15, 1.335)


def test_a_frame_shows_the_cell_at_its_place_depth_and_mass():
    cell = FlowingCell(phantoms.sphere(4, 0.015), lane_um=3, start_um=-9, speed_um=2, depth_um=7)
    video = SimulatedVideo([cell], OPTICS, (4, 220, 200), Channel(90, debris=0, dropped=(1,)))
    maps = ht.reconstruct_phase(video[1], OPTICS, video.reference)
    table = measure_cells(maps).table
    # The second frame is of the third time, and the flow runs down the image.
    assert table["y_um"] == pytest.approx([16.5 - 5], abs=0.1)
    assert table["x_um"] == pytest.approx([15 - 3], abs=0.1)
    assert maps.focus_um == pytest.approx([-7], abs=0.6)
    assert table["dry_mass_pg"] == pytest.approx([4 / 3 * np.pi * 64 * 0.015 / 0.2], rel=0.02)
    np.testing.assert_array_equal(np.asarray(video)[1], video[1])
