"""The five journeys, each in a new napari: the longest pause of the window that is our own.

xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.benchmarks.journeys [NAME...]

Real files are used where there are some. --pictures FOLDER takes one of each step instead.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.speed_table import report
from tests.conftest import REAL_DATA

NAMES = {
    "phase": "phase and dry mass",
    "flow": "flow video",
    "labelling": "labelling",
    "classify": "classifying",
    "inline": "in-line hologram",
}
LIMIT_S = 0.1
_FINDING = """
import sys, time, napari, napari.plugins, npe2
from napari._qt._qplugins import _register_qt_actions
from napari._app_model import get_app_model
from napari.qt import get_qapp
application, menus = get_qapp(), get_app_model()
npe2.PluginManifest.from_distribution("napari")
start = time.process_time()
_register_qt_actions(npe2.PluginManifest.from_distribution("napari-holotomo"))
loaded = [name for name in sys.modules if name.startswith("napari_holotomo.")]
print(f"Finding the plugin: {time.process_time() - start:.3f} s, loading {len(loaded)} modules")
"""


def real_inputs(name, folder):
    """In place of the simulated ones."""
    import numpy as np

    if name == "phase":
        optics = {"wavelength": "633 nm", "pixel_size": "0.09375 um"}
        return shutil.copy(REAL_DATA / "off_axis/red_cells_crowded.bmp", folder), optics, folder
    frames = np.load(REAL_DATA / "inline/plankton_predator.npy")
    np.save(folder / "known.npy", frames[:100:25])
    np.save(folder / "unknown.npy", frames[150])
    optics = {"wavelength": "633 nm", "pixel_size": "3.6 um", "medium_index": "1.33"}
    return folder / "known.npy", "predator", folder / "unknown.npy", optics


def take(name, folder, pictures):
    from tests.gui import journeys
    from tests.gui.window import alone

    user = alone(journeys.User)
    steps = iter(range(1, 99))

    def picture(step):
        user.canvas.window().grab().save(str(pictures / f"{name} {next(steps)} {step}.png"))

    inputs = pickle.loads((folder / "inputs").read_bytes())
    if pictures:
        user.looks = picture
        getattr(journeys, name)(user, *inputs)
    else:
        measure(name, user, lambda: getattr(journeys, name)(user, *inputs))
    user.close()


def measure(name, user, journey):
    from tests.benchmarks.stalls import Stalls

    stalls = Stalls()
    journey()
    stalls.stop()
    longest = sorted((stall.ours for stall in stalls.all), key=Counter.total, reverse=True)
    floor = "napari adding an image layer", adding_a_layer_s(user.viewer)
    work, size = f"The window's longest pause: {NAMES[name]}", f"{len(user.clicks)} clicks"
    report(work, size, longest[0].total(), floor=floor)
    for pause in longest:
        if pause.total() > LIMIT_S:
            print(f"Over the limit: {_text(pause)}")


def adding_a_layer_s(viewer):
    """The window thread's processor time, as for the pauses, and without the drawing."""
    import numpy as np

    viewer.layers.clear()
    times = []
    for _ in range(3):
        start = time.thread_time()
        viewer.add_image(np.eye(256))
        times.append(time.thread_time() - start)
    return min(times)


def _text(times):
    parts = ", ".join(f"{name} {s * 1e3:.0f}" for name, s in times.most_common(4) if s > 0.01)
    return f"{times.total() * 1e3:.0f} ms" + f" ({parts})" * bool(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(NAMES))
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        take(*options.names, options.inside, options.pictures)
        return
    from tests.gui.journey_files import simulated_inputs

    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            places = ("HOLOTOMO_DATA_DIR", "HOLOTOMO_CONFIG_DIR", "XDG_CONFIG_HOME")
            os.environ.update({place: str(folder / place) for place in places}, NAPARI_CONFIG="")
            real = REAL_DATA.is_dir() and name in ("phase", "inline")
            inputs = (real_inputs if real else simulated_inputs)(name, folder)
            (folder / "inputs").write_bytes(pickle.dumps(inputs))
            more = ["--pictures", options.pictures] if options.pictures else []
            command = [sys.executable, "-m", __spec__.name, name, "--inside", folder, *more]
            subprocess.run(command, check=True)
    if not options.pictures:
        subprocess.run([sys.executable, "-c", _FINDING], check=True)


if __name__ == "__main__":
    main()
