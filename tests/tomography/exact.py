"""Closed forms that share no code with the solvers."""

import numpy as np
from scipy import fft, special

import napari_holotomo as ht


def exact_sphere_field(radius_um, contrast, optics, size, defocus_um=0):
    """The partial-wave solution of the Helmholtz equation, focused near the sphere's centre."""
    k = 2e3 * np.pi * optics.medium_index / optics.wavelength_nm
    ratio, x = 1 + contrast / optics.medium_index, k * radius_um
    order = np.arange(int(x + 4 * x ** (1 / 3) + 10))
    j, y = special.spherical_jn, special.spherical_yn
    inner, inner_slope = j(order, ratio * x), ratio * j(order, ratio * x, True)
    regular = j(order, x, True) * inner - j(order, x) * inner_slope
    singular = y(order, x, True) * inner - y(order, x) * inner_slope
    scattered = -regular / (regular + 1j * singular)

    length = 2 * size
    across = 2 * np.pi * fft.fftfreq(length, optics.pixel_size_um)
    cos = np.sqrt(np.maximum(1 - (across[:, None] ** 2 + across**2) / k**2, 0))
    far = np.polynomial.legendre.legval(cos, (2 * order + 1) * scattered) / (1j * k)
    spectrum = np.where(cos > 0.3, 2j * np.pi * far / (k * np.maximum(cos, 0.3)), 0)
    spectrum *= np.exp(1j * k * (cos - 1) * defocus_um)
    centred = np.exp(-1j * across * optics.pixel_size_um * (size - 1) / 2)
    field = 1 + fft.ifft2(spectrum * centred[:, None] * centred) / optics.pixel_size_um**2
    return field[:size, :size]


def exact_sphere_maps(radius_um, contrast, optics, size, views, defocus_um=0):
    field = exact_sphere_field(radius_um, contrast, optics, size, defocus_um)
    x = (np.arange(size) - (size - 1) / 2) * optics.pixel_size_um
    chord = 2 * np.sqrt(np.maximum(radius_um**2 - x[:, None] ** 2 - x**2, 0))
    straight = 2e3 * np.pi / optics.wavelength_nm * contrast * chord
    phase = straight + np.angle(field * np.exp(-1j * straight))
    shape = (views, size, size)
    return ht.PhaseMaps(np.broadcast_to(phase, shape), optics, np.broadcast_to(abs(field), shape))
