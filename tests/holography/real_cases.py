"""Scores on real data, for the tests and for the figures in the docs."""

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
from skimage.transform import resize

import napari_holotomo as ht
from tests.holography.recorder import OPTICS, compare, record


def red_cell_scores(data, as_series):
    """Each cell's summed phase over the instrument's, and the correlation near the cell."""
    with h5py.File(data / "rtdc/red_cells_holograms.rtdc") as file:
        names = ("qpi_oah", "qpi_oah_bg", "qpi_pha", "mask")
        holograms, references, theirs, masks = (file["events"][name][:] for name in names)
    optics = ht.Optics(520, 0.15064, 1.337)
    if as_series:
        phases = ht.reconstruct_phase(holograms, optics, references).phase
    else:
        pairs = zip(holograms, references, strict=True)
        phases = [ht.reconstruct_phase(h, optics, r).phase[0] for h, r in pairs]
    scores = []
    for phase, other, mask in zip(phases, theirs, masks > 0, strict=True):
        phase = resize(phase, other.shape, order=3, mode="edge")
        box = tuple(slice(max(0, v.min() - 8), v.max() + 9) for v in np.nonzero(mask))
        correlation = np.corrcoef(phase[box].ravel(), other[box].ravel())[0, 1]
        scores.append((phase[mask].sum() / other[mask].sum(), correlation))
    return np.array(scores)


def hl60_view(data, view, shape):
    """The phase and the field of one real view, in the middle of an empty frame."""
    with h5py.File(data / "rotating/hl60_series.h5") as file:
        phase, amplitude = (file[f"qpi_{view}/{name}/raw"][:] for name in ("phase", "amplitude"))
    margins = [((n - 140) // 2, (n - 139) // 2) for n in shape]
    phase = np.pad(phase.astype(float), margins)
    return phase, np.pad(amplitude, margins, constant_values=1) * np.exp(1j * phase)


def hl60_scores(data, cases, noise=3, sizes=(201, 401), carriers=(0.15, 0.42)):
    """SSIM and mass ratio of real fields in simulated holograms, with a reference and without."""
    rng, scores = np.random.default_rng(0), []
    for case in range(cases):
        shape = rng.integers(*sizes, 2) | 1
        truth, field = hl60_view(data, rng.integers(140), shape)
        turn = np.pi / 2 * (case // 4) if case % 4 == 0 else rng.uniform(0, 2 * np.pi)
        carrier = rng.uniform(*carriers) * np.array([np.sin(turn), np.cos(turn)])
        defocus_um, curve = np.clip(rng.uniform(-25, 25), -20, 20), rng.uniform(-6, 6)
        hologram = record(field, carrier, defocus_um, curve, noise, seed=case)
        empty = record(np.full(shape, np.exp(1j * case)), carrier, 0, curve, noise, 1000 + case)
        for reference in (empty, None):
            scores.append(
                compare(ht.reconstruct_phase(hologram, OPTICS, reference).phase[0], truth)
            )
    return np.array(scores)
