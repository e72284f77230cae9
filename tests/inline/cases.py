"""Simulated holograms over the whole range of microscopes, objects and cameras."""

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate.inline import SHAPES, Body, Camera, light_at_camera, record

MATTER = ("absorbing", "transparent", "both")


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def matter(rng, kind):
    """Phase and absorption."""
    if kind == "absorbing":
        return 0.0, log_uniform(rng, 0.4, 6)
    return log_uniform(rng, 0.4, 4), 0.0 if kind == "transparent" else log_uniform(rng, 0.2, 1.5)


def camera(rng, contrast):
    """Noise of up to 4%, but at most a fifth of the strongest fringe. Half are saved as JPEG."""
    return Camera(
        noise=min(log_uniform(rng, 0.005, 0.04), contrast / 5),
        blur_px=rng.choice([0, 0.5, 1.0]),
        uneven=rng.uniform(0, 0.25),
        mottle=min(rng.choice([0, 0.005, 0.015]), contrast / 10),
        specks=rng.choice([0, 0, 5]),
        jpeg_quality=int(rng.integers(60, 95)) if rng.random() < 0.5 else None,
    )


def single(seed):
    """A frame, its optics and its one body.

    The body lies at least its diameter away, and the frame holds at least three of its rings.
    """
    rng = np.random.default_rng(seed)
    shape, kind = SHAPES[seed % len(SHAPES)], MATTER[seed % len(MATTER)]
    while True:
        optics = Optics(rng.choice([405, 532, 633]), log_uniform(rng, 0.2, 5), 1.335)
        pixel, wavelength = optics.pixel_size_um, optics.wavelength_nm / 1335
        side = int(rng.choice([64, 128, 192, 256, 256, 384]))
        radius = log_uniform(rng, 2, 6 if shape == "fibre" else side / 7)
        defocus = log_uniform(rng, 20, 4000)
        z_um = defocus * pixel**2 / wavelength
        roomy = radius + np.sqrt(6 * defocus) < side / 2
        if roomy and z_um > 2 * radius * pixel and (shape not in ("bars", "rod") or radius > 5):
            break
    y, x = side * rng.uniform(0.42, 0.58, 2)
    body = Body(shape, y, x, z_um, radius * pixel, *matter(rng, kind), seed)
    light = light_at_camera([body], optics, (side, side))
    contrast = np.abs(light - 1).max()
    if contrast < 0.08:  # too faint for eight bits
        return single(seed + 21_000_000)
    return record(light, camera(rng, contrast), seed), optics, body


def field(seed, shape=(512, 640), count=10):
    """A frame, its optics and its bodies, whose depths differ by up to a factor of three."""
    rng = np.random.default_rng(seed)
    optics = Optics(532, log_uniform(rng, 0.5, 5), 1.335)
    pixel, nearest = optics.pixel_size_um, log_uniform(rng, 50, 600)
    bodies = []
    while len(bodies) < count:
        y, x = rng.uniform(30, np.subtract(shape, 30))
        if all(np.hypot(y - b.y_px, x - b.x_px) > 60 for b in bodies):
            z_um = nearest * rng.uniform(1, 3) * pixel**2 * 1335 / 532
            form, radius = rng.choice(SHAPES[:5]), log_uniform(rng, 5, 18) * pixel
            bodies.append(
                Body(form, y, x, z_um, radius, *matter(rng, rng.choice(MATTER)), len(bodies))
            )
    return record(light_at_camera(bodies, optics, shape), camera(rng, 0.3), seed), optics, bodies
