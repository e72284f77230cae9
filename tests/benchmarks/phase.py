"""Holograms to phase, beside qpretrieve + nrefocus + scikit-image at their fastest.

Run with `python -m tests.benchmarks.phase`. The holograms are simulated.
"""

import time

import nrefocus
import numpy as np
import qpretrieve
from skimage.restoration import unwrap_phase

import napari_holotomo as ht
from tests.holography.recorder import OPTICS, compare, record, sphere_phase

FRAMES, SHAPE, DEFOCUS_UM = 140, (384, 384), 10


def peers(holograms):
    """No padding, the sideband cropped, one batch, and one focus search for the series."""
    hologram = qpretrieve.OffAxisHologram(holograms, padding=0)
    fields = hologram.run_pipeline(scale_to_filter=True)
    pixel_m = OPTICS.pixel_size_um * 1e-6 * SHAPE[1] / fields.shape[2]
    optics = (OPTICS.wavelength_nm * 1e-9, pixel_m, OPTICS.medium_index)
    first = nrefocus.RefocusNumpy(fields[0], *optics, padding=False)
    focus = first.autofocus(interval=(-25e-6, 25e-6))
    focused = (nrefocus.RefocusNumpy(f, *optics, padding=False).propagate(focus) for f in fields)
    return np.array([unwrap_phase(np.angle(field)) for field in focused])


def fastest_s(run, repeats=7):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def rolling_cell(frame):
    turn = 2 * np.pi * frame / FRAMES
    nucleus = sphere_phase(SHAPE, (185, 192 + 20 * np.cos(turn)), radius=18, peak=0.8)
    return sphere_phase(SHAPE, radius=55) + nucleus


def main():
    fields = [np.exp(1j * rolling_cell(frame)) for frame in range(FRAMES)]
    for name, noise in (("clean", 2), ("noisy, so denoised", 8)):
        holograms = np.array(
            [record(f, (0.3, 0.3), DEFOCUS_UM, 2, noise, seed) for seed, f in enumerate(fields)]
        )
        maps = ht.reconstruct_phase(holograms, OPTICS)
        ours = fastest_s(lambda h=holograms: ht.reconstruct_phase(h, OPTICS))
        theirs = fastest_s(lambda h=holograms: peers(h), repeats=3)
        print(
            f"{FRAMES} holograms of {SHAPE[0]} px, {name}: {1e3 * ours / FRAMES:.2f} ms a frame "
            f"(maps of {maps.phase.shape[1]} px, {maps.settings['denoised_frames']} denoised, "
            f"SSIM {compare(maps.phase[0], rolling_cell(0))[0]:.3f}); "
            f"peers {1e3 * theirs / FRAMES:.2f} ms; {theirs / ours:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
