"""The rival explanation: a flat cell that is wider than its poses make it.

A symmetric cell that is never seen face-on casts the same views as a narrower one that is. Only
what is lopsided in the views tells them apart. But a dense cell that leans along the beam also
looks lopsided, because it refracts, and the narrower cell then fits better although it is wrong.
"""

from dataclasses import replace

import numpy as np

from napari_holotomo.tomography.poses.body import Body
from napari_holotomo.tomography.poses.geometry import steps_between
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.prepare.views import Views

_MUCH_WIDER = 1.15
_UNSTEADY = 0.1  # of the speed; it would be chance if the wrong cell turned more steadily
_REFRACTED = 0.25  # red cells have about 0.5, and cells with a nucleus 0.05 or less


def may_be_wider(views: Views, body: Body, intervals: np.ndarray) -> bool:
    """Whether only refraction speaks for this body, and against a much wider one."""
    speeds = steps_between(body.rotations) / intervals[:, None]
    return bool(
        views.has_amplitude
        and np.linalg.norm(speeds.std(axis=0)) > _UNSTEADY * np.linalg.norm(speeds.mean(axis=0))
        and _possible_widening(body) > _MUCH_WIDER
        and _refracted_share(views, body.moments) > _REFRACTED
    )


def _possible_widening(body: Body) -> float:
    """The body's middle axis could be as long as the shortest of the views' long axes."""
    moments = body.moments
    variances = moments.values[2] + 1  # along each line, but for a factor
    directions = moments.lines_in_the_cell(body.rotations).reshape(-1, 3)
    terms = (directions[:, :, None] * directions[:, None]).reshape(-1, 9)
    middle = np.linalg.eigvalsh(np.linalg.lstsq(terms, variances.ravel())[0].reshape(3, 3))[1]
    return float(np.sqrt(variances.max(axis=1).min() / middle))


def _refracted_share(views: Views, moments: Moments) -> float:
    """The share of the views' lopsidedness that goes with their amplitude."""
    lit = replace(views, field=views.field * np.exp(views.field.imag))
    lopsided = moments.values[3::2]
    by_light = Moments.of(lit, moments.highest_order).values[3::2] - lopsided
    sizes = np.vdot(lopsided, lopsided) * np.vdot(by_light, by_light)
    return float(np.vdot(lopsided, by_light) ** 2 / (sizes + 1e-30))
