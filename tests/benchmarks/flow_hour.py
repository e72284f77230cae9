"""Memory while an hour of simulated frames is followed: python -m tests.benchmarks.flow_hour

108,000 frames of 250 × 130 px come as numbered stacks, each as soon as we wait for it. One cell
passes in each minute, and is measured in 2D.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tifffile

import napari_holotomo as ht
from tests.benchmarks.flow_cases import cell, video

FRAMES_A_MINUTE = 30 * 60


def main(folder, minutes):
    simulation = video([cell(0, -32, 1.5, 4)], 90, (26, 50), 0.2)
    frames = np.asarray(simulation)
    with tifffile.TiffWriter(minute := folder / "minute.tif") as writer:
        for index in range(FRAMES_A_MINUTE):
            writer.write(frames[index if index < 60 else 60 + index % 30], metadata=None)
    (growing := folder / "frames").mkdir()
    process, memory_mb = psutil.Process(), []

    def add_minute():
        os.link(minute, growing / f"hour_MMStack_Pos0_{len(memory_mb)}.tif")
        memory_mb.append(process.memory_info().rss / 1e6)

    def feed(done, total):
        if done >= len(memory_mb) * FRAMES_A_MINUTE - 1:
            add_minute() if len(memory_mb) < minutes else acquisition.stop()

    add_minute()
    start = time.process_time()
    with ht.open_acquisition(growing) as acquisition:
        run = ht.analyse_recording(
            acquisition, folder / "cells", simulation.optics, tomograms=False, progress=feed
        )
    each_ms = 1e3 * (time.process_time() - start) / len(acquisition)
    print(
        f"{len(acquisition):,} frames, {run.statuses['ok']} of {minutes} cells measured, ", end=""
    )
    print(f"{each_ms:.1f} ms of processor time a frame")
    for at in sorted({min(5, minutes - 1), minutes // 2, minutes - 1}):
        print(f"memory after {at} minutes: {memory_mb[at]:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 60)
