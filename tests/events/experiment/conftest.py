import h5py
import numpy as np
import pytest

import napari_holotomo as ht


def write_sample(path, seed, count=300, temperature_c=None, shift=0.0):
    """A small measurement of random numbers, whose columns are returned."""
    random = np.random.default_rng(seed)
    columns = {
        "area_um": random.uniform(20, 140, count),
        "deform": random.uniform(0.01, 0.08, count) + shift,
        "pos_x": random.uniform(10, 60, count),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            file[f"events/{name}"] = values
        file.attrs.update(
            {
                "experiment:event count": count,
                "experiment:run identifier": f"run-{seed}",
                "imaging:pixel size": 0.34,
                "setup:channel width": 20.0,
                "setup:chip region": "channel",
                "setup:flow rate": 0.04,
                "setup:medium": "CellCarrier",
                "setup:software version": "ShapeIn 2.4.0",
            }
            | ({"setup:temperature": temperature_c} if temperature_c else {})
        )
    return columns


@pytest.fixture
def data(tmp_path):
    """Three donors in two conditions. Only the first file states a temperature."""
    folders = [f"donor{n}_{condition}" for n in (1, 2, 3) for condition in ("control", "drug")]
    return {
        folder: write_sample(
            tmp_path / "work/data" / folder / "M001_data.rtdc", seed, temperature_c=23 * (seed == 0)
        )
        for seed, folder in enumerate(folders)
    }


@pytest.fixture
def study(tmp_path, data):
    with ht.open_experiment(tmp_path / "work/study.holotomo") as study:
        study.add(tmp_path / "work/data")
        yield study
