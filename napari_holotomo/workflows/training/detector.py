"""Training a Mask R-CNN on flow videos, with the built-in detector's masks as corrected."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.sampling import spread
from napari_holotomo.flow.detection import Fringes
from napari_holotomo.io.output import PathLike, atomic_outputs, check_outputs
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.learning import run
from napari_holotomo.learning.detector.examples import Example
from napari_holotomo.learning.detector.files import (
    CELL_PX,
    Detector,
    load_weights,
    require_extra,
)
from napari_holotomo.learning.detector.instances import Instance
from napari_holotomo.workflows.batch import separate_recordings
from napari_holotomo.workflows.detector import VideoMasks
from napari_holotomo.workflows.stamps import fingerprint_of
from napari_holotomo.workflows.training.checkpoint import (
    Checkpoint,
    checkpoint_of,
    load_checkpoint,
    save_checkpoint,
)

STARTS = ("auto", "coco", "none")
Video = PathLike | Recording

_MOST_FRAMES, _MOST_CAMERA_PX = 400, 1.5e9  # of all videos together
_FEWEST_CELLS = 10
_FRAMES_CHOSEN, _PREPARED, _TOTAL = 40, 80, 1000
_SAME_VIDEO_NOTE = (
    "The AP is from a part of the one video, whose cells may also be in the part that was trained "
    "on. Give several videos for a stricter figure."
)


@dataclass(frozen=True, eq=False)
class _Frame:
    video: int
    index: int
    cells: list[Instance]
    corrected: bool


def train_detector(
    videos: Video | Sequence[Video],
    output: PathLike,
    optics: Optics | None = None,
    *,
    start: PathLike = "auto",
    corrected_only: bool = False,
    minutes: float = 10,
    steps: int = 2000,
    microscope: Optics | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Detector:
    """Train a Mask R-CNN to find the cells in flow videos. This needs torchvision.

    It learns from the built-in detector's masks, with any corrections. A training that was
    interrupted resumes from its checkpoint if the frames, their masks and `start` are the same.

    Parameters
    ----------
    videos : path, Recording, or a sequence of them
        The flow videos. A fifth of the videos, or of the only one, is held out.
    output : str or path
        The model file to write.
    optics : Optics, optional
        Values that override those in each file. The pixel size must be known.
    start : {"auto", "coco", "none"} or path
        The weights to start from. "auto" takes COCO's if they can be had, and otherwise none.
    corrected_only : bool
        Whether to learn only from frames whose masks were corrected.
    minutes : float
        The longest time to train.
    steps : int
        The largest number of training steps.
    microscope : Optics, optional
        Values for whatever `optics` and the files leave unknown.
    overwrite : bool
        Whether to replace a file named `output`.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    Detector
        Its `record` holds its `training`, `validation`, `scores` (AP at IoU 0.5) and `notes`.

    Raises
    ------
    HolotomoError
        If torchvision is missing, the weights cannot be read, fewer than 10 cells are left to
        learn from, or `output` is an input or exists without `overwrite`.
    """
    require_extra()
    if not (0 < minutes < np.inf and steps > 0):
        raise HolotomoError("Training needs some time. Give a positive number of minutes.")
    origin = start if isinstance(start, str) and start in STARTS else Path(start).absolute()
    weights = [origin] if isinstance(origin, Path) else []
    earlier = load_weights(weights[0]) if weights else None
    with ExitStack() as stack:
        recordings = stack.enter_context(_opened(videos))
        files = [file for recording in recordings for file in recording.files] + weights
        check_outputs([output], overwrite=overwrite, inputs=files)
        # Each once, as a copy on both sides of the split would flatter the AP.
        distinct = {fingerprint_of(each): each for each in recordings}
        recordings = list(distinct.values())
        masks, frames = [], []
        for number, recording in enumerate(recordings):
            known = recording.optics_with(optics, microscope)
            masks.append(stack.enter_context(VideoMasks(recording, known, read_only=True)))
            first, last = (_FRAMES_CHOSEN * n // len(recordings) for n in (number, number + 1))
            share = part_of(progress, first, last, _TOTAL)
            frames += _frames(masks[-1], number, len(recordings), corrected_only, share)
        training, held_out = _split(frames, [each.path for each in recordings], corrected_only)
        pixel_um = (
            earlier.pixel_size_um
            if isinstance(earlier, Detector)
            else _network_pixel_size_um(training, masks)
        )
        examples = _examples(
            frames, masks, pixel_um, part_of(progress, _FRAMES_CHOSEN, _PREPARED, _TOTAL)
        )
        notes = [note for each in masks for note in each.recording.notes + each.corrections.notes]

    sides = ([examples[f] for f in side if f in examples] for side in (training, held_out))
    job = _job(list(distinct), str(origin), pixel_um, training, held_out)
    checkpoint = checkpoint_of(output)
    saved = load_checkpoint(checkpoint, job, overwrite=True)

    def save_unfinished(unfinished: Detector) -> None:
        save_checkpoint(checkpoint, Checkpoint.of_detector(job, unfinished))

    detector = run.call(
        "detector.training.fit",
        *sides,
        pixel_um,
        Detector(saved.arrays, **saved.state) if saved else origin,
        minutes,
        steps,
        progress=part_of(progress, _PREPARED, _TOTAL, _TOTAL),
        callbacks={"save_checkpoint": save_unfinished},
    )
    by_video = training[0].video != held_out[0].video
    names = sorted({recordings[frame.video].path.name for frame in held_out})
    span = [held_out[0].index, held_out[-1].index]
    record = provenance(
        "detector",
        {f"recording {number}": each.path for number, each in enumerate(recordings)},
        training=detector.record["training"] | _counts(training),
        validation={
            "by": "video" if by_video else "frames",
            "held_out": names if by_video else span,
        }
        | _counts(held_out),
        scores=detector.record["scores"],
        notes=notes + detector.record["notes"] + ([] if by_video else [_SAME_VIDEO_NOTE]),
    )
    detector = replace(detector, record=record, path=Path(output).absolute())
    with atomic_outputs([output], overwrite=overwrite, inputs=files) as (draft,):
        draft.write_bytes(detector.to_bytes())
    checkpoint.unlink(missing_ok=True)
    return detector


def _job(videos: list[Any], start: str, pixel_um: float, *sides: list[_Frame]) -> dict[str, str]:
    """Identify the training and held-out frames. Resuming with others would overstate the AP."""
    digest = hashlib.sha256(repr((videos, start, pixel_um)).encode())
    for number, side in enumerate(sides):
        for frame in side:
            digest.update(repr((number, frame.video, frame.index, frame.corrected)).encode())
            for cell in frame.cells:
                digest.update(repr((cell.top, cell.left)).encode() + cell.mask.tobytes())
    return {"frames": digest.hexdigest()}


@contextmanager
def _opened(videos: Video | Sequence[Video]) -> Iterator[list[Recording]]:
    given = [videos] if isinstance(videos, str | os.PathLike | Recording) else list(videos)
    paths = [Path(video) for video in given if not isinstance(video, Recording)]
    already = [video for video in given if isinstance(video, Recording)]
    with ExitStack() as stack:
        separate: list[Path | list[Path]] = []
        if paths or not already:
            separate = [*separate_recordings(paths)] or [paths]
        yield already + [stack.enter_context(open_recording(each)) for each in separate]


def _frames(
    masks: VideoMasks, video: int, videos: int, corrected_only: bool, progress: Progress
) -> list[_Frame]:
    """Choose all corrected frames, and an even sample of the others with few empty ones."""
    most = max(4, int(min(_MOST_FRAMES, _MOST_CAMERA_PX / np.prod(masks.shape)) / videos))
    corrected, seen = set(masks.corrections.frames), dict[int, _Frame]()
    count = 0 if corrected_only else len(masks.recording)
    for indices in (corrected | set(spread(count, most)), set(spread(count, 5 * most))):
        for done, index in enumerate(sorted(indices - set(seen))):
            progress(done, len(indices))
            if (cells := masks.cells(index)) is not None:
                seen[index] = _Frame(video, index, cells, index in corrected)
        if 2 * sum(bool(frame.cells) for frame in seen.values()) >= len(seen):
            break  # else cells are rare, and more frames are searched for them
    chosen = set(corrected)
    for has_cells, share in ((True, most), (False, most // 5)):
        alike = [index for index in sorted(seen) if bool(seen[index].cells) == has_cells]
        chosen |= {alike[number] for number in spread(len(alike), share)}
    return [seen[index] for index in sorted(chosen)]


def _split(
    frames: list[_Frame], paths: list[Path], corrected_only: bool
) -> tuple[list[_Frame], list[_Frame]]:
    """A fifth is held out: whole videos, or one end of the only one. Corrections are spared.

    Of that fifth only the corrected frames are scored, if there are enough.
    """
    busy = [frame for frame in frames if _count_whole_cells([frame])]
    videos = sorted({frame.video for frame in busy})
    if len(videos) > 1:
        videos.sort(key=lambda v: (sum(f.corrected for f in frames if f.video == v), -v))
        held_out = [f for f in frames if f.video in videos[: max(1, len(videos) // 5)]]
    elif busy:
        fifth, own = max(1, len(busy) // 5), [f for f in frames if f.video == videos[0]]
        ends = own[own.index(busy[-fifth]) :], own[: own.index(busy[fifth - 1]) + 1]
        held_out = min(ends, key=lambda end: sum(frame.corrected for frame in end))
    else:
        held_out = []
    training = [frame for frame in frames if frame not in held_out]
    if (count := _count_whole_cells(training)) < _FEWEST_CELLS:
        where = "corrected frames" if corrected_only else "frames"
        advice = "Correct more frames" if corrected_only else "Check the pixel size, or add videos"
        raise HolotomoError(
            f"{paths[0]}: Too few cells to learn from: {count} in the {where} that are "
            f"not held out, where {_FEWEST_CELLS} are the least. {advice}."
        )
    corrected = [frame for frame in held_out if frame.corrected]
    return training, corrected if _count_whole_cells(corrected) >= _FEWEST_CELLS else held_out


def _count_whole_cells(frames: Sequence[_Frame]) -> int:
    return sum(not cell.at_edge for frame in frames for cell in frame.cells)


def _counts(frames: Sequence[_Frame]) -> dict[str, int]:
    corrected = sum(frame.corrected for frame in frames)
    return {
        "frames": len(frames),
        "corrected_frames": corrected,
        "cells": _count_whole_cells(frames),
    }


def _network_pixel_size_um(frames: Sequence[_Frame], masks: Sequence[VideoMasks]) -> float:
    """The pixel size at which a typical cell is as large as the network expects."""
    widths_um = [
        np.sqrt(cell.mask.size) * masks[frame.video].pixel_size_um
        for frame in frames
        for cell in frame.cells
        if not cell.at_edge
    ]
    # Weighted by their areas, so that many specks do not set the scale.
    typical_um = np.quantile(widths_um, 0.5, weights=np.square(widths_um), method="inverted_cdf")
    return round(float(typical_um) / CELL_PX, 3)


def _examples(
    frames: Sequence[_Frame], masks: Sequence[VideoMasks], pixel_um: float, progress: Progress
) -> dict[_Frame, Example]:
    readers = [Fringes(m.shape, m.video.sideband, pixel_um / m.pixel_size_um) for m in masks]
    examples = {}
    for done, frame in enumerate(frames):
        progress(done, len(frames))
        video, read = masks[frame.video], readers[frame.video]
        cells = [small for c in frame.cells if (small := c.resampled(video.shape, read.shape))]
        try:
            fringes = read(np.asarray(video.recording.frames[frame.index]))
        except HolotomoError:
            if not frame.corrected:  # which may be a bad frame; the others have just been read
                raise
        else:
            examples[frame] = Example(fringes, cells, frame.corrected)
    return examples
