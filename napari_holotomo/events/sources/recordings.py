"""What the events of any recording share: its store, its remembered settings and its cache."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import platformdirs

from napari_holotomo import __version__
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import SOFTWARE, json_ready
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.picture_folder import PictureFolder
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.io.store.recording_store import RecordingStore
from napari_holotomo.io.store.schema import decode_places
from napari_holotomo.workflows.kinds.folders import loose_pictures
from napari_holotomo.workflows.kinds.frames import (
    IN_LINE,
    OFF_AXIS,
    PHASE,
    PICTURES,
    check_kind,
    kind_of,
)

Table = dict[str, np.ndarray]
_SMALLEST_HOLOGRAM_PX = 48
_CHOICES = {
    OFF_AXIS: ("sideband", "focus", "can", "can_frames", "alpha_ml_per_g"),
    PHASE: ("alpha_ml_per_g",),
    IN_LINE: ("background", "method", "suppress_twin"),
}


def _open(path: Path, kind: str | None) -> Recording:
    names = loose_pictures(path, kind == PICTURES) if kind in (None, PICTURES) else []
    return PictureFolder(path, names) if names else open_recording(path)


class OpenedRecording:
    """`optics`, `reference`, `kind` and `choices` are those given, or else those of last time.

    All kinds share one store, in which labels name places in the camera's pixels.
    """

    def __init__(
        self,
        source: Source,
        optics: Optics | None,
        reference: PathLike | None,
        kind: str | None,
        choices: Mapping[str, Any] | None,
        read_only: bool,
    ) -> None:
        with about(source.path):
            check_kind(kind, OFF_AXIS, IN_LINE, PICTURES, PHASE)
        self.source, self.read_only = source, read_only
        self.recording = recording = source.handles.enter_context(_open(source.path, kind))
        store = RecordingStore(source.path, "crops", recording, read_only)
        self.fingerprint = store.fingerprint
        self.store = source.handles.enter_context(closing(store))
        self._stored = stored = store.documents("settings").get("phase", {})
        self.optics = (optics or Optics()).over(Optics(**stored.get("optics", {})))
        self.reference = reference or stored.get("reference")
        self._chosen_kind = kind or stored.get("kind")
        is_loose = isinstance(recording, PictureFolder)
        self.kind = PICTURES if is_loose else self._chosen_kind or kind_of(recording)
        has_laser = self.optics.over(recording.optics).wavelength_nm is not None
        roomy = min(recording.frames.shape[1:]) >= _SMALLEST_HOLOGRAM_PX
        if self.kind == PICTURES and has_laser and roomy and not (self._chosen_kind or is_loose):
            self.kind = IN_LINE
        if choices is None:
            choices = dict(stored.get("choices", {}))
            if asdict(self.optics) != stored.get("optics"):
                choices.pop("focus", None)  # it is in the units of the optics
        names = _CHOICES.get(self.kind, ())
        self.choices = {name: choices[name] for name in names if choices.get(name) is not None}
        # "empty" may be a class of pictures. And in version 1, a folder that was labelled while
        # every image was a frame stayed so.
        settings = store.documents("settings")
        self._every_image = "every image" in settings or bool(
            recording.set_aside
            and store.is_version_1
            and store.tasks()
            and "set aside" not in settings
        )
        if recording.set_aside and (self.kind == PICTURES or self._every_image):
            whole = open_recording(source.path, every_image=True)
            self.recording = source.handles.enter_context(whole)
        store.follow(self.recording, self._version_1_frames())
        store.notes += self.recording.notes

    def refuse_fringes(self) -> None:
        """A table that comes with holograms must not turn them into pictures for good."""
        if self._stored.get("kind") != PICTURES and kind_of(self.recording) == OFF_AXIS:
            raise HolotomoError(
                f"{self.source.path}: These are holograms, not pictures of cells. Open the folder "
                "on its own."
            )

    def remember(self) -> None:
        used = {
            "optics": asdict(self.optics),
            "reference": self.reference and str(Path(self.reference).absolute()),
        }
        used |= {"kind": self._chosen_kind} if self._chosen_kind else {}
        used |= {"choices": json_ready(self.choices)} if self.choices else {}
        if used != (self._stored or {"optics": asdict(Optics()), "reference": None}):
            self.store.put("settings", {"phase": used})
        if self._every_image and "every image" not in self.store.documents("settings"):
            self.store.put("settings", {"every image": True})

    def _version_1_frames(self) -> Iterable[int]:
        """The frames that a store of version 1 says something of."""
        store = self.store
        if not store.is_version_1:
            return ()
        if store.documents("feature") or store.documents("audit"):
            return range(len(self.recording))
        steps = [step.events for step in store.entries()[0]]
        return {int(frame) for step in steps if step for frame in decode_places(step)[:, 0]}

    def table(self, settings: Any, make: Callable[[], Table]) -> Table:
        """The table of all cells. Raises an error if there are none."""
        table = self.cached(settings, make)
        if not len(table["frame"]):
            no_sign = ""
            if self.kind == IN_LINE:
                no_sign = " It has no fringes, and no rings that come into focus."
            raise HolotomoError(
                f"{self.source.path}: No cells were found in it.{no_sign} Choose another file."
            )
        return table

    def cached(self, settings: Any, make: Callable[[], Table]) -> Table:
        """A table from the user's cache folder, if it has been made before."""
        files = [Path(self.reference or self.recording.path), *self.recording.files]
        # With the inode, as two frames of one size and time may have swapped their names.
        stamps = [(s.st_size, s.st_mtime_ns, s.st_ino) for s in map(Path.stat, files)]
        frames = len(self.recording)
        key = json.dumps(json_ready([self.store.edition, stamps, frames, settings, __version__]))
        cached = platformdirs.user_cache_path(SOFTWARE, False) / "cells"
        cached /= f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
        with suppress(OSError, ValueError, BadZipFile), np.load(cached) as stored:
            return dict(stored)
        table = make()
        with (
            suppress(HolotomoError),
            atomic_outputs([cached], overwrite=True) as (draft,),
            draft.open("wb") as stream,
        ):
            np.savez(stream, allow_pickle=False, **table)
        return table
