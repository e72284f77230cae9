"""Holograms as a textbook simulates them: thin objects on the camera's own, periodic grid.

Nothing here is shared with the product or its simulator.
"""

import io

import numpy as np
import scipy.fft
from PIL import Image
from scipy import ndimage

from napari_holotomo.core.optics import Optics
from tests.inline.cases import log_uniform

FORMS = ("disc", "ellipse", "rod", "gaussian", "dome", "soft disc", "clump")


def profile(form, y, x, rng):
    """From 0 to 1, at these offsets in radii."""
    turn, narrow = rng.uniform(0, np.pi), rng.uniform(0.4, 0.8)
    u, v = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    r = np.hypot(u, v)
    if form == "clump":
        parts = [np.hypot(u - a, v - b) < 0.5 for a, b in rng.uniform(-0.5, 0.5, (4, 2))]
        return ndimage.gaussian_filter(np.any(parts, axis=0).astype(float), 0.8)
    return {
        "disc": r < 1,
        "ellipse": np.hypot(u, v / narrow) < 1,
        "rod": np.hypot(np.maximum(np.abs(u) - 0.7, 0), v) < 0.3,
        "gaussian": np.exp(-2 * (u**2 + (v / (narrow + 0.2)) ** 2)),
        "dome": np.sqrt(np.maximum(1 - r**2, 0)),
        "soft disc": (1 - np.tanh((r - 1) / 0.1)) / 2,
    }[form]


def plain(seed):
    """A frame, its optics, and the distance in µm of its one to three objects."""
    rng = np.random.default_rng(seed)
    form, is_clear = FORMS[seed % len(FORMS)], seed % 2
    while True:
        optics = Optics(rng.choice([405, 532, 633]), log_uniform(rng, 0.2, 5), 1.335)
        pixel, wavelength = optics.pixel_size_um, optics.wavelength_nm / 1335
        side = int(rng.choice([256, 256, 256, 512, 512, 1024], p=[0.2] * 3 + [0.17] * 2 + [0.06]))
        radius, z_um = log_uniform(rng, 4, 25), log_uniform(rng, 5, 30_000)
        defocus = z_um * wavelength / pixel**2
        if z_um > 2 * radius * pixel and 20 < defocus < side**2 / 40:
            break
    y, x = np.indices((side, side), np.float32)
    light = np.ones((side, side), np.complex64)
    for number in range(rng.choice([1, 1, 3])):
        at = side * (rng.uniform(0.2, 0.8, 2) if number else rng.uniform(0.45, 0.55, 2))
        thick = profile(form, (y - at[0]) / radius, (x - at[1]) / radius, rng)
        light *= (
            np.exp(1j * rng.uniform(0.5, 2.5) * thick)
            if is_clear
            else 1 - rng.uniform(0.4, 1) * thick
        )
    squares = scipy.fft.fftfreq(side, pixel) ** 2
    along = np.emath.sqrt(wavelength**-2 - squares[:, None] - squares)
    image = np.abs(scipy.fft.ifft2(scipy.fft.fft2(light) * np.exp(2j * np.pi * z_um * along))) ** 2
    image += rng.normal(0, min(log_uniform(rng, 0.005, 0.04), np.ptp(image) / 10), image.shape)
    frame = np.clip(np.round(image * min(128, 255 / image.max())), 0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        stream = io.BytesIO()
        Image.fromarray(frame).save(stream, "JPEG", quality=int(rng.integers(60, 95)))
        frame = np.asarray(Image.open(stream))
    return frame, optics, z_um
