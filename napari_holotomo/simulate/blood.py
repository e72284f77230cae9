"""Blood with five classes of events, from three donors, before and after a treatment."""

import numpy as np

from napari_holotomo.simulate.rtdc import Cells, Population, draw_cells

CLASSES = {
    "red cell": Population(0.22, 3.3, 0.085, 0.44, 0.004),  # dark, smooth and long
    "lymphocyte": Population(0.28, 3.2, 0.012, 0.20, 0.020),  # small and round
    "monocyte": Population(0.16, 5.7, 0.030, 0.13, 0.015),  # large and pale
    "neutrophil": Population(0.22, 4.7, 0.040, 0.24, 0.120),  # grainy
    "debris": Population(0.12, 1.3, 0.050, 0.22, 0.080),  # tiny
}
# Each donor's size and deformation, relative to those above.
DONORS = {"donor1": (1.0, 1.0), "donor2": (0.97, 0.88), "donor3": (1.03, 1.12)}
CONDITIONS = ("control", "treated")

_WHITE_CELLS = ("lymphocyte", "monocyte", "neutrophil")
_SOFTENING = 1.5  # the treatment multiplies the white cells' deformation by this
_MORE_NEUTROPHILS = 2.9  # from 22% of the events to 45%


def draw_blood(donor: str, condition: str, count: int, rng: np.random.Generator) -> Cells:
    """Single cells, whose `population` is their place in `CLASSES`."""
    size, softness = DONORS[donor]
    populations = []
    for name, usual in CLASSES.items():
        share, deform = usual.share, usual.deform * softness
        if condition == "treated":
            share *= _MORE_NEUTROPHILS if name == "neutrophil" else 1
            deform *= _SOFTENING if name in _WHITE_CELLS else 1
        radius_um = usual.radius_um * size
        populations.append(usual._replace(share=share, radius_um=radius_um, deform=deform))
    return draw_cells(count, rng, tuple(populations), doublets=0)
