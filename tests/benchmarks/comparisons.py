"""How often each test finds an effect in simulated studies, and how long a comparison takes."""

import time

import numpy as np
from scipy import stats

from napari_holotomo.cytometry.statistics.comparison import compare_conditions
from napari_holotomo.cytometry.statistics.mixed_model import mixed_model_p_value
from napari_holotomo.cytometry.statistics.replicate_tests import estimate_effect

CELLS = 500
DESIGNS = {  # pairs, replicates of the reference alone, and of the condition alone
    "3 pairs": (3, 0, 0),
    "6 pairs": (6, 0, 0),
    "3 against 3": (0, 3, 3),
    "3 pairs and 1 control": (3, 1, 0),
}


def simulated_means(rng, pairs, only_reference=0, only_condition=0, effect=0.0):
    """In units of the cells' SD, donors differ by 0.5 and a donor's samples by 0.2."""
    count = pairs + only_reference + only_condition
    means = rng.normal(0, 0.5, (count, 1)) + rng.normal([0, effect], 0.2, (count, 2))
    means[pairs : pairs + only_reference, 1] = means[pairs + only_reference :, 0] = np.nan
    return means


def mixed_model(means):
    counts = CELLS * np.isfinite(means)
    return mixed_model_p_value(counts, means, counts.sum() - np.count_nonzero(counts))


def rejected(p_values):
    return f"{np.mean(np.less(p_values, 0.05)):.1%}"


def main():
    for name, sizes in DESIGNS.items():
        rng = np.random.default_rng(0)
        studies = [simulated_means(rng, *sizes) for _ in range(2000)]
        default = rejected([estimate_effect(means).p_value for means in studies])
        dcscope = rejected([mixed_model(means) for means in studies[:400]])
        print(f"{name}, no effect: default {default} of 2,000, mixed model {dcscope} of 400")
        if sizes[0]:
            studies = np.add(studies, [0, 0.5])
            default = rejected([estimate_effect(means).p_value for means in studies])
            paired = stats.ttest_rel(*studies[:, : sizes[0]].T).pvalue
            print(f"{name}, effect 0.5: default {default}, paired t-test {rejected(paired)}")
    conditions = np.repeat(["control", "drug"] * 3, 10**6 // 6 + 1)
    donors = np.repeat(["donor 1", "donor 2", "donor 3"], len(conditions) // 3)
    values = rng.normal(size=len(conditions))
    start = time.process_time()
    compare_conditions(values, conditions, donors, "control")
    print(f"A million cells: {time.process_time() - start:.2f} s of CPU time")


if __name__ == "__main__":
    main()
