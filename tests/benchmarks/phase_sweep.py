"""Sign and mass in simulated fields: `python -m tests.benchmarks.phase_sweep [[FIRST] END]`.

A cell is lone if a third of its radius parts it from other cells, and half from the frame's edge.
"""

import sys

import numpy as np

import napari_holotomo as ht
from tests.holography.fields import OPTICS, simulate

TALLEST_RAD = {"red": 6, "sphere": 20, "soft": 12}


def draw(seed):
    """The arguments of `simulate`: a fifth of the fields is saturated, and a third is in focus."""
    rng = np.random.default_rng([seed, 1])
    kind = str(rng.choice(list(TALLEST_RAD)))
    return {
        "kind": kind,
        "cover": round(rng.uniform(0.05, 0.7), 2),
        "peak": round(np.exp(rng.uniform(np.log(0.4), np.log(TALLEST_RAD[kind]))), 2),
        "defocus_um": round(rng.uniform(-10, 10), 1) * (rng.random() > 1 / 3),
        "gain": round(rng.uniform(70, 130)) if rng.random() < 0.2 else 40,
    }


def lone_cells(field):
    places, radii = field.cells[:, :2], field.cells[:, 2]
    gaps = np.linalg.norm(places[:, None] - places, axis=2) - radii[:, None] - radii
    np.fill_diagonal(gaps, np.inf)
    to_edge = np.minimum(places, len(field.phase) - places).min(axis=1) - radii
    return field.cells[(gaps.min(axis=1) > radii / 3) & (to_edge > radii / 2)]


def score(seed):
    """Whether the sign is right, and for each lone cell: its mass ratio, and whether one is due."""
    field = simulate(seed, **draw(seed))
    maps = ht.reconstruct_phase(field.hologram, OPTICS)
    cells, scale = ht.measure_cells(maps), maps.phase.shape[1] / len(field.phase)
    at = ((np.arange(maps.phase.shape[1]) + 0.5) / scale).astype(int)
    upright = np.corrcoef(maps.phase[0].ravel(), field.phase[np.ix_(at, at)].ravel())[0, 1] > 0
    masses = dict(zip(cells.table["cell"], cells.table["dry_mass_pg"], strict=True))
    rows = []
    for y, x, radius, peak, mass in lone_cells(field):
        label = cells.labels[int(y * scale), int(x * scale)]
        near = np.hypot(*(np.indices(field.phase.shape) - np.array([y, x])[:, None, None]))
        saturated = (field.hologram[near < 1.5 * radius] == 255).any()
        rows.append((masses.get(label, np.nan) / mass, peak < 10 and not saturated))
    return upright, np.reshape(rows, (-1, 2))


def main(seeds):
    signs, rows = [], []
    for seed in seeds:
        upright, cells = score(seed)
        signs.append(upright)
        rows.append(cells)
        ratio, due = cells.T
        if not upright or (abs(ratio - 1) > 0.1).any() or np.isnan(ratio[due > 0]).any():
            print(seed, draw(seed), "" if upright else "upside down", ratio.round(2), flush=True)
    ratio, due = np.concatenate(rows).T
    error = abs(ratio[np.isfinite(ratio)] - 1)
    print(
        f"{sum(signs)} of {len(signs)} fields upright. Of {len(ratio)} lone cells, {len(error)} "
        f"have a mass: median error {np.median(error):.1%}, worst {error.max():.1%}, "
        f"{np.sum(error > 0.1)} over 10%. Of the {due.sum():.0f} unsaturated ones under 10 rad, "
        f"{np.isfinite(ratio[due > 0]).mean():.1%} have one."
    )


if __name__ == "__main__":
    main(range(*map(int, sys.argv[1:] or [300])))
