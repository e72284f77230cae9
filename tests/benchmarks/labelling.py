"""Opening and labelling a simulated measurement in a real napari window, beside dclab.

Run with `xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.benchmarks.labelling`. Each
measurement is opened in a new process, so that imports count and peak memory is its own.

The simulated images repeat: an HDF5 virtual dataset maps 2,000 distinct ones onto all events. So
every read is decompressed as usual, but comes from the system's file cache and not from a disk.
"""

import argparse
import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

KEYS = 100
SORT = "fl1_max"  # unlike the shapes, it does not repeat with the images: the reads are random
PAUSE_MS = 100  # ten cells a second: faster than anyone can look


def peak_mb():
    status = Path("/proc/self/status")  # Linux's ru_maxrss starts from the parent's
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def spread(seconds):
    middle, high = np.percentile(seconds, (50, 95)) * 1e3
    return f"median {middle:.1f} ms, 95th percentile {high:.1f} ms"


def with_dclab(path):
    start = time.perf_counter()
    import dclab

    with dclab.new_dataset(path) as dataset:
        pictures = [name for name in ("image", "mask") if name in dataset]
        for name in pictures or ["area_um"]:
            dataset[name][0]
        print(f"  dclab, no window: import, open, first event {time.perf_counter() - start:.2f} s")
        if pictures:
            orders = {"file": range(1, KEYS), "sorted": np.argsort(dataset[SORT][:])[:KEYS]}
            for order, events in orders.items():
                times = []
                for event in events:
                    start = time.perf_counter()
                    for name in pictures:
                        dataset[name][event]
                    times.append(time.perf_counter() - start)
                print(f"  dclab, image and mask in {order} order: {spread(times)}")


def with_dclab_in_napari(path):
    """The least that any plugin could do: import dclab, and add one image."""
    viewer = new_viewer()
    start, cpu = time.perf_counter(), time.process_time()
    import dclab

    with dclab.new_dataset(path) as dataset:
        viewer.add_image(dataset["image"][0])
    viewer.window._qt_viewer.canvas.native.repaint()
    taken, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"  dclab and napari's add_image, first cell: {taken:.2f} s ({cpu:.2f} s CPU)")
    viewer.close()


def new_viewer():
    import napari
    from qtpy.QtTest import QTest

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    QTest.qWait(1000)
    return viewer


def in_napari(path):
    from qtpy.QtCore import QEventLoop, Qt, QTimer
    from qtpy.QtTest import QTest

    def pause(milliseconds):
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, Qt.TimerType.PreciseTimer, loop.quit)
        loop.exec()

    def until(condition):
        while not condition():
            pause(2)

    viewer = new_viewer()
    print(f"  napari alone: {peak_mb():.0f} MB")
    start, cpu = time.perf_counter(), time.process_time()
    viewer.open(path, plugin="napari-holotomo")
    from napari_holotomo.gui.shell.session import session_of

    session = session_of(viewer)
    workspace, canvas = session.workspace, viewer.window._qt_viewer.canvas.native
    state, pictures = workspace.events, workspace.pictures

    def is_drawn():
        return (view := pictures.drawn_view()) is not None and view.event == state.event

    def note_first_event(*_):
        if is_drawn() or (state.channel is None and workspace.details.current):
            shown.append((time.perf_counter() - start, time.process_time() - cpu))

    shown = []
    canvas.frameSwapped.connect(note_first_event)
    workspace.details.changed.connect(lambda: state.channel or note_first_event())

    def report_opening(how):
        until(lambda: shown and not workspace.jobs.busy)
        ready = time.perf_counter() - start
        print(f"  opening to the first event, {how}: {shown[0][0]:.2f} s ({shown[0][1]:.2f} s CPU)")
        print(f"    until all docks and the gallery are there: {ready:.2f} s")

    report_opening("with all imports")
    state.remove(state.current)
    pause(500)
    shown.clear()
    start, cpu = time.perf_counter(), time.process_time()
    viewer.open(path, plugin="napari-holotomo")
    report_opening("libraries loaded")
    canvas.frameSwapped.disconnect(note_first_event)
    workspace.open_dock("Label")
    workspace.labelling.add_task("doublet")

    def press_keys(order):
        ours, whole, first = [], [], workspace.queue.position
        for number in range(KEYS):
            pause(PAUSE_MS)
            start = time.perf_counter()
            QTest.keyClick(canvas, Qt.Key.Key_T if number % 5 == 0 else Qt.Key.Key_F)
            until(lambda: pictures.view is not None)
            ours.append(time.perf_counter() - start)
            until(is_drawn)
            whole.append(time.perf_counter() - start)
        assert workspace.queue.position == first + KEYS  # no key was refused
        print(f"  {order} order, key to next cell, stored: {spread(ours)}")
        print(f"    until napari has drawn it: {spread(whole)}")

    for sort in (None, SORT):
        until(lambda: not workspace.jobs.busy)
        start, cpu = time.perf_counter(), time.process_time()
        workspace.queue.set_sort(sort)
        until(lambda: workspace.queue.ready)
        if sort:
            taken, cpu = time.perf_counter() - start, time.process_time() - cpu
            print(f"  sorting, in the background: {taken:.3f} s ({cpu:.3f} s CPU)")
        if state.channel is None:
            continue
        until(lambda: is_drawn() and not workspace.jobs.busy)
        press_keys("sorted" if sort else "file")
    viewer.dims.ndisplay = 3
    pause(1000)
    print(f"  peak memory, after the 3D button: {peak_mb():.0f} MB")
    viewer.dims.ndisplay = 2
    if state.channel is None:
        state.labels.set(np.arange(200), state.current["userdef2"][:200])
    start, assist, rankings = time.perf_counter(), workspace.assist, {}
    assist.set_order("likeliest first")
    until(lambda: assist.order and workspace.queue.ready)
    print(f"  until the model's first order: {time.perf_counter() - start:.1f} s")
    if state.channel is not None:
        until(is_drawn)
        assist.updating.changed.connect(lambda: rankings.update({assist.share_read: None}))
        press_keys("model's")
        print(f"    meanwhile {len(rankings) - 1} new orders; {assist.share_read:.1%} are read")
    else:
        until(lambda: not workspace.jobs.busy)
        print(f"    until it has scored them all: {time.perf_counter() - start:.1f} s")
    print(f"    peak memory: {peak_mb():.0f} MB")
    viewer.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--part", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        parts = {"dclab": with_dclab, "least": with_dclab_in_napari, "napari": in_napari}
        parts[options.part[0]](Path(options.part[1]))
        return
    from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

    compileall.compile_dir(Path(__file__).parents[2] / "napari_holotomo", quiet=1)  # as pip does
    count = options.events
    for events, images in ((count, True), (count, False), (10 * count, False)):
        with tempfile.TemporaryDirectory() as folder:
            path = write_simulated_rtdc(Path(folder, "simulated.rtdc"), events, images)
            print(f"{events:,} events {'with' if images else 'without'} images", flush=True)
            settings = {"HOLOTOMO_DATA_DIR": folder, "NAPARI_CONFIG": ""}
            for part in ("dclab", "least", "napari") if images else ("dclab", "napari"):
                command = [sys.executable, "-m", __spec__.name, "--part", part, str(path)]
                subprocess.run(command, check=True, env=os.environ | settings)


if __name__ == "__main__":
    main()
