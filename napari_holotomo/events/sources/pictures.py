"""Pictures of single cells, each as an event."""

from dataclasses import asdict
from functools import cached_property

import numpy as np

from napari_holotomo.events.base import Channel, Events
from napari_holotomo.events.identities import FramePlaces
from napari_holotomo.events.sources.recordings import OpenedRecording

_TITLES = {"frame": "Picture", "brightness": "Mean brightness", "brightness_sd": "Brightness SD"}


class PictureEvents(Events):
    """One event for each picture. No optics are needed, and pictures are read on demand."""

    kind = "pictures"
    _titles = _TITLES

    def __init__(self, opened: OpenedRecording) -> None:
        recording = opened.recording
        count, *shape = recording.frames.shape
        super().__init__(opened.source, count, opened.fingerprint, opened.store)
        optics = opened.optics.over(recording.optics)
        self.files, self.own_features = recording.files, list(_TITLES)
        self.metadata = {"optics": asdict(optics)}
        self.channels["image"] = Channel(recording.frames, optics.pixel_size_um)
        y, x, radius = (np.full(count, n / 2) for n in (*shape, min(shape)))
        self._identities = FramePlaces(opened.store, np.arange(count), y, x, radius)

    def values_at(self, event: int) -> dict[str, float]:
        picture = self.images[event]
        own = dict(zip(_TITLES, (event, picture.mean(), picture.std()), strict=True))
        return {
            name: float(own[name] if name in own else self[name][event]) for name in self.features
        }

    @cached_property
    def _brightness(self) -> np.ndarray:
        return np.array([(picture.mean(), picture.std()) for picture in self.images]).T.copy()

    def _read_feature(self, feature: str) -> np.ndarray:
        if feature == "frame":
            return np.arange(len(self))
        return self._brightness[int(feature == "brightness_sd")]
