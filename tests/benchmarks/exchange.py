"""Time and memory of the commands on a simulated measurement, beside dclab's own exports."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

DCLAB = """if True:
    import dclab, sys
    ds = dclab.new_dataset("a.rtdc")
    ds.polygon_filter_add(dclab.PolygonFilter(filename="g.poly"))
    ds.apply_filter()
    scalars = [name for name in ds.features_innate if name in ds.features_scalar]
    getattr(ds.export, sys.argv[1])("dclab", None if sys.argv[1] == "hdf5" else scalars)
"""


def prepare(count):
    import napari_holotomo as ht
    from napari_holotomo.cytometry.gates import Gate
    from napari_holotomo.io.rtdc.poly import write_poly
    from napari_holotomo.io.tables.writer import write_columns
    from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

    with ht.open_events(write_simulated_rtdc("a.rtdc", count)) as events:
        write_poly("g.poly", [Gate.above("area_um", np.quantile(events["area_um"], 0.9))])
    scores, truth = np.random.default_rng(0).random((2, count))
    write_columns(Path("t.csv"), {"event": np.arange(count), "score": scores, "label": truth < 0.3})


def timed(name, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, name
    print(f"{name:<28}{time.perf_counter() - start:6.1f} s {usage.ru_maxrss / 1024:6.0f} MB")


def main(count=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOLOTOMO_DATA_DIR"] = folder
        timed("(simulating)", __file__, "prepare", str(count))
        for name, line in {
            "threshold": "threshold t.csv --score score --truth label -o c.csv --min-yield 0.4",
            "labels import": "labels import a.rtdc --task t --from t.csv",
            "labels export .csv": "labels export a.rtdc --task t -o l.csv",
        }.items():
            timed(name, "-m", "napari_holotomo.cli", *line.split())
        for suffix, theirs in (("csv", "tsv"), ("fcs", "fcs"), ("rtdc", "hdf5")):
            line = f"gate a.rtdc --gate g.poly -o out.{suffix}"
            timed(f"gate a tenth to .{suffix}", "-m", "napari_holotomo.cli", *line.split())
            timed(f"  dclab's {theirs}", "-c", DCLAB, theirs)


if __name__ == "__main__":
    if sys.argv[1:2] == ["prepare"]:
        prepare(int(sys.argv[2]))
    else:
        main(*map(int, sys.argv[1:]))
