"""What all events offer, whatever they were opened from."""

import base64
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.formulas import Formula
from napari_holotomo.events.added import AddedFeatures
from napari_holotomo.events.cropping import cut
from napari_holotomo.events.gates import FileGates, GateSet
from napari_holotomo.events.identities import FramePlaces, Places, Rows
from napari_holotomo.events.label_features import LabelFeatures
from napari_holotomo.events.labels import LabelClass, Labels
from napari_holotomo.events.shared import Shared
from napari_holotomo.events.tasks.catalogue import Catalogue, task_name
from napari_holotomo.events.tasks.classes import plain_name
from napari_holotomo.io.recordings.frames import Frames, Source
from napari_holotomo.io.store.database import Store

_LABEL_NAMES = re.compile(r"ml_.*|userdef\d|subfolder_index")


@dataclass(frozen=True)
class Channel:
    """One kind of image. A recording that was cut short has fewer `frames` than events."""

    frames: Frames
    pixel_size_um: float | None


class Events:
    """Rows with scalar features, and often images. Use it in `with`, or call `close()`.

    `events[name]` gives a feature's values. Everything is read on demand, from any thread.
    Positions are `(y, x)` in the pixels of a channel, with the first pixel's centre at 0.

    Attributes
    ----------
    path : Path
        What was opened.
    channels : dict of str to Channel
        Each kind of image, with its `frames` and `pixel_size_um`.
    names : list of str
        Each picture's file name, or each row's name in a table. Empty if they have none.
    metadata : dict
        The file's settings, by section.
    notes : list of str
        What is unusual about this file.
    """

    kind = ""  # "rtdc", "crops", "organisms", "pictures", "table" or "tomograms"
    _titles: Mapping[str, str] = {}

    def __init__(
        self,
        source: Source,
        count: int,
        fingerprint: str,
        store: Store | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        self.path: Path = source.path
        self.files: list[Path] = [source.path]  # what an export must never replace
        self.fingerprint = fingerprint
        self.own_features: list[str] = []
        self.names: list[str] = []
        self.channels: dict[str, Channel] = {}
        self.metadata: dict[str, Mapping[str, Any]] = {}  # by section
        self.store = store or source.handles.enter_context(
            closing(Store(source.path, fingerprint, read_only))
        )
        self.notes = self.store.notes  # what the user should know of this file
        self._source, self._count = source, count
        self._identities: Rows | Places = Rows()
        self._columns: dict[str, np.ndarray] = {}
        self._from_table: Mapping[str, np.ndarray] = {}  # the columns of a user's table
        self._labels: dict[tuple[str, str | None], Labels] = {}  # by log and person
        self._catalogue: Catalogue | None = None
        self._gates: GateSet | None = None
        self._contrasts: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()
        self.added = AddedFeatures(self)
        self.label_features = LabelFeatures(lambda: list(map(self.labels, self.tasks)), self.forget)
        self.shared: Shared | None = None  # the experiment, if these are one of its samples

    def join(self, shared: Shared) -> None:
        """Use an experiment's gates, tasks, formulas and corrections from now on."""
        self.shared, self._gates = shared, None
        catalogue = self._tasks()
        with catalogue.lock, suppress(HolotomoError):  # reading the labels reports it
            catalogue.refresh()
        self.apply_corrections()

    def apply_corrections(self) -> None:
        """Take in the experiment's corrections, which have changed."""

    @property
    def features(self) -> list[str]:
        """The file's own, then those that we have computed and stored, such as scores.

        The features that its experiment defines by a formula come last.
        """
        defined = filter(self.formula_of, self.shared.formulas) if self.shared else ()
        return [*self.own_features, *self.added.names, *defined]

    def formula_of(self, feature: str) -> Formula | None:
        """The experiment's formula for this feature, if these events have all that it uses."""
        formula = self.shared.formulas.get(feature) if self.shared else None
        if formula is None or feature in self.own_features or feature in self.added:
            return None
        return formula if all(name in self for name in formula.features) else None

    def may_tell_label(self, feature: str) -> bool:
        """Whether a feature may hold someone's label or a model's, and not a measurement.

        No model learns from such a feature, and a second opinion does not see it.
        """
        if formula := self.formula_of(feature):
            return any(map(self.may_tell_label, formula.features))
        is_given = feature in self._answer_columns or bool(_LABEL_NAMES.fullmatch(feature))
        return is_given or feature not in self.own_features

    @cached_property
    def _answer_columns(self) -> set[str]:
        from napari_holotomo.io.tables.categories import answer_columns  # only tables need it

        return answer_columns(self._from_table)

    def modulus_needs(self) -> str:
        """For an RT-DC measurement without Young's modulus, what it lacks and what to do."""
        return ""

    def plain_features(self) -> list[str]:
        """The features whose values are exactly those in the HDF5 file's group "events"."""
        return []

    def __len__(self) -> int:
        return self._count

    def __contains__(self, feature: object) -> bool:
        stored = feature in self.own_features or feature in self.added
        return stored or feature in self.label_features or self.formula_of(str(feature)) is not None

    def __getitem__(self, feature: str) -> np.ndarray:
        """Read a feature.

        Parameters
        ----------
        feature : str
            A name in `features`. `title_of` gives its title and unit. Labels can be read too:
            `label:TASK` is the class's index, and `label:TASK=CLASS` is 1 for that class.

        Returns
        -------
        ndarray
            One read-only value for each event.

        Raises
        ------
        HolotomoError
            If there is no such feature, or if it cannot be read.
        """
        if feature not in self:
            near = get_close_matches(str(feature), self.features, 3) or self.features[:8]
            raise HolotomoError(
                f"{self.path}: It has no feature {feature!r}. It has {', '.join(near)}, among "
                "others; 'holotomo info' lists them all."
            )
        if (values := self._columns.get(feature)) is None:
            read = self.added.read if feature in self.added else self._read_feature
            read = self.label_features.read if feature in self.label_features else read
            formula = self.formula_of(feature)
            values = (formula.evaluate(self) if formula else read(feature)).view()
            values.flags.writeable = False
            values = self._columns.setdefault(feature, values)  # another thread may have been first
        return values

    def has_read(self, feature: str) -> bool:
        """Whether `events[feature]` returns at once. A derived feature can take minutes."""
        return feature in self._columns

    def values_at(self, event: int) -> dict[str, float]:
        """One event's features, except those that would take long to derive."""
        return {feature: float(self[feature][event]) for feature in self.features}

    def title_of(self, feature: str) -> str:
        """A feature's title with its unit, such as "Area [µm²]"."""
        if feature in self.label_features:
            return self.label_features.title(feature)
        return self.added.title(feature) if feature in self.added else self._title_of(feature)

    def forget(self, feature: str) -> None:
        """Drop a feature from the cache, because its values have changed."""
        self._columns.pop(feature, None)
        if self.shared:
            for name in self.shared.formulas:
                self._columns.pop(name, None)
            self.shared.forget(feature)

    def cells(self) -> np.ndarray:
        """A cell number for each event. Events with the same number may show the same cell."""
        return np.arange(len(self))

    def known_as(self) -> dict[str, np.ndarray]:
        """Each event's row in each file that has it, by that file's fingerprint."""
        return {self.fingerprint: np.arange(len(self))}

    def exported_column(self, name: str) -> np.ndarray | None:
        """A column that our own .rtdc export keeps beside dclab's features, or None."""
        return None

    def encode_rows(self, rows: np.ndarray) -> str:
        """Encode rows for storing, so that they find the same events after a new analysis."""
        return base64.b64encode(self._identities.encode(np.asarray(rows, np.int64))).decode()

    def version_1_names(self) -> str | None:
        """All rows as version 1 encoded them, or None if that no longer gives the same rows."""
        if not isinstance(self._identities, FramePlaces):
            return None
        rows = np.arange(len(self))
        stored = base64.b64encode(self._identities.encode_as_version_1(rows)).decode()
        return stored if np.array_equal(self.decode_rows(stored), rows) else None

    def decode_rows(self, stored: str, count: int | None = None) -> np.ndarray:
        """The rows that `encode_rows` named, with -1 for events that are no longer there.

        `count` is for the rows of a longer file, which this one was exported from.
        """
        rows = self._identities.decode(base64.b64decode(stored))
        return np.where(rows < (count or len(self)), rows, -1)

    @property
    def images(self) -> Frames:
        """The first channel's images."""
        return self.channel().frames

    def channel(self, name: str | None = None) -> Channel:
        if not self.channels:
            raise HolotomoError(f"{self.path}: It holds no images, only features.")
        return self.channels[name or next(iter(self.channels))]

    def centre(self, event: int, channel: str | None = None) -> tuple[float, float] | None:
        """Find where an event lies in its image.

        Parameters
        ----------
        event : int
            The event's row, counted from 0.
        channel : str, optional
            A name in `channels`. The default is the first.

        Returns
        -------
        tuple of float or None
            `(y, x)` in pixels, or None if it is not known.
        """
        return None

    def centres(self, rows: np.ndarray, channel: str | None = None) -> np.ndarray:
        """The `centre` of each of these events, as `(row, 2)`. It is NaN where it is not known."""
        known = [self.centre(event, channel) or (np.nan, np.nan) for event in rows.tolist()]
        return np.array(known, float).reshape(-1, 2)

    def outline(self, event: int, channel: str | None = None) -> np.ndarray | None:
        """Read an event's contour.

        Parameters
        ----------
        event : int
            The event's row, counted from 0.
        channel : str, optional
            A name in `channels`. The default is the first.

        Returns
        -------
        ndarray or None
            A row of `(y, x)` in pixels for each point, or None if the event has no contour.
        """
        return None

    def traces(self, event: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Read an event's fluorescence traces.

        Parameters
        ----------
        event : int
            The event's row, counted from 0.

        Returns
        -------
        dict of str to (ndarray, ndarray)
            The time and the signal of each trace. Time is in µs, or in samples if the file states
            no sample rate.
        """
        return {}

    def crop_shape(self, channel: str | None = None) -> tuple[int, ...]:
        """One size for the whole gallery: room for nearly every cell, or else the whole image."""
        return self.channel(channel).frames.shape[1:]

    def crop(self, event: int, channel: str | None = None) -> np.ndarray | None:
        """Cut out the part of the image around an event.

        Parameters
        ----------
        event : int
            The event's row, counted from 0.
        channel : str, optional
            A name in `channels`. The default is the first.

        Returns
        -------
        ndarray or None
            An image of `crop_shape(channel)`, or None if the event has no image.

        Raises
        ------
        HolotomoError
            If the image cannot be read.
        """
        if not self.channels or event >= len(frames := self.channel(channel).frames):
            return None
        image, shape = frames[event], self.crop_shape(channel)
        if shape == image.shape:
            return image
        centre = self.centre(event, channel) or tuple(np.divide(image.shape, 2))
        return cut(image, centre, shape, fill=float(np.median(image[::3, ::3])))

    def contrast(self, channel: str | None = None) -> tuple[float, float]:
        """Black and white for all images of a channel, so that brightness can be compared."""
        name = channel or next(iter(self.channels), "")
        if name not in self._contrasts:
            low, high = np.percentile(self._some_images(name), [0.05, 99.95])
            self._contrasts[name] = float(low), float(high if high > low else low + 1)
        return self._contrasts[name]

    @property
    def tasks(self) -> list[str]:
        """The names of the stored tasks."""
        catalogue = self._tasks()
        with catalogue.lock:
            return catalogue.names()

    def is_labelled(self, task: str) -> bool:
        """Whether any labels of this task have been given here."""
        catalogue = self._tasks()
        with catalogue.lock:
            catalogue.refresh()
            return any(step.has_labels for step in catalogue.history(task).standing)

    def task_once_called(self, name: str) -> str:
        """Today's name of a task that a model or a plot knows by this name."""
        catalogue = self._tasks()
        with catalogue.lock:
            return catalogue.earlier_names().get(name, name)

    def labels(
        self,
        task: str,
        classes: Sequence[str | LabelClass] | None = None,
        *,
        by: str | None = None,
    ) -> Labels:
        """Get the labels of a task. A new name starts a new task.

        Parameters
        ----------
        task : str
            The name of the task.
        classes : sequence of str, optional
            The names of its classes. Without them, a new task is a yes/no task. For a task that
            exists, leave them out or repeat them. Further names at the end are added.
        by : str, optional
            Get this person's own answers, and nobody else's. What is set there is a second
            opinion: where it differs from another person's label, the event is disputed.

        Returns
        -------
        Labels
            They read and write the label store.

        Raises
        ------
        HolotomoError
            If a name is empty, or if the task has other classes.
        """
        if by is not None and not (by := plain_name(by)):
            raise HolotomoError("A second opinion needs the person's name.")
        catalogue = self._tasks()
        with catalogue.lock:
            catalogue.refresh()
            log = catalogue.logs_of(task_name(task))[0]
            if (labels := self._labels.get((log, by))) is None:
                labels = self._labels[log, by] = Labels(catalogue, log, by)
        if classes is not None:
            labels.start(classes)
            catalogue.share(labels.task)
        return labels

    def add_task(self, task: str, classes: Sequence[str | LabelClass] | None = None) -> Labels:
        """As `labels`, and the task is listed from now on, even with no label yet."""
        labels = self.labels(task)
        labels.start(classes)
        self._tasks().share(labels.task)
        return labels

    @property
    def gates(self) -> GateSet:
        """The stored gates. For a sample of an experiment, they are the experiment's."""
        with self._lock:
            if self._gates is None:
                storage = self.shared.gates if self.shared else FileGates(self.store, self.path)
                self._gates = GateSet(self, storage)
            return self._gates

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _tasks(self) -> Catalogue:
        with self._lock:  # made late, because a subclass sets the identities
            if self._catalogue is None:
                self._catalogue = Catalogue(len(self), self.store, self._identities)
                self._catalogue.on_change = self.label_features.follow_change
            self._catalogue.shared = self.shared.tasks if self.shared else None
            return self._catalogue

    def _some_images(self, channel: str) -> np.ndarray:
        count = min(len(self), len(self.channel(channel).frames))
        sample = np.unique(np.linspace(0, count - 1, 12).astype(int))
        return np.nan_to_num(np.array([self.crop(int(e), channel) for e in sample], dtype=float))

    def _title_of(self, feature: str) -> str:
        return self._titles.get(feature, feature)

    def _read_feature(self, feature: str) -> np.ndarray:
        raise NotImplementedError
