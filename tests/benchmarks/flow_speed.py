"""Speed of the flow route, on simulated data: python -m tests.benchmarks.flow_speed"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from scipy import fft

import napari_holotomo as ht
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_fields
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo
from tests.benchmarks.flow_cases import cell, video
from tests.benchmarks.speed_table import fastest_s, report

SIZE, FRAMES, OPTICS = 5120, 60, ht.Optics(532, 0.1125, 1.335)


def fft_s(frame):
    frame = frame.astype(np.float32)
    return fastest_s(lambda: fft.rfft2(frame), 5)


def one_cell():
    angles = np.linspace(0, 2.4 * np.pi, 234)
    coarse = ht.Optics(532, OPTICS.pixel_size_um * 384 / 144, 1.335)
    fields = diffracted_fields(phantoms.cell(0, 8), coarse, (144, 144), angles, 0.6)
    holograms, _ = Recorder(defocus_um=5).record(fields, OPTICS, (384, 384))

    def work():
        return ht.measure(ht.reconstruct_tomogram(ht.reconstruct_phase(holograms, OPTICS)))

    floor = "one FFT a frame", len(holograms) * fft_s(holograms[0])
    report("holograms to readouts", "234 frames, 384 px", fastest_s(work), floor=floor)


def write_large(folder):
    """Four cells in view, each crossing in `FRAMES` frames, so that the frames can be looped."""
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
    for index in range(FRAMES):
        tifffile.imwrite(folder / f"{index}.tif", video[index])


def looped(folder, count):
    (longer := folder / f"{count}_frames").mkdir()
    for index in range(count):
        os.link(folder / f"{index % FRAMES}.tif", longer / f"{index}.tif")
    return longer


def run_large(frames, results):
    """From opening the folder to the last tomogram on disk."""
    start, cpu_start = time.perf_counter(), time.process_time()
    with ht.open_recording(frames) as recording:
        run = ht.analyse_recording(recording, results, OPTICS)
        seconds, cpu_s = time.perf_counter() - start, time.process_time() - cpu_start
        count, floor_s = len(recording), fft_s(recording.frames[0])
    size = f"{count} frames, {SIZE} px, {len(run.rows)} cells"
    report("flow video to tomograms", size, seconds, floor=("one FFT a frame", count * floor_s))
    print(f"{run.statuses['ok']} tomograms; {cpu_s / seconds:.1f} cores were busy")


def following(folder):
    """The longest time from a cell's last frame to its tomogram, at 30 frames a second."""
    cells = [cell(12 * (-1) ** k, -50 - 90 * k) for k in range(5)]
    simulation = video(cells, 320)
    frames, optics, written, delays = np.asarray(simulation), simulation.optics, [], []
    track = next(FlowVideo(frames, optics).cells())
    alone_s = fastest_s(lambda: analyse_cell(track, optics), 2)

    def camera():
        start = time.perf_counter()
        for index, frame in enumerate(frames):
            time.sleep(max(0, start + index / 30 - time.perf_counter()))
            tifffile.imwrite(folder / f"frame_{index}.tif", frame)
            written.append(time.perf_counter())

    def on_cell(row, path):
        delays.append(time.perf_counter() - written[row["last_frame"]])

    folder.mkdir()
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(camera)
        with ht.open_acquisition(folder, until_idle_s=1) as acquisition:
            ht.analyse_recording(acquisition, folder / "cells", optics, on_cell=on_cell)
        writing.result()
    size = f"{len(delays)} cells, 30 frames a second"
    report("longest delay when following", size, max(delays), floor=("one cell alone", alone_s))


if __name__ == "__main__":
    one_cell()
    with tempfile.TemporaryDirectory() as name:
        following((folder := Path(name)) / "growing")
        write_large(folder)
        for count in (FRAMES, 10 * FRAMES):
            run_large(looped(folder, count), folder / f"{count}_results")
