"""How often in-line holograms are focused within 5%, beside a plain sharpness metric.

Run with `python -m tests.benchmarks.focus [CASES]`. The holograms are simulated, from seeds that
played no part in choosing the method or its constants. Each core works on one case at a time.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
import scipy.fft
from scipy.optimize import least_squares

from napari_holotomo.inline.background import normalised
from napari_holotomo.inline.sections import InlineVolume
from tests.conftest import REAL_DATA
from tests.inline.cases import field, single
from tests.inline.plain_cases import FORMS, plain
from tests.inline.real_cases import measured_light, refocused

FIRST_SEED, FIELDS = 105_000, 4


def sharpest(frame):
    """The defocus at which Tamura's coefficient of the field's gradient is greatest."""
    spectrum = scipy.fft.fft2(normalised(frame))
    squares = scipy.fft.fftfreq(len(frame)) ** 2
    planes, values = np.geomspace(15, 6000, 100), []
    for defocus in planes:
        kernel = np.exp(1j * np.pi * defocus * squares).astype(np.complex64)
        light = scipy.fft.ifft2(spectrum * np.outer(kernel, kernel), overwrite_x=True)
        down, across = light[1:, 1:] - light[:-1, 1:], light[1:, 1:] - light[1:, :-1]
        steep = np.sqrt(np.abs(down) ** 2 + np.abs(across) ** 2)
        values.append(steep.std() / steep.mean())
    return planes[np.argmax(values)]


def for_seeds(case, count):
    with ProcessPoolExecutor() as pool:
        return list(pool.map(case, range(FIRST_SEED, FIRST_SEED + count)))


def focus_error(frame, optics, z_um):
    found = InlineVolume(frame, optics).objects
    return abs(found[0].z_um / z_um - 1) if found else 1


def single_case(seed):
    frame, optics, body = single(seed)
    start = time.process_time()
    error = focus_error(frame, optics, body.z_um)
    seconds = time.process_time() - start
    defocus = body.z_um * optics.wavelength_nm / 1335 / optics.pixel_size_um**2
    sharpness_error = abs(sharpest(frame) / defocus - 1)
    return error, sharpness_error, defocus, body.phase_rad, body.absorption, seconds


def singles(count):
    rows = for_seeds(single_case, count)
    error, sharp, defocus, phase, absorption, seconds = np.array(rows).T
    groups = {
        "all": defocus > 0,
        "absorbing": phase == 0,
        "transparent": absorption == 0,
        "both": (phase > 0) & (absorption > 0),
        "defocus under 60": defocus < 60,
        "defocus 60 to 150": (defocus >= 60) & (defocus < 150),
        "defocus 150 and over": defocus >= 150,
    }
    print(f"{'':22}cases  within 5%  within 15%  sharpness within 5%")
    for name, rows in groups.items():
        shares = [
            (e[rows] < limit).mean() for e, limit in ((error, 0.05), (error, 0.15), (sharp, 0.05))
        ]
        print(f"{name:22}{rows.sum():5}", *(f"{share:10.0%}" for share in shares))
    print(
        f"median error {np.median(error):.1%}, median time {np.median(seconds):.2f} s", flush=True
    )


def textbook_case(seed):
    return FORMS[seed % len(FORMS)], focus_error(*plain(seed))


def textbook(count):
    errors = {form: [] for form in FORMS}
    for form, error in for_seeds(textbook_case, count):
        errors[form].append(error)
    for form, each in (errors | {"all": np.concatenate([*errors.values()])}).items():
        print(f"textbook, {form}: {np.less(each, 0.05).sum()} of {len(each)} within 5%", flush=True)


@cache
def real_light():
    return measured_light(REAL_DATA)


def real_case(name, seed):
    return focus_error(*refocused(real_light()[name], seed))


def real_cells(count):
    for name in real_light():
        errors = for_seeds(partial(real_case, name), count)
        print(f"light of real {name}: {np.less(errors, 0.05).sum()} of {count} within 5%")


def lookalikes():
    """How little tells a body with no edge from a slightly different one 20% farther away."""
    squared = np.sum((np.indices((128, 128)) - 64) ** 2, axis=0)
    squares = scipy.fft.fftfreq(128) ** 2

    def hologram(defocus, phase, absorption, radius):
        body = np.exp((1j * phase - absorption) * np.exp(-2 * squared / radius**2))
        kernel = np.exp(-1j * np.pi * defocus * (squares[:, None] + squares))
        return 128 * np.abs(scipy.fft.ifft2(scipy.fft.fft2(body) * kernel)).ravel() ** 2

    def apart(other, body):
        return hologram(60, *other) - hologram(50, *body)

    for name, body in (("clear", (1, 0, 20)), ("dark", (0, 1, 20))):
        most = np.abs(least_squares(apart, body, args=(body,)).fun).max()
        print(
            f"{name} Gaussian bodies at defocus 50 and 60 differ by {most:.2f} grey levels at most"
        )


def fields():
    errors, extra = [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + FIELDS):
        frame, optics, bodies = field(seed)
        left = list(InlineVolume(frame, optics).objects)
        for body in bodies:
            reach = body.radius_um / optics.pixel_size_um
            near = [o for o in left if np.hypot(o.y_px - body.y_px, o.x_px - body.x_px) < reach]
            errors.append(abs(near[0].z_um / body.z_um - 1) if near else np.inf)
            left = [each for each in left if each not in near[:1]]
        extra += len(left)
    found, within = np.isfinite(errors).sum(), np.less(errors, 0.05).sum()
    print(f"fields: {found} of {len(errors)} found, {within} within 5%, {extra} false")


if __name__ == "__main__":
    cases = int(sys.argv[1]) if sys.argv[1:] else 420
    singles(cases)
    textbook(cases * 4 // 15)
    real_cells(cases // 14)
    lookalikes()
    fields()
