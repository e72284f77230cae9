"""Telling the user of stored labels that are not shown."""

from contextlib import suppress

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events


def unmatched_notes(events: Events) -> list[str]:
    notes = [
        f"{path.name} holds labels that cannot be matched to the cells of {events.path.name}, so "
        "they are not shown. They stay stored. Open the file that they were made on to see them."
        for path in events.store.unmatched
    ]
    notes += [
        f"Some labels of the task “{task}” were made on another copy, and are not shown. Their "
        "events cannot be told from others here. Export it again with frame and pos_x."
        for task in sorted(events.store.ambiguous_tasks)
    ]
    if events.kind != "rtdc":  # whose rows never change
        with suppress(HolotomoError):  # reading the labels reports it
            notes += [
                f"Some labels of the task “{task}” are for cells that are not in "
                f"{events.path.name} now. They stay stored, and return with their cells."
                for task in events.store.tasks()
                if events.labels(task).has_unmatched
            ]
    return notes
