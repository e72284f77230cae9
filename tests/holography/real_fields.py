"""Our outlines against those that people drew on real fields of adherent cells."""

import numpy as np

import napari_holotomo as ht

TUNED_ON, HELD_OUT = (0, 4, 6), (1, 2, 3, 5)


def outline_f1(real_data, fields):
    """F1 over these fields. A cell is found if an outline overlaps it by more than half (IoU)."""
    matched = total = 0
    with np.load(real_data / "fields" / "adherent_cells.npz") as data:
        for phase, drawn in zip(data["phase"][[*fields]], data["outlines"][[*fields]], strict=True):
            ours = ht.measure_cells(ht.PhaseMaps(phase.astype(np.float32))).labels
            both = np.zeros((int(drawn.max()) + 1, ours.max() + 1))
            np.add.at(both, (drawn, ours), 1)
            either = both.sum(axis=0) + both.sum(axis=1)[:, None] - both
            matched += np.count_nonzero((both > 0.5 * either)[1:, 1:])
            total += len(np.unique(drawn)) - 1 + ours.max()
    return 2 * matched / total
