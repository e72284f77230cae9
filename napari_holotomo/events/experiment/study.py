"""An experiment: its samples, and all that they share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.experiment import recent
from napari_holotomo.events.experiment.file import SUFFIX, Documents, ExperimentFile
from napari_holotomo.events.experiment.finding import links_from
from napari_holotomo.events.experiment.parts.batches import Batches
from napari_holotomo.events.experiment.parts.numbers import Numbers
from napari_holotomo.events.experiment.parts.sharing import Sharing
from napari_holotomo.events.experiment.paths import absolute, follow, link_to
from napari_holotomo.events.experiment.settings import ALL
from napari_holotomo.io.output import PathLike, atomic_outputs, writing
from napari_holotomo.workflows.kinds.files import EVENT_KINDS, file_kind

if TYPE_CHECKING:
    from napari_holotomo.cytometry.statistics.comparison import Comparison

_TEMPLATE_KINDS = ("gate", "task", "formula", "optics", "analysis", "view")


def open_experiment(
    path: PathLike | None = None, *, template: PathLike | None = None
) -> "Experiment":
    """Open an experiment, or make a new one. Every change is on disk when it returns.

    Parameters
    ----------
    path : str or Path, optional
        Its file, such as "study.holotomo", which is made on first use. Without a path, a new
        experiment is kept in the user's data folder until `save_as` gives it a name.
    template : str or Path, optional
        An earlier experiment. The new one starts with its gates, tasks, models, formulas,
        corrections and plots, and with no samples.

    Returns
    -------
    Experiment
        Use it in `with`, or call `close()`.

    Raises
    ------
    HolotomoError
        If the file is damaged or is not an experiment, or if it exists and a template is given.

    Examples
    --------
    >>> with ht.open_experiment("study.holotomo") as study:  # doctest: +SKIP
    ...     study.add("donor1/M001_data.rtdc", condition="control", replicate="donor 1")
    ...     cells = study.gates.put(ht.Gate.range("area_um", 25, 120, "cells"))
    ...     study.table(["deform"], gate=cells.id)
    """
    target = recent.unnamed_path() if path is None else absolute(path)
    if target.is_dir():
        raise HolotomoError(f"{target}: This is a folder. Name a file, such as study.holotomo.")
    if target.exists() and file_kind(target) in EVENT_KINDS:
        raise HolotomoError(
            f"{target}: This is a measurement. Name the experiment's file, such as study{SUFFIX}."
        )
    if target.exists() and template is not None:
        raise HolotomoError(f"{target}: This experiment exists. Give the new one another name.")
    start = {} if template is None else _template(absolute(template), target)
    file = ExperimentFile(target)
    if start or (path is not None and not target.exists()):
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        file.write(start)
    return Experiment(file)


class Experiment(Sharing, Numbers, Batches):
    """Samples that share gates, tasks, models and corrections. Get one from `open_experiment`.

    Labels and scores stay in each file's own label store. Where a method takes a `gate`, that is
    the id of a shared gate, and None stands for all events.

    Attributes
    ----------
    gates : GateTree
        The shared gates, with `put`, `remove`, `undo` and `lineage` as in `events.gates`.
    view : dict-like
        JSON values by name, such as the window's plots. Assigning a value stores it.
    """

    def __init__(self, file: ExperimentFile) -> None:
        super().__init__(file)
        self.view = Documents(file, "view")
        self._update_links()
        self._remember()

    def compare(
        self,
        feature: str | None,
        reference: str,
        gate: str | None = None,
        *,
        condition: str | None = None,
        reservoir: bool = False,
    ) -> "Comparison":
        """Compare a condition with the reference, as `compare_conditions` does.

        Ticked samples with the same condition and replicate are pooled.

        Parameters
        ----------
        feature : str or None
            The feature's name. None compares the gate's share of its parent, in percent.
        reference : str
            The condition to compare with, such as "control".
        gate : str, optional
            The id or the name of a shared gate. The default is all events.
        condition : str, optional
            The condition to report, if there are several others. `p_value` is corrected for all.
        reservoir : bool
            Subtract each replicate's median in the reservoir from that in the channel, as DCscope
            does. Otherwise, measurements in the reservoir are left out.

        Returns
        -------
        Comparison
            `effect`, `interval`, `p_value` and `p_value_lmm`. Its `note` names the samples that
            were left out, and says if no test is possible.

        Raises
        ------
        HolotomoError
            If fewer than two conditions have the feature, or a name is unknown.
        """
        from napari_holotomo.events.experiment.comparing import Question, compare_one, gate_named

        question = Question(feature, reference, gate_named(self, gate), reservoir)
        return compare_one(self, question, condition)

    def subscribe(self, listener: Callable[[set[str]], None]) -> None:
        """Call `listener(kinds)` after each change, on the thread that made it.

        The kinds are "sample", "summary" (a sample's count or features), "gate", "nudge", "task",
        "model", "formula", "correction", "optics" and "view".
        """
        self._file.listeners.append(listener)

    def refresh(self) -> bool:
        """Take in what another window has stored. True if anything changed."""
        return self._file.refresh()

    def save_as(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Go on in a file of this name. An experiment that had a name keeps that file too.

        Parameters
        ----------
        path : str or Path
            Such as "study.holotomo". Beside the data, it can be moved together with them.
        overwrite : bool
            Replace a file that exists.
        """
        old, target = self.path, absolute(path)
        if target == old:
            return
        self.refresh()
        inputs = [sample.path for sample in self.samples]
        with atomic_outputs([target], overwrite=overwrite, inputs=inputs) as (draft,):
            self._file.copy_to(draft, links_from(self._file, self.samples, target))
        self._file.switch_to(target)
        self._remember()
        if recent.is_unnamed(old):
            recent.forget(old)
            with suppress(OSError):
                old.unlink()

    def close(self) -> None:
        """Close the samples' files. Nothing is left to save."""
        if not self._file.closed:
            self._remember()
            self._file.closed = True
            for sample in self.samples:
                sample.release()
                sample.columns.forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _update_links(self) -> None:
        if any((changes := links_from(self._file, self.samples, self.path)).values()):
            with suppress(HolotomoError):  # a read-only experiment can still be looked at
                self._file.write(changes)


def _template(path: Path, home: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HolotomoError(f"{path}: There is no such experiment. Check the path.")
    source = ExperimentFile(path)
    models = {
        digest: record | {"path": link_to(follow(record["path"], path), home)}
        if "path" in record
        else record
        for digest, record in source["model"].items()
    }
    corrections = {ALL: source["correction"].get(ALL)}
    return {kind: source[kind] for kind in _TEMPLATE_KINDS} | {
        "model": models,
        "correction": corrections,
    }
