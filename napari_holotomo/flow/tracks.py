"""One cell's path through the frames, with its cropped holograms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from scipy import ndimage

from napari_holotomo.flow.blobs import EIGHT, Blob
from napari_holotomo.flow.scene import Scene

MOST_VIEWS = 300  # a slower cell keeps every second frame, or every fourth
_MARGIN_UM = 9  # around a cell, for rings too faint to be detected
_VELOCITY_SIGHTINGS = 24  # sightings that give the velocity


@dataclass(frozen=True)
class View:
    """A frame in which the cell is whole and alone. `corner` is its crop's place in the frame.

    `segment_id` changes whenever the cell has been one blob with another.
    `others` marks, on the probe's grid, what lies nearer to another object than to this cell,
    and `clear` what lies near neither.
    """

    frame: int
    corner: tuple[int, int]
    hologram: np.ndarray
    others: np.ndarray | None
    clear: np.ndarray | None
    scene: Scene
    segment_id: int


@dataclass(eq=False)
class Track:
    """`path` has a row `(frame, y, x)`, in camera pixels, for each sighting."""

    number: int = -1
    path: list[tuple[int, float, float]] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    whole: list[tuple[int, Blob]] = field(default_factory=list)  # the latest, alone and uncut
    last: Blob | None = None
    crowded_frames: int = 0
    unseen: int = 0  # good frames since the last sighting
    velocity: np.ndarray | None = None  # pixels a frame
    diameter_px: float = 0.0
    area: float = 0.0  # grid points
    every: int = 1
    _offered: int = 0

    @property
    def first_frame(self) -> int:
        return self.path[0][0]

    @property
    def last_frame(self) -> int:
        return self.path[-1][0]

    @property
    def travel_px(self) -> np.ndarray:
        """From the first sighting to the last, as `(y, x)`."""
        return np.subtract(self.path[-1][1:], self.path[0][1:])

    @property
    def is_established(self) -> bool:
        """Whether it was seen often enough to be a cell, and not a fragment of one."""
        return len(self.path) >= 8 or (
            len(self.path) >= 3 and self.last_frame - self.path[-3][0] < 4
        )

    def longest_segment(self) -> list[View]:
        """The longest run of views without a merge, as merged cells may swap identities."""
        segment_ids = [view.segment_id for view in self.views]
        longest = max(segment_ids, key=segment_ids.count, default=0)
        return [view for view in self.views if view.segment_id == longest]

    def expected(self, frame: int) -> np.ndarray:
        seen, *place = self.path[-1]
        return np.array(place) + (0 if self.velocity is None else self.velocity * (frame - seen))

    def add(self, frame: int, blob: Blob) -> None:
        y, x = blob.centre.tolist()
        self.path.append((frame, y, x))
        self.last, self.unseen = blob, 0
        if not blob.at_edge:
            self.whole = [*self.whole[-_VELOCITY_SIGHTINGS:], (frame, blob)]
        blobs = [seen for _, seen in self.whole] or [blob]
        self.diameter_px = float(median(seen.width_px for seen in blobs))
        self.area = median(seen.area for seen in blobs)
        # The median ignores the jumps that dropped frames leave.
        points: Sequence[tuple[float, ...]]
        points = [(when, *seen.centre.tolist()) for when, seen in self.whole]
        if len(points) < 3:
            points = self.path[-_VELOCITY_SIGHTINGS:]
        lag = max(1, len(points) // 4)
        if steps := list(zip(points, points[lag:], strict=False)):
            speeds = ([(b[axis] - a[axis]) / (b[0] - a[0]) for a, b in steps] for axis in (1, 2))
            self.velocity = np.array([median(along_axis) for along_axis in speeds])

    def coast(self, frame: int) -> None:
        """Add the expected position, for a frame in which the cell has merged with another."""
        y, x = self.expected(frame).tolist()
        self.path.append((frame, y, x))
        self.crowded_frames, self.unseen = self.crowded_frames + 1, 0

    def cut(self, frame: int, image: np.ndarray, labels: np.ndarray, scene: Scene) -> None:
        """Keep the hologram around the blob that has just been added."""
        assert self.last is not None
        self._offered += 1
        if (self._offered - 1) % self.every:
            return
        step = scene.probe.step
        if self.views:
            span = np.array(self.views[0].hologram.shape) // step
        else:  # room for the cell's fringes, and for a long cell to turn broadside
            width, room = self.last.width_px / step, _MARGIN_UM / scene.probe.step_um
            side = np.ceil(max(1.7 * width + 3, width + 2 * room, 64 / step))
            span = np.minimum(int(side), labels.shape)
        start = np.round(self.last.centre / step - span / 2).astype(int)
        start = np.clip(start, 0, np.array(labels.shape) - span)
        (top, left), (bottom, right) = start.tolist(), (start + span).tolist()
        near = labels[top:bottom, left:right]
        others = clear = None
        if (foreign := (near > 0) & (near != self.last.label)).any():
            distance = ndimage.distance_transform_edt
            others = distance(~foreign) < distance(near != self.last.label)
            clear = ~ndimage.binary_dilation(near, EIGHT)
            clear = clear if clear.mean() > 0.15 else near == 0
        crop = image[top * step : bottom * step, left * step : right * step].copy()
        self.views.append(
            View(frame, (top * step, left * step), crop, others, clear, scene, self.crowded_frames)
        )
        if len(self.views) > MOST_VIEWS:
            self.thin_out()

    def thin_out(self) -> None:
        self.views, self.every = self.views[::2], 2 * self.every
