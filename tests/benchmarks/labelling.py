"""Opening and labelling a simulated measurement in a real napari window, beside dclab.

Run with `xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.benchmarks.labelling`. Each
measurement is opened in a new process, so that imports count and peak memory is its own.

The simulated images repeat: an HDF5 virtual dataset maps 1,000 distinct ones onto all events. So
every read is decompressed as usual, but comes from the system's file cache and not from a disk.
Keys are pressed in sorted order, and their time is the median, with the label stored.
"""

import compileall
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from tests.benchmarks.speed_table import fastest_s, report

KEYS = 30
SORT = "fl1_max"  # unlike the shapes, it does not repeat with the images: the reads are random
PAUSE_MS = 100  # ten cells a second: faster than anyone can look


def peak_mb():
    status = Path("/proc/self/status")  # Linux's ru_maxrss starts from the parent's
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def with_dclab(path):
    """The least that any plugin could do: import dclab, add one image, and read the next ones."""
    viewer = new_viewer()
    start = time.perf_counter()
    import dclab

    with dclab.new_dataset(path) as dataset:
        viewer.add_image(dataset["image"][0])
        opening_s, reads = when_drawn(viewer, lambda: True) - start, []
        for event in np.argsort(dataset[SORT][:])[:KEYS]:
            reads.append(fastest_s(lambda n=event: (dataset["image"][n], dataset["mask"][n]), 1))
    viewer.close()
    return opening_s, np.median(reads)


def new_viewer():
    import napari
    from qtpy.QtTest import QTest

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    QTest.qWait(1000)
    return viewer


def pause(milliseconds):
    from qtpy.QtCore import QEventLoop, Qt, QTimer

    loop = QEventLoop()
    QTimer.singleShot(milliseconds, Qt.TimerType.PreciseTimer, loop.quit)
    loop.exec()


def until(condition):
    while not condition():
        pause(2)


def when_drawn(viewer, has_cell):
    """Wait for the first frame on the screen that has the cell, and return its time."""
    from qtpy.QtCore import QEventLoop

    canvas, loop, times = viewer.window._qt_viewer.canvas.native, QEventLoop(), []

    def look():
        if has_cell():
            times.append(time.perf_counter())
            loop.quit()

    canvas.frameSwapped.connect(look)
    loop.exec()
    canvas.frameSwapped.disconnect(look)
    return times[0]


def in_napari(path):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    viewer, start = new_viewer(), time.perf_counter()
    viewer.open(path, plugin="napari-holotomo")
    opening_s, keys = when_drawn(viewer, lambda: len(viewer.layers) > 0) - start, []
    from napari_holotomo.gui.shell.session import session_of

    workspace, canvas = session_of(viewer).workspace, viewer.window._qt_viewer.canvas.native
    state, pictures = workspace.events, workspace.pictures

    def is_drawn():
        return (view := pictures.drawn_view()) is not None and view.event == state.event

    assert is_drawn()
    until(lambda: not workspace.jobs.busy)
    workspace.open_dock("Label")
    workspace.labelling.add_task("doublet")
    workspace.queue.set_sort(SORT)
    until(lambda: workspace.queue.ready and is_drawn() and not workspace.jobs.busy)
    first = workspace.queue.position
    for number in range(KEYS):
        pause(PAUSE_MS)
        start = time.perf_counter()
        QTest.keyClick(canvas, Qt.Key.Key_T if number % 5 == 0 else Qt.Key.Key_F)
        until(lambda: pictures.view is not None)
        keys.append(time.perf_counter() - start)
        until(is_drawn)
    assert workspace.queue.position == first + KEYS  # no key was refused
    viewer.dims.ndisplay = 3
    pause(500)
    viewer.close()
    return opening_s, np.median(keys), peak_mb()


def in_new_process(part, path):
    code = f"from {__spec__.name} import *; print(json.dumps({part.__name__}({str(path)!r})))"
    settings = os.environ | {"HOLOTOMO_DATA_DIR": str(path.parent), "NAPARI_CONFIG": ""}
    output = subprocess.check_output([sys.executable, "-c", code], env=settings, text=True)
    return json.loads(output.splitlines()[-1])


def main():
    from napari_holotomo.gui.events.queue_order import sorted_rows
    from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

    compileall.compile_dir(Path(__file__).parents[2] / "napari_holotomo", quiet=1)  # as pip does
    for count in (100_000, 1_000_000):
        size = f"{count:,} events"
        with tempfile.TemporaryDirectory() as folder:
            path = write_simulated_rtdc(Path(folder, "simulated.rtdc"), count, distinct=1000)
            dclab_opening_s, reading_s = in_new_process(with_dclab, path)
            opening_s, key_s, memory_mb = in_new_process(in_napari, path)
        peer = "dclab and `add_image`", dclab_opening_s
        report("The first .rtdc in a new napari", size, opening_s, peer=peer)
        report("From a label's key to the next cell", size, key_s, floor=("reading it", reading_s))
        values = np.random.default_rng(0).random(count, np.float32)
        peer = "NumPy", fastest_s(partial(np.argsort, values, kind="stable"))
        report("Sorting events", size, fastest_s(partial(sorted_rows, values, False)), peer=peer)
        print(f"Peak memory, after the 3D button: {memory_mb:.0f} MB")


if __name__ == "__main__":
    main()
