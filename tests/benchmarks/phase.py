"""Holograms to phase, beside qpretrieve + nrefocus + scikit-image at their fastest.

Run with `python -m tests.benchmarks.phase`. The holograms are simulated.
"""

import nrefocus
import numpy as np
import qpretrieve
import scipy.fft
from skimage.restoration import unwrap_phase

import napari_holotomo as ht
from tests.benchmarks.speed_table import fastest_s, report
from tests.holography import fields as crowds
from tests.holography.recorder import OPTICS, compare, defocused, record, sphere_phase

FRAMES, SHAPE, DEFOCUS_UM = 140, (384, 384), 10
PEERS = "qpretrieve + nrefocus"


def peers(holograms, optics=OPTICS):
    """No padding, the sideband cropped, one batch, and one focus search for the series."""
    hologram = qpretrieve.OffAxisHologram(holograms, padding=0)
    fields = hologram.run_pipeline(scale_to_filter=True)
    pixel_m = optics.pixel_size_um * 1e-6 * holograms.shape[2] / fields.shape[2]
    setup = (optics.wavelength_nm * 1e-9, pixel_m, optics.medium_index)
    first = nrefocus.RefocusNumpy(fields[0], *setup, padding=False)
    focus = first.autofocus(interval=(-25e-6, 25e-6))
    focused = (nrefocus.RefocusNumpy(f, *setup, padding=False).propagate(focus) for f in fields)
    return np.array([unwrap_phase(np.angle(field)) for field in focused])


def rolling_cell(frame):
    turn = 2 * np.pi * frame / FRAMES
    nucleus = sphere_phase(SHAPE, (185, 192 + 20 * np.cos(turn)), radius=18, peak=0.8)
    return sphere_phase(SHAPE, radius=55) + nucleus


def series():
    fields = [defocused(np.exp(1j * rolling_cell(frame)), DEFOCUS_UM) for frame in range(FRAMES)]
    clean, noisy = (
        np.array([record(f, (0.3, 0.3), 0, 2, noise, seed) for seed, f in enumerate(fields)])
        for noise in (2, 8)
    )
    peers_s = fastest_s(lambda: peers(clean), repeats=2)  # they do not denoise
    for work, holograms in (("Phase", clean), ("Phase, denoised", noisy)):
        maps = ht.reconstruct_phase(holograms, OPTICS)
        assert maps.settings["denoised_frames"] == (FRAMES if holograms is noisy else 0)
        print(f"{work}: SSIM {compare(maps.phase[0], rolling_cell(0))[0]:.3f}")
        seconds = fastest_s(lambda h=holograms: ht.reconstruct_phase(h, OPTICS), repeats=5)
        report(work, f"{FRAMES} holograms of 384 px", seconds, peer=(PEERS, peers_s))
    many, frame = np.tile(clean, (10, 1, 1)), clean[0].astype(np.float32)
    seconds = fastest_s(lambda: ht.reconstruct_phase(many, OPTICS), repeats=2)
    ffts_s = len(many) * fastest_s(lambda: scipy.fft.rfft2(frame), repeats=50)
    report("Phase", f"{len(many):,} holograms", seconds, floor=("one FFT a frame", ffts_s))


def crowd(size_px):
    hologram = crowds.simulate(1, "red", 0.21, 2.5, 5, 40, size_px).hologram
    maps = ht.reconstruct_phase(hologram, crowds.OPTICS)
    size = f"{size_px} px, {len(ht.measure_cells(maps))} cells"
    seconds = fastest_s(lambda: ht.reconstruct_phase(hologram, crowds.OPTICS), repeats=2)
    peers_s = fastest_s(lambda: peers(hologram[None], crowds.OPTICS), repeats=1)
    report("Phase of a crowded frame", size, seconds, peer=(PEERS, peers_s))
    outlines_s = fastest_s(lambda: ht.measure_cells(maps), repeats=2)
    report("Outlines and masses", size, outlines_s, floor=("the frame's phase", seconds))


if __name__ == "__main__":
    series()
    crowd(640)
    crowd(2048)
