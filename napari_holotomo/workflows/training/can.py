"""From the user's recordings to a CAN for their microscope. A run can be resumed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.sampling import spread
from napari_holotomo.io.output import PathLike, atomic_outputs, check_outputs
from napari_holotomo.io.provenance import input_files, json_ready, provenance
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.learning.can.data import Split, split_by_cell
from napari_holotomo.learning.can.files import SIZES_PX, Model, load_model
from napari_holotomo.workflows.batch import separate_recordings
from napari_holotomo.workflows.stamps import fingerprint_of, stamp_of
from napari_holotomo.workflows.training.can_examples import WINDOW_PX, ExampleCollector
from napari_holotomo.workflows.training.checkpoint import (
    Checkpoint,
    checkpoint_of,
    load_checkpoint,
    save_checkpoint,
)

ARCHITECTURES = ("bundled", "published")
WIDTHS = range(2, 257)
_PUBLISHED_SIZE_PX = 256
_EXAMPLE_PX = 16_000_000  # of all examples together, which is about 300 MB
_TOTAL, _PREPARED = 1000, 50  # of the progress
_SCORES = {
    "ssim": "validation_ssim",
    "error_rad": "validation_loss",
    "dry_mass_error": "validation_mass_error",
}


@dataclass(frozen=True)
class _Input:
    opens: Path | list[Path]
    path: Path
    files: list[Path]
    optics: Optics


def train_can(
    paths: PathLike | Sequence[PathLike],
    output: PathLike,
    optics: Optics | None = None,
    reference: PathLike | None = None,
    *,
    architecture: str = "bundled",
    width: int = 64,
    size_px: int | None = None,
    minutes: float = 10,
    microscope: Optics | None = None,
    overwrite: bool = False,
    on_epoch: Callable[[dict[str, Any]], None] = lambda epoch: None,
    progress: Progress = no_progress,
) -> Model:
    """Train a network (CAN) to compute phase from the holograms of one microscope.

    The target is the classical phase of the same frames, so no labels are needed. A training that
    was interrupted resumes from its checkpoint when it is called again with the same inputs.

    Parameters
    ----------
    paths : path or sequence of paths
        Recordings of off-axis holograms of cells.
    output : str or path
        The model file to write.
    optics : Optics, optional
        Values that override those in each file.
    reference : str or path, optional
        A hologram with no cell in it.
    architecture : {"bundled", "published"}
        Fine-tune the bundled network, or train that of Pirone et al. (2022) from the start.
    width : int
        Channels in each layer of the published network, from 2 to 256.
    size_px : int, optional
        The size to which the published network resizes holograms, from 32 to 2048 pixels. The
        default is 256, or more if the fringes need it.
    minutes : float
        The longest time to train. Training ends sooner when validation stops improving.
    microscope : Optics, optional
        Values for whatever `optics` and the files leave unknown.
    overwrite : bool
        Whether to replace a file named `output`, or a checkpoint of another training.
    on_epoch : callable, optional
        Called with a dict of `step`, `seconds`, `loss`, `validation_loss` (radians),
        `validation_ssim` and `validation_mass_error` (a fraction), first for the untrained network.
        On resuming, the earlier epochs are repeated to it. Raise from it to cancel.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    Model
        Its `record` holds its `scores`, `validation` and `notes`.

    Raises
    ------
    HolotomoError
        If a recording has no holograms of cells, fewer than 3 frames show a cell, a setting is not
        valid, or `output` or another training's checkpoint exists without `overwrite`.
    """
    _check_options(architecture, width, _PUBLISHED_SIZE_PX if size_px is None else size_px, minutes)
    inputs = _inputs(paths, optics or Optics(), microscope or Optics())
    files = [file for each in inputs for file in each.files] + input_files({"": reference})
    checkpoint = checkpoint_of(output)
    check_outputs([output], overwrite=overwrite, inputs=files)
    check_outputs([checkpoint], overwrite=True, inputs=files)
    bundled = load_model(None) if architecture == "bundled" else None
    job = {"start": bundled.digest if bundled else [width, size_px]}
    job = json_ready(job | {"stamp": stamp_of(files), "optics": [each.optics for each in inputs]})
    saved = load_checkpoint(checkpoint, job, overwrite)
    size = size_px or _PUBLISHED_SIZE_PX
    split, notes, least_px = _prepare(inputs, reference, None if bundled else size, progress)
    if size_px is None and least_px > size:
        size = min(-(-least_px // 32) * 32, SIZES_PX[-1])
        again = part_of(progress, _PREPARED, _PREPARED, _TOTAL)
        split, notes, _ = _prepare(inputs, reference, size, again)

    from napari_holotomo.learning.can.training import Trainer, TrainingHistory, new_model

    trainer = Trainer(bundled or new_model(width, size), split, 60 * minutes)
    resumed_at_step = None
    if saved:
        trainer.restore(saved.arrays, TrainingHistory(**saved.state))
        resumed_at_step = trainer.history.epochs[-1]["step"]
    for epoch in trainer.history.epochs:
        on_epoch(dict(epoch))
    while not trainer.stopped_by:
        epoch = trainer.epoch(
            lambda used: progress(_PREPARED + int(used * (_TOTAL - _PREPARED - 1)), _TOTAL)
        )
        save_checkpoint(checkpoint, Checkpoint(job, trainer.arrays(), asdict(trainer.history)))
        on_epoch(dict(epoch))

    epochs, best = trainer.history.epochs, trainer.history.best
    if not best:
        notes.append("Training brought no gain, so the model has the weights that it began with.")
    named = {f"recording {number}": each.path for number, each in enumerate(inputs)}
    record = provenance(
        "can",
        named | {"reference": reference},
        trained_on="the inputs, with their classical phase as the target",
        optics=inputs[0].optics,
        training={
            "started_from": f"{bundled.name} ({bundled.digest})" if bundled else None,
            "examples": len(split.training),
            "steps": epochs[-1]["step"],
            "best_step": epochs[best]["step"],
            "seconds": round(epochs[-1]["seconds"], 1),
            "resumed_at_step": resumed_at_step,
            "stopped_by": trainer.stopped_by,
            "device": trainer.device,
        },
        validation={"by": split.by, "held_out": split.held_out, "examples": len(split.validation)},
        scores={
            when: {name: epochs[number][key] for name, key in _SCORES.items()}
            for when, number in (("before", 0), ("after", best))
        },
        notes=notes,
    )
    with atomic_outputs([output], overwrite=overwrite, inputs=files) as (draft,):
        draft.write_bytes(replace(trainer.best, record=record).to_bytes())
    checkpoint.unlink(missing_ok=True)
    progress(_TOTAL, _TOTAL)
    return load_model(output)


def _check_options(architecture: str, width: int, size_px: int, minutes: float) -> None:
    if architecture not in ARCHITECTURES:
        raise HolotomoError(
            f"There is no architecture {architecture!r}. Choose {' or '.join(ARCHITECTURES)}."
        )
    for name, value, allowed in (("width", width, WIDTHS), ("size", size_px, SIZES_PX)):
        if value not in allowed:
            raise HolotomoError(
                f"A {name} of {value} is not possible. Choose {allowed[0]} to {allowed[-1]}."
            )
    if not minutes > 0:
        raise HolotomoError(f"Training cannot last {minutes:g} minutes. Give a time above 0.")


def _inputs(
    paths: PathLike | Sequence[PathLike], optics: Optics, microscope: Optics
) -> list[_Input]:
    """The recordings without their copies, which could fall on both sides of the split."""
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    inputs: dict[str, _Input] = {}
    for opens in _recordings(given):
        with open_recording(opens) as recording:
            known = recording.optics_with(optics, microscope)
            found = _Input(opens, recording.path, recording.files, known)
            first = inputs.setdefault(fingerprint_of(recording), found)
            if first is not found:
                first.files.extend(found.files)  # a copy is still never overwritten
    return list(inputs.values())


def _recordings(paths: list[Path]) -> Sequence[Path | list[Path]]:
    """Group paths into recordings. Single images form one series if they can be opened as one."""
    if separate := separate_recordings(paths):
        return separate
    if len(paths) > 1:
        try:
            open_recording(paths).close()
        except HolotomoError:
            return paths
    return [paths]


def _prepare(
    inputs: list[_Input], reference: PathLike | None, size_px: int | None, progress: Progress
) -> tuple[Split, list[str], int]:
    """The examples, what the user should know about them, and the least size for the fringes."""
    most = int(min(max(_EXAMPLE_PX // (size_px or WINDOW_PX) ** 2, 6), 1500))
    chosen = spread(len(inputs), most // 2)
    collect, examples, shown = ExampleCollector(size_px, most // len(chosen)), [], 0

    notes: list[str] = []

    def report(done: int, total: int) -> None:
        nonlocal shown
        shown = max(shown, int(_PREPARED * (place + done / max(total, 1)) / len(chosen)))
        progress(shown, _TOTAL)

    for place, number in enumerate(chosen):  # noqa: B007
        with open_recording(inputs[number].opens) as recording:
            found = collect(recording, inputs[number].optics, reference, report)
        notes += recording.notes
        examples += [replace(example, recording=number) for example in found]
    with about(inputs[0].path):
        split = split_by_cell(examples)
    if split.by == "stretch":
        notes.append(
            "No separate cells could be held out, so the scores are from the recording's last "
            "frames. If these show the same cell, other cells will score lower. Give recordings "
            "of several cells, or a flow video with its pixel size."
        )
    if size_px and size_px < collect.least_size_px:
        notes.append(
            f"Resizing to {size_px} px wipes out the fringes, so the network cannot see the "
            f"phase. Choose a size of at least {collect.least_size_px} px, or crop the frames."
        )
    return split, notes, collect.least_size_px
