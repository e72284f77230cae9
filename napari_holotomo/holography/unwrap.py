"""Unwrap phase by adding whole turns (multiples of 2π).

Where the phase has residues, the branch cuts are found as a minimum-cost flow.

This minimises Σ weight · (difference between neighbours)² over all whole turns. That is the energy
of PUMA's graph cuts (Bioucas-Dias and Valadão, 2007), and the flow is its dual, so both reach the
same global minimum. Residues are the sources and sinks; a unit of flow across the edge between
two pixels adds a turn to their difference.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from napari_holotomo.core.arrays import Array, like, namespace, to_numpy

_TURN = 2 * math.pi


def unwrap(wrapped: Array, amplitude: Array) -> Array:
    """Unwrap `(frame, y, x)` phase.

    Without residues every path gives the same answer, so a running sum is exact. Only frames with
    residues need the slower branch cuts, which are placed where the amplitude is low.
    """
    xp = namespace(wrapped)
    turns_y, turns_x = (
        xp.round((wrapped[:, :-1, :1] - wrapped[:, 1:, :1]) / _TURN),
        xp.round((wrapped[:, :, :-1] - wrapped[:, :, 1:]) / _TURN),
    )
    phase = _add_turns(wrapped, turns_y, turns_x)
    # The sum runs along the rows, so a residue leaves a jump between two of them.
    jumps = xp.max(xp.abs(phase[:, 1:, :] - phase[:, :-1, :]), axis=(1, 2)) > math.pi
    for frame in np.flatnonzero(to_numpy(jumps)).tolist():
        turns = cheapest_turns(to_numpy(wrapped[frame, ...]), to_numpy(amplitude[frame, ...]))
        down, across = (like(each, wrapped) for each in turns)
        phase[frame, ...] = _add_turns(wrapped[frame, ...], down[:, :1], across)
    return phase


def _add_turns(wrapped: Array, down: Array, across: Array) -> Array:
    """Add the turns between neighbours: `down` the first column, then `across` each row."""
    xp = namespace(wrapped)
    phase = wrapped + _TURN * xp.cumulative_sum(down, axis=-2, include_initial=True)
    # A running sum is slow, and most rows have no turns.
    has_turns = to_numpy(xp.any(xp.reshape(across, (-1, *across.shape[-2:])) != 0, axis=(0, 2)))
    if used := np.flatnonzero(has_turns).tolist():
        rows = slice(used[0], used[-1] + 1)
        phase[..., rows, 1:] += _TURN * xp.cumulative_sum(across[..., rows, :], axis=-1)
    return phase


def cheapest_turns(wrapped: np.ndarray, amplitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turns to add to the differences along y and along x, so that they close every loop."""
    height, width = wrapped.shape
    phase = wrapped.astype(float) / (2 * np.pi)
    steps = np.concatenate([np.diff(phase, axis=0).ravel(), np.diff(phase, axis=1).ravel()])
    trust = np.clip(amplitude / (np.median(amplitude) + 1e-30), 0.05, 1).astype(float)
    weights = np.concatenate(
        [(trust[1:] * trust[:-1]).ravel(), (trust[:, 1:] * trust[:, :-1]).ravel()]
    )
    turns = _Loops.of(height, width).balance(steps, weights).astype(np.float32)
    down, across = np.split(turns, [(height - 1) * width])
    return down.reshape(height - 1, width), across.reshape(height, width - 1)


class _Loops:
    """The graph whose nodes are the loops of 2 × 2 pixels, ringed by nodes outside the frame."""

    @staticmethod
    @lru_cache(maxsize=2)
    def of(height: int, width: int) -> "_Loops":
        return _Loops(height, width)

    def __init__(self, height: int, width: int) -> None:
        node = np.arange((height + 1) * (width + 1), dtype=np.int32).reshape(height + 1, width + 1)
        ring = np.concatenate([node[0, :-1], node[:-1, -1], node[-1, :0:-1], node[:0:-1, 0]])
        self.size, self.free = node.size, ring.size  # flow runs around the ring at no cost
        self.tail = np.concatenate([node[1:-1, 1:].ravel(), node[:-1, 1:-1].ravel(), ring])
        self.head = np.concatenate(
            [node[1:-1, :-1].ravel(), node[1:, 1:-1].ravel(), np.roll(ring, 1)]
        )
        # Arcs run both ways. Entry (from, to) holds 1 + the arc's number.
        self.arcs = sparse.csr_array(
            (
                np.arange(1, 2 * self.tail.size + 1, dtype=np.int32),
                (np.append(self.tail, self.head), np.append(self.head, self.tail)),
            )
        )

    def balance(self, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Successive shortest paths, with many disjoint paths from each search."""
        steps, weights = (np.pad(values, (0, self.free)) for values in (steps, weights))
        turns = -np.round(steps)
        excess = np.bincount(self.head, turns, self.size) - np.bincount(self.tail, turns, self.size)
        potential = np.zeros(self.size)
        graph = sparse.csr_array(self.arcs, dtype=float)
        order, way, limit = self.arcs.data - 1, 1, 1.0
        while excess.any():
            # Searching from the sinks in turn keeps one source from shadowing all the others.
            slope = way * (
                2 * weights * (steps + turns) + potential[self.tail] - potential[self.head]
            )
            graph.data = np.maximum(np.append(weights + slope, weights - slope), 0)[order]
            distance, previous, root = dijkstra(
                graph,
                indices=np.flatnonzero(way * excess > 0),
                min_only=True,
                return_predecessors=True,
                limit=limit,
            )
            # Most residues have a partner nearby, so the search widens only when it must.
            reached = np.isfinite(distance[ends := np.flatnonzero(way * excess < 0)])
            if reached.mean() < 0.8:
                limit *= 3
            if not (ends := ends[reached]).size:
                continue
            ends = ends[np.argsort(distance[ends], kind="stable")]
            ends = ends[np.unique(root[ends], return_index=True)[1]]  # the nearest in each tree
            potential += way * np.minimum(distance, distance[ends].max())
            excess[ends] += way
            excess[root[ends]] -= way
            walked, before = [], memoryview(previous)  # few paths are long, so a loop is fastest
            for node in ends.tolist():
                while (source := before[node]) >= 0:
                    walked.append(node)
                    node = source
            backward, edge = np.divmod(self.arcs[previous[walked], walked] - 1, turns.size)
            turns[edge] += way * (1 - 2 * backward)
            way = -way
        return turns[: -self.free]
