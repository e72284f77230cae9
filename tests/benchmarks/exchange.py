"""Whole commands, start-up included, on simulated measurements: python -m tests.benchmarks.exchange

A gate keeps a tenth of the events. dclab saves the same features as we do, where it has them.
"""

import compileall
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.io.tables.writer import write_columns
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.benchmarks.speed_table import fastest_s, report

DCLAB_OPEN = "import dclab; ds = dclab.new_dataset('a.rtdc')\n"
DCLAB_GATE = f"""{DCLAB_OPEN}
ds.config["calculation"] = {{
    "emodulus lut": "LE-2D-FEM-19",
    "emodulus medium": ds.config["setup"]["medium"],
    "emodulus temperature": ds.config["setup"]["temperature"],
    "emodulus viscosity model": "buyukurganci-2022",
}}
ds.polygon_filter_add(dclab.PolygonFilter(filename="g.poly"))
ds.apply_filter()
"""


def python_s(*arguments, repeats=1):
    command = [sys.executable, *arguments]
    return fastest_s(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def holotomo_s(line, repeats=1):
    return python_s("-m", "napari_holotomo.cli", *line.split(), repeats=repeats)


def prepare(count, images):
    with ht.open_events(write_simulated_rtdc("a.rtdc", count, images, distinct=200)) as events:
        ht.write_poly("g.poly", [ht.Gate.above("area_um", np.quantile(events["area_um"], 0.9))])
    return f"{count:,} events"


def tables(count):
    size = prepare(count, images=False)
    for suffix, export in (("csv", "tsv"), ("fcs", "fcs")):
        ours = holotomo_s(f"gate a.rtdc --gate g.poly -o out.{suffix}")
        with Path("out.csv").open() as table:
            names = table.readline().strip().split(",")
        code = f"{DCLAB_GATE}ds.export.{export}('dclab', [n for n in {names} if n in ds])"
        report(f"`gate` to .{suffix}", size, ours, peer=("dclab", python_s("-c", code)))
    scores, truth = np.random.default_rng(0).random((2, count))
    write_columns(Path("t.csv"), {"event": np.arange(count), "score": scores, "label": truth < 0.3})
    floor = "pandas reading the table", python_s("-c", "import pandas; pandas.read_csv('t.csv')")
    for name, line in {
        "threshold": "t.csv --score score --truth label -o c.csv --min-yield 0.4",
        "labels import": "a.rtdc --task t --from t.csv",
        "labels export": "a.rtdc --task t -o l.csv",
    }.items():
        report(f"`{name}`", size, holotomo_s(f"{name} {line}"), floor=floor)


def measurements(count):
    size = prepare(count, images=True)
    peer = "dclab opening it", python_s("-c", DCLAB_OPEN)
    report("`info`", size, holotomo_s("info a.rtdc", repeats=2), peer=peer)
    peer = "dclab", python_s("-c", f"{DCLAB_GATE}ds.export.hdf5('dclab')")
    report("`gate` to .rtdc", size, holotomo_s("gate a.rtdc --gate g.poly -o out.rtdc"), peer=peer)


def volumes(count):
    """Balls of 12 µm with a core, side by side."""
    radius = np.linalg.norm(np.indices((96, 96, 96)) - 48, axis=0)
    cell = ndimage.gaussian_filter(0.025 * (radius < 30) - 0.005 * (radius < 15), 1)
    volume = np.random.default_rng(0).normal(1.335 + np.tile(cell, count), 0.001)
    tifffile.imwrite("v.tif", volume.astype(np.float32))
    optics = "--wavelength 532nm --pixel-size 0.2um --slice-spacing 0.2um --medium-index 1.335"
    floor = "reading it", python_s("-c", "import tifffile; tifffile.imread('v.tif')")
    size = f"{96 * count} × 96 × 96 voxels"
    report("`measure`", size, holotomo_s(f"measure v.tif -o v.csv {optics}"), floor=floor)


def main():
    compileall.compile_dir(Path(ht.__file__).parent, quiet=1)  # as pip does
    for work, small in ((measurements, 2000), (tables, 100_000), (volumes, 1)):
        for count in (small, 10 * small):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ["HOLOTOMO_DATA_DIR"] = folder
                work(count)


if __name__ == "__main__":
    main()
