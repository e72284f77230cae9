"""Speed and memory of the flow route, on simulated data: python -m tests.benchmarks.flow_speed"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import fft

import napari_holotomo as ht
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_fields
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo

SIZE, FRAMES, OPTICS = 5120, 60, ht.Optics(532, 0.1125, 1.335)


def best_s(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def one_cell():
    angles = np.linspace(0, 2.4 * np.pi, 234)
    coarse = ht.Optics(532, OPTICS.pixel_size_um * 384 / 144, 1.335)
    fields = diffracted_fields(phantoms.cell(0, 8), coarse, (144, 144), angles, 0.6)
    holograms, _ = Recorder(defocus_um=5).record(fields, OPTICS, (384, 384))

    def work():
        return ht.measure(ht.reconstruct_tomogram(ht.reconstruct_phase(holograms, OPTICS)))

    print(f"234 holograms of 384 px to readouts, angles included: {best_s(work):.2f} s")


def write_large(path):
    """Four cells in view, each crossing in `FRAMES` frames, so that the file can be looped."""
    length_um = SIZE * OPTICS.pixel_size_um + 30
    cells = [
        FlowingCell(
            phantoms.cell(k, 5 + k), 110 * k - 160, (k / 4 - 0.5 - lap) * length_um,
            length_um / FRAMES, 5 * k - 8, length_um / 1.5,
        )
        for k in range(4)
        for lap in (0, 1)
    ]  # fmt: skip
    video = SimulatedVideo(cells, OPTICS, (FRAMES, SIZE, SIZE), Channel(walls_um=270, debris=40))
    with Path(path).open("wb") as file:
        for index in range(FRAMES):
            video[index].tofile(file)


class Looped:
    """Each frame is read from the file when it is asked for."""

    dtype = np.dtype(np.uint8)

    def __init__(self, path, frames):
        self.path, self.shape = path, (frames, SIZE, SIZE)

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        offset = index % FRAMES * SIZE**2
        return np.fromfile(self.path, np.uint8, SIZE**2, offset=offset).reshape(SIZE, SIZE)


def run_large(path, count):
    frames, process, peak = Looped(path, count), psutil.Process(), [0]

    def watch(*_):
        peak[0] = max(peak[0], process.memory_info().rss)

    start = time.perf_counter()
    tracks = FlowVideo(frames, OPTICS).cells(watch)
    statuses = [analyse_cell(track, OPTICS, progress=watch).status for track in tracks]
    each_ms = 1e3 * (time.perf_counter() - start) / count
    if sys.platform == "linux":  # the true peak, which sampling may miss
        peak[0] = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    frame = frames[0].astype(np.float32)
    print(
        f"{count} frames of {SIZE} px, {len(statuses)} cells ({statuses.count('ok')} ok): "
        f"{each_ms:.0f} ms a frame, {peak[0] / 1e6:.0f} MB; "
        f"one float32 real FFT: {1e3 * best_s(lambda: fft.rfft2(frame), 5):.0f} ms"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_large(sys.argv[1], int(sys.argv[2]))
    else:
        one_cell()
        with tempfile.TemporaryDirectory() as folder:
            write_large(path := f"{folder}/video.raw")
            for count in (2 * FRAMES, 20 * FRAMES):
                subprocess.run([sys.executable, "-m", __spec__.name, path, str(count)], check=True)
