"""Focusing and sections of in-line holograms, beside one FFT: python -m tests.benchmarks.sections

The holograms of one organism are simulated. The plankton field is real, and holds 220 organisms.
"""

import tempfile
import tracemalloc
from functools import partial

import numpy as np
import scipy.fft

from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.recognition.matching import rank
from napari_holotomo.inline.recognition.specimen import specimen_of
from napari_holotomo.inline.sections import InlineVolume
from napari_holotomo.io.references import Library
from napari_holotomo.simulate import species
from napari_holotomo.simulate.inline import Body, Camera, light_at_camera, record
from napari_holotomo.workflows.inline.sections_saving import saved_depths
from tests.benchmarks.recognition import simulated
from tests.benchmarks.speed_table import fastest_s, report
from tests.conftest import REAL_DATA

COUNT = 20
OPTICS, PLANKTON = Optics(532, 1.4, 1.335), Optics(633, 3.6, 1.33)


def one_fft(frame):
    return "one FFT", fastest_s(partial(scipy.fft.ifft2, frame.astype(np.complex64)), 9)


def one_organism(side):
    light = np.ones((side, side), np.float32)
    body = Body("textured", 256, 256, 2000, 25, 1.0, 0.8)
    light[64:576, 64:576] = light_at_camera([body], OPTICS, (512, 512))
    frame, size = record(light, Camera()), f"{side} × {side} px"
    volume, floor = InlineVolume(frame, OPTICS), one_fft(frame)
    seconds = fastest_s(lambda: InlineVolume(frame, OPTICS).field(0), 1)
    report("Focusing an organism, twin image removed", size, seconds, floor=floor)

    def scroll():
        for z_um in saved_depths(volume, count=COUNT):
            volume.field(z_um)

    report("A section near the focus", size, fastest_s(scroll, 2) / COUNT, floor=floor)
    tracemalloc.start()
    scroll()
    held, peak = (used / (8 * frame.size) for used in tracemalloc.get_traced_memory())
    tracemalloc.stop()
    print(f"Scrolling holds {held:.1f} sections' worth of memory, and peaks at {peak:.1f}.")


def recognition(folder):
    """From a focused hologram and the library's files, which are read and calibrated anew."""
    hologram = species.species_hologram("diatom", 100)
    volume = InlineVolume(hologram, species.OPTICS)
    known = [simulated(name, 0) for name in species.SPECIES]

    def recognise():
        return rank([specimen_of(volume, volume.objects[0])], Library(folder).references())

    for number, specimen in enumerate(known * 10, start=1):
        Library(folder).add(str(number), [specimen])
        if number in (len(known), 10 * len(known)):
            size, seconds = f"{number} known ones", fastest_s(recognise, 2)
            report("Recognising an organism", size, seconds, floor=one_fft(hologram))


def main():
    for side in (648, 2048):
        one_organism(side)
    if (path := REAL_DATA / "inline/plankton_field.npy").exists():
        frame = np.load(path)
        seconds = fastest_s(partial(InlineVolume, frame, PLANKTON), 2)
        report("Focusing a real plankton field", "1280 × 1024 px", seconds, floor=one_fft(frame))
    with tempfile.TemporaryDirectory() as folder:
        recognition(folder)


if __name__ == "__main__":
    main()
