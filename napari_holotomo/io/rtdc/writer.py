"""Writing self-contained .rtdc files, a block at a time.

dclab's own export clips negative fluorescence, and cuts all features to the shortest.
"""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np

from napari_holotomo.core.progress import Progress
from napari_holotomo.io.rtdc.library import RTDCWriter, definitions

RECORD_LOG = "napari-holotomo"
SOURCE_TABLE = "napari-holotomo-events"

_CHUNK_BYTES = 2**20
_COMPRESSION = {**hdf5plugin.Zstd(clevel=1), "fletcher32": True}
_AS_IMAGE = {"CLASS": "IMAGE", "IMAGE_VERSION": "1.2", "IMAGE_SUBCLASS": "IMAGE_GRAYSCALE"}


@dataclass
class Contents:
    """What a file is written from. `stacks` are images, traces and contours by their path.

    Each is indexed by event inside `reading()`, and may end before the last event.
    """

    scalars: dict[str, Callable[[], np.ndarray]]
    stacks: dict[str, Any]
    metadata: dict[str, dict[str, Any]]
    logs: dict[str, list[str]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # features that dclab lacks
    reading: Callable[[], AbstractContextManager[Any]] = nullcontext
    # Scalars that take long, and so are worked out only for the events that are written.
    by_event: dict[str, Callable[[int], float]] = field(default_factory=dict)


@dataclass
class Stack:
    """Images or contours that are read one at a time."""

    read: Callable[[int], np.ndarray]
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, event: int) -> np.ndarray:
        return self.read(event)


def write_rtdc(
    path: Path,
    contents: Contents,
    rows: np.ndarray,
    record: Mapping[str, Any],
    progress: Progress,
    youlabel_mask: np.ndarray | None = None,
) -> None:
    """Write the events at these ascending `rows`."""
    done, total = 0, max(1, len(rows) * max(1, len(contents.stacks)))
    with _new_file(path) as file:
        group = file.create_group("events")
        for name, read in contents.scalars.items():
            progress(0, total)
            _write_scalar(group, name, read()[rows])
        _write_scalar(group, "index", np.arange(1, len(rows) + 1, dtype=np.uint32))
        if youlabel_mask is not None:
            group["label"] = youlabel_mask
        for name, stack in contents.stacks.items():
            with contents.reading():
                present = rows[rows < len(stack)]
            write = _write_contours if name == "contour" else _write_stack
            for count in write(group, name, stack, present, contents.reading):
                progress(done + count, total)
            done += len(rows)
        for name, measure in contents.by_event.items():
            _write_scalar(group, name, np.array([measure(int(row)) for row in rows], float))
        _describe(file, contents, rows, record)
    progress(total, total)


@contextmanager
def _new_file(path: Path) -> Iterator[h5py.File]:
    """HDF5 crashes if the disk fills while it flushes cached data, so it gets no such cache."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_cache(0, 0, 0, 1)
    access.set_sieve_buf_size(0)
    file = h5py.File(h5py.h5f.create(os.fsencode(path), h5py.h5f.ACC_TRUNC, fapl=access))
    try:
        with file:
            yield file
    except (RuntimeError, ValueError) as error:  # h5py's names for a failed write
        if "errno" not in str(error) and not isinstance(error.__context__, OSError):
            raise
        raise OSError from error


def _write_scalar(group: h5py.Group, name: str, values: np.ndarray) -> None:
    chunks = (max(1, min(len(values), _CHUNK_BYTES // 8)),)
    group.create_dataset(name, data=values, maxshape=(None,), chunks=chunks, **_COMPRESSION)


def _write_stack(
    group: h5py.Group, name: str, stack: Any, rows: np.ndarray, reading: Any
) -> Iterator[int]:
    if not len(rows):
        return
    with reading():
        first = np.asarray(stack[int(rows[0])])
    if not first.size:
        return
    step = min(len(rows), math.ceil(_CHUNK_BYTES / first.nbytes))
    stored = group.create_dataset(
        name,
        (len(rows), *first.shape),
        np.uint8 if first.dtype == bool else first.dtype,
        maxshape=(None, *first.shape),
        chunks=(step, *first.shape),
        **_COMPRESSION,
    )
    if first.ndim > 1:
        stored.attrs.update({key: np.bytes_(text) for key, text in _AS_IMAGE.items()})
    for start in range(0, len(rows), step):
        with reading():
            block = _take(stack, rows[start : start + step], first.nbytes)
        stored[start : start + step] = block * np.uint8(255) if block.dtype == bool else block
        yield start + len(block)


def _take(stack: Any, rows: np.ndarray, event_bytes: int) -> np.ndarray:
    """HDF5 unpacks a chunk at a time, so the rows that share one are read together."""
    stored = getattr(stack, "h5dataset", stack)
    if not isinstance(stored, h5py.Dataset):
        return np.array([stack[int(row)] for row in rows])
    span = max(1, min((stored.chunks or stored.shape)[0], 32 * _CHUNK_BYTES // event_bytes))
    runs = np.split(rows, np.flatnonzero(np.diff(rows // span)) + 1)
    return np.concatenate([stack[run[0] : run[-1] + 1][run - run[0]] for run in runs])


def _write_contours(
    group: h5py.Group, name: str, stack: Any, rows: np.ndarray, reading: Any
) -> Iterator[int]:
    for start in range(0, len(rows), 500):
        with reading():
            block = [np.asarray(stack[int(row)]) for row in rows[start : start + 500]]
        contours = group.require_group(name)
        for number, points in enumerate(block, start):
            contours[str(number)] = points
        yield start + len(block)


def _describe(
    file: h5py.File, contents: Contents, rows: np.ndarray, record: Mapping[str, Any]
) -> None:
    writer = RTDCWriter(file)
    writer.store_metadata(
        {
            section: {
                key: value
                for key, value in values.items()
                if section == "user" or definitions.config_key_exists(section, key)
            }
            for section, values in contents.metadata.items()
            if section == "user" or section in definitions.CFG_METADATA
        }
    )
    stated = dict(file.attrs)
    if len(rows):
        writer.rectify_metadata()  # fills in the sizes of images and traces
    if "fluorescence:channel count" not in stated:  # dclab's guess can contradict the names
        file.attrs.pop("fluorescence:channel count", None)
    if "qpi_oah" in contents.stacks:  # the camera's frame is the hologram, not the mask
        file.attrs.update(stated)
    file.attrs["experiment:event count"] = len(rows)
    for name, lines in contents.logs.items():
        if lines:
            writer.store_log(f"src_{name}", lines)
    writer.store_log(RECORD_LOG, json.dumps(record, indent=2).splitlines())
    for name, table in contents.tables.items():
        with contents.reading():
            values, attributes = np.asarray(table), dict(getattr(table, "meta", {}))
        file.require_group("tables").create_dataset(f"src_{name}", data=values)
        file["tables"][f"src_{name}"].attrs.update(attributes)
    if len(rows):
        origin = {"event": rows} | {name: v[rows] for name, v in contents.extras.items()}
        writer.store_table(
            SOURCE_TABLE,
            np.rec.fromarrays(
                list(origin.values()), dtype=[(n, v.dtype) for n, v in origin.items()]
            ),
        )
