"""In-line holograms of organisms with known places.

Light is followed on a grid finer and wider than the camera's, through thick objects slice by
slice, and then summed over each pixel. None of this shares code with the reconstruction.
"""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.optics import Optics

SHAPES = ("disc", "sphere", "rod", "blob", "textured", "fibre", "bars")
_OVERSAMPLING = 2
_SLICES = 4


@dataclass(frozen=True)
class Body:
    """`phase_rad` and `absorption` (the amplitude's negative logarithm) are at its thickest."""

    shape: str
    y_px: float
    x_px: float
    z_um: float
    radius_um: float
    phase_rad: float = 0.0
    absorption: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Camera:
    """A camera's flaws.

    `blur_px` is the standard deviation of the blur from a wide lamp. `noise`, `uneven` and `mottle`
    are relative to the unscattered light.
    """

    noise: float = 0.01
    blur_px: float = 0.0
    uneven: float = 0.0
    mottle: float = 0.0
    specks: int = 0  # of dust on the sensor itself
    jpeg_quality: int | None = None


def light_at_camera(bodies: Sequence[Body], optics: Optics, shape: tuple[int, int]) -> np.ndarray:
    """The intensity on each pixel, with the unscattered light at 1."""
    wavelength_nm, pixel_um, medium = optics.require("A simulation")
    wavelength, step = wavelength_nm * 1e-3 / medium, pixel_um / _OVERSAMPLING
    size = [scipy.fft.next_fast_len(n * _OVERSAMPLING * 3 // 2, True) for n in shape]
    y, x = (((np.arange(n) + 0.5) * step - pixel_um / 2).astype("f4") for n in size)
    fy, fx = (scipy.fft.fftfreq(n, step).astype("f4") for n in size)
    sines = (fy[:, None] ** 2 + fx**2) * np.float32(wavelength**2)
    cosine = np.sqrt(np.maximum(1 - sines, 1e-6))
    rate = -2 * np.pi / wavelength * sines / (1 + cosine)
    stray = np.maximum(np.abs(fy)[:, None] / size[0], np.abs(fx) / size[1]) * wavelength / cosine

    def propagated(spectrum: np.ndarray, distance: float) -> np.ndarray:
        kept = np.clip((0.5 - stray * (distance / step)) / 0.1, 0, 1) * (sines < 1)
        turn = rate * np.float32(distance)
        return spectrum * (kept * np.cos(turn) + 1j * kept * np.sin(turn))

    total = np.zeros(size, np.complex64)
    for body in bodies:
        # Offsets wrap, as the grid does.
        dy, dx = (
            (v - np.float32(c * pixel_um) + n * step / 2) % (n * step) - n * step / 2
            for v, c, n in zip((y, x), (body.y_px, body.x_px), size, strict=True)
        )
        reach = math.inf if body.shape == "fibre" else 2.5 * body.radius_um + 3 * step
        rows, columns = np.flatnonzero(np.abs(dy) < reach), np.flatnonzero(np.abs(dx) < reach)
        thickness = _thickness(body, dy[rows, None], dx[columns], step)
        box, strength = np.ix_(rows, columns), complex(-body.absorption, body.phase_rad)
        slices = _SLICES if body.shape == "sphere" else 1
        gap, light = 2 * body.radius_um / slices, np.zeros(size, np.complex64)
        for number in range(slices):
            part = thickness
            if slices > 1:
                bounds = np.array([number, number + 1]) * 2 / slices - 1
                part = np.diff(np.clip(bounds[:, None, None], -thickness, thickness), axis=0)[0] / 2
            if number:
                light = scipy.fft.ifft2(propagated(scipy.fft.fft2(light), gap))
            light[box] = (1 + light[box]) * np.exp(strength * part) - 1
        total += propagated(scipy.fft.fft2(light), body.z_um - gap * (slices - 1) / 2)
    field = 1 + scipy.fft.ifft2(total)[: shape[0] * _OVERSAMPLING, : shape[1] * _OVERSAMPLING]
    return (
        (np.abs(field) ** 2).reshape(shape[0], _OVERSAMPLING, shape[1], _OVERSAMPLING).mean((1, 3))
    )


def record(light: np.ndarray, camera: Camera, seed: int = 0) -> np.ndarray:
    """The uint8 frame that this camera saves."""
    rng = np.random.default_rng(seed)
    light = ndimage.gaussian_filter(light, camera.blur_px)
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in light.shape), indexing="ij", sparse=True)
    centre = rng.uniform(-0.6, 0.6, 2)
    light = light * np.exp(-camera.uneven * ((y - centre[0]) ** 2 + (x - centre[1]) ** 2))
    if camera.mottle:
        mottle = ndimage.gaussian_filter(rng.normal(size=light.shape), rng.uniform(1, 5))
        light *= 1 + camera.mottle * mottle / mottle.std()
    for row, column in rng.integers(0, light.shape, (camera.specks, 2)):
        side = rng.integers(1, 4)
        light[row : row + side, column : column + side] *= rng.uniform(0.3, 0.8)
    light += camera.noise * np.sqrt(np.maximum(light, 0.1)) * rng.normal(size=light.shape)
    frame = np.clip(np.round(110 * light), 0, 255).astype(np.uint8)
    if camera.jpeg_quality is None:
        return frame
    from PIL import Image

    stream = io.BytesIO()
    Image.fromarray(frame).save(stream, "JPEG", quality=camera.jpeg_quality)
    return np.asarray(Image.open(stream))


