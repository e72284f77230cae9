"""Seeded, simulated studies. Run this file to make `p_values.csv` again, which needs R and lme4."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

COUNT = 60
P_VALUES = Path(__file__).with_name("p_values.csv")


def design(seed):
    """Even and uneven sizes, singular covariances, missing samples and unpaired replicates."""
    rng = np.random.RandomState(seed)  # its numbers never change between releases of NumPy
    replicates = rng.randint(3, 8)
    donor_sd, response_sd = [(0.5, 0.2), (0.5, 0), (0, 0), (0.1, 0.3), (2, 0.1)][seed % 5]
    effect = rng.choice([0, 0.15, 0.5])
    samples = []
    for replicate in range(replicates):
        donor, response = rng.normal(0, donor_sd), rng.normal(effect, response_sd)
        for treated in (0, 1):
            if seed % 6 == 4 and (replicate, treated) == (0, 1):
                continue
            count = rng.randint(20, 900) if seed % 2 else 200
            unpaired = seed % 12 == 11
            samples.append(
                {
                    "feature": 0.05 + 0.01 * rng.normal(donor + treated * response, 1, count),
                    "group": "ct"[treated],
                    "repetition": replicate + 100 * treated * unpaired,
                }
            )
    return pd.concat(map(pd.DataFrame, samples))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cells = Path(folder, "cells.csv")
        pd.concat(design(seed).assign(seed=seed) for seed in range(COUNT)).to_csv(cells)
        subprocess.run(["Rscript", Path(__file__).with_name("fit.R"), cells, P_VALUES], check=True)
