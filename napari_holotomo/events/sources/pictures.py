"""Pictures of single cells, each as an event."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Channel, Events
from napari_holotomo.events.identities import PicturePlaces
from napari_holotomo.events.sources import picture_features
from napari_holotomo.events.sources.recordings import OpenedRecording, Table
from napari_holotomo.events.sources.subfolders import TASK, subfolders_of
from napari_holotomo.io.recordings.frames import Frames
from napari_holotomo.io.recordings.picture_folder import (
    Picture,
    PictureFolder,
    fitted,
    names_within,
    some_pictures,
)
from napari_holotomo.workflows.kinds.files import TEXT_TABLE_SUFFIXES

_TITLES = {"frame": "Picture", "brightness": "Mean brightness", "brightness_sd": "Brightness SD"}
_SUBFOLDER = "subfolder_index"


class PictureEvents(Events):
    """One event for each picture. No optics are needed, and pictures are read on demand.

    Features are measured on each picture as its file has it, when the first is asked for.
    """

    kind = "pictures"

    def __init__(
        self, opened: OpenedRecording, table: Path | None = None, as_classes: bool = False
    ) -> None:
        recording = opened.recording
        count, *shape = recording.frames.shape
        super().__init__(opened.source, count, opened.fingerprint, opened.store)
        optics = opened.optics.over(recording.optics)
        self._opened, self._frames = opened, recording.frames
        self._is_loose = isinstance(recording, PictureFolder)
        self._identities = PicturePlaces(opened.store, count, None if self._is_loose else shape)
        self._measured: dict[str, Table] = {}
        self._measuring = threading.Lock()
        self._given: Table = {}
        self._planes: dict[str, str] = {}  # the channels, by the feature that is their brightness
        self.files, self.metadata = list(recording.files), {"optics": asdict(optics)}
        self.channels["image"] = Channel(recording.frames, optics.pixel_size_um)
        if self.path.is_dir() and len(self.files) == count and not recording.planes:
            self.names = names_within(self.path, self.files)
            self._add_channels(optics.pixel_size_um)
            self._add_table(table)
        elif table is not None:
            raise HolotomoError(f"{self.path}: A table needs a folder with a file for each cell.")
        self._titles = _TITLES | picture_features.TITLES
        self._titles |= {name: f"Mean brightness, {plane}" for name, plane in self._planes.items()}
        self._titles = {n: title for n, title in self._titles.items() if n not in self._given}
        # Beside classes, this feature would give a model the answer.
        if self.names and "/" in self.names[0] and not as_classes and TASK not in self.tasks:
            self._given[_SUBFOLDER] = subfolders_of(self.names)[1]
        self.own_features = [*self._given, *self._titles]
        self._titles[_SUBFOLDER] = "Subfolder"

    def values_at(self, event: int) -> dict[str, float]:
        own = {"frame": event} | self._brightness(event)
        slow = () if "shape" in self._measured else self._titles.keys() - {*own, _SUBFOLDER}
        names = (name for name in self.features if name not in slow)
        return {name: float(own[name] if name in own else self[name][event]) for name in names}

    def _add_channels(self, pixel_size_um: float | None) -> None:
        """The first is grey, and each colour or page is one more."""
        shape, dtype = self._frames.shape[1:], self._frames.dtype

        def grey(event: int) -> np.ndarray:
            picture = self._picture(event)
            if picture.shape == shape and picture.dtype == dtype:
                return picture
            field = fitted(picture, shape)
            return field if dtype.kind == "f" else field.clip(0, np.iinfo(dtype.name).max)

        def plane(name: str, event: int) -> np.ndarray:
            return fitted(Picture(self.files[event]).plane(name), shape)

        frames = Frames(self._source, grey, len(self), shape, dtype)
        self.channels["image"] = Channel(frames, pixel_size_um)
        for name in dict.fromkeys(n for p in some_pictures(self.files, 16) for n in p.channels):
            frames = Frames(self._source, partial(plane, name), len(self), shape, np.float32)
            self.channels[name] = Channel(frames, pixel_size_um)
            self._planes[f"brightness_{name.replace(' ', '_')}"] = name

    def _add_table(self, given: Path | None) -> None:
        listed = (n for n in os.listdir(self.path) if n.lower().endswith(TEXT_TABLE_SUFFIXES))  # noqa: PTH208 is faster
        within = [self.path / name for name in sorted(listed) if not name.startswith((".", "~$"))]
        if not (given or within or self.store.documents("settings")):
            return
        from napari_holotomo.events.sources import picture_tables  # pandas is slow to load

        if given is None:
            table = picture_tables.found_table(self.path, self.names, self.store, within)
        else:
            table = picture_tables.given_table(self.path, self.names, given)
            if not self._opened.read_only:
                picture_tables.remember_table(self.path, self.store, table.path)
        if table is not None:
            table.keep_apart_from(["event", *_TITLES, *self._planes])
            self._given, self._from_table = table.numbers, dict(table.numbers)
            self.files.append(table.path)
            self.notes += table.notes

    def _picture(self, event: int) -> np.ndarray:
        """In grey, at its own size. Among many equal pictures, a few may be of another size."""
        if not self.names:
            return self._frames[event]
        if not self._is_loose:
            with suppress(HolotomoError):
                return self._frames[event]
        return Picture(self.files[event]).plane()

    def _brightness(self, event: int) -> dict[str, float]:
        grey = self._picture(event)
        values = {"brightness": grey.mean(), "brightness_sd": grey.std()}
        if self._planes:
            picture = Picture(self.files[event])
            values |= dict.fromkeys(self._planes, np.nan)
            for name, plane in self._planes.items():
                with suppress(HolotomoError):
                    values[name] = picture.plane(plane).mean()
        return values

    def _shape(self, event: int) -> dict[str, float]:
        return picture_features.measure_picture(self._picture(event))

    def _read_feature(self, feature: str) -> np.ndarray:
        if feature in self._given:
            return self._given[feature]
        if feature == "frame":
            return np.arange(len(self))
        if feature in picture_features.TITLES:
            return self._measure("shape", picture_features.TITLES, self._shape)[feature]
        names = ["brightness", "brightness_sd", *self._planes]
        return self._measure("brightness", names, self._brightness)[feature]

    def _measure(
        self, group: str, names: Iterable[str], measure: Callable[[int], dict[str, float]]
    ) -> Table:
        """These features of all pictures, from the cache if it has them. Damaged ones get NaN."""

        def make() -> Table:
            table = {name: np.full(len(self), np.nan) for name in names}
            for event in range(len(self)):
                if self._source.closed:
                    raise HolotomoError(f"{self.path}: It has been closed. Open it again.")
                with suppress(HolotomoError):
                    for name, value in measure(event).items():
                        table[name][event] = value
            return table

        with self._measuring:
            if group not in self._measured:
                settings = ["pictures", list(names), picture_features.VERSION]
                self._measured[group] = self._opened.cached(settings, make)
            return self._measured[group]
