"""The cells of a results folder, each with its tomogram if it has one."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Channel, Events
from napari_holotomo.events.cropping import cut
from napari_holotomo.events.identities import Tracks
from napari_holotomo.flow.cell import SEVERAL, TWO_BODIES
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.fingerprint import files_fingerprint
from napari_holotomo.io.recordings.frames import MIN_FRAME_SIDE, Frames, Source
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.store.database import Growth
from napari_holotomo.io.store.results_store import ResultsStore
from napari_holotomo.tomography.readout.measure import READOUT_LABELS
from napari_holotomo.workflows.cells import (
    COLUMN_LABELS,
    HOLOGRAM,
    PHASE,
    RI,
    TEXT_COLUMNS,
    columns_of,
)
from napari_holotomo.workflows.stamps import same_acquisition

_OK = "ok"
_NOT_ONE_CELL = (TWO_BODIES, SEVERAL)
_READOUTS = {*READOUT_LABELS, "area_um2", "mean_phase_rad", "dry_mass_2d_pg"}


class ResultEvents(Events):
    """The cells that were done when it was opened; `finished` tells whether those are all.

    `status` and `tracks` (rows of frame, y, x in camera pixels) have an entry for each event.
    Labels are tied to the recording's frames, not to the run.
    What may be several cells keeps its readouts in `rows`. As features they are NaN, which keeps
    them out of plots, gates and statistics.
    """

    kind = "tomograms"

    def __init__(self, source: Source, read_only: bool = False) -> None:
        folder = source.path
        self.finished = results.is_complete(folder)
        with reading(folder):
            self.record = record = _record(folder)
            cells = results.read_cells(folder)
            if not cells:
                raise HolotomoError(
                    f"Its {results.DATABASE} is missing. Copy the whole folder."
                    if self.finished
                    else "No cell is finished yet. Wait for the run, or start it again."
                )
            hashes = results.read_frame_hashes(folder)
            recording = record["settings"].get("recording")
            recording = recording or files_fingerprint([folder / results.TABLE])
        fingerprint = f"tomograms-{recording}"
        store = ResultsStore(folder, fingerprint, read_only, _growth(fingerprint, record), hashes)
        source.handles.callback(store.close)
        super().__init__(source, len(cells), store.fingerprint, store)
        self.rows = [row for row, _ in cells]
        self.status = [row["status"] for row in self.rows]
        self.tracks = [trail.path for _, trail in cells]
        self._identities = Tracks([trail for _, trail in cells])
        self.files = sorted(folder.iterdir())
        self.metadata = {name: record[name] for name in ("optics", "settings", "analysis")}
        self.notes += record.get("notes", ())
        if not self.finished:
            self.notes.append("This run is not finished, so more cells may follow.")
        self._is_several = np.isin(self.status, _NOT_ONE_CELL)
        if count := np.count_nonzero(self._is_several):
            self.notes.append(
                f"Events that may be several cells ({count:,}) stay out of plots and statistics. "
                f"Their readouts are in {results.TABLE}."
            )

        names = [name for name in columns_of(self.rows) if name not in TEXT_COLUMNS]
        # Gates on a population need the same features, whichever cells have come so far.
        growing = record.get("flow") and record["analysis"]["tomograms"]
        self.own_features = [
            name
            for name in names
            if not any(isinstance(row.get(name), str) for row in self.rows)
            and (growing or any(row.get(name) is not None for row in self.rows))
        ] + ([_OK] if record.get("flow") else [])
        self._has_image: dict[str, np.ndarray] = {}
        self._add_channels()

    def has_grown(self) -> bool:
        """Whether the run has added cells or has finished since this was opened."""
        count = sum(count for (count,) in results.select(self.path, "count(*) FROM cells"))
        return count > len(self) or results.is_complete(self.path) != self.finished

    def begins_with(self, earlier: "ResultEvents") -> bool:
        """Whether the `earlier` events are the first of these, in the same rows."""
        same_run = self.record.get("run") == earlier.record.get("run")
        return same_run and self.rows[: len(earlier)] == earlier.rows

    def _title_of(self, feature: str) -> str:
        other = "Status is ok (1 or 0)" if feature == _OK else feature
        words, unit = COLUMN_LABELS.get(feature, (other, ""))
        return f"{words} [{unit}]" if unit else words

    def tomogram_path(self, event: int) -> Path | None:
        """Find the file of a cell's tomogram.

        Parameters
        ----------
        event : int
            The event's row, counted from 0.

        Returns
        -------
        Path or None
            A file for `read_tomogram`, or None if the cell has no tomogram.

        Raises
        ------
        HolotomoError
            If another run has replaced these results since they were opened.
        """
        if RI not in self._has_image or not self._has_image[RI][event]:
            return None
        if (results.read_record(self.path) or {}).get("run") != self.record.get("run"):
            raise HolotomoError(f"{self.path}: {results.REPLACED}")
        return self.path / results.tomogram_name(self.rows[event]["cell"])

    def crop(self, event: int, channel: str | None = None) -> np.ndarray | None:
        if not self.channels or not self._has_image[channel or next(iter(self.channels))][event]:
            return None
        return super().crop(event, channel)

    def lacks_tomogram(self, event: int, channel: str | None) -> bool:
        """Whether the cell has no image in this channel of slices, but has a phase map."""
        has = self._has_image
        return channel == RI and PHASE in has and bool(has[PHASE][event] and not has[RI][event])

    def phase_among_slices(self, event: int) -> np.ndarray:
        """The cell's phase in the size and the grey range of the slices. It is only for showing."""
        slices = self.channel(RI)
        assert slices.pixel_size_um is not None
        phase = self._image(PHASE, slices.pixel_size_um, slices.frames.shape[1:], event)
        return np.interp(phase, self.contrast(PHASE), self.contrast(RI)).astype(np.float32)

    def _some_images(self, channel: str) -> np.ndarray:
        frames, events = self.channel(channel).frames, np.flatnonzero(self._has_image[channel])
        return frames[events[np.unique(np.linspace(0, len(events) - 1, 24).astype(int))]]

    def _add_channels(self) -> None:
        found = results.select(self.path, "channel, cell, pixel_size_um, side_um FROM images")
        numbers = self._read_feature("cell")
        # While a run goes on, the pictures' size is chosen anew only when the cells have doubled.
        first = len(self) if self.finished else 2 ** (len(self).bit_length() - 1)
        areas = self._read_feature("area_um2")[:first]
        for name in (RI, PHASE, HOLOGRAM):
            sizes = np.array([entry[1:] for entry in found if entry[0] == name]).reshape(-1, 3)
            if not (pictured := np.isin(numbers, sizes[:, 0])).any():
                continue
            sizes = sizes[:first]
            pixel_um, side_um = float(np.median(sizes[:, 1])), np.percentile(sizes[:, 2], 90)
            if self.record.get("flow") and np.isfinite(areas).any():
                side_um = 3.2 * np.sqrt(np.nanpercentile(areas, 98) / np.pi)
            shape = (max(2 * MIN_FRAME_SIDE, round(side_um / pixel_um)),) * 2
            read = lru_cache(256)(partial(self._image, name, pixel_um, shape))
            self._has_image[name] = pictured
            self.channels[name] = Channel(
                Frames(self._source, read, len(self), shape, "f4"), pixel_um
            )

    def _image(
        self, channel: str, pixel_um: float, shape: tuple[int, int], event: int
    ) -> np.ndarray:
        """Around the cell, at the scale that the whole channel shares."""
        empty = self.record["optics"]["medium_index"] if channel == RI else 0
        if not self._has_image[channel][event]:
            return np.full(shape, empty, np.float32)
        picture = results.read_picture(
            self.path, self.record["run"], self.rows[event]["cell"], channel
        )
        image = picture.image.astype(np.float32)
        if channel == HOLOGRAM:  # fringes do not bear resampling
            return cut(image, tuple(picture.centre), shape, float(image.mean()))
        step = pixel_um / picture.pixel_size_um
        corner = np.round(np.subtract(picture.centre, step * (shape[0] - 1) / 2))
        return ndimage.affine_transform(image, np.eye(2) * step, corner, shape, order=1, cval=empty)

    def _read_feature(self, feature: str) -> np.ndarray:
        if feature == _OK:
            return np.array([status == _OK for status in self.status], float)
        values = np.array([row.get(feature) for row in self.rows], float)
        return np.where(self._is_several, np.nan, values) if feature in _READOUTS else values


def _growth(fingerprint: str, record: dict[str, Any]) -> Growth | None:
    """Lets all runs on one folder of frames share their labels, however long it was then."""
    if not (marks := record.get("frame_marks")):
        return None

    def if_same(other: str, *other_marks: str) -> str | None:
        return other if same_acquisition(marks, other_marks) else None

    return Growth(f"frames-{marks[0]}", (fingerprint, *marks), if_same)


def _record(folder: Path) -> dict[str, Any]:
    record = results.read_record(folder)
    if record is None or record["format"] not in ("cells", "recordings"):
        raise HolotomoError("These are not the results of an analysis of tomograms or of flow.")
    if record["format"] == "recordings":
        raise HolotomoError(
            "It holds the results of several recordings. Open their folders in it, such as "
            f"{next(iter(record['recordings']))}."
        )
    return record
