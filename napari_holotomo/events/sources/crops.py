"""The cells in the frames of a recording, each as an event."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict
from functools import lru_cache

import numpy as np
from skimage.measure import regionprops

from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha
from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.sightings import same_cells
from napari_holotomo.events.base import Channel, Events
from napari_holotomo.events.cropping import cut, outline_of
from napari_holotomo.events.identities import OutlinePlaces
from napari_holotomo.events.sources.recordings import OpenedRecording, Table
from napari_holotomo.holography.cells import CLUMP, OK, PhaseCells, measure_cells
from napari_holotomo.io.recordings.frames import MIN_FRAME_SIDE, Frames
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.workflows.outlines import CorrectedOutlines, for_measuring
from napari_holotomo.workflows.phase import PhaseSource
from napari_holotomo.workflows.selection import with_method

_TITLES = {
    "frame": "Frame",
    "cell": "Outline number in its frame",
    "y_um": "y [µm]",
    "x_um": "x [µm]",
    "y_px": "y [px]",
    "x_px": "x [px]",
    "area_um2": "Area [µm²]",
    "area_px": "Area [px]",
    "mean_phase_rad": "Mean phase [rad]",
    "dry_mass_pg": "Dry mass [pg]",
    "at_edge": "Cut by the frame's edge",
    "clump": "Clump of cells",
}
_READOUTS = ("area_um2", "area_px", "mean_phase_rad", "dry_mass_pg")
NOT_FOUND = "labelled, but no longer found as a cell"
_TABLE_VERSION = 3  # of the cache


class CropEvents(Events):
    """The cells in off-axis holograms or phase maps. The first opening measures every frame.

    Clumps, cut cells and cells that have no mass can be seen and labelled. Their readouts are NaN,
    which keeps them out of plots, gates and statistics, and `status` has the reason.
    """

    kind = "crops"
    _titles = _TITLES

    def __init__(self, opened: OpenedRecording, progress: Progress) -> None:
        recording, source = opened.recording, opened.source
        self._phase = _phase_as_chosen(opened)
        self._alpha = check_alpha(opened.choices.get("alpha_ml_per_g", DEFAULT_ALPHA_ML_PER_G))
        self._maps = lru_cache(4)(lambda frame: self._phase.reconstruct([frame]))
        corrections = CorrectedOutlines(recording, read_only=True)
        self._corrections = source.handles.enter_context(closing(corrections))
        self._table = self._find_cells(opened, progress)
        identities = self._locate(opened)
        lost = identities.without_event()
        if len(lost := lost[~np.isin(lost[:, 0], corrections.frames)]):
            self._table = _joined([self._table, self._rows_at(lost)])
            identities = self._locate(opened)
        super().__init__(source, len(self._table["frame"]), opened.fingerprint, opened.store)
        self.files = recording.files
        self.status: list[str] = self._table["status"].tolist()
        if reasons := Counter(status for status in self.status if status != OK):
            counts = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
            self.notes.append(f"Some events have no area, phase or mass ({counts}).")
        self.own_features = [name for name in self._table if name in _TITLES]
        self.metadata = {"optics": asdict(self._phase.optics), "phase": self._phase.settings}
        self.metadata["analysis"] = {"alpha_ml_per_g": self._alpha}
        self._identities = identities
        self._zoom = {"phase": 1.0, "hologram": self._phase.camera_pixels}
        self._outlines = lru_cache(4)(self._measure)
        side = max(2 * MIN_FRAME_SIDE, 3.2 * float(np.percentile(self._radius, 98)))
        self._add_channel("phase", side, np.dtype(np.float32))
        if recording.kind == "holograms":
            self._add_channel("hologram", side, recording.frames.dtype)

    def cells(self) -> np.ndarray:
        table = self._table
        mass = self._radius**2 * table["mean_phase_rad"]
        return same_cells(table["frame"], self._centres, self._radius, mass, table["at_edge"])

    def centre(self, event: int, channel: str | None = None) -> tuple[float, float]:
        y, x = self._in_crop(self._centres[event], event, channel or "phase")
        return float(y), float(x)

    def outline(self, event: int, channel: str | None = None) -> np.ndarray | None:
        cells = self._outlines(int(self._table["frame"][event]))
        points = outline_of(cells.labels == self._table["cell"][event])
        return None if points is None else self._in_crop(points, event, channel or "phase")

    def _find_cells(self, opened: OpenedRecording, progress: Progress) -> Table:
        """The automatic cells are cached apart, so a correction costs only the corrected frames."""
        settings = self._phase.optics, self._phase.settings, _TABLE_VERSION
        corrected = self._corrections.frames
        if not corrected:
            return opened.table(settings, lambda: _automatic_cells(self._phase, progress))

        def with_corrections() -> Table:
            found = opened.cached(settings, lambda: _automatic_cells(self._phase, progress))
            is_kept = ~np.isin(found["frame"], corrected)
            parts = [{name: values[is_kept] for name, values in found.items()}]
            for done, frame in enumerate(corrected):
                progress(done, len(corrected))
                parts.append(_rows(self._measure(frame), frame))
            return _joined(parts)

        return opened.table((settings, self._corrections.digest), with_corrections)

    def _locate(self, opened: OpenedRecording) -> OutlinePlaces:
        """Set the events' centres and radii in map pixels, and return how labels name them."""
        table, pixel_um = self._table, self._phase.optics.pixel_size_um
        if pixel_um is None:
            y, x, area = (table[name] for name in ("y_px", "x_px", "area_px"))
        else:
            y, x = (table[name] / pixel_um - 0.5 for name in ("y_um", "x_um"))
            area = table["area_um2"] / pixel_um**2
        self._centres, self._radius = np.column_stack([y, x]), np.sqrt(area / np.pi)
        camera = np.column_stack([y + 0.5, x + 0.5, self._radius]) * self._phase.camera_pixels
        covariances = table["covariance_px2"] * self._phase.camera_pixels**2
        return OutlinePlaces(opened.store, covariances, table["frame"], *camera.T)

    def _rows_at(self, places: np.ndarray) -> Table:
        """Events of one pixel for labels whose object is not found any more, so none is hidden."""
        count, pixel_um = len(places), self._phase.optics.pixel_size_um
        rows = {n: np.zeros((count, *v.shape[1:]), v.dtype) for n, v in self._table.items()}
        y, x = places[:, 1:].T / self._phase.camera_pixels
        if pixel_um is None:
            rows |= {"y_px": y - 0.5, "x_px": x - 0.5, "area_px": np.ones(count)}
        else:
            area_um2 = np.full(count, pixel_um**2)
            rows |= {"y_um": y * pixel_um, "x_um": x * pixel_um, "area_um2": area_um2}
        return rows | {
            "frame": places[:, 0].astype(int),
            "cell": np.full(count, -1),
            "status": np.full(count, NOT_FOUND),
            "covariance_px2": np.tile(np.eye(2) / 12, (count, 1, 1)),
        }

    def _measure(self, frame: int) -> PhaseCells:
        outlines = self._corrections.get(frame, self._phase.map_shape)
        return measure_cells(self._maps(frame), **for_measuring(outlines))

    def _in_crop(self, points: np.ndarray, event: int, channel: str) -> np.ndarray:
        side = self.channels[channel].frames.shape[1]
        corner = np.round(self._on(channel, self._centres[event]) - (side - 1) / 2)
        return self._on(channel, points) - corner

    def _on(self, channel: str, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) * self._zoom[channel] - 0.5

    def _add_channel(self, name: str, side_px: float, dtype: np.dtype) -> None:
        shape = (round(side_px * self._zoom[name]),) * 2

        def read(event: int) -> np.ndarray:
            frame = int(self._table["frame"][event])
            whole = (
                self._maps(frame).phase[0]
                if name == "phase"
                else self._phase.recording.frames[frame]
            )
            empty = 0.0 if name == "phase" else whole[::7, ::7].mean()
            return cut(whole, tuple(self._on(name, self._centres[event])), shape, empty)

        pixel_um = self._phase.optics.pixel_size_um
        frames = Frames(self._source, read, len(self), shape, dtype)
        self.channels[name] = Channel(frames, pixel_um and pixel_um / self._zoom[name])

    def _read_feature(self, feature: str) -> np.ndarray:
        values = self._table[feature]
        if feature == "dry_mass_pg":  # the table has it for the usual α
            values = values * (DEFAULT_ALPHA_ML_PER_G / self._alpha)
        if feature == "cell":  # an event that is no longer found has no outline
            return np.where(values > 0, values, np.nan) if (values < 0).any() else values
        if feature in _READOUTS:
            return np.where(self._table["status"] == OK, values, np.nan)
        return values.astype(np.uint8) if values.dtype == bool else values


