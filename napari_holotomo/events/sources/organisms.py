"""The organisms in in-line holograms, each as an event at its own focus."""

from dataclasses import asdict, astuple, fields
from functools import lru_cache

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, part_of
from napari_holotomo.cytometry.sightings import same_cells
from napari_holotomo.events.base import Channel, Events
from napari_holotomo.events.cropping import cut
from napari_holotomo.events.identities import FramePlaces
from napari_holotomo.events.sources.recordings import OpenedRecording, Table
from napari_holotomo.inline.sections import Organism, Volume
from napari_holotomo.io.recordings.frames import Frames
from napari_holotomo.workflows.inline.sections import SectionSource
from napari_holotomo.workflows.kinds.frames import IN_LINE

_TITLES = {
    "frame": "Frame",
    "y_um": "y [µm]",
    "x_um": "x [µm]",
    "z_um": "z [µm]",
    "radius_um": "Radius [µm]",
    "area_um2": "Area [µm²]",
    "y_px": "y [px]",
    "x_px": "x [px]",
    "defocus_px2": "Wavelength × distance [px²]",
    "radius_px": "Radius [px]",
    "area_px": "Area [px]",
    "contrast": "Contrast in focus",
    "at_edge": "Rings cut by the frame's edge",
    "still": "Lies still among moving ones",
}
_COLUMNS = ["frame", *(each.name for each in fields(Organism))]
# Fresnel's sections depend on wavelength × distance / pixel² alone, which these make the distance.
_NO_OPTICS = Optics(wavelength_nm=1000, pixel_size_um=1, medium_index=1)


class OrganismEvents(Events):
    """Opening searches every frame, once. Without all the optics, lengths are in pixels."""

    kind = "organisms"
    _titles = _TITLES

    def __init__(self, opened: OpenedRecording, progress: Progress) -> None:
        recording = opened.recording
        optics = opened.optics.over(recording.optics)
        used, choices = optics, opened.choices
        if optics.missing():
            used, choices = _NO_OPTICS, choices | {"method": "fresnel"}
        self._sections = SectionSource(recording, used, opened.reference, IN_LINE, **choices)
        settings = self._sections.settings
        self._found = found = opened.table(
            [used, settings, _COLUMNS], lambda: _search(self._sections, progress)
        )
        super().__init__(opened.source, len(found["frame"]), opened.fingerprint, opened.store)
        self.files = recording.files
        self.metadata = {"optics": asdict(optics), "sections": settings}

        wavelength_nm, pixel, medium = used.require("Making sections")
        self._centres = np.column_stack([found["y_px"], found["x_px"]])
        self._radius = radius = found["radius_um"] / pixel
        defocus = found["z_um"] * wavelength_nm * 1e-3 / medium / pixel**2
        self._table = self._features(optics, defocus)
        self.own_features = list(self._table)
        # Reach is half a radius. Another background or other optics move a speck by a pixel or two.
        y, x = (self._centres + 0.5).T
        self._identities = FramePlaces(opened.store, found["frame"], y, x, np.maximum(radius, 5))

        self._volume = lru_cache(2)(self._frame_volume)
        self._field = lru_cache(256)(self._in_focus)
        self._half = max(12, round(2 * float(np.percentile(radius, 98))))
        rings = self._half + round(2.5 * float(np.sqrt(np.median(defocus))))

        def hologram(event: int) -> np.ndarray:
            whole = recording.frames[int(found["frame"][event])]
            centre = tuple(np.round(self._centres[event]))
            return cut(whole, centre, (2 * rings + 1,) * 2, whole[::7, ::7].mean())

        for name, read, half, dtype in (
            ("image", lambda event: np.abs(self._field(event)), self._half, np.float32),
            ("phase", lambda event: np.angle(self._field(event)), self._half, np.float32),
            ("hologram", hologram, rings, recording.frames.dtype),
        ):
            frames = Frames(self._source, read, len(self), (2 * half + 1,) * 2, dtype)
            self.channels[name] = Channel(frames, optics.pixel_size_um)

    def centre(self, event: int, channel: str | None = None) -> tuple[float, float]:
        half = self.channel(channel).frames.shape[1] // 2
        y, x = self._centres[event] - np.round(self._centres[event]) + half
        return float(y), float(x)

    def cells(self) -> np.ndarray:
        found, reach = self._found, np.maximum(self._radius, 5)
        cut_off = self._table["at_edge"].astype(bool)
        return same_cells(found["frame"], self._centres, reach, found["strength"], cut_off)

    def _features(self, optics: Optics, defocus: np.ndarray) -> Table:
        found, radius, pixel = self._found, self._radius, optics.pixel_size_um
        y, x = self._centres.T
        table = {"frame": found["frame"]}
        if pixel is None:
            table |= {"y_px": y, "x_px": x, "radius_px": radius, "area_px": np.pi * radius**2}
        else:
            table |= {"y_um": (y + 0.5) * pixel, "x_um": (x + 0.5) * pixel}
            table |= {"radius_um": radius * pixel, "area_um2": np.pi * (radius * pixel) ** 2}
        table |= {"defocus_px2": defocus} if optics.missing() else {"z_um": found["z_um"]}
        shape = self._sections.recording.frames.shape[1:]
        room = np.minimum(self._centres + 1, shape - self._centres).min(axis=1)
        table |= {
            "contrast": np.sqrt(found["strength"] / np.pi) / radius,
            "at_edge": (room < radius + 1.5 * np.sqrt(defocus)).astype(np.uint8),
        }
        if found["still"].any():
            table["still"] = found["still"].astype(np.uint8)
        return table

    def _frame_volume(self, frame: int) -> Volume:
        rows = np.flatnonzero(self._found["frame"] == frame).tolist()
        return self._sections.volume(frame, objects=[self._organism(row) for row in rows])

    def _organism(self, event: int) -> Organism:
        return Organism(*(self._found[each.name][event].item() for each in fields(Organism)))

    def _in_focus(self, event: int) -> np.ndarray:
        organism = self._organism(event)
        crop = self._volume(int(self._found["frame"][event])).around(organism, self._half)
        centre = np.round(self._centres[event]) - crop.origin_px
        return cut(crop.field(organism.z_um), tuple(centre), (2 * self._half + 1,) * 2)

    def _read_feature(self, feature: str) -> np.ndarray:
        return self._table[feature]


def _search(source: SectionSource, progress: Progress) -> Table:
    rows, steps = [], 100

    for frame in range(len(source)):
        report = part_of(progress, frame * steps, (frame + 1) * steps, len(source) * steps)
        rows += [(frame, *astuple(each)) for each in source.volume(frame, report).objects]
    table = dict(zip(_COLUMNS, np.array(rows).reshape(-1, len(_COLUMNS)).T.copy(), strict=True))
    return table | {"frame": table["frame"].astype(int), "still": table["still"].astype(bool)}
