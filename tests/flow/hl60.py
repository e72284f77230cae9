"""The real HL60 cell's measured fields, flown through a simulated video."""

import numpy as np

import napari_holotomo as ht
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo


def flown(maps, every=1, depth_um=6.0):
    """It rolls about y, so it flows along x. It enters and leaves in its first and last view."""
    fields = (maps.amplitude * np.exp(1j * maps.phase)).astype(np.complex64)[::every]
    fade = np.sin(np.pi / 2 * np.minimum(14 - np.abs(np.linspace(-14, 14, 140)), 1)) ** 2
    fields = 1 + (fields - 1) * np.outer(fade, fade)
    speed_um, spare = 60 / len(fields), len(fields) // 3

    def light(time):
        return fields[(time - spare) % len(fields)], 0.139

    cell = FlowingCell(light, 2, -30 - spare * speed_um, speed_um, depth_um)
    shape = (len(fields) + 2 * spare, 300, 640)
    return SimulatedVideo([cell], ht.Optics(647, 0.13, 1.335), shape, Channel(walls_um=17))
