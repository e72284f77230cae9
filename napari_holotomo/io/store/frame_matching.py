"""Find the frames that a store knows among those that a recording has today."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from napari_holotomo.io.recordings.frame_list import UNREAD, FrameList

_FEWEST_THUMBNAILS, _LEAST_CORRELATION = 4, 0.95


class KnownFrame(NamedTuple):
    """A frame as it was last seen. `gone` means that it was missing at the last opening."""

    name: str
    size_bytes: int
    digest: int
    gone: bool = False


def match_frames(
    known: Collection[KnownFrame],
    unread: Iterable[tuple[int, int]],
    frames: FrameList,
    thumbnails: Mapping[str, list[float]],
) -> dict[KnownFrame, int]:
    """The row of each known frame that is still there.

    Content decides, and among identical frames the name. A file with new content under a known
    name has been edited. `unread` are the size and stamp of the frames that were there too, but
    were never hashed. `thumbnails` are those of a few pictures, by name.
    """
    rows: dict[KnownFrame, int] = {}
    for frame in known:
        row = frames.rows_by_name.get(frame.name)
        # A page's number is no name: it tells identical pages apart only while none has moved.
        if row is not None and frames.try_digest(row) == frame.digest:
            rows[frame] = row
    if len(rows) == len(known):
        return rows
    if not frames.are_files and any(not frame.gone for frame in known if frame not in rows):
        rows = {}
    rows |= _moved([frame for frame in known if frame not in rows], set(rows.values()), frames)
    if frames.are_files:
        rows |= _edited(known, unread, rows, frames, thumbnails)
    return rows


def _moved(missing: list[KnownFrame], taken: set[int], frames: FrameList) -> dict[KnownFrame, int]:
    """Find missing frames by their content. Identical frames are paired in their order."""
    sizes = {frame.size_bytes for frame in missing}
    free: dict[int, list[int]] = defaultdict(list)
    for row, (size_bytes, _) in enumerate(frames.statuses):
        if row not in taken and (size_bytes in sizes or not frames.are_files):
            free[frames.try_digest(row)].append(row)
    missing = sorted(missing, key=lambda frame: (frame.gone, len(frame.name), frame.name))
    return {frame: free[frame.digest].pop(0) for frame in missing if free.get(frame.digest)}


def _edited(
    known: Collection[KnownFrame],
    unread: Iterable[tuple[int, int]],
    found: Mapping[KnownFrame, int],
    frames: FrameList,
    thumbnails: Mapping[str, list[float]],
) -> dict[KnownFrame, int]:
    taken, digests = set(found.values()), {UNREAD, *(frame.digest for frame in known)}
    unread, today = set(unread), set(frames.statuses)
    # What looks like an edit may be a picture that was never hashed, under another's name.
    doubtful_sizes = {size_bytes for size_bytes, _ in unread - today}
    edited = {
        frame: row
        for frame in known
        if frame not in found
        and not frame.gone
        and (row := frames.rows_by_name.get(frame.name)) is not None
        and row not in taken
        and frames.try_digest(row) not in digests
    }
    if len(edited) > len(found) + len(unread & today):
        # All were edited, or these are other pictures that are numbered in the same way.
        return edited if look_alike(thumbnails, frames) else {}
    return {f: row for f, row in edited.items() if frames.statuses[row][0] not in doubtful_sizes}


def look_alike(thumbnails: Mapping[str, list[float]], frames: FrameList) -> bool:
    """Whether these names still show the same things, as after a change of contrast or format."""
    pairs = [
        (before, now)
        for name, before in thumbnails.items()
        if name in frames.rows_by_name and (now := frames.thumbnail(frames.rows_by_name[name]))
    ]
    if len(pairs) < _FEWEST_THUMBNAILS:
        return False
    pixels = np.array(pairs)
    pixels -= pixels.mean(axis=0)  # all pictures of one instrument share their background
    then, today = pixels[:, 0].ravel(), pixels[:, 1].ravel()
    return bool(abs(then @ today) > _LEAST_CORRELATION * np.sqrt((then @ then) * (today @ today)))
