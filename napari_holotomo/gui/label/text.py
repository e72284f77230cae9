"""An event's label in words."""

from contextlib import suppress

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.gui.label.state import WORDS
from napari_holotomo.gui.shell.workspace import Workspace


def label_text(workspace: Workspace, event: int) -> str:
    """Such as "yes (key, ada, 2026-03-01 14:05)"; empty without a task."""
    with suppress(HolotomoError):  # the Label dock reports a store that cannot be read
        if (labels := workspace.events.labels) is not None:
            word = WORDS[labels[event]]
            if (origin := labels.origin(event)) is None:
                return word
            return (
                f"{word} ({origin.how}, {origin.user}, {origin.when.astimezone():%Y-%m-%d %H:%M})"
            )
    return ""
