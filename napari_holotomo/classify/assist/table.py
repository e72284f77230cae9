"""Every event's descriptors and measured features, on one scale, filled in as they are needed."""

import re
import tempfile
from contextlib import suppress

import numpy as np

from napari_holotomo.classify.assist.descriptors import COUNT, describe
from napari_holotomo.classify.assist.pictures import CellPictures
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events

_STEPS = 20  # in a standard deviation, so that a value takes one byte
_MOST_BYTES = 200 * 2**20  # a larger table goes to a temporary file
_PREFERRED = {"image": 0, "phase": 1, "hologram": 3}
# When and where a cell passed, and the instrument's state.
_NOT_THE_CELL = re.compile(
    r".*(frame|index|time).*|pos_[xy]|[xy]_(um|px)|cell|temp.*|pressure|flow_rate"
    r"|g_force|bg_.*|fl\d_pos|ok|views|view_error|angular_coverage_deg|focus_um|qpi_focus"
    r"|coverage|misfit|resolution_um|event_in_table",
    re.IGNORECASE,
)


class Table:
    """`known` marks the events that have been read, and `usable` those that had a picture.

    The scale comes from a sample spread through the file, so no value changes as more are read.
    """

    def __init__(self, events: Events, channel: str | None, progress: Progress) -> None:
        self._pictures = _pictures(events, channel, progress)
        self._columns = []
        for name in events.values_at(0):  # without those that take minutes to derive
            if not (events.may_tell_label(name) or _NOT_THE_CELL.fullmatch(name)):
                progress(0, 0)
                with suppress(HolotomoError):
                    self._columns.append(events[name])
        self.block = 64 if self._pictures else 8192
        sample = _spread(_pictured(events, channel), 4 * self.block)
        read = [(rows, *self._raw(rows, progress)) for rows in blocks(sample, self.block)]
        self._middle, self._spread = _scale(np.vstack([values for _, values, _ in read]))
        self._varied = np.flatnonzero(self._spread > 0)
        if not len(self._varied):
            raise HolotomoError(
                f"{events.path}: Its events have no images or measured features that differ, so "
                "there is nothing for a model to go by."
            )
        self.known, self.usable = np.zeros((2, len(events)), bool)
        shape = len(events), len(self._varied)
        if shape[0] * shape[1] <= _MOST_BYTES:
            self._values = np.zeros(shape, np.int8)
        else:
            with tempfile.TemporaryFile() as file:
                self._values = np.memmap(file, np.int8, "w+", shape=shape)
        for part in read:  # a hologram's phase is too slow to make twice
            self._keep(*part)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """`(event, value)`, scaled so that two events lie at a squared distance of about 2."""
        return self._values[rows] * np.float32(1 / _STEPS / np.sqrt(len(self._varied)))

    def fill(self, rows: np.ndarray, progress: Progress) -> None:
        """Read those that are not known yet, in the file's order."""
        rows = np.sort(rows[~self.known[rows]])
        for number, block in enumerate(blocks(rows, self.block)):
            progress(number * self.block, len(rows))
            self._keep(block, *self._raw(block, progress))

    def _keep(self, rows: np.ndarray, values: np.ndarray, found: np.ndarray) -> None:
        scaled = (values - self._middle)[:, self._varied] / self._spread[self._varied]
        scaled = 2 * np.arcsinh(np.nan_to_num(scaled, posinf=0, neginf=0) / 2)  # tames tails
        self._values[rows[found]] = np.rint(scaled * _STEPS).clip(-127, 127)
        self.usable[rows] = found
        self.known[rows] = True

    def _raw(self, rows: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        found, parts = np.ones(len(rows), bool), []
        if self._pictures is not None:
            pictures, found = self._pictures.read(rows, progress)
            parts.append(describe(pictures) if len(pictures) else np.empty((0, COUNT)))
        parts += [column[rows[found], None] for column in self._columns]
        return np.hstack([np.empty((found.sum(), 0)), *parts]), found


def blocks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _pictures(events: Events, channel: str | None, progress: Progress) -> CellPictures | None:
    """The named channel's pictures, or else the first readable one's. Holograms are tried last."""
    if channel is not None and channel not in events.channels:
        names = ", ".join(events.channels) or "none"
        raise HolotomoError(f"{events.path}: It has no images named {channel!r}. It has: {names}.")
    if channel is not None:
        return CellPictures(events, channel, _spread(_pictured(events, channel), 48), progress)
    for name in sorted(events.channels, key=lambda name: _PREFERRED.get(name, 2)):
        with suppress(HolotomoError):
            return _pictures(events, name, progress)
    return None


def _pictured(events: Events, channel: str | None) -> int:
    return len(events.channel(channel).frames) if events.channels else len(events)


def _spread(count: int, most: int) -> np.ndarray:
    """A sample of 16 runs of consecutive events, which are far quicker to read than single ones."""
    if count <= most:
        return np.arange(count)
    starts = np.linspace(0, count - most // 16, 16).astype(int)
    return np.unique(starts[:, None] + np.arange(most // 16))


def _scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's middle and standard deviation, unmoved by outliers."""
    middle, spread = np.zeros((2, values.shape[1]))
    for index, column in enumerate(values.T):
        if len(column := column[np.isfinite(column)]) and column.min() < column.max():
            low, middle[index], high = np.percentile(column, [10, 50, 90])
            spread[index] = (high - low) / 2.56 or column.std()
    return middle, spread
