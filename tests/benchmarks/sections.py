"""The cost of 100 sections of a 2048 px in-line hologram, in inverse FFTs, and their memory.

Run with `python -m tests.benchmarks.sections`. The hologram is simulated. Times are one core's.
"""

import time
import tracemalloc

import numpy as np
import scipy.fft

from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.sections import InlineVolume
from napari_holotomo.simulate.inline import Body, Camera, light_at_camera, record
from napari_holotomo.workflows.inline.sections_saving import saved_depths

SIDE, COUNT = 2048, 100
OPTICS = Optics(532, 1.4, 1.335)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    light = np.ones((SIDE, SIDE), np.float32)
    body = Body("textured", 256, 256, 2000, 25, 1.0, 0.8)
    light[700:1212, 900:1412] = light_at_camera([body], OPTICS, (512, 512))
    frame, start = record(light, Camera()), time.process_time()
    volume = InlineVolume(frame, OPTICS)
    volume.field(0)
    print(f"focus and twin image: {time.process_time() - start:.1f} s, {volume.focus_um:.0f} µm")
    spectrum = frame.astype(np.complex64)
    stacks = {
        "around the focus": saved_depths(volume, count=COUNT),
        "from 0 to 10 mm": np.linspace(0, 10_000, COUNT),
    }
    for name, depths in stacks.items():
        ours = plain = 0.0
        for z in depths:  # in turn, so that both meet the same load
            ours += seconds(lambda z=z: volume.field(z))
            plain += seconds(lambda: scipy.fft.ifft2(spectrum))
        print(f"{name}: {ours / COUNT * 1e3:.0f} ms a section, {ours / plain:.2f} inverse FFTs")
    tracemalloc.start()
    for z in stacks["around the focus"][::5]:
        volume.field(z)
    held, peak = (size / spectrum.nbytes for size in tracemalloc.get_traced_memory())
    print(f"scrolling holds {held:.1f} sections' worth of memory, and peaks at {peak:.1f}")


if __name__ == "__main__":
    main()
