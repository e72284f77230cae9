"""Several recordings: a results folder for each and one table of all, through Dask."""

import errno
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Cancelled, Progress, no_progress
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.io.listing import images_in, natural_key
from napari_holotomo.io.output import PathLike, bare_name
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.recordings.ome_planes import data_set_of
from napari_holotomo.io.recordings.recording import (
    IMAGE_SUFFIXES,
    SUFFIXES,
    open_recording,
    without_strays,
)
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.writer import resumable_jobs, writing_results
from napari_holotomo.learning.detector.files import require_extra
from napari_holotomo.workflows import cluster
from napari_holotomo.workflows.cells import columns_of, fallback_total
from napari_holotomo.workflows.population import (
    LOST_WORKER_WAIT_S,
    Run,
    analyse_recording,
)
from napari_holotomo.workflows.settings import AnalysisSettings, Job

_MOST_AT_ONCE = 4  # on this computer, as each recording uses several cores and its own memory
_STEPS = 1000
_FOLDER_NOT_SHARED = (
    "The worker's results cannot be seen here. Choose a folder that the cluster shares."
)
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # which would stop the other recordings too


@dataclass(frozen=True)
class Batch:
    """By subfolder: the `counts` of cells, or for a recording that `failed`, the reason."""

    folder: Path
    counts: dict[str, int]
    failed: dict[str, str]
    classical_frames: int | None = None  # of all cells, where a CAN was asked for


def separate_recordings(paths: Sequence[Path]) -> list[Path]:
    """The recordings among `paths`, or none if they are one: a file, or the images of a series."""
    paths = without_strays(paths)
    if len(paths) == 1:
        with suppress(OSError):  # opening it will say what is wrong
            if paths[0].is_dir() and not images_in(paths[0]):
                inside = [p for p in paths[0].glob("[!.]*") if p.suffix.lower() in SUFFIXES]
                return sorted(inside, key=lambda path: natural_key(path.name))
        return []
    if all(path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir() for path in paths):
        for path in paths:  # the first that opens tells
            with suppress(HolotomoError), open_recording(path) as recording:
                starts = _one_of_each_data_set(paths) if len(recording) > 1 else []
                return starts if len(starts) > 1 else []
        return []
    return list(paths)


def _one_of_each_data_set(paths: Sequence[Path]) -> list[Path]:
    """Each file of an OME data set opens all of it, so its cells would be counted again."""
    starts, covered = [], set[Path]()
    for path in paths:
        if path not in covered:
            starts.append(path)
            if data_set := data_set_of([path]):
                covered.update(data_set.files)
    return starts


