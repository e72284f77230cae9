"""Save the gated events of many samples: a file for each, or one table of all."""

import hashlib
import json
from collections.abc import MutableMapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.exchange.export import export_gated
from napari_holotomo.events.exchange.output import Report, chosen_suffix
from napari_holotomo.events.experiment.batch import Outcome, Work, output_names, run_batch
from napari_holotomo.events.experiment.columns import stamp_of
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.tables import DESIGN, design_of, event_columns
from napari_holotomo.io.output import check_outputs
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.writer import saving_table, write_column_groups

FORMATS = ("rtdc", "csv", "fcs")


def export_samples(
    outputs: dict[Sample, Path],
    gate: str | None,
    overwrite: bool,
    written: MutableMapping[str, Any],
    scheduler: str | None,
    progress: Progress,
) -> Outcome:
    """`written` remembers what each file was made from, so that a later run can keep it."""
    outcome, sources = Outcome(), {}
    jobs: dict[Sample, Work] = {}
    for sample, path in outputs.items():
        if reason := sample.lacks((), gate):
            outcome.failed[sample.name] = reason
            continue
        sources[sample] = _source_hash(sample, gate)
        if written.get(str(path)) == [sources[sample], stamp_of(path)]:
            outcome.kept.append(sample.name)
        else:
            jobs[sample] = partial(_export, path, gate, overwrite)
    inputs = [sample.path for sample in outputs]
    check_outputs([outputs[sample] for sample in jobs], overwrite=overwrite, inputs=inputs)

    def keep(sample: Sample, path: Path) -> None:
        if (stamp := stamp_of(path)) is None:
            raise HolotomoError(f"{path}: The cluster does not share this folder. Choose another.")
        written[str(path)] = [sources[sample], stamp]

    return run_batch(outcome, jobs, keep, scheduler, progress)


def output_paths(samples: Sequence[Sample], folder: Path, format: str) -> dict[Sample, Path]:
    if (format := format.lower().lstrip(".")) not in FORMATS:
        raise HolotomoError(f"Choose one of the formats {', '.join(FORMATS)}.")
    return {sample: folder / f"{name}.{format}" for sample, name in output_names(samples).items()}


def export_event_table(
    samples: Sequence[Sample],
    path: Path,
    features: Sequence[str],
    gate: str | None,
    overwrite: bool,
    progress: Progress,
) -> Report:
    chosen_suffix(path, ".csv")
    experiment = samples[0].experiment_path
    inputs = [experiment, *(sample.path for sample in samples)]
    groups = event_columns(samples, features, gate, progress)
    described = [_description(sample, gate) for sample in samples]
    record = provenance("experiment-events", {"experiment": experiment}, samples=described)
    with saving_table(path, record, overwrite=overwrite, inputs=inputs) as draft:
        texts = [list(design_of(sample).values()) for sample in samples]
        count = write_column_groups(draft, [*DESIGN, "event", *features], texts, groups)
    return Report(count, [path], f"{path}: {count:,} events of {len(samples):,} samples.")


def _export(
    path: Path, gate: str | None, overwrite: bool, sample: Sample, progress: Progress
) -> Path:
    with sample.opened(progress) as events:
        details = {"formulas": sample.formulas, **design_of(sample)}
        lineage = events.gates.lineage(gate)
        export_gated(events, lineage, path, overwrite=overwrite, progress=progress, **details)
    return path


def _description(sample: Sample, gate: str | None) -> dict[str, Any]:
    return design_of(sample) | {
        "path": str(sample.path),
        "gates": [each.to_json() for each in sample.gates.lineage(gate)],
        "corrections": sample.corrections,
        "formulas": sample.formulas,
    }


def _source_hash(sample: Sample, gate: str | None) -> str:
    """A hash of all that decides what is exported."""
    with sample.opened() as events:
        stamps = list(map(stamp_of, events.files))
        source = [_description(sample, gate), sample.summary(fresh=True), stamps]
        digest = hashlib.sha256(json.dumps(source, sort_keys=True).encode())
        # Labels, scores and the cells that we found can change while the files do not.
        digest.update(np.packbits(sample.mask(gate)).tobytes())
        found = events.own_features if events.kind in ("crops", "organisms") else []
        for name in (*found, *events.added.names):
            digest.update(events[name].tobytes())
    return digest.hexdigest()[:32]
