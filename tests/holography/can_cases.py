"""Scores of a CAN's own output, for the tests and for the figures in the docs.

Each row is the CAN's SSIM and mass ratio, whether it passed the check, and the classical SSIM.
"""

from functools import cache

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
from scipy import ndimage
from skimage.transform import resize

import napari_holotomo as ht
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.simulate import fields, phantoms
from tests.holography.real_cases import hl60_view
from tests.holography.recorder import OPTICS, compare, defocused, record

SHAPE = (288, 288)


def scores(holograms, truths, reference=None, model=None):
    reconstructor = PhaseReconstructor(holograms, OPTICS, reference)
    own = reconstructor.with_method("can", model).network_maps(list(range(len(truths))))
    rows = zip(own.phase, own.agrees, reconstructor.reconstruct().phase, truths, strict=True)
    return [(*compare(can, t), agrees, compare(plain, t)[0]) for can, agrees, plain, t in rows]


def hl60(data, cases, model=None):
    """Series of six real views, each up to 2 µm off the series' focus."""
    rng, rows = np.random.default_rng(1), []
    for case in range(cases):
        shape, turn = rng.integers(201, 385, 2) | 1, rng.uniform(0, 2 * np.pi)
        carrier = rng.uniform(0.15, 0.42) * np.array([np.sin(turn), np.cos(turn)])
        truths, views = zip(
            *(hl60_view(data, i, shape) for i in rng.integers(140, size=6)), strict=True
        )
        depths, curve = rng.uniform(-20, 20) + rng.uniform(-2, 2, 6), rng.uniform(-6, 6)
        holograms = [
            record(v, carrier, z, curve, 3, i)
            for i, (v, z) in enumerate(zip(views, depths, strict=True))
        ]
        reference = record(np.ones(shape), carrier, 0, curve, 3, 99) if case % 2 else None
        rows += scores(holograms, truths, reference, model)
    return np.array(rows)


def red_cells(data, model=None):
    """Each real cell's summed phase over the instrument's, and whether it passed the check."""
    with h5py.File(data / "rtdc/red_cells_holograms.rtdc") as file:
        names = ("qpi_oah", "qpi_oah_bg", "qpi_pha", "mask")
        holograms, references, theirs, masks = (file["events"][name][:] for name in names)
    optics = ht.Optics(520, 0.15064, 1.337)
    own = PhaseReconstructor(holograms, optics, references, method="can", model=model)
    own = own.network_maps(list(range(10)))
    ours = np.array([resize(p, theirs.shape[1:], order=3, mode="edge") for p in own.phase])
    return (ours * (masks > 0)).sum((1, 2)) / (theirs * (masks > 0)).sum((1, 2)), own.agrees


def real_cells(data, model=None):
    """For each real file of holograms, the cells that keep the CAN's result, and all its cells."""
    counts = {}
    paths = [path for path in (data / "off_axis").iterdir() if "paramecium" not in path.name]
    for path in [*sorted(paths), data / "rtdc/red_cells_holograms.rtdc"]:
        with ht.open_recording(path) as recording:
            maps = ht.PhaseSource(recording, method="can", model=model).reconstruct()
        tables = (ht.measure_cells(maps, frame).table for frame in range(len(maps)))
        methods = np.concatenate([table["method"] for table in tables])
        counts[path.name] = int(np.sum(methods == "can")), len(methods)
    return counts


def error_ratios(speckle=0.0, grain_px=1.5, noise=2, cases=6, model=None):
    """The CAN's RMS error over the classical one: in a box around the cell, and in the frame.

    This is the result that users get, with any fallback.
    """
    squares = np.zeros((2, 2))
    for seed in range(cases):
        rng, field = np.random.default_rng(seed), _varied_field(seed)
        truth = np.unwrap(np.angle(field), axis=1)
        grains = ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 2)) @ [1, 1j], grain_px)
        field = defocused(field, rng.uniform(-10, 10)) * (1 + speckle * grains / grains.std())
        classical = PhaseReconstructor(record(field, curve=2, noise=noise, seed=seed), OPTICS)
        box = tuple(slice(v.min() - 8, v.max() + 9) for v in np.nonzero(truth > 0.05 * truth.max()))
        for row, method in zip(
            squares, (classical.with_method("can", model), classical), strict=True
        ):
            phase = resize(method.reconstruct().phase[0], SHAPE, order=3, mode="edge", clip=False)
            row += np.mean((phase - truth)[box] ** 2), np.mean((phase - truth) ** 2)
    return np.sqrt(squares[0] / squares[1])


@cache
def _varied_field(seed):
    return _field((phantoms.cell, phantoms.dead_cell, phantoms.distorted_cell)[seed % 3](seed))


def hl60_tomogram_errors(data, model=None):
    """The readouts from the CAN's own phase over those from the classical phase, less one."""
    views = (hl60_view(data, i, (201, 201))[1] for i in range(140))
    holograms = [record(view, (0.24, -0.29), 9, 2, 3, i) for i, view in enumerate(views)]
    reconstructor = PhaseReconstructor(holograms, OPTICS)
    own = reconstructor.with_method("can", model).network_maps(list(range(140)))
    classical = reconstructor.reconstruct()
    angles = np.loadtxt(data / "rotating/hl60_angles.txt")
    can, plain = (
        ht.measure(ht.reconstruct_tomogram(maps, angles))
        for maps in (ht.PhaseMaps(own.phase, classical.optics, classical.amplitude), classical)
    )
    names = ("mean_ri", "equivalent_radius_um", "dry_mass_pg", "ri_sd", "sphericity")
    return {name: getattr(can, name) / getattr(plain, name) - 1 for name in names}, own.agrees


def simulated(kind, cases, model=None):
    """Diffracting phantoms, from another simulator than the one that the CAN was trained on."""
    rows = []
    for seed in range(cases):
        rng = np.random.default_rng(seed)
        phantom = phantoms.cell(seed).moved((0, 8 * np.sin(seed), -9))
        field = _field(phantom)
        truth = np.unwrap(np.angle(field), axis=1)
        field = defocused(field, rng.uniform(-15, 15))
        if kind == "neighbour":
            field *= defocused(_field(phantoms.cell(seed + 50, 4.5).moved((0, 0, 8))), 40)
        # As a series, so that only the first cell's focus is given to the network.
        series = [record(field, curve=2, noise=3, seed=10 * seed + i) for i in range(6)]
        rows += scores(series, [truth] * 6, model=model)[1:2]
    return np.array(rows)


def _field(phantom):
    """Through an objective of NA 0.55."""
    field = fields.diffracted_fields(phantom, OPTICS, SHAPE, slice_um=1.0)[0]
    frequency = np.hypot(*np.meshgrid(*(np.fft.fftfreq(n) for n in SHAPE), indexing="ij"))
    return np.fft.ifft2(np.fft.fft2(field) * (frequency < 0.55 * 0.139 / 0.647))
