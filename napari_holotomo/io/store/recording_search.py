"""Find what was stored for a recording before its frames changed."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.frame_list import UNREAD, FrameList, short_hash
from napari_holotomo.io.store import places
from napari_holotomo.io.store.frame_matching import look_alike
from napari_holotomo.io.store.schema import (
    labelled_fingerprints,
    looking_into,
)

EDITION, SUMMARY = "edition", "recording"
_SAMPLE, _THUMBNAILS, _FIRST = 32, 12, 4  # frames


class _Stored(NamedTuple):
    """A recording in a store. One of version 1 has no summary."""

    file: Path
    fingerprint: str
    editions: set[str]
    summary: dict[str, Any]
    has_labels: bool


def sample(frames: FrameList) -> list[int]:
    return frames.spread(_SAMPLE)


def summary(path: Path, frames: FrameList) -> dict[str, Any]:
    """A few hashes and thumbnails, by which the recording can be recognised later."""
    thumbnails = {frames.names[row]: frames.thumbnail(row) for row in frames.spread(_THUMBNAILS)}
    return {
        "path": str(path.resolve()),
        "frames": len(frames),
        "sample": [
            [frames.names[row], frames.statuses[row][0], frames.try_digest(row)]
            for row in sample(frames)
        ],
        "thumbnails": {name: pixels for name, pixels in thumbnails.items() if pixels},
    }


def index_keys(path: Path, edition: str, frames: FrameList) -> list[str]:
    """Keys from its fingerprint, path and first frames. After a change, some still match."""
    first = [frames.try_digest(row) for row in range(min(_FIRST, len(frames)))]
    marks = [short_hash(os.fsencode(path.resolve())), *filter(None, first)]
    return [edition, *(f"{_prefix(edition)}{mark:016x}" for mark in marks)]


def find(path: Path, edition: str, frames: FrameList) -> str:
    """The fingerprint under which this recording is stored.

    A recording that is still in another place is another one, whatever frames the two share.
    """
    beside = places.beside(path)
    keys = index_keys(path, edition, frames)
    listed = [file for key in keys for file in places.indexed(key)]
    stored = [
        each
        for file in places.candidates(beside, edition, listed)
        for each in _recordings_in(file, _prefix(edition))
    ]

    def is_here(each: _Stored) -> bool:
        return each.file == beside or each.summary.get("path") in frames.paths

    def matches() -> Iterator[_Stored]:
        """The surest first."""
        stored.sort(key=lambda each: (not each.has_labels, each.fingerprint != edition))
        for here in (True, False):
            among = [each for each in stored if is_here(each) == here]
            same = [each for each in among if edition in each.editions]
            yield from (each for each in same if each.has_labels)
            changed = [each for each in among if each.summary and (here or _has_moved(each))]
            shares = [(_share_found(each.summary, frames, here), each) for each in changed]
            shares.sort(key=lambda pair: (not pair[1].has_labels, -pair[0]))
            yield from (each for share, each in shares if share > (0 if here else 0.5))
            yield from (each for each in same if each.summary)

    return next((each.fingerprint for each in matches()), edition)


def _prefix(fingerprint: str) -> str:
    """The first part of a fingerprint, such as "crops-", which tells what is stored under it."""
    return fingerprint.partition("-")[0] + "-"


def _recordings_in(file: Path, prefix: str) -> list[_Stored]:
    # The store says what is wrong with a file, when it is opened.
    with suppress(HolotomoError), looking_into(file) as connection:
        if connection is None:
            return []
        labelled = labelled_fingerprints(connection)
        query = "SELECT measurement, kind, name, json FROM documents WHERE kind IN (?, ?)"
        rows = connection.execute(query, (EDITION, SUMMARY)).fetchall()
        summaries = {of: json.loads(text) for of, kind, _, text in rows if kind == SUMMARY}
        editions = [(of, name) for of, kind, name, _ in rows if kind == EDITION]
        return [
            _Stored(
                file,
                fingerprint,
                {fingerprint, *(name for of, name in editions if of == fingerprint)},
                summaries.get(fingerprint, {}),
                fingerprint in labelled,
            )
            for fingerprint in sorted(labelled | summaries.keys())
            if fingerprint.startswith(prefix)
        ]
    return []


def _has_moved(stored: _Stored) -> bool:
    """Whether its recording has been renamed, moved or deleted."""
    place = str(stored.file).removesuffix(places.SUFFIX)
    return not (os.path.exists(place) or os.path.exists(stored.summary["path"]))  # noqa: PTH110


def _share_found(summary: dict[str, Any], frames: FrameList, is_here: bool) -> float:
    """The share of its sample that is among these frames.

    All frames of a large recording are searched only for the store that is its own.
    """
    wanted = {digest for *_, digest in summary["sample"]} - {UNREAD}
    named = [frames.rows_by_name.get(name) for name, *_ in summary["sample"]]
    found = wanted & {frames.try_digest(row) for row in named if row is not None}
    if 2 * len(found) <= len(wanted):
        if is_here and look_alike(summary["thumbnails"], frames):
            return 1
        if frames.are_quick_to_read or (is_here and not found):
            sizes = {size_bytes for _, size_bytes, _ in summary["sample"]}
            rows = (row for row, (size, _) in enumerate(frames.statuses) if size in sizes)
            found = wanted & set(map(frames.try_digest, rows))
    return len(found) / max(len(wanted), 1)
