"""A hologram recorder for tests, which shares no code with the product."""

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity
from skimage.transform import resize

import napari_holotomo as ht

OPTICS = ht.Optics(wavelength_nm=647, pixel_size_um=0.139, medium_index=1.335)


def sphere_phase(shape, centre=None, radius=40, peak=3.0):
    y, x = np.indices(shape)
    cy, cx = centre or ((shape[0] - 1) / 2, (shape[1] - 1) / 2)
    dome = np.sqrt(np.clip(1 - ((y - cy) ** 2 + (x - cx) ** 2) / radius**2, 0, None))
    return ndimage.gaussian_filter(peak * dome, 2)


def defocused(field, distance_um, optics=OPTICS):
    padded = np.pad(field, 128, constant_values=1)
    fy, fx = (np.fft.fftfreq(n, optics.pixel_size_um) for n in padded.shape)
    f0 = optics.medium_index / (optics.wavelength_nm * 1e-3)
    fz = np.sqrt((f0**2 - fy[:, None] ** 2 - fx**2).clip(0))
    moved = np.fft.ifft2(np.fft.fft2(padded) * np.exp(2j * np.pi * (fz - f0) * distance_um))
    return moved[128:-128, 128:-128]


def record(field, carrier=(0.21, 0.27), defocus_um=0, curve=0, noise=2.0, seed=0, optics=OPTICS):
    """An 8-bit hologram. `curve` is the background's phase at the middle of the edges."""
    rng = np.random.default_rng(seed)
    if defocus_um:
        field = defocused(field, defocus_um, optics)
    y, x = np.indices(field.shape)
    v, u = 2 * y / field.shape[0] - 1, 2 * x / field.shape[1] - 1
    background = curve * (u**2 + 0.7 * v**2 + 0.3 * u * v)
    beam = np.exp(1j * (2 * np.pi * (carrier[0] * y + carrier[1] * x) + background))
    intensity = 45 * np.abs(field * beam + 1) ** 2 * (1 - 0.1 * (u**2 + v**2)) + 8
    return np.clip(np.round(intensity + rng.normal(0, noise, y.shape)), 0, 255).astype(np.uint8)


def compare(phase, truth):
    """SSIM and the ratio of the summed phase, in a box around the cell."""
    phase = resize(phase, truth.shape, order=3, mode="edge", clip=False)
    rows, columns = np.nonzero(truth > 0.05 * truth.max())
    box = tuple(slice(max(0, v.min() - 8), v.max() + 9) for v in (rows, columns))
    ssim = structural_similarity(phase[box], truth[box], data_range=np.ptp(truth[box]))
    return ssim, phase[box].sum() / truth[box].sum()