def plankton_field(seed: int = 0) -> tuple[np.ndarray, Optics, list[Body]]:
    """The built-in sample: six organisms at several depths in front of a bare sensor."""
    optics = Optics(wavelength_nm=532, pixel_size_um=1.4, medium_index=1.335)
    bodies = [
        Body("textured", 250, 310, 1500, 30, 1.0, 0.8, seed),
        Body("rod", 100, 130, 1100, 26, 1.2, 0.2, seed + 1),
        Body("blob", 400, 120, 1900, 16, 0.3, 0.7, seed + 2),
        Body("sphere", 110, 520, 800, 8, 1.2, 0.05, seed + 3),
        Body("rod", 410, 500, 1350, 22, 0.8, 0.5, seed + 4),
        Body("sphere", 260, 560, 2300, 9, 0.5, 0.9, seed + 5),
    ]
    light = light_at_camera(bodies, optics, (512, 640))
    return record(light, Camera(noise=0.01, blur_px=0.4, uneven=0.1), seed), optics, bodies


def _thickness(body: Body, y: np.ndarray, x: np.ndarray, step_um: float) -> np.ndarray:
    """From 0 to about 1, at these offsets from its centre."""
    rng = np.random.default_rng(body.seed)
    turn = rng.uniform(0, np.pi)
    cos, sin = math.cos(turn) / body.radius_um, math.sin(turn) / body.radius_um
    u, v = x * cos + y * sin, y * cos - x * sin
    r, edge = np.hypot(u, v), body.radius_um / step_um
    if body.shape == "disc":
        return np.clip((1 - r) * edge + 0.5, 0, 1)
    if body.shape == "bars":
        across = 1 / 5 - np.abs(np.abs(np.abs(v) - 0.4) - 0.4)
        return np.clip(np.minimum(across, 1 - np.abs(u)) * edge + 0.5, 0, 1)
    if body.shape == "rod":
        width = rng.uniform(0.25, 0.45)
        r = np.hypot(np.maximum(np.abs(u) - 1 + width, 0), v) / width
    elif body.shape == "fibre":
        r = np.abs(v + rng.uniform(-0.004, 0.004) * u**2)
    elif body.shape != "sphere":
        angle = np.arctan2(v, u)
        lobes = (
            rng.normal(0, 0.2 / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in range(2, 8)
        )
        r = r / (1 + sum(lobes))
    thickness = np.sqrt(np.maximum(1 - r**2, 0))
    if body.shape == "textured":
        grain = ndimage.gaussian_filter(rng.normal(size=r.shape), max(edge / 10, 1))
        thickness = np.sqrt(thickness) * np.maximum(0.7 + 0.25 * grain / grain.std(), 0.1)
    return thickness
