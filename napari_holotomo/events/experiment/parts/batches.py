"""Export or analyse all ticked samples in one run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.experiment.file import Documents
from napari_holotomo.events.experiment.parts.members import Members
from napari_holotomo.events.experiment.paths import absolute, link_to
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.io.output import PathLike

if TYPE_CHECKING:
    from napari_holotomo.events.experiment.batch import Outcome
    from napari_holotomo.workflows.settings import AnalysisSettings


class Batches(Members):
    def export(
        self,
        folder: PathLike,
        gate: str | None = None,
        format: str = "csv",
        *,
        scheduler: str | None = None,
        overwrite: bool = False,
        progress: Progress = no_progress,
    ) -> "Outcome":
        """Save the events of each ticked sample in a file of its name, as `export_events` does.

        Files that are up to date are kept, so a stopped run goes on.

        Parameters
        ----------
        folder : str or Path
            Where the files go.
        gate : str, optional
            The id of a shared gate. The default is all events.
        format : {"csv", "rtdc", "fcs"}
            The kind of file.
        scheduler : str, optional
            The address of a Dask cluster, which must see the experiment, its files and `folder`.
        overwrite : bool
            Replace files that hold something else.
        progress : callable
            Called as `progress(done, total)`. Raise from it to cancel.

        Returns
        -------
        Outcome
            The names of the samples that were `done` or `kept`, and why any `failed`.
        """
        from napari_holotomo.events.experiment.exporting import export_samples, output_paths

        outputs = output_paths(self.require_ticked(), absolute(folder), format)
        written = Documents(self._file, "export")
        return export_samples(outputs, gate, overwrite, written, scheduler, progress)

    def analyse(
        self,
        folder: PathLike | None = None,
        *,
        settings: "AnalysisSettings | None" = None,
        scheduler: str | None = None,
        overwrite: bool = False,
        progress: Progress = no_progress,
        **options: Any,
    ) -> "Outcome":
        """Measure the cells of each ticked flow video. Its results are then the sample's events.

        It uses the experiment's `optics`. The settings are kept for the videos that are added
        later. Finished videos and cells are kept, so a stopped run goes on.

        Parameters
        ----------
        folder : str or Path, optional
            It gets a results folder for each sample. By default, each goes beside its video.
        settings : AnalysisSettings, optional
            How to analyse them. The default is as last time.
        scheduler : str, optional
            The address of a Dask cluster, which must see the experiment, its files and `folder`.
        overwrite : bool
            Analyse again what was analysed with other settings.
        progress : callable
            Called as `progress(done, total)`. Raise from it to cancel.
        **options
            Any parameter of `AnalysisSettings`, in place of the value in `settings`.

        Returns
        -------
        Outcome
            The names of the samples that were `done` or `kept`, and why any `failed`.
        """
        from napari_holotomo.events.experiment.analysing import analyse_samples, settings_to_use

        samples, stored = self.require_ticked(), Documents(self._file, "analysis")
        return analyse_samples(
            samples,
            None if folder is None else absolute(folder),
            self._settings.optics,
            settings_to_use(stored, settings, options, overwrite or not _any_analysed(samples)),
            overwrite,
            self._use_results,
            scheduler,
            progress,
        )

    def _use_results(self, sample: Sample, results: Path) -> None:
        """From now on, the results of a flow video stand for it."""
        video = sample.record.get("video", sample.record["path"])
        changes = {"path": link_to(results, self.path), "video": video, "fingerprint": None}
        sample.release()
        self._file.put("sample", {sample.id: {**sample.record, **changes, "needs_analysis": False}})
        sample.lacks()  # reads its count and its features


def _any_analysed(samples: Sequence[Sample]) -> bool:
    return any(sample.video and not sample.needs_analysis for sample in samples)