def _phase_as_chosen(opened: OpenedRecording) -> PhaseSource:
    choices = opened.choices
    options = {name: choices[name] for name in ("sideband", "focus") if name in choices}
    source = PhaseSource(opened.recording, opened.optics, opened.reference, **options)
    if not (can := choices.get("can")):
        return source
    return with_method(source, load_model(None if can is True else can), choices.get("can_frames"))


def _automatic_cells(phase: PhaseSource, progress: Progress) -> Table:
    return _joined(
        [
            _rows(measure_cells(maps, frame), start + frame)
            for start, maps in phase.batches(progress)
            for frame in range(len(maps))
        ]
    )


def _rows(cells: PhaseCells, frame: int) -> Table:
    # Numbered without gaps, as another program's numbers may be huge.
    regions = regionprops(np.searchsorted(cells.table["cell"], cells.labels, side="right"))
    covariances = [np.cov(region.coords.T, bias=True) + np.eye(2) / 12 for region in regions]
    return {
        "frame": np.full(len(cells), frame),
        **cells.table,
        "clump": cells.table["status"] == CLUMP,
        "covariance_px2": np.reshape(covariances, (-1, 2, 2)),
    }


def _joined(parts: list[Table]) -> Table:
    """One table, in the order of the frames."""
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(table["frame"], kind="stable")
    return {name: values[order] for name, values in table.items()}
