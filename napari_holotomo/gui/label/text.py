"""An event's label in words."""

from contextlib import suppress

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.labels import DISPUTED, NONE
from napari_holotomo.gui.shell.workspace import Workspace


def label_text(workspace: Workspace, event: int) -> str:
    """Such as "yes (by Ada, 2026-03-01 14:05)"; empty without a task."""
    labelling, events = workspace.labelling, workspace.events.current
    if events is None or (labels := labelling.labels) is None or labelling.indices is None:
        return ""
    word = labelling.word(label := labelling.label_of(event))
    with suppress(HolotomoError):  # the Label dock reports a store that cannot be read
        if label == DISPUTED:
            answers = {
                name: events.labels(labels.task, by=name).indices[event] for name in labels.people
            }
            said = [f"{who} says {labelling.word(n)}" for who, n in answers.items() if n != NONE]
            return ", ".join(said)
        if label != NONE and labelling.is_filled(event):
            return f"{word} (filled in by a model)"
        if label != NONE and (origin := labels.origin(event)) is not None:
            when = origin.when.astimezone()
            how = "" if origin.how == "key" else f"{origin.how}, "
            return f"{word} ({how}by {origin.user}, {when:%Y-%m-%d %H:%M})"
    return word
