"""The CAN for some frames of a recording, and the classical method for the others."""

import copy
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.holography.doubts import REASONS
from napari_holotomo.learning.can.files import Model
from napari_holotomo.workflows.phase import PhaseSource


def parse_frames(text: str, count: int) -> list[int] | None:
    """The frames of a text such as "0-20, 35", in order. None stands for all."""
    if text.strip().lower() in ("", "all"):
        return None
    frames: set[int] = set()
    for part in re.findall(r"[^\s,;]+", re.sub(r"\s*(?:[-–—]|to)\s*", "-", text)) or [text]:
        if not (match := re.fullmatch(r"([0-9]{1,12})(?:-([0-9]{1,12}))?", part)):
            raise HolotomoError(f"{text!r} names no frames. Type them like this: 0-20, 35")
        first, last = sorted(map(int, (match[1], match[2] or match[1])))
        if last >= count:
            raise HolotomoError(f"There is no frame {last}. They run from 0 to {count - 1}.")
        frames.update(range(first, last + 1))
    return None if len(frames) == count else sorted(frames)


def frames_text(frames: Iterable[int], most: int | None = None) -> str:
    """Format frame numbers as "0-20, 35", with at most `most` ranges."""
    runs: list[list[int]] = []
    for frame in sorted(frames):
        if runs and frame == runs[-1][1] + 1:
            runs[-1][1] = frame
        else:
            runs.append([frame, frame])
    parts = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ", ".join(parts[:most]) + (" and more" if most and len(parts) > most else "")


def with_method(
    source: PhaseSource, model: Model | None, frames: Sequence[int] | None = None
) -> PhaseSource:
    """A copy that uses this CAN for `frames` (default: all), or with no model is classical."""
    if source.reconstructor is None:
        return source
    other = copy.copy(source.whole if isinstance(source, _Selected) else source)
    other.reconstructor = source.reconstructor.with_method("can" if model else "classical", model)
    return other if model is None or frames is None else _Selected(other, frames)


def fallen_back(
    source: PhaseSource, frames: Sequence[int] | None = None, progress: Progress = no_progress
) -> list[int]:
    """The frames, among these (default: all), in which the CAN's phase fails its check."""
    return [
        frame for _, maps in source.batches(progress, frames) for frame in maps.classical_frames
    ]


class _Selected(PhaseSource):
    """Its maps' `classical_frames` hold the frames that were not selected, too."""

    def __init__(self, whole: PhaseSource, frames: Sequence[int]) -> None:
        vars(self).update(vars(whole))
        self.whole, self._frames, self._text = whole, list(frames), frames_text(frames)

    @property
    def settings(self) -> dict[str, Any]:
        return self.reconstructor.settings | {"can_frames": self._text}

    def reconstruct(
        self, indices: Sequence[int] | None = None, progress: Progress = no_progress
    ) -> PhaseMaps:
        wanted = np.arange(len(self))[slice(None) if indices is None else list(indices)]
        phase = np.empty((len(wanted), *self.map_shape), np.float32)
        amplitude, focus_um = np.empty_like(phase), np.empty(len(wanted))
        classical_mask = np.ones(phase.shape, bool)
        settings: dict[str, Any] = self.settings | {"denoised_frames": 0}
        chosen, before = np.isin(wanted, self._frames), 0
        classical = wanted[~chosen].tolist()

        for reconstructor, rows in (
            (self.reconstructor, np.flatnonzero(chosen)),
            (self.reconstructor.with_method("classical"), np.flatnonzero(~chosen)),
        ):
            if not rows.size:
                continue
            report = part_of(progress, before, before + rows.size, len(wanted))
            with about(self.recording.path):
                maps = reconstructor.reconstruct(wanted[rows].tolist(), report)
            phase[rows], amplitude[rows], focus_um[rows] = maps.phase, maps.amplitude, maps.focus_um
            settings["denoised_frames"] += maps.settings["denoised_frames"]
            classical += maps.classical_frames
            if maps.classical_mask is not None:
                classical_mask[rows] = maps.classical_mask
            for name in REASONS:
                for row, y, x in maps.settings.get(name, []):
                    settings.setdefault(name, []).append([int(rows[row]), y, x])
            before += rows.size
        settings["classical_frames"] = sorted(classical)
        return PhaseMaps(phase, self.optics, amplitude, focus_um, settings, classical_mask)
