"""Keep the suggested names, conditions and replicates up to date as samples are added."""

from collections.abc import Mapping
from typing import Any

from napari_holotomo.core.wording import tidied
from napari_holotomo.events.experiment.names import numbered, sample_names, suggest_design
from napari_holotomo.events.experiment.settings import TYPED


def with_suggestions(records: dict[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    """The records of all samples, of which those in `before` were there already."""
    return _suggested(records | _settled(before, _suggested(records)))


def _suggested(records: dict[str, Any]) -> dict[str, Any]:
    """The records with a name, a condition and a replicate wherever the user has typed none."""
    parts = [record["parts"] for record in records.values()]
    taken = [record["name"] for record in records.values() if "name" in record["typed"]]
    names = numbered([tidied(name) for name in sample_names(parts)], taken)
    found = {}
    for id, name, (condition, replicate) in zip(records, names, suggest_design(parts), strict=True):
        fields = {"name": name, "condition": tidied(condition), "replicate": replicate}
        found[id] = records[id] | {k: v for k, v in fields.items() if k not in records[id]["typed"]}
    return found


def _settled(before: Mapping[str, Any], suggested: Mapping[str, Any]) -> dict[str, Any]:
    """Fix a whole design as if it had been typed, where an unrelated file would change it."""
    whole = {id: old for id, old in before.items() if old["condition"] and old["replicate"]}
    is_design = all(len({old[k] for old in whole.values()}) > 1 for k in ("condition", "replicate"))
    if is_design and any(
        suggested[id]["condition"] != old["condition"] for id, old in whole.items()
    ):
        return {id: old | {"typed": sorted(TYPED)} for id, old in whole.items()}
    return {}
