"""Simulated cells in any motion, with a forward model that shares no code with the product.

A shape is a function from points (x, y, z) in µm to the depth inside its surface and its contrast.
"""

import numpy as np
from scipy import fft
from scipy.spatial.transform import Rotation

import napari_holotomo as ht

OPTICS = ht.Optics(532, 0.3, 1.335)


def ellipsoid_depth(points, radii, centre=(0, 0, 0)):
    squares = sum(((p - c) / r) ** 2 for p, r, c in zip(points, radii, centre, strict=True))
    return (1 - np.sqrt(squares)) * min(radii)


def _soft(depth_um):
    return np.clip(0.5 + depth_um / 0.25, 0, 1)


def shape(kind, seed=0):
    """One of "cell", "plain", "blebbed", "hollow", "long" and "red"."""
    rng = np.random.default_rng(seed)
    size = rng.uniform(3.8, 4.8)
    places = Rotation.random(7, random_state=seed).apply([size, 0, 0]).tolist()
    radii = (size * np.array([0.62, 0.8, 1.25] if kind == "long" else [0.92, 1, 1.08])).tolist()
    contrast, nucleus = rng.uniform(0.018, 0.03), rng.choice([-0.006, 0.012])

    def ball(points, place, radius, out):
        return ellipsoid_depth(points, [radius * size] * 3, [out * p for p in places[place]])

    def body(points):
        depth, inner = ellipsoid_depth(points, radii), 0
        if kind == "blebbed":
            depth = np.max([depth, *(ball(points, i, 0.45, 0.85) for i in (4, 5, 6))], axis=0)
        if kind == "hollow":
            inner = -contrast * _soft(ball(points, 0, 0.55, 0.15))
        else:
            inner = nucleus * _soft(ball(points, 0, 0.4, 0.2))
        if kind in ("cell", "blebbed"):
            inner += sum(0.04 * _soft(ball(points, i, 0.14, 0.62)) for i in (1, 2, 3))
        return depth, contrast + inner

    def red_cell(points):  # Evans and Fung (1972), a little oval
        x, y, z = points
        r2 = (x / 4.1) ** 2 + (y / 3.7) ** 2
        half = np.sqrt(np.maximum(1 - r2, 0)) * (0.81 + 7.83 * r2 - 4.39 * r2**2) / 2
        return np.minimum(half - np.abs(z), 3.9 * (1 - np.sqrt(r2))), 0.06

    return red_cell if kind == "red" else body


def volume_fl(body, step_um=0.125):
    x = np.arange(-7, 7, step_um, dtype=np.float32) + 0.03
    return np.count_nonzero(body(np.ix_(x, x, x))[0] > 0) * step_um**3


def motion(views, turns, wander_deg=0, lean_deg=0, speeds=1.0, seed=0):
    """Poses from a random start, about an axis near y that leans and wanders."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 1, views - 1)
    tilt, lean = (
        np.radians(wander_deg) * np.sin(2 * np.pi * (rng.uniform(0.5, 1.2) * time + rng.random()))
        for _ in range(2)
    )
    lean = 0.8 * lean + np.radians(lean_deg)
    axes = np.column_stack([np.sin(tilt) * np.cos(lean), np.cos(tilt) * np.cos(lean), np.sin(lean)])
    speeds = np.broadcast_to(speeds, len(time))
    steps = -axes * (2 * np.pi * turns * speeds / speeds.sum())[:, None]
    poses = [Rotation.random(random_state=seed + 1).as_matrix()]
    for step in Rotation.from_rotvec(steps).as_matrix():
        poses.append(poses[-1] @ step)
    return np.array(poses)


def reversal(views):
    """Speeds that turn back for a tenth of the time."""
    return 1 - 1.8 * np.exp(-(((np.linspace(0, 1, views - 1) - 0.4) / 0.07) ** 4))


def views_of(body, poses, noise_rad=0.02, diffract=True, size=52, seed=0):
    """`poses` may also stretch the cell. Light goes through it in slices as thin as a pixel."""
    pixel_um, vacuum = OPTICS.pixel_size_um, 2e3 * np.pi / OPTICS.wavelength_nm
    x = ((np.arange(size) - (size - 1) / 2) * pixel_um).astype(np.float32)
    k, medium = 2 * np.pi * fft.fftfreq(size, pixel_um), vacuum * OPTICS.medium_index
    along = np.sqrt(medium**2 - k[:, None] ** 2 - k**2) - medium
    step = np.exp(1j * along * pixel_um).astype(np.complex64)
    phases, amplitudes = [], []
    for pose in poses.astype(np.float32):
        depth, contrast = body([a * x + b * x[:, None] + c * x[:, None, None] for a, b, c in pose])
        delays = (_soft(depth) * contrast * vacuum * pixel_um).astype(np.float32)
        straight, light = delays.sum(axis=0), np.ones((size, size), np.complex64)
        if diffract:
            for screen in np.cos(delays) + 1j * np.sin(delays):
                light = fft.ifft2(fft.fft2(light * screen) * step)
            light = fft.ifft2(fft.fft2(light) * np.exp(-1j * along * (x[-1] + pixel_um)))
            straight = straight + np.angle(light * np.exp(-1j * straight))
        phases.append(straight)
        amplitudes.append(np.abs(light))
    noise = np.random.default_rng(seed).normal(0, noise_rad, (2, len(poses), size, size))
    return ht.PhaseMaps(phases + noise[0], OPTICS, amplitudes + noise[1] if diffract else None)


def pose_error_deg(found, true):
    """The RMS angle, up to the choice of the cell's axes and a mirror in z."""
    errors, mirror = [], np.diag([1.0, 1, -1])
    for poses in (found, mirror @ found @ mirror):
        offset = Rotation.from_matrix(true @ poses.mT)
        errors.append(np.sqrt(np.mean((offset * offset.mean().inv()).magnitude() ** 2)))
    return np.degrees(min(errors))
