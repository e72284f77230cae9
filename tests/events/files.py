"""Small .rtdc files for tests, written with dclab alone."""

import dclab
import numpy as np


def write_rtdc(path, count=50, seed=0, images=True, **extra):
    rng = np.random.default_rng(seed)
    features = {
        "area_um": rng.uniform(20, 120, count),
        "deform": rng.uniform(0.005, 0.15, count),
        "pos_x": rng.uniform(5, 15, count),
        "pos_y": rng.uniform(4, 6, count),
        "frame": np.arange(1, count + 1),
    }
    if images:
        features["image"] = rng.integers(0, 255, (count, 30, 60), dtype=np.uint8)
    with dclab.RTDCWriter(path, mode="reset") as writer:
        writer.store_metadata(
            {
                "experiment": {"sample": "simulated", "run index": 1, "run identifier": f"r{seed}"},
                "imaging": {"pixel size": 0.34},
                "setup": {"channel width": 20, "flow rate": 0.04, "chip region": "channel"},
            }
        )
        for name, values in (features | extra).items():
            writer.store_feature(name, values)
    return path
