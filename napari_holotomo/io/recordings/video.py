"""Video, through FFmpeg's libraries."""

import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import av
import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.reading import DAMAGED, DamagedFileError
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.frames import MAX_FRAME_PIXELS, Frames, Source, check_size

# Other demuxers are playlists, which would open whatever file or address they name.
_OPTIONS = {"format_whitelist": "avi,mov,mp4,matroska,webm", "protocol_whitelist": "file"}
_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}  # FFmpeg decodes a frame as it opens a file
# Cameras write titles in any encoding. Before version 19, PyAV must be told to accept them.
_ANY_TITLE: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_UNKNOWN_CODEC = (
    "Its codec is not known, or the part that names it is cut off. Export it again, as an "
    "uncompressed AVI or a TIFF stack."
)
_USUAL_REORDER_DEPTH = 2  # of H.264 and H.265 with B-frames


def read_video(source: Source) -> Contents:
    return Contents(video_frames(source, _pixels))


def video_frames(source: Source, to_array: Callable[[Any], np.ndarray]) -> Frames:
    """The frames of a video. `to_array` takes the pixels out of one of PyAV's frames."""
    with _decoding():
        video = _Video(source.handles.enter_context(source.path.open("rb")))
        source.handles.callback(video.close)
        source.cut_short = not video.index()

    def read(index: int) -> np.ndarray:
        with _decoding():
            return to_array(video.read(index))

    first = read(0)
    return Frames(source, read, video.count, first.shape, first.dtype)


@contextmanager
def _decoding() -> Iterator[None]:
    """FFmpeg reports bad bytes with many error numbers, even with "not permitted"."""
    try:
        yield
    except av.error.DecoderNotFoundError:
        raise HolotomoError(_UNKNOWN_CODEC) from None
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise DamagedFileError from error


class _Video:
    """Frame-exact access: seek to the key frame before a frame, then decode up to it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._container = self._open()
        self._decoded: Iterator[Any] = iter(())
        self._next: int | None = None  # the frame that `_decoded` gives next

    def close(self) -> None:
        self._decoded = iter(())
        self._container.close()

    def _open(self) -> Any:
        self._file.seek(0)
        return av.open(self._file, "r", options=_OPTIONS | _LIMIT, **_ANY_TITLE)

    def index(self) -> bool:
        """List the frames from their packets, which needs no decoding. False if it is cut off."""
        if not len(self._container.streams):  # cut off before its streams are described
            raise DamagedFileError
        if not self._container.streams.video:
            raise HolotomoError("It holds no video. Choose another file.")
        stream = self._container.streams.video[0]
        if stream.codec_context is None:
            raise HolotomoError(_UNKNOWN_CODEC)
        check_size(1, (stream.codec_context.height, stream.codec_context.width))
        packets, total, broken = [], 0, False
        for packet in self._container.demux(stream):
            if broken and packet.size:
                raise DamagedFileError
            broken = broken or packet.is_corrupt
            if packet.size and not broken:
                total += 1
                if not packet.is_discard:
                    time = packet.dts if packet.pts is None else packet.pts
                    packets.append((time, packet.is_keyframe))
        self._times = sorted(time for time, _ in packets)
        depth = self._reorder_depth(stream, [time for time, _ in packets])
        whole = bool(packets) and not broken and not self._ends_early(stream, total, depth)
        # Frames that were stored ahead of their turn may have lost those before them.
        self.count = len(packets) - (0 if whole else depth)
        if self.count <= 0:
            raise DamagedFileError
        # AVI stores no presentation times, so with reordered frames only counting is safe.
        reordered = self._container.format.name == "avi" and stream.codec_context.has_b_frames
        exact = not reordered and len(set(self._times)) == len(packets)
        keys = {bisect.bisect_left(self._times, time) for time, key in packets if key and exact}
        self._keys = sorted(keys | {0})
        return whole

    def _reorder_depth(self, stream: Any, stored_times: list[int]) -> int:
        """How many frames can be stored before a frame that is shown earlier than they are."""
        if not stream.codec_context.has_b_frames:
            return 0
        delays = np.argsort(stored_times, kind="stable") - np.arange(len(stored_times))
        return int(delays.max(initial=_USUAL_REORDER_DEPTH))  # AVI does not store the order

    def _ends_early(self, stream: Any, total: int, depth: int) -> bool:
        if self._container.format.name == "avi":  # its clock also counts dropped frames
            return bool(max(total, self._times[-1] + 1) < stream.frames)
        if stream.frames:
            return bool(total < stream.frames)
        # Matroska states only a duration.
        step = np.diff(self._times[: -depth or None]).max(initial=0)
        step = max(step * stream.time_base, 1 / (stream.average_rate or 1), 0.002)
        claimed = (self._container.duration or 0) / av.time_base
        alone = len(self._container.streams) == 1
        return alone and self._times[-1] * stream.time_base + 1.5 * step < claimed

    def read(self, index: int) -> Any:
        key = self._keys[bisect.bisect_right(self._keys, index) - 1]
        position, self._next = self._next, None  # unknown, should decoding fail
        if position is None or not key <= position <= index:
            position = self._restart(key)
        for frame in self._decoded:
            if frame.is_corrupt:
                break
            if position == index:
                self._next = index + 1
                return frame
            position += 1
        raise DamagedFileError(f"Frame {index} cannot be decoded. {DAMAGED}")

    def _restart(self, key: int) -> int:
        if key == 0:
            self.close()
            self._container = self._open()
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
