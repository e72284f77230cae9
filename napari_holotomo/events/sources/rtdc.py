"""The events of an RT-DC measurement."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property
from typing import Any

import h5py
import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.events import elasticity, timing
from napari_holotomo.events.base import Channel, Events
from napari_holotomo.events.cropping import outline_of
from napari_holotomo.events.sources.rtdc_identity import (
    PICTURES,
    check_identity,
    fingerprint,
    missing_basin,
    open_store,
    stored_scalars,
)
from napari_holotomo.io.recordings.frames import Frames, Source
from napari_holotomo.io.rtdc.export_source import (
    ExportSource,
    export_source,
    own_record,
)
from napari_holotomo.io.rtdc.library import FEATURES_RAPID, definitions
from napari_holotomo.io.rtdc.reader import dclab_reading, open_dataset

MAX_EVENTS = 200_000_000
_MOST_TO_LOAD = 200_000  # events, for a whole feature to be read for the sake of one value
_QUICKLY_DERIVED = 100  # events
# dclab has renamed the dry mass. Gates and programs that use one name also find the other.
_OTHER_NAME = {"qpi_dm": "qpi_dm_avg", "qpi_dm_avg": "qpi_dm"}


class RtdcEvents(Events):
    """`dataset` is dclab's own; use it inside `reading()`.

    `pixel_size_um` is for a file that states none.
    """

    kind = "rtdc"

    def __init__(
        self, source: Source, read_only: bool = False, pixel_size_um: float | None = None
    ) -> None:
        self.dataset = dataset = source.handles.enter_context(open_dataset(source.path))
        with dclab_reading(source.path):
            absent = dataset.absent_basins() if dataset.format == "hdf5" else []
            lengths = _lengths(dataset)
            count = min(lengths, default=0)
            _check_count(count, absent)
            dataset.config["experiment"]["event count"] = count  # which dclab's len() trusts
            dataset._length = count
            check_identity(dataset, absent)
            store = open_store(source, dataset, count, read_only)
            source.handles.enter_context(closing(store))
            super().__init__(source, count, store.fingerprint, store)
            self._outlines = [name for name in ("mask", "contour") if name in dataset]
            self._add_channels(pixel_size_um)
            self.metadata = {
                section: dict(dataset.config[section])
                for section in dataset.config.keys()  # noqa: SIM118 not a dict
                if section not in ("filtering", "calculation") and dataset.config[section]
            }
            self.files += [b.location for b in dataset.basins if b.basin_type == "file"]
        self._sensor_note = ""
        self.apply_corrections()
        if absent:
            self.notes.append(
                f"Part of this measurement is kept in another file (a basin), which is missing: "
                f"{', '.join(dict.fromkeys(absent))}. Only what this file holds is shown. Put the "
                "other file in the same folder to see the rest."
            )
        if max(lengths) > count:
            self.notes.append(f"It was cut short: only the first {count:,} events are complete.")
        if self.channels and len(self.images) < count:
            self.notes.append(f"Only the first {len(self.images):,} events have an image.")

    def __contains__(self, feature: object) -> bool:
        return super().__contains__(feature) or _OTHER_NAME.get(str(feature)) in self.own_features

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """dclab's dataset, for this thread alone, with its errors turned into messages."""
        with self._source.lock, dclab_reading(self.path):
            if self._source.closed:
                raise HolotomoError("The file has been closed. Open it again.")
            yield self.dataset

    def values_at(self, event: int) -> dict[str, float]:
        values = {name: float(self[name][event]) for name in self.added.names}
        with self.reading() as dataset:
            stored, quick = dataset.features_innate, dataset.features_loaded
            for name in self.own_features:
                column = self._columns.get(name)
                if column is None and self._calculates(name):
                    continue
                if column is None and name in stored:
                    column = getattr(dataset[name], "h5ds", None)  # to read one value alone
                if column is None and name in quick and len(self) <= _MOST_TO_LOAD:
                    column = dataset[name]
                if column is not None and event < len(column):
                    values[name] = float(column[event])
        if len(self) <= _MOST_TO_LOAD:
            values |= {name: float(self[name][event]) for name in timing.feature_titles(self)}
        return values

    def read_once(self, feature: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """As `events[feature][rows]`, with no more calculated or kept in memory than needed."""
        is_unread = feature in self.own_features and not self.has_read(feature)
        if is_unread and self._calculates(feature):
            return elasticity.modulus_kpa(self, self.dataset, self.elasticity, rows)
        with self.reading() as dataset:
            # dclab does not call a stored feature innate if it knows the values to be wrong.
            if feature in dataset.features_innate and not self._calculates(feature):
                stored = getattr(dataset[feature], "h5ds", ())
                if len(stored) >= len(self):
                    return np.asarray(stored[: len(self)])[rows]
        return self[feature][rows]

    def _title_of(self, feature: str) -> str:
        if definitions.feature_exists(feature):
            return str(definitions.get_feature_label(feature))
        return timing.feature_titles(self).get(feature, feature)

    def cells(self) -> np.ndarray:
        """Events of one frame are cut from the same picture, so they go together."""
        frames = self["frame"] if "frame" in self else np.zeros(1)
        if (frames == frames[0]).all():  # not recorded
            return super().cells()
        return np.cumsum(np.r_[False, frames[1:] != frames[:-1]])

    def known_as(self) -> dict[str, np.ndarray]:
        known = self.store.rows_in_copies()
        if (source := self._export_source) is not None:
            known[source.fingerprint] = source.table["event"]
        return known | super().known_as()

    def exported_column(self, name: str) -> np.ndarray | None:
        source = self._export_source
        if source is None or name not in (source.table.dtype.names or ()):
            return None
        return np.array(source.table[name])

    @cached_property
    def _export_source(self) -> ExportSource | None:
        with self.reading() as dataset:
            return export_source(dataset, len(self))

    def set_elasticity(self, medium: str, temperature_c: float | None) -> None:
        """Say what Young's modulus needs, or correct what the file says. This is stored.

        For a sample of an experiment, it holds for the other samples too.
        """
        settings = elasticity.checked_settings(medium, temperature_c)
        with self.reading() as dataset:
            if elasticity.settings_in_use(dataset, settings, None)["stored"]:
                raise HolotomoError(
                    "Its Young's modulus stays as it is stored. To calculate it again, give the "
                    "temperature. The file must also state the channel width, the flow rate and "
                    "the pixel size."
                )
        if self.shared:
            self.shared.set_corrections(settings)
        else:
            self.store.put("settings", {"elasticity": settings})
            self._use_elasticity(settings)

    def apply_corrections(self) -> None:
        own = self.store.documents("settings").get("elasticity") or {}
        self._use_elasticity(own | (self.shared.corrections if self.shared else {}) or None)

    def modulus_needs(self) -> str:
        with self.reading() as dataset:
            return "" if "emodulus" in self else elasticity.why_absent(dataset, self.elasticity)

    def plain_features(self) -> list[str]:
        with self.reading() as dataset:
            return [
                name
                for name in dataset.features_innate
                if dataset.format == "hdf5"
                and name in self.own_features
                and name != "emodulus"
                and len(getattr(dataset[name], "h5ds", ())) >= len(self)
            ]

    def isoelastics(self, x: str, y: str) -> list[tuple[float | None, np.ndarray]]:
        """Lines of equal stiffness for these axes: kPa (None if unknown) and `(point, 2)`."""
        with self.reading() as dataset:
            return elasticity.isoelastics(dataset, self.elasticity, x, y)

    def centre(self, event: int, channel: str | None = None) -> tuple[float, float] | None:
        y, x = position = self.centres(np.array([event]), channel)[0]
        return (float(y), float(x)) if np.isfinite(position).all() else None

    def centres(self, rows: np.ndarray, channel: str | None = None) -> np.ndarray:
        if "pos_x" not in self or "pos_y" not in self or not self._mask_pixel_um:
            return np.full((len(rows), 2), np.nan)
        places = np.column_stack([self["pos_y"][rows], self["pos_x"][rows]]) / self._mask_pixel_um
        return self._to_channel(np.where(np.isfinite(places), places, np.nan), channel)

    def outline(self, event: int, channel: str | None = None) -> np.ndarray | None:
        for name in self._outlines:
            with suppress(HolotomoError), self.reading() as dataset:  # one bad contour is no harm
                if name == "mask":
                    points = outline_of(np.asarray(dataset["mask"][event]))
                else:
                    points = np.asarray(dataset["contour"][event], float)[:, ::-1]
                return None if points is None else self._to_channel(points, channel)
        return None

    def traces(self, event: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        with self.reading() as dataset:
            stored = dataset["trace"] if "trace" in dataset else {}  # noqa: SIM401 not a dict
            signals = {n: np.asarray(stored[n][event]) for n in stored if event < len(stored[n])}
        step_us = 1e6 / (self.metadata.get("fluorescence", {}).get("sample rate") or 1e6)
        return {name: (np.arange(len(s)) * step_us, s) for name, s in signals.items() if len(s)}

    def crop_shape(self, channel: str | None = None) -> tuple[int, ...]:
        whole = super().crop_shape(channel)
        if "pos_x" not in self or "pos_y" not in self or not self._mask_pixel_um:
            return whole
        side_um = 30.0
        sizes = [self[f][:: max(1, len(self) // 2000)] for f in ("size_x", "size_y") if f in self]
        if sizes and (largest := np.nan_to_num(np.max(sizes, axis=0))).any():
            side_um = max(1.35 * float(np.percentile(largest, 95)), 16 * self._mask_pixel_um)
        side = round(side_um / self._mask_pixel_um * whole[1] / self._mask_width)
        return min(side, whole[0]), min(side, whole[1])

    def _to_channel(self, points: np.ndarray, channel: str | None) -> np.ndarray:
        """Positions, masks and contours share one grid; holograms are finer than it."""
        if not self.channels:
            return points
        return (points + 0.5) * self.channel(channel).frames.shape[2] / self._mask_width - 0.5

    def _read_feature(self, feature: str) -> np.ndarray:
        if feature in (timing.CONTOURS, timing.GAP):
            # An export keeps these, because it lacks the events that came between its own.
            exported = self.exported_column(feature)
            return timing.derive(self, feature) if exported is None else exported
        if feature in _OTHER_NAME and feature not in self.own_features:
            return self[_OTHER_NAME[feature]]
        used = self.elasticity
        if self._calculates(feature):
            values = elasticity.modulus_kpa(self, self.dataset, used)
        else:
            with self._reading_for(feature) as dataset:
                values = np.asarray(dataset[feature])[: len(self)]
        if feature == "emodulus" and used is not self.elasticity:  # changed meanwhile
            return self._read_feature(feature)
        if len(values) < len(self):  # derived from images that were cut short
            return np.pad(
                values.astype(float), (0, len(self) - len(values)), constant_values=np.nan
            )
        return values

    @contextmanager
    def _reading_for(self, feature: str) -> Iterator[Any]:
        """Deriving a feature can take minutes. It gets its own dataset, so images need not wait."""
        own = None
        with self.reading() as dataset:
            is_quick = feature in (*dataset.features_innate, *FEATURES_RAPID)
            if len(self) > _QUICKLY_DERIVED and not is_quick:
                with suppress(HolotomoError):  # the file has been moved
                    own = self._source.handles.enter_context(open_dataset(self.path))
            if own is None or fingerprint(own, len(self)) != self.fingerprint:
                yield dataset
                return
            own.config["experiment"]["event count"] = own._length = len(self)
        with dclab_reading(self.path), own:
            yield own

    def _calculates(self, feature: str) -> bool:
        """Whether we calculate the feature ourselves, whatever the file stores."""
        return feature == "emodulus" and not self.elasticity["stored"]

    def _use_elasticity(self, settings: dict[str, Any] | None) -> None:
        with self.reading() as dataset:
            exported = own_record(dataset).get("elasticity")
            self.elasticity = used = elasticity.settings_in_use(dataset, settings, exported)
            self.forget("emodulus")
            names = {f for f in dataset.features_scalar if not f.startswith("basinmap")}
            names.discard("emodulus")
            if used["stored"] or elasticity.can_calculate(dataset, used):
                names.add("emodulus")
            self.own_features = sorted(names)
            self.own_features += timing.feature_titles(self)
            failures = elasticity.sensor_failures(dataset, used)
        # Whether other programs would get another modulus from the file alone.
        self.modulus_corrected = bool(settings or failures)
        if self._sensor_note in self.notes:
            self.notes.remove(self._sensor_note)
        if failures:
            self._sensor_note = (
                f"The temperature sensor failed for {failures:,} of {len(self):,} events, so they "
                "have no Young's modulus. Give the temperature to get one for them."
            )
            self.notes.append(self._sensor_note)

    def _add_channels(self, pixel_size_um: float | None) -> None:
        dataset = self.dataset
        imaging, qpi = dataset.config["imaging"], dataset.config["qpi"]
        self._mask_pixel_um = imaging.get("pixel size") or pixel_size_um
        for name, feature, pixel_um in (
            ("image", "image", self._mask_pixel_um),
            ("phase", "qpi_pha", qpi.get("pixel size proc")),
            ("hologram", "qpi_oah", qpi.get("pixel size raw")),
        ):
            if (frames := self._frames(feature)) is not None:
                self.channels[name] = Channel(frames, float(pixel_um) if pixel_um else None)
        masks = self._frames("mask") if dataset.format == "hdf5" else None
        grid = masks or next((channel.frames for channel in self.channels.values()), None)
        self._mask_width = 1 if grid is None else grid.shape[2]
        if self.channels and (first := self.channel()).pixel_size_um:
            # In files with holograms, "imaging:pixel size" need not be the masks'.
            self._mask_pixel_um = first.pixel_size_um * first.frames.shape[2] / self._mask_width
        if hologram := self.channels.get("hologram"):
            optics = Optics(
                qpi.get("wavelength") or None,
                hologram.pixel_size_um,
                qpi.get("medium index") or None,
            )
            name = "reconstructed phase" if "phase" in self.channels else "phase"
            self.channels[name] = _phase_channel(
                self._source, hologram, optics, self._frames("qpi_oah_bg")
            )

    def _frames(self, feature: str) -> Frames | None:
        if feature not in self.dataset or not len(stored := self.dataset[feature]):
            return None

        def read(event: int) -> np.ndarray:
            with dclab_reading(self.path):
                return np.asarray(stored[event])

        first = read(0)
        dtype = np.uint8 if first.dtype == bool else first.dtype
        is_plain = isinstance(stored, h5py.Dataset) and stored.ndim == 3
        read_run = (lambda start, stop: stored[start:stop]) if is_plain else None
        count = min(len(stored), len(self))
        return Frames(self._source, read, count, first.shape, dtype, read_run)


def _phase_channel(
    source: Source, holograms: Channel, optics: Optics, reference: Frames | None
) -> Channel:
    """The phase on the holograms' own grid. Nothing is computed until a frame is asked for."""

    @cache
    def reconstructor() -> Any:
        from napari_holotomo.holography.reconstruct import PhaseReconstructor

        return PhaseReconstructor(holograms.frames, optics, reference)

    def read(event: int) -> np.ndarray:
        from skimage.transform import resize

        phase = reconstructor().reconstruct([event]).phase[0]
        return np.asarray(resize(phase, shape, order=3, mode="edge", clip=False))

    count, *shape = holograms.frames.shape
    return Channel(Frames(source, read, count, tuple(shape), np.float32), holograms.pixel_size_um)


def _lengths(dataset: Any) -> list[int]:
    """The length of each stored feature. The event count in the metadata can be wrong."""
    names = stored_scalars(dataset) or [name for name in PICTURES if name in dataset]
    return [length for name in names if (length := len(dataset[name]))]


def _check_count(count: int, absent: list[str]) -> None:
    if count == 0 and absent:
        raise missing_basin(absent[0])
    if count == 0:
        raise HolotomoError("This measurement is empty: it has no events. Choose another.")
    if count > MAX_EVENTS:
        raise HolotomoError(f"It claims {count:,} events; the most is {MAX_EVENTS:,}. Split it.")
