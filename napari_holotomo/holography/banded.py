"""Multiply by a matrix that is zero away from its diagonal, such as that of a blur."""

import numpy as np

from napari_holotomo.core.arrays import Array, namespace, real_product

_BLOCK_ROWS = 40  # that make one matrix product


class Banded:
    """A constant real matrix without its zeros: blocks of rows, with the columns that they use."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._blocks = []
        for block in np.array_split(matrix, -(-len(matrix) // _BLOCK_ROWS)):
            used = np.flatnonzero(block.any(axis=0))
            columns = slice(int(used[0]), int(used[-1]) + 1)
            self._blocks.append((columns, block[:, columns].copy()))

    def __matmul__(self, values: Array) -> Array:
        parts = [real_product(block, values[..., rows, :]) for rows, block in self._blocks]
        return namespace(values).concat(parts, axis=values.ndim - 2) if parts[1:] else parts[0]
