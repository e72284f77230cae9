"""The distance of a specimen from a reference, and the largest distance that is a match.

Pixel values are not Gaussian, and differ between two holograms of one cell. So the textbook limits
of Box's M and Hotelling's T² reject even the same cell. The two statistics still measure a
difference well. Here they are computed over all pixels, and compared with their values for
perturbed copies of the reference.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.sampling import spread
from napari_holotomo.inline.recognition.specimen import (
    FOCUS_SHIFTS,
    VARIABLES,
    Signature,
    Specimen,
    signature_of,
)
from napari_holotomo.inline.segment import BLUR, EDGE, STEPS, Scattered, segment

COPIES = 12
# By how much copies differ from their specimen, as shares of each quantity.
_SIZE, _CONTRAST, _EDGE, _STRAY_LIGHT = 0.08, 0.12, 0.1, 0.06
_VARIANCE_FLOOR = 0.05  # added to each variance, as a share of the mean squared light
_SIZE_WEIGHT, _ROUNDNESS_WEIGHT = 2.0, 1.2
_MARGIN = 1.5  # the limit, over the distance that nine in ten resamples stay within
MAX_WIDENING = 2.0  # times the copies' limit: one stray specimen must not make everything match
_MAX_LEFT_OUT = 24


@dataclass(frozen=True, eq=False)
class Reference:
    """A known organism, from one specimen or several."""

    name: str
    specimens: tuple[Specimen, ...]

    def distance(self, specimen: Specimen) -> float:
        """The distance to the nearest specimen, or the mean over the nearest tenth."""
        return _nearest(distances(specimen.signature, [s.signature for s in self.specimens]))

    @cached_property
    def limit(self) -> float:
        """The greatest distance that counts as a match."""
        count, rng = len(self.specimens), np.random.default_rng(0)
        own = []
        for number in range(COPIES):
            specimen = self.specimens[number * count // COPIES]
            with suppress(HolotomoError):  # the copy of a very faint one may be lost in its noise
                own.append(
                    distances(_perturbed_copy(specimen, number, rng), [specimen.signature])[0]
                )
        if not own:
            raise HolotomoError(f'The reference "{self.name}" is too faint. Use a clearer frame.')
        limit = _MARGIN * float(np.quantile(own, 0.9))
        if count > 1:
            among = _MARGIN * float(np.quantile(self._leave_one_out_distances(), 0.9))
            limit = min(max(limit, among), MAX_WIDENING * limit)
        return limit

    def _leave_one_out_distances(self) -> list[float]:
        """Each specimen's distance from the others.

        Its neighbours in a video are left out too, because they are nearly the same.
        """
        count, found = len(self.specimens), []
        for number in spread(count, _MAX_LEFT_OUT):
            rest = [
                s.signature for n, s in enumerate(self.specimens) if abs(n - number) > count / 8
            ]
            found.append(_nearest(distances(self.specimens[number].signature, rest)))
        return found


def distances(query: Signature, others: Sequence[Signature]) -> np.ndarray:
    """Combine Bhattacharyya's distance, (M + T²) / 4n, with the differences in size and shape.

    The floor under the variances keeps collinear sections from magnifying noise.
    """
    mean = np.array([other.mean[FOCUS_SHIFTS] for other in others])[:, None]
    theirs = _regularised(
        mean, np.array([other.covariance[FOCUS_SHIFTS] for other in others])[:, None]
    )
    ours = _regularised(query.mean, query.covariance)
    pooled, difference = (ours + theirs) / 2, (query.mean - mean)[..., None]
    log_dets = [np.linalg.slogdet(covariance)[1] for covariance in (pooled, ours, theirs)]
    box = log_dets[0] / 2 - (log_dets[1] + log_dets[2]) / 4
    hotelling = (difference * np.linalg.solve(pooled, difference)).sum((-1, -2)) / 8
    sizes = np.log(query.radius_um / np.array([other.radius_um for other in others]))
    shapes = query.roundness - np.array([other.roundness for other in others])
    outlines = (_SIZE_WEIGHT * sizes) ** 2 + (_ROUNDNESS_WEIGHT * shapes) ** 2
    return np.sqrt(np.maximum((box + hotelling).min(1), 0) + outlines)


def _regularised(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    power = (mean**2 + np.einsum("...ii->...i", covariance)).mean(-1)
    return covariance + _VARIANCE_FLOOR * power[..., None, None] * np.eye(VARIABLES)


def _nearest(found: np.ndarray) -> float:
    return float(np.sort(found)[: math.ceil(len(found) / 10)].mean())


def _perturbed_copy(specimen: Specimen, number: int, rng: np.random.Generator) -> Signature:
    """The specimen's signature with the changes of another hologram or individual."""
    outline = specimen.outline
    light = specimen.scattered.on(outline.y_px, outline.x_px)
    noise = ndimage.gaussian_filter(rng.normal(size=(*light.shape, 2)), BLUR * STEPS, axes=(0, 1))
    noise = noise @ (1, 1j) / noise.std()
    turn = 2 * np.pi * number / COPIES  # every mix of larger or smaller and stronger or fainter
    stray = _STRAY_LIGHT * outline.contrast * np.exp(2j * np.pi * rng.random())
    near = ndimage.gaussian_filter(outline.inside.astype(np.float32), STEPS)
    light = light * (1 + _CONTRAST * math.cos(turn)) + noise * outline.noise + stray * near
    y, x = ndimage.center_of_mass(outline.inside)
    copy = segment(Scattered(1 + light), y, x, STEPS, EDGE * (1 + rng.uniform(-_EDGE, _EDGE)))
    step_um = outline.step_px * specimen.pixel_size_um
    return signature_of(copy, step_um * (1 + _SIZE * math.sin(turn)))
