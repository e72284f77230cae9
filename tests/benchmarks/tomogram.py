"""Tomograms beside scikit-image's iradon and ODTbrain, and their accuracy.

Run with `python -m tests.benchmarks.tomogram`. `--odtbrain` adds ODTbrain, which takes a minute,
and `--accuracy` prints the errors on phantoms instead of the times.
"""

import argparse
import resource
import sys
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.transform import iradon

import napari_holotomo as ht
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps, projected_phase
from napari_holotomo.simulate.samples import rolling_cell
from napari_holotomo.tomography.reconstruct import ALGORITHMS
from tests.benchmarks.speed_table import fastest_s, report
from tests.conftest import REAL_DATA
from tests.tomography.exact import exact_sphere_maps
from tests.tomography.real import fdtd, hl60, relative_error


def by_iradon(maps, angles):
    rows = maps.phase.transpose(1, 2, 0)
    return np.stack([iradon(row, np.degrees(angles)) for row in rows], axis=1)


def by_odtbrain(maps, angles):
    import odtbrain

    optics = maps.optics
    scale = (optics.wavelength_nm * 1e-3 / optics.pixel_size_um, optics.medium_index)
    rytov = np.log(maps.amplitude) + 1j * maps.phase
    return odtbrain.odt_to_ri(odtbrain.backpropagate_3d(rytov, angles, *scale), *scale).real


def to_readouts(maps):
    return ht.measure(ht.reconstruct_tomogram(maps))


def speed(with_odtbrain):
    optics, whole = ht.Optics(532, 0.25, 1.335), "Maps to readouts, with poses and refraction"
    for views in (40, 400):
        angles = np.linspace(0, 2 * np.pi, views, endpoint=False)
        maps = diffracted_maps(phantoms.cell(0, 5.0), optics, (56, 56), angles)
        peer = "iradon", fastest_s(partial(by_iradon, maps, angles), 2)
        report(whole, f"{views} views of 56 px", fastest_s(partial(to_readouts, maps)), peer=peer)

    maps, angles = hl60(REAL_DATA)
    size, peer = (
        "HL60, 140 views of 140 px",
        ("iradon", fastest_s(lambda: by_iradon(maps, angles), 2)),
    )
    report(whole, size, fastest_s(lambda: to_readouts(maps)), peer=peer)
    seconds = {}
    for name, algorithm in (("Rytov", "rytov"), ("Back-projection", "fbp")):
        seconds[name] = fastest_s(partial(ht.reconstruct_tomogram, maps, angles, algorithm))
        report(f"{name} at given angles", size, seconds[name], peer=peer)
    tomogram = ht.reconstruct_tomogram(maps, angles, "rytov")
    floor = "one Gaussian filter", fastest_s(lambda: ndimage.gaussian_filter(tomogram.ri, 2))
    report(
        "Readouts of a tomogram",
        "140³ voxels",
        fastest_s(lambda: ht.measure(tomogram)),
        floor=floor,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")

    if with_odtbrain:
        volumes = []
        peer = "ODTbrain", fastest_s(lambda: volumes.append(by_odtbrain(maps, angles)), 1)
        report("Rytov at given angles", size, seconds["Rytov"], peer=peer)
        ri = volumes[0]
        same, mirrored = (np.corrcoef(r.ravel(), tomogram.ri.ravel())[0, 1] for r in (ri, ri[::-1]))
        print(f"Correlation with ODTbrain {same:.4f}; with its mirror in z {mirrored:.4f}")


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
    parser.add_argument("--odtbrain", action="store_true")
    parser.add_argument("--accuracy", action="store_true")
    options = parser.parse_args()
    if options.accuracy:
        accuracy()
    else:
        speed(options.odtbrain)
