"""Make the frozen example of today's experiment format: python -m tests.stored.make_experiments

Run it once for each new version, and never change an earlier file.
"""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import napari_holotomo as ht
from napari_holotomo.events.experiment.file import FORMAT_VERSION
from tests.events.experiment.conftest import write_sample


def main():
    with tempfile.TemporaryDirectory() as name:
        os.environ["HOLOTOMO_DATA_DIR"] = name
        folder = Path(name) / "lab"
        for seed, sample in enumerate(["donor1_control", "donor2_drug"]):
            write_sample(folder / sample / "M001_data.rtdc", seed, count=20)
        with ht.open_experiment(folder / "study.holotomo") as study:
            first, second = study.add(folder)
            second.name, second.ticked = "second", False
            gate = study.gates.put(ht.Gate.range("area_um", 25, 120, "cells"))
            first.nudge(replace(gate, points=((60,), (120,))))
            study.define("ratio", "deform / area_um")
            study.set_corrections(temperature_c=24)
            second.set_corrections(temperature_c=26)
            study.add_task("doublet")
            study.view["example"] = {"x": "area_um"}
        archive = Path(__file__).parent / f"experiments/version_{FORMAT_VERSION}"
        shutil.make_archive(str(archive), "zip", folder)


if __name__ == "__main__":
    main()
