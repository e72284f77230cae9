"""What a reader finds in a file, whatever its format."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.io.recordings.frames import Frames, Source, array_frames, check_loadable
from napari_holotomo.io.tables.angles import to_radians

Kind = Literal["holograms", "phase"]

_HOLOGRAMS = ("holograms", "hologram", "holo")
_FRAMES = (*_HOLOGRAMS, "phase", "field", "data", "frames", "images", "image")
_REFERENCE = ("reference", "bg_data", "background", "ref", "bg")
_ANGLE_UNITS = {"angles_rad": "radians", "angles_deg": "degrees", "angles": None}


@dataclass
class Contents:
    """`kind` is None where the file does not say. `provenance` is found in our own results.

    `declared_pixel_um` is a TIFF's calibration, even one that `optics` does not trust, or 0.
    """

    frames: Frames
    kind: Kind | None = None
    optics: Optics = field(default_factory=Optics)
    reference: Frames | None = None
    amplitude: Frames | None = None
    angles: np.ndarray | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    declared_pixel_um: float = 0.0
    planes: Sequence[tuple[Path, int]] = ()  # each frame's file and page, in an OME data set


def stated_optics(values: Mapping[str, Any], **keys: tuple[str, float]) -> Optics:
    """Optics from a file's metadata, where each quantity has a key and a factor to our unit.

    Without `keys`, our own names are looked for. A value that cannot be true (a zero for
    "not set", say) counts as not stated, so the user is asked for it.
    """
    optics = Optics()
    for name, (key, factor) in (keys or {f.name: (f.name, 1.0) for f in fields(Optics)}).items():
        with suppress(KeyError, TypeError, ValueError, HolotomoError):
            value = float(np.asarray(values[key]).item()) * factor
            optics = optics.over(Optics(**{name: float(f"{value:.12g}")}))
    return optics


def named_contents(source: Source, arrays: Mapping[str, Any]) -> Contents:
    """Pick the frames, reference, optics and angles from the arrays of an npz or HDF5 file."""
    images = {name: array for name, array in arrays.items() if len(array.shape or ()) >= 2}

    def short(name: str) -> str:
        return name.rsplit("/", 1)[-1].lower()

    def named(*wanted: str) -> list[str]:
        groups = ([name for name in images if short(name) == word] for word in wanted)
        return next(filter(None, groups), [])

    references, amplitudes = named(*_REFERENCE), named("amplitude")
    candidates = named(*_FRAMES) or [n for n in images if n not in references] or references
    if not candidates:
        raise HolotomoError("It holds no images. Choose a file with holograms or phase maps.")
    if len(candidates) > 1:
        raise HolotomoError(
            f"It holds several sets of images ({', '.join(candidates[:6])}). Keep one, and name "
            'it "holograms" or "phase".'
        )
    name = candidates[0]
    contents = Contents(array_frames(source, images[name]))
    if short(name) == "phase":
        if contents.frames.dtype.kind not in "fc" or contents.frames.is_colour:
            raise HolotomoError("Its phase is stored as grey levels. Save it as float radians.")
        contents.kind = "phase"
        if amplitudes:
            contents.amplitude = array_frames(source, images[amplitudes[0]])
    elif short(name) in _HOLOGRAMS:
        contents.kind = "holograms"
    if references and name not in references:
        contents.reference = array_frames(source, images[references[0]])
    small = {short(n): a for n, a in arrays.items() if n not in images and a.shape is not None}
    contents.optics = stated_optics(
        {key: array for key, array in small.items() if array.shape in ((), (1,))}
    ).over(stated_optics(getattr(images[name], "attrs", {})))
    for key, unit in _ANGLE_UNITS.items():
        if key in small:
            check_loadable(small[key].shape, float)
            contents.angles = to_radians(np.asarray(small[key], dtype=float).ravel(), unit)
            break
    return contents
