"""The reference field of the empty microscope: average it, assemble it, and divide by it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.core.arrays import Array, angle, at_least, like, namespace, phasor

_MIN_AMPLITUDE = 0.15  # of the usual amplitude; a darker reference is not divided by


@dataclass(frozen=True)
class Patchwork:
    """One hologram's reference, pieced together from frames that are each empty in places.

    `empty` holds a coarse mask for each of them. `others` marks neighbours to erase, if any,
    and then `clear` marks the background, which shows what to put in their place.
    """

    holograms: list[np.ndarray]
    empty: np.ndarray
    others: np.ndarray | None = None
    clear: np.ndarray | None = None


def mean_field(fields: Iterator[Array]) -> Array:
    """Average `(1, y, x)` fields, after removing each one's drift from the first."""
    first = total = next(fields)
    count = 1
    for field in fields:
        total, count = total + first * divide(field, first)[0], count + 1
    return total[0, ...] / count


def divide_by_patchwork(fields: Array, references: list[Patchwork], pieces: Array) -> Array:
    """Divide each field by its own reference. `pieces` are the references' fields."""
    xp = namespace(fields)

    def on_map(coarse: np.ndarray) -> Array:
        zoom = np.divide(tuple(fields.shape[1:]), coarse.shape)
        soft = ndimage.zoom(
            coarse.astype(np.float32), zoom, order=1, mode="nearest", grid_mode=True
        )
        return like(soft, fields)

    empty_fields, wavefronts = iter(xp.unstack(pieces)), []
    for reference in references:
        wavefront, known = next(empty_fields), reference.empty[0]
        for empty in reference.empty[1:]:
            piece, shared = next(empty_fields), on_map(known & empty) + 1e-6
            drift = xp.sum(wavefront / piece * shared)
            piece = piece * (drift / xp.abs(drift))
            wavefront = wavefront + on_map(empty & ~known) * (piece - wavefront)
            known = known | empty
        wavefronts.append(wavefront)
    divided = divide(fields, xp.stack(wavefronts))[0]
    for frame, reference in enumerate(references):
        if reference.others is not None and reference.others.any():
            field, others = divided[frame, ...], on_map(reference.others)
            assert reference.clear is not None
            field = _levelled(field, on_map(reference.clear) ** 4)
            divided[frame, ...] = field + others * (1 - field)
    return divided


def divide(fields: Array, wavefronts: Array) -> tuple[Array, Array]:
    """Divide the fields by their wavefronts, and remove any drift in tilt and phase offset.

    Also returns that tilt, as `(frame, 2)` in radians per pixel.
    """
    xp = namespace(fields)
    power = xp.abs(wavefronts) ** 2
    lit = at_least(power, _MIN_AMPLITUDE**2)
    fields = fields * (xp.conj(wavefronts) / lit)

    columns, rows = xp.matrix_transpose(fields[:, :, ::4]), fields[:, ::4, :]
    slopes = [angle(xp.sum(xp.vecdot(v[..., :-1], v[..., 1:]), axis=1)) for v in (columns, rows)]
    down, across = (
        phasor(-slope[:, None] * xp.arange(size, dtype=xp.float32, device=fields.device))
        for slope, size in zip(slopes, fields.shape[1:], strict=True)
    )
    # The frame's edges are the likeliest to be background, unless they are dark.
    weights = across[:, None, ::4] * 0.01
    weights[..., :: weights.shape[2] - 1] *= 100
    down *= phasor(-angle(weights @ columns @ down[:, :, None]))[:, 0, :]
    fields *= down[:, :, None]
    fields *= across[:, None, :]
    if xp.any(power < lit):  # no light, no phase to measure: continue the field beside it
        dark = 1 - power / lit
        fields += dark * _mean_around(fields, dark)
    return fields, xp.stack(slopes, axis=1)


def _levelled(field: Array, clear: Array) -> Array:
    """Normalise the field to 1 where it is `clear`.

    `divide` alone gets this wrong if a neighbouring cell lies on the frame's edge.
    """
    xp = namespace(field)
    y, x = (xp.arange(size, dtype=xp.float32, device=field.device) for size in field.shape)
    for lag in (2, min(field.shape) // 4):
        seen = field * clear
        down = angle(xp.sum(seen[lag:, :] * xp.conj(seen[:-lag, :]))) / lag
        across = angle(xp.sum(seen[:, lag:] * xp.conj(seen[:, :-lag]))) / lag
        field = field * phasor(-down * y)[:, None] * phasor(-across * x)
    return field * ((xp.sum(clear) + 1e-9) / (xp.sum(field * clear) + 1e-9))


def _mean_around(fields: Array, region: Array) -> Array:
    """Each field's mean just outside a soft mask, as `(frame, 1, 1)`."""
    xp = namespace(fields)
    border = sum(xp.roll(region, step, axis=axis) for step in (-2, 2) for axis in (1, 2))
    border = border * (1 - region) ** 4 + 1e-9
    total = xp.sum(fields * border, axis=(1, 2), keepdims=True)
    return total / xp.sum(border, axis=(1, 2), keepdims=True)
