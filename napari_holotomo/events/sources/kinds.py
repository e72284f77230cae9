"""Tell the cells of a results folder from other events, without loading their slow libraries."""

from typing import TYPE_CHECKING, TypeGuard

from napari_holotomo.events.base import Events

if TYPE_CHECKING:
    from napari_holotomo.events.sources.results import ResultEvents


def is_results(events: Events | None) -> TypeGuard["ResultEvents"]:
    return events is not None and events.kind == "tomograms"


def is_population(events: Events | None) -> TypeGuard["ResultEvents"]:
    """Whether these are the results of a flow video."""
    return is_results(events) and bool(events.record.get("flow"))
