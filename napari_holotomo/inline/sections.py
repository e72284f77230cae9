"""The light field in front of the camera, as sections at any distance."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.inline.background import normalised
from napari_holotomo.inline.locate import locate
from napari_holotomo.inline.propagate import Propagation, check_method
from napari_holotomo.inline.still import Still, is_among, is_dust_remnant
from napari_holotomo.inline.twin import Spot, retrieved_field

NOTHING_FOUND = (
    "Nothing in it comes into focus: it is blank, only noise, or has no diffraction rings. "
    "Use a raw frame that shows an organism with its rings."
)


@dataclass(frozen=True)
class Organism:
    """An organism's position and size.

    The first pixel's centre is at 0. `z_um` is measured from the hologram towards the lamp.
    """

    y_px: float
    x_px: float
    z_um: float
    radius_um: float
    strength: float = 1.0  # for ranking within one frame
    still: bool = False  # it rests, in a video in which others move


class Volume:
    """The complex field at any `z_um`, with the unscattered light at 1. Any thread may use it.

    `objects` are the organisms, the main one first. `origin_px` is where a crop's first pixel
    lies in the whole frame. `field` is the known one at `z_um`, or a function that makes it.
    """

    def __init__(
        self,
        field: np.ndarray | Callable[[], np.ndarray],
        shape: tuple[int, ...],
        optics: Optics,
        objects: Sequence[Organism],
        z_um: float = 0.0,
        method: str = "angular",
    ) -> None:
        wavelength_nm, self.pixel_size_um, medium = optics.require("Making sections")
        self.optics, self.objects, self.shape = optics, tuple(objects), tuple(shape)
        self.wavelength_um = wavelength_nm * 1e-3 / medium  # in the medium
        self.method = check_method(method)
        self.origin_px = (0, 0)
        self._known, self._known_z_um = field, z_um
        self._propagation: Propagation | None = None
        self._lock = threading.Lock()

    @property
    def focus_um(self) -> float:
        """The distance of the main object in µm. Raises `HolotomoError` if there is none."""
        if not self.objects:
            raise HolotomoError(NOTHING_FOUND)
        return self.objects[0].z_um

    def field(self, z_um: float) -> np.ndarray:
        """Return the section at this distance in µm, as complex64 `(y, x)`."""
        if not math.isfinite(z_um):
            raise HolotomoError(f"A section cannot lie at {z_um} µm. Give a distance.")
        with self._lock:
            if self._propagation is None:
                wavelength_px = self.wavelength_um / self.pixel_size_um
                self._propagation = Propagation(self._known_field() - 1, wavelength_px, self.method)
        return self._propagation.at((self._known_z_um - z_um) / self.pixel_size_um, beam=1)

    def fields(self, z_um: Iterable[float]) -> np.ndarray:
        """Return the sections at these distances in µm, as complex64 `(z, y, x)`."""
        return np.stack([self.field(float(z)) for z in z_um])

    def around(self, organism: Organism, half_side_px: int | None = None) -> "Volume":
        """Return a cropped volume in which this organism is the only object."""
        half = half_side_px or round(3 * organism.radius_um / self.pixel_size_um) + 24
        window = _window(organism, half, self.shape)
        crop = Volume(
            lambda: self._section_of(organism, window),
            tuple(part.stop - part.start for part in window),
            self.optics,
            [_moved(organism, window)],
            organism.z_um,
            self.method,
        )
        crop.origin_px = (self.origin_px[0] + window[0].start, self.origin_px[1] + window[1].start)
        return crop

    def _known_field(self) -> np.ndarray:
        return self._known() if callable(self._known) else self._known

    def _section_of(self, organism: Organism, window: tuple[slice, ...]) -> np.ndarray:
        return self.field(organism.z_um)[window]


class InlineVolume(Volume):
    """The light field in front of the camera, from one in-line hologram.

    Distances are measured from the hologram towards the lamp. In each section, the unscattered
    light is 1.

    Parameters
    ----------
    hologram
        One grey camera frame, `(y, x)`.
    optics
        The wavelength, the pixel size and the medium's index. All three are needed.
    background
        A frame of the empty field. Without one, a smooth surface is fitted.
    suppress_twin
        Whether to remove the organisms' twin images by phase retrieval.
    method
        "angular" for the angular spectrum, or "fresnel" for Fresnel's approximation.
    objects
        The organisms, if they are known. By default they are searched for.
    still
        For a frame of a video: the objects that do not move. Their dust is ignored, and their
        organisms are listed after the moving ones.
    progress
        Called with `(done, total)` during the search. Raising from it cancels the search.

    Attributes
    ----------
    objects : tuple of Organism
        The organisms, the main one first. Each has `y_px`, `x_px`, `z_um` and `radius_um`.
    hologram : numpy.ndarray
        The frame divided by its background, as float32.

    Raises
    ------
    HolotomoError
        If the optics are incomplete, the method is unknown, or the hologram is not one grey
        frame or is mostly NaN.
    """

    def __init__(
        self,
        hologram: np.ndarray,
        optics: Optics,
        background: np.ndarray | None = None,
        *,
        suppress_twin: bool = True,
        method: str = "angular",
        objects: Sequence[Organism] | None = None,
        still: Still | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.hologram, self.suppress_twin = normalised(hologram, background), suppress_twin
        super().__init__(self.hologram, self.hologram.shape, optics, objects or (), method=method)
        self._um_per_defocus = self.pixel_size_um**2 / self.wavelength_um
        self._exact_wavelength = (
            self.wavelength_um / self.pixel_size_um if method == "angular" else 0.0
        )
        if objects is None:
            still = still or Still()
            found = (
                Organism(
                    s.y,
                    s.x,
                    s.defocus * self._um_per_defocus,
                    s.radius * self.pixel_size_um,
                    s.strength,
                    is_among(s, still.kept),
                )
                for s in locate(self.hologram, self._exact_wavelength, progress)
                if not is_dust_remnant(s, still.dust)
            )
            self.objects = tuple(sorted(found, key=lambda organism: organism.still))

    def _known_field(self) -> np.ndarray:
        return self._at_camera(np.s_[0:, 0:], self.objects)

    def _at_camera(self, window: tuple[slice, ...], organisms: Sequence[Organism]) -> np.ndarray:
        """The field in the camera's plane.

        Without phase retrieval it is the hologram itself, which gives each object its full
        contrast.
        """
        hologram = self.hologram[window]
        if not (self.suppress_twin and organisms):
            return hologram.astype(np.complex64)
        spots = [self._spot(_moved(organism, window)) for organism in organisms]
        return retrieved_field(hologram, spots, self._exact_wavelength)

    def _spot(self, organism: Organism) -> Spot:
        defocus = organism.z_um / self._um_per_defocus
        radius = organism.radius_um / self.pixel_size_um
        return Spot(organism.y_px, organism.x_px, defocus, radius, organism.strength)

    def _section_of(self, organism: Organism, window: tuple[slice, ...]) -> np.ndarray:
        """Use only the organism's own rings, so a large frame costs no more."""
        rings = math.ceil(self._spot(organism).defocus / 2)
        wide = tuple(
            slice(max(0, part.start - rings), min(n, part.stop + rings))
            for part, n in zip(window, self.shape, strict=True)
        )
        field = self._at_camera(wide, [organism])
        section = Volume(field, field.shape, self.optics, (), 0, self.method).field(organism.z_um)
        top, left = (part.start - outer.start for part, outer in zip(window, wide, strict=True))
        height, width = (part.stop - part.start for part in window)
        return section[top : top + height, left : left + width]


def _window(organism: Organism, half: int, shape: tuple[int, ...]) -> tuple[slice, ...]:
    centre = round(organism.y_px), round(organism.x_px)
    return tuple(
        slice(max(0, c - half), min(n, c + half + 1)) for c, n in zip(centre, shape, strict=True)
    )


def _moved(organism: Organism, window: tuple[slice, ...]) -> Organism:
    y, x = organism.y_px - window[0].start, organism.x_px - window[1].start
    return replace(organism, y_px=y, x_px=x)
