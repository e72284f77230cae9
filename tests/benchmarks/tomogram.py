"""Tomograms beside scikit-image's iradon and ODTbrain, and their accuracy.

Run with `python -m tests.benchmarks.tomogram`. `--no-odtbrain` saves a minute, and `--accuracy`
prints the errors on phantoms instead of the times.
"""

import argparse
import resource
import sys
import time

import numpy as np
from skimage.transform import iradon

import napari_holotomo as ht
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps, projected_phase
from napari_holotomo.simulate.samples import rolling_cell
from napari_holotomo.tomography.reconstruct import ALGORITHMS
from tests.conftest import REAL_DATA
from tests.tomography.exact import exact_sphere_maps
from tests.tomography.real import fdtd, hl60, relative_error


def fastest(run, repeats=7):
    """The least time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def by_iradon(maps, angles):
    rows = maps.phase.transpose(1, 2, 0)
    return np.stack([iradon(row, np.degrees(angles)) for row in rows], axis=1)


def by_odtbrain(maps, angles):
    import odtbrain

    optics = maps.optics
    scale = (optics.wavelength_nm * 1e-3 / optics.pixel_size_um, optics.medium_index)
    rytov = np.log(maps.amplitude) + 1j * maps.phase
    return odtbrain.odt_to_ri(odtbrain.backpropagate_3d(rytov, angles, *scale), *scale).real


def speed(with_odtbrain):
    maps, angles = hl60(REAL_DATA)
    whole, cell = fastest(lambda: ht.measure(ht.reconstruct_tomogram(maps)), repeats=3)
    ours, tomogram = fastest(lambda: ht.reconstruct_tomogram(maps, angles, "rytov"), repeats=3)
    straight, _ = fastest(lambda: ht.reconstruct_tomogram(maps, angles, "fbp"), repeats=3)
    readouts, _ = fastest(lambda: ht.measure(tomogram), repeats=3)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / 1e6 if sys.platform == "darwin" else peak / 1e3
    print(f"HL60, 140 views of 140 px: {cell.dry_mass_pg:.1f} pg, mean RI {cell.mean_ri:.4f}")
    print(f"  maps to readouts, with poses and refraction {whole:.2f} s")
    print(f"  Rytov {ours:.2f} s, FBP {straight:.2f} s, readouts {readouts:.2f} s")
    print(f"  peak memory of the process so far {peak_mb:.0f} MB")
    theirs, _ = fastest(lambda: by_iradon(maps, angles), repeats=2)
    print(f"  iradon {theirs:.2f} s: Rytov is {theirs / ours:.1f} times as fast")
    if with_odtbrain:
        theirs, ri = fastest(lambda: by_odtbrain(maps, angles), repeats=1)
        print(f"  ODTbrain {theirs:.1f} s: Rytov is {theirs / ours:.0f} times as fast")
        same, mirrored = (np.corrcoef(r.ravel(), tomogram.ri.ravel())[0, 1] for r in (ri, ri[::-1]))
        print(f"  correlation with ODTbrain {same:.4f}; with its mirror in z {mirrored:.4f}")

    angles = np.linspace(0, 2 * np.pi, 234, endpoint=False)
    maps = diffracted_maps(phantoms.cell(0, 7.0), ht.Optics(532, 0.2, 1.335), (130, 130), angles)
    both, _ = fastest(lambda: ht.measure(ht.reconstruct_tomogram(maps, angles)), repeats=2)
    print(f"A simulated cell, 234 views of 130 px: volume and readouts {both:.2f} s")


def accuracy():
    optics, angles = ht.Optics(532, 0.2, 1.335), np.linspace(0, 2 * np.pi, 61, endpoint=False)

    def row(name, phantom, maps=None, angles=angles, noise_rad=0.0):
        if maps is None:
            phase = projected_phase(phantom, optics, (80, 80), angles)
            noise = np.random.default_rng(0).normal(0, noise_rad, phase.shape)
            maps = ht.PhaseMaps(phase + noise, optics)
        truth, columns = phantom.truth(1.335), [name]
        for algorithm in ALGORITHMS:
            cell = ht.measure(ht.reconstruct_tomogram(maps, angles, algorithm))
            columns.append(
                f"{cell.dry_mass_pg / truth.dry_mass_pg - 1:+.1%}, "
                f"{cell.volume_fl / truth.volume_fl - 1:+.1%}, "
                f"{cell.sphericity - truth.sphericity:+.3f}"
            )
        print("| " + " | ".join(columns) + " |")

    print("Errors in dry mass, volume and sphericity: | input | multislice | Rytov | FBP |")
    prolate = phantoms.spheroid(6, 3, seed=3)
    row("Projections: sphere, radius 10 px", phantoms.sphere(2))
    row("Projections: prolate 2:1 spheroid", prolate)
    row("Projections: prolate, 0.2 rad of noise", prolate, noise_rad=0.2)
    for views in (12, 6):
        half_turn = np.arange(views) * np.pi / views
        row(f"Projections: prolate, {views} views in a half turn", prolate, angles=half_turn)
    row("Projections: distorted cell", phantoms.distorted_cell(0, 4))
    for contrast in (0.01, 0.03, 0.06):
        maps = exact_sphere_maps(5, contrast, optics, 80, len(angles))
        row(f"Exact field: sphere, contrast {contrast}", phantoms.sphere(5, contrast), maps)
    row("Multi-slice field: prolate", prolate, diffracted_maps(prolate, optics, (80, 80), angles))
    hollow = phantoms.dead_cell()
    row("Multi-slice field: hollow cell", hollow, diffracted_maps(hollow, optics, (80, 80), angles))
    sample = rolling_cell()
    maps = ht.reconstruct_phase(sample.holograms, sample.optics, sample.reference)
    row("Holograms: the built-in sample", phantoms.cell(0, 6.5, 5), maps, sample.angles)

    maps, angles, phantom = fdtd(REAL_DATA)
    mass_pg = float((phantom - 1.333).sum()) * maps.optics.pixel_size_um**3 / 0.2
    for algorithm in ALGORITHMS:
        tomogram = ht.reconstruct_tomogram(maps, angles, algorithm)
        print(
            f"FDTD phantom, {algorithm}: error {relative_error(tomogram.ri, phantom):.3f}, "
            f"dry mass {ht.measure(tomogram).dry_mass_pg / mass_pg - 1:+.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-odtbrain", action="store_true")
    parser.add_argument("--accuracy", action="store_true")
    options = parser.parse_args()
    if options.accuracy:
        accuracy()
    else:
        speed(not options.no_odtbrain)
