"""Simulated cell lines as files, and the gate that a user would draw around debris."""

import dclab
import numpy as np
from scipy.spatial import ConvexHull, KDTree

from napari_holotomo.cytometry.gates import Gate
from tests.classify.simulated_lines import OPTICS


def write_holograms(path, holograms):
    """A measurement of bare holograms, which opens without any reconstruction."""
    with dclab.RTDCWriter(path, mode="reset") as writer:
        writer.store_metadata(
            {
                "experiment": {"sample": path.stem, "run index": 1, "run identifier": path.stem},
                "qpi": {"pixel size raw": OPTICS.pixel_size_um},
            }
        )
        writer.store_feature("frame", np.arange(1, len(holograms) + 1))
        writer.store_feature("qpi_oah", holograms)
    return path


def gate_around(events, names, wanted):
    """One convex polygon, around where most points are `wanted`. Returns the events in it."""
    places = np.column_stack([events[name] for name in names])
    placed = np.isfinite(places[:, 0])
    places, wanted = places[placed], wanted[placed]
    among = wanted[KDTree(places).query(places, 7)[1]].mean(1) > 0.5
    core = places[wanted & among]
    corners = core[ConvexHull(core).vertices]
    corners += 0.05 * (corners - corners.mean(0))
    return events.gates.mask(events.gates.put(Gate.polygon(*names, corners, "debris")).id)
