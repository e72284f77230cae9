"""How many labels the whole experiment has, and which class has the fewest."""

from collections import Counter
from contextlib import suppress

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.gui.shell.workspace import Workspace


class Totals:
    """The other samples are counted once, and not at every key."""

    def __init__(self, workspace: Workspace) -> None:
        self._events, self._labelling = workspace.events, workspace.labelling
        self._counted: object = None
        self._others: Counter[str] = Counter()

    def text(self) -> str:
        """It is empty while only one sample is open."""
        state, labelling = self._events, self._labelling
        others = [each for each in state.measurements if each is not state.current]
        if not (others and state.task and labelling.counts):
            return ""
        if self._counted != (subject := (others, state.task, labelling.classes)):
            self._counted, self._others = subject, Counter()
            for events in others:
                with suppress(HolotomoError):  # showing that sample reports it
                    if events.is_labelled(state.task):
                        self._others.update(events.labels(state.task).class_counts)
        counts = {
            name: labelling.counts[index] + self._others[name]
            for index, name in enumerate(labelling.classes)
        }
        rarest = min(counts, key=counts.__getitem__)
        return f"All samples: {sum(counts.values()):,}. Fewest: {rarest} ({counts[rarest]:,})"
