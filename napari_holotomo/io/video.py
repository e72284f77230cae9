"""Video, through FFmpeg's libraries."""

import bisect
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from napari_holotomo.errors import HolotomoError
from napari_holotomo.io.contents import Contents
from napari_holotomo.io.frames import DAMAGED, Frames, Source, check_size

# Other demuxers are playlists, which would open whatever file or address they name.
_OPTIONS = {"format_whitelist": "avi,mov,mp4,matroska,webm", "protocol_whitelist": "file"}


def read_video(source: Source) -> Contents:
    video = _Video(str(source.path.absolute()))
    source.handles.callback(video.close)
    video.index()
    first = video.read(0)
    return Contents(Frames(source, video.read, video.count, first.shape, first.dtype))


class _Video:
    """Frame-exact access: seek to the key frame before a frame, then decode up to it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._container: Any = av.open(path, options=_OPTIONS, metadata_errors="ignore")
        self._decoded: Iterator[Any] = iter(())
        self._next: int | None = None  # the frame that `_decoded` gives next

    def close(self) -> None:
        self._decoded = iter(())
        self._container.close()

    def index(self) -> None:
        """List the frames from their packets, which needs no decoding."""
        if not self._container.streams.video:
            raise HolotomoError("It holds no video. Choose another file.")
        stream = self._container.streams.video[0]
        check_size(1, (stream.height, stream.width))
        packets, total = [], 0
        for packet in self._container.demux(stream):
            if packet.is_corrupt:
                raise HolotomoError(DAMAGED)
            total += bool(packet.size)
            if packet.size and not packet.is_discard:
                time = packet.dts if packet.pts is None else packet.pts
                packets.append((time, packet.is_keyframe))
        self.count = len(packets)
        self._times = sorted(time for time, _ in packets)
        self._check_complete(stream, total)
        # AVI stores no presentation times, so with reordered frames only counting is safe.
        reordered = self._container.format.name == "avi" and stream.codec_context.has_b_frames
        exact = not reordered and len(set(self._times)) == self.count
        keys = {bisect.bisect_left(self._times, time) for time, key in packets if key and exact}
        self._keys = sorted(keys | {0})

    def _check_complete(self, stream: Any, total: int) -> None:
        if not self._times:
            raise HolotomoError(DAMAGED)
        if self._container.format.name == "avi":  # its clock also counts dropped frames
            short = max(total, self._times[-1] + 1) < stream.frames
        elif stream.frames:
            short = total < stream.frames
        else:  # Matroska states only a duration
            step = np.diff(self._times).max(initial=0) * stream.time_base
            step = max(step, 1 / (stream.average_rate or 1), 0.002)
            claimed = (self._container.duration or 0) / av.time_base
            alone = len(self._container.streams) == 1
            short = alone and self._times[-1] * stream.time_base + 1.5 * step < claimed
        if short:
            raise HolotomoError(f"The video stops after {self.count} frames. {DAMAGED}")

    def read(self, index: int) -> np.ndarray:
        key = self._keys[bisect.bisect_right(self._keys, index) - 1]
        position, self._next = self._next, None  # unknown, should decoding fail
        if position is None or not key <= position <= index:
            position = self._restart(key)
        for frame in self._decoded:
            if frame.is_corrupt:
                break
            if position == index:
                self._next = index + 1
                return _pixels(frame)
            position += 1
        raise HolotomoError(f"Frame {index} cannot be decoded. {DAMAGED}")

    def _restart(self, key: int) -> int:
        if key == 0:
            self.close()
            self._container = av.open(self._path, options=_OPTIONS, metadata_errors="ignore")
            self._decoded = self._container.decode(video=0)
        else:
            time = self._times[key]
            self._container.seek(time, stream=self._container.streams.video[0])
            frames = self._container.decode(video=0)
            self._decoded = (f for f in frames if f.pts is None or f.pts >= time)
        return key


def _pixels(frame: Any) -> np.ndarray:
    deep = frame.format.components[0].bits > 8
    if frame.format.is_rgb or frame.format.has_palette:
        return frame.to_ndarray(format="rgb48le" if deep else "rgb24")
    return frame.to_ndarray(format="gray16le" if deep else "gray")
