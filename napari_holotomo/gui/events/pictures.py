"""The images of the current event and of the gallery, read ahead off the main thread."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.sources.kinds import is_results
from napari_holotomo.gui.events.queue import Queue
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs, Post

VIEWS_AHEAD, VIEWS_BEHIND = 6, 2
_DRAWING_S = 0.05  # reading ahead waits, or it would take turns with showing the current cell
GREY = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)


@dataclass(frozen=True, eq=False)
class ChannelFormat:
    """What all images of one channel share."""

    name: str
    shape: tuple[int, ...]
    crop_shape: tuple[int, ...]
    pixel_um: float | None
    limits: tuple[float, float]


@dataclass(frozen=True, eq=False)
class View:
    """One event for the canvas. Without an `image`, `missing_reason` says why."""

    event: int
    image: np.ndarray | None = None
    centre: tuple[float, float] | None = None
    outline: np.ndarray | None = None
    missing_reason: str = ""


class Pictures:
    """`crops` holds those near the page: None for an event without an image.

    Whatever draws them sets `drawn_view` and `drawn_crops`, which tell what is really on screen.
    """

    view_changed = Signal()
    crops_changed = Signal()

    def __init__(self, jobs: Jobs, post: Post, events: EventsState, queue: Queue) -> None:
        self.loading = jobs.new()
        self.look: ChannelFormat | None = None
        self.view: View | None = None  # None while it is being read
        self.crops: dict[int, np.ndarray | None] = {}
        self.limits, self.colours = (0.0, 1.0), GREY
        self.drawn_view: Callable[[], View | None] = lambda: None
        self.drawn_crops: Callable[[], list[int]] = list
        self._post, self._events, self._queue = post, events, queue
        self._views: dict[int, View] = {}
        self._source: tuple[Events | None, str | None] = (None, None)
        self._peek: int | None = None
        queue.moved.connect(self._follow)
        events.channel_changed.connect(self._follow)

    def peek(self, event: int | None) -> None:
        """Show this event on the canvas for now, in place of the current one."""
        if event != self._peek:
            self._load(event)

    def set_contrast(self, limits: tuple[float, float], colours: np.ndarray) -> None:
        self.limits, self.colours = limits, colours
        self.crops_changed.emit()

    def follow_growth(self) -> None:
        """Keep the images on screen, unless the further cells have changed their size."""
        events, look = self._events.current, self.look
        if events is not None and look is not None and look.name in events.channels:
            channel = events.channel(look.name)
            if (channel.frames.shape[1:], channel.pixel_size_um) == (look.shape, look.pixel_um):
                self._source = events, look.name
        self._follow()

    def _follow(self) -> None:
        if (source := (self._events.current, self._events.channel)) != self._source:
            self._source, self.look, self.view = source, None, None
            self._views, self.crops = {}, {}
            self.loading.cancel()
            self.view_changed.emit()
            self.crops_changed.emit()
        self._load(None)

    def _load(self, peek: int | None) -> None:
        self._peek = peek
        (events, channel), queue = self._source, self._queue
        if events is None or channel is None:
            return
        at, size = queue.start if queue.position is None else queue.position, queue.page_size
        views = [self._wanted, *queue.between(at + 1, at + 1 + VIEWS_AHEAD)]
        views += queue.between(at - VIEWS_BEHIND, at)
        # A page ahead of the current cell, not of the page: so each key asks for one more crop.
        crops = queue.between(queue.start, at + size * (1 + queue.anchored) + 1)
        if queue.ready:
            _keep(self._views, views)
            _keep(self.crops, crops + queue.between(queue.start - size, queue.start))
        self._show()
        reads = [
            (cache, read, event)
            for cache, read, wanted in (
                (self._views, _view, views[:2]),
                (self.crops, _crop, crops[:size]),
                (self._views, _view, views[2:]),
                (self.crops, _crop, crops[size:]),
            )
            for event in wanted
            if event not in cache
        ]
        source, has_look = self._source, self.look is not None
        can_wait = self.view is not None and all(event in self.crops for event in crops[:size])

        def work(progress: Progress) -> None:
            if can_wait:
                time.sleep(_DRAWING_S)
            if not has_look:
                self._post(partial(self._take_look, source, _look(events, channel)))
            for cache, read, event in reads:
                progress(0, 0)
                if event not in cache:
                    self._post(partial(self._take, cache, event, read(events, channel, event)))

        if reads:
            self.loading.start("Reading images", work, lambda _: None)

    @property
    def _wanted(self) -> int:
        return self._events.event if self._peek is None else self._peek

    def _take_look(self, source: object, look: ChannelFormat) -> None:
        if source is self._source and self.look is None:
            self.look, self.limits = look, look.limits

    def _take(self, cache: dict[int, Any], event: int, value: Any) -> None:
        cache.setdefault(event, value)
        if cache is self._views:
            self._show()
        elif cache is self.crops and event in self._queue.page:
            self.crops_changed.emit()

    def _show(self) -> None:
        view = self._views.get(self._wanted) if self.look else None
        if view is not self.view:
            self.view = view
            self.view_changed.emit()


def _keep(cache: dict[int, Any], events: list[int]) -> None:
    for event in cache.keys() - events:
        del cache[event]


def _look(events: Events, name: str) -> ChannelFormat:
    channel = events.channel(name)
    shape, crop_shape = channel.frames.shape[1:], events.crop_shape(name)
    return ChannelFormat(name, shape, crop_shape, channel.pixel_size_um, events.contrast(name))


def _view(events: Events, channel: str, event: int) -> View:
    frames = events.channel(channel).frames
    if event >= len(frames):
        return View(event, missing_reason="The file holds no image of this cell.")
    try:
        image, centre = frames[event], events.centre(event, channel)
        if _is_blank(image):
            return View(event, missing_reason="Its image is blank.")
        return View(event, image, centre, events.outline(event, channel))
    except HolotomoError as error:
        return View(event, missing_reason=f"Its image cannot be read. {error}")


def _crop(events: Events, channel: str, event: int) -> np.ndarray | None:
    try:
        if is_results(events) and events.lacks_tomogram(event, channel):
            return events.phase_among_slices(event)
        crop = events.crop(event, channel)
    except HolotomoError:  # its view says why
        return None
    return None if crop is None or _is_blank(crop) else crop


def _is_blank(image: np.ndarray) -> bool:
    """dclab gives zeros for a frame that the instrument left out."""
    return not np.nan_to_num(image).any()
