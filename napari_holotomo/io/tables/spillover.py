"""Compensate fluorescence channels with the spillover matrix of their FCS file."""

from collections.abc import Mapping

import numpy as np

from napari_holotomo.core.errors import HolotomoError


def compensated(text: str, channels: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The channels that the matrix names, compensated. Empty if it would change nothing.

    `text` is the size, the channels' names or numbers, and then the matrix, with commas between.
    A row says how much of one dye each channel sees.
    """
    first, *fields = (field.strip() for field in text.strip(", ").split(","))
    try:
        size = int(first)
        matrix = np.array(fields[size:], float).reshape(size, size)
    except ValueError:
        raise HolotomoError("It cannot be read.") from None
    known = {str(number): name for number, name in enumerate(channels, 1)}
    known |= {name.strip(): name for name in channels}
    if absent := [name for name in fields[:size] if name not in known]:
        raise HolotomoError(f"It names {absent[0]}, which is no channel of the file.")
    if np.array_equal(matrix, np.eye(size)):
        return {}
    if not np.allclose(np.diag(matrix), 1, atol=0.01) or not np.isfinite(matrix).all():
        raise HolotomoError("Its diagonal is not 1.")
    if np.linalg.matrix_rank(matrix) < size:
        raise HolotomoError("It cannot tell two of the dyes apart.")
    names = [known[name] for name in fields[:size]]
    values = np.linalg.inv(matrix).T @ np.array([channels[name] for name in names])
    return dict(zip(names, values, strict=True))