def analyse_recordings(
    paths: Sequence[PathLike],
    folder: PathLike,
    optics: Optics | None = None,
    *,
    settings: AnalysisSettings | None = None,
    microscope: Optics | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Batch:
    """Analyse several recordings, each into a subfolder, and write one table of all their cells.

    A run that was interrupted, or in which recordings failed, goes on when it is called again.

    Parameters
    ----------
    paths : sequence of paths
        The recordings: files, or folders of images.
    folder : path
        The results folder.
    optics : Optics, optional
        Values that are used in place of each file's own.
    settings : AnalysisSettings, optional
        How to analyse them.
    microscope : Optics, optional
        Values that are used where neither `optics` nor the file gives one.
    scheduler : str, optional
        The address of a Dask cluster. By default, this computer's cores are used.
    overwrite : bool
        Replace other results in the folder, once the new ones are complete.
    progress : callable, optional
        Called with the steps done and their total.
    **options
        Any parameter of `AnalysisSettings`, in place of the value in `settings`.

    Returns
    -------
    Batch
        The number of cells in each recording, and the reason for each recording that failed.

    Raises
    ------
    HolotomoError
        If the settings are not valid, no path exists, the disk is full, or the folder holds
        other results. A recording that fails does not stop the others.
    """
    settings = (settings or AnalysisSettings()).replace(**options)
    folder = Path(folder)
    recordings = _subfolder_names([Path(os.path.abspath(path)) for path in paths])  # noqa: PTH100 keeps links
    if not any(path.exists() for path in recordings.values()):
        raise HolotomoError(f"{paths[0]}: There is no such file or folder. Check the paths.")
    if settings.detector is not None and scheduler is None:
        require_extra()
    for name, path in recordings.items():
        if (folder / name).resolve() == path.resolve():
            raise HolotomoError(
                f"{path}: Results would mix with its frames. Choose another folder."
            )
    details = {"recordings": recordings, "optics": optics, "microscope": microscope}

    def job_of(settings: AnalysisSettings) -> Job:
        device = "cpu" if settings.device == "auto" else settings.device  # the same results
        return {**details, **_record(settings), "device": device}

    settings, job = settings.for_workers().resuming(resumable_jobs(folder), job_of)
    with (
        cluster.connected(scheduler) as client,
        writing_results(folder, job, overwrite=overwrite, inputs=recordings.values()) as writer,
    ):
        if not writer.resumed:
            for name in recordings:  # refuse before anything is replaced
                with writing_results(folder / name, None, overwrite=overwrite) as inner:
                    writer.replaces |= inner.replaces
            writer.begin(provenance("recordings", None, analysis=_record(settings), **details))
        place = writer.work_folder
        work = partial(_analyse, optics or Optics(), microscope or Optics(), settings, overwrite)
        tasks = [partial(work, path, place.absolute() / n) for n, path in recordings.items()]
        errors = cluster.run(client, tasks, progress) if client else _run_here(tasks, progress)
        failed = {name: error for name, error in zip(recordings, errors, strict=True) if error}
        for name in recordings:
            if name not in failed and not results.is_finished(place / name):
                failed[name] = f"{folder / name}: {_FOLDER_NOT_SHARED}"
        if writer.replaces:
            _check_nothing_is_lost(folder, failed, len(recordings))
        counts = {}

        def rows() -> Iterator[Row]:
            for name in recordings:
                if name in failed:  # so that the table itself shows what it lacks
                    yield {"recording": name, "status": f"recording failed: {failed[name]}"}
                    if results.is_finished(place / name) and not results.is_complete(place / name):
                        finished = results.read_rows(place / name)  # only some of its cells failed
                        yield from (row | {"recording": name} for row in finished)
                    continue
                found = results.read_rows(place / name)
                counts[name] = len(found)
                yield from (row | {"recording": name} for row in found)

        columns = [name for name in columns_of(rows()) if name != "recording"]
        fallbacks = fallback_total(rows())
        writer.finish([*columns, "recording"], rows(), failed=failed, **fallbacks)
    return Batch(folder, counts, failed, fallbacks.get("classical_frames"))


def _check_nothing_is_lost(folder: Path, failed: dict[str, str], total: int) -> None:
    """Finished results are never replaced by a failure."""
    for name, reason in failed.items():
        if len(failed) == total or results.is_finished(folder / name):
            raise HolotomoError(
                f"{len(failed)} of {total} recordings failed, so the earlier results in {folder} "
                f"were kept. Run it again once they can be analysed, or leave them out. {reason}"
            )


def analyse_on_cluster(
    paths: Sequence[Path],
    folder: Path,
    optics: Optics,
    scheduler: str,
    progress: Progress = no_progress,
    *,
    settings: AnalysisSettings,
    overwrite: bool = False,
) -> Run:
    """One recording, a file or its images, on a worker. Its folder is as from a local run."""
    paths, settings = [path.absolute() for path in paths], settings.for_workers()
    with cluster.connected(scheduler) as client:
        outdated_run = None
        if results.is_complete(folder):
            with writing_results(folder, None, overwrite=overwrite, inputs=paths) as writer:
                outdated_run = writer.record.get("run")
        task = partial(_analyse, optics, Optics(), settings, overwrite, paths, folder.absolute())
        [error] = cluster.run(client, [partial(task, outdated_run=outdated_run)], progress)
    new_run = (results.read_record(folder) or {}).get("run")
    if error or new_run == outdated_run or not results.is_finished(folder):
        raise HolotomoError(error or f"{folder}: {_FOLDER_NOT_SHARED}")
    return Run.of(folder)


def _record(settings: AnalysisSettings) -> dict[str, Any]:
    """All options, since a batch's record has no list of inputs that would name their files."""
    return dict(settings) | settings.record()


def _subfolder_names(paths: list[Path]) -> dict[str, Path]:
    """A subfolder's name for each, which differs from the others' in more than letter case."""
    named: dict[str, Path] = {}
    paths = list({path.resolve(): path for path in paths}.values())
    stems = list(map(bare_name, paths))
    for path, stem in zip(paths, stems, strict=True):
        if sum(other.casefold() == stem.casefold() for other in stems) > 1:
            stem = f"{path.parent.name}_{stem}"
        name, number = stem, 1
        taken = {n.casefold() for n in (*named, results.TABLE, results.RECORD, results.DATABASE)}
        while name.casefold() in taken:
            name = f"{stem}_{(number := number + 1)}"
        named[name] = path
    return named


def _analyse(
    optics: Optics,
    microscope: Optics,
    settings: AnalysisSettings,
    overwrite: bool,
    path: Path | list[Path],
    folder: Path,
    progress: Progress,
    threads: int | None = None,
    outdated_run: str | None = None,
) -> str:
    """Why this recording failed, or "". It can be run again after its worker has been lost.

    So finished results of the same job are kept, unless they are those of `outdated_run`.
    """
    try:
        keep_finished = True
        if outdated_run is not None:
            with writing_results(folder, None, overwrite=True, wait_s=LOST_WORKER_WAIT_S) as writer:
                keep_finished = writer.record.get("run") != outdated_run
        with open_recording(path) as recording:
            analyse_recording(
                recording,
                folder,
                recording.optics_with(optics, microscope),
                overwrite=overwrite,
                keep_finished=keep_finished,
                threads=threads,
                progress=progress,
                settings=settings,
            )
    except HolotomoError as error:
        if isinstance(error.__cause__, OSError) and error.__cause__.errno in _DISK_FULL:
            raise
        return str(error)
    except Exception as error:  # one bad recording never stops the others
        logging.getLogger(__name__).warning("%s failed", path, exc_info=True)
        return f"{path}: Its analysis failed ({type(error).__name__}: {error})."
    return ""


def _run_here(tasks: Sequence[Callable[..., str]], progress: Progress) -> list[str]:
    """On Dask's threads, which unlike processes cannot outlive a run that is killed."""
    import dask.threaded

    cores = os.cpu_count() or 1
    at_once = min(len(tasks), cores, _MOST_AT_ONCE)
    shares, stopped = [0.0] * len(tasks), threading.Event()

    def run(number: int) -> str:
        def report(done: int, total: int) -> None:
            if stopped.is_set():
                raise Cancelled
            shares[number] = max(shares[number], done / max(total, 1))

        report(0, 1)
        error = tasks[number](report, max(1, cores // at_once))
        shares[number] = 1
        return error

    graph = {f"recording-{number}": (run, number) for number in range(len(tasks))}
    with (
        one_blas_thread(),
        ThreadPoolExecutor(at_once) as workers,
        ThreadPoolExecutor(1) as driver,
    ):
        future = driver.submit(dask.threaded.get, graph, list(graph), pool=workers)
        try:
            while not wait([future], 0.1).done:
                progress(int(_STEPS * sum(shares) / len(tasks)), _STEPS)
            return list(future.result())
        finally:
            stopped.set()
