"""A task's classes.

Labels name a class by an id that never changes. Ids with the same name are one class. So to merge
is to rename, and two people who each add "debris" on their own computer get one class.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.tasks.steps import NONE, UNSURE, YES_NO, Step

MOST_CLASSES = 60
KEYS = "1234567890QWERTYIOPASDFHJKLXCVBNM"  # U, G and Z are for unsure, the grid and undo
# Okabe and Ito's come first, because colour-blind people can tell them apart.
_COLOURS = [
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00"),
    *("#cc79a7", "#9467bd", "#8c564b", "#17becf", "#bcbd22", "#ff9896"),
    *("#98df8a", "#aec7e8", "#ffbb78", "#c5b0d5", "#d62728", "#2ca02c"),
    *("#c49c94", "#f7b6d2", "#9edae5", "#dbdb8d", "#6b6ecf", "#8ca252"),
    *("#bd9e39", "#ad494a", "#a55194", "#00f5d4", "#ff00aa", "#b5ff00"),
]


class LabelClass(NamedTuple):
    """A class's name, its colour as "#rrggbb", and its key, which is "" if none was free."""

    name: str
    colour: str
    key: str


_NO_AND_YES = {"no": LabelClass("no", "#2fa4e7", "N"), "yes": LabelClass("yes", "#f28e2b", "Y")}


class ClassTable:
    """The classes that these steps leave. `ids` lists each class's ids.

    `offered` are an experiment's classes, for a task that has no step here yet.
    """

    def __init__(self, steps: Sequence[Step], offered: Sequence[LabelClass] = ()) -> None:
        starts = (step.details for step in steps if "start" in step.details)
        by_id = {} if any("define" in details for details in starts) else dict(_NO_AND_YES)
        if offered:
            by_id = {f"offered {each.name}": each for each in offered}
        self._deleted: dict[str, set[str]] = {}  # by class id, the steps whose labels went with it
        earlier = {each.name: id for id, each in by_id.items()}
        for details in (step.details for step in steps if not step.has_labels):
            earlier |= {each[0]: id for id, each in details.get("define", {}).items()}
            for id in details.get("remove", ()):
                by_id.pop(id, None)
                self._deleted.setdefault(id, set()).update(details.get("seen", ()))
            by_id |= {id: LabelClass(*each) for id, each in details.get("define", {}).items()}
        defined = len(by_id)
        # Someone else may have used a class that was deleted here meanwhile. Their labels stay.
        for step in steps:
            for id, name in step.classes.items():
                if id not in by_id and step.uses(id) and not self._is_deleted(id, step):
                    by_id[id] = LabelClass(name, "", "")
        self.depends_on_labels = len(by_id) > defined
        groups: dict[str, list[str]] = {}
        for id, each in by_id.items():
            groups.setdefault(each.name.casefold(), []).append(id)
        self.ids = list(groups.values())
        self.classes = completed([by_id[ids[0]] for ids in self.ids])
        self.names = [each.name for each in self.classes]
        self.is_yes_no = tuple(self.names) == YES_NO
        self._index_of = {id: index for index, ids in enumerate(self.ids) for id in ids}
        self.earlier_names = {  # today's name of each class, by the names that it had before
            name: self.names[self._index_of[id]]
            for name, id in earlier.items()
            if id in self._index_of and name not in self.names
        }

    def knows(self, step: Step) -> bool:
        return all(id in self._index_of for id in step.classes)

    def indices(self, step: Step) -> np.ndarray:
        """The step's labels, as indices of today's classes."""
        today = [
            NONE if self._is_deleted(id, step) else self._index_of.get(id, NONE)
            for id in step.classes
        ]
        return np.array([*today, UNSURE, NONE], np.int8)[step.codes]

    def index(self, name: str) -> int:
        folded = [each.casefold() for each in self.names]
        if (wanted := plain_name(name).casefold()) not in folded:
            raise HolotomoError(
                f"There is no class “{name}”. The classes are {', '.join(self.names)}."
            )
        return folded.index(wanted)

    def _is_deleted(self, class_id: str, step: Step) -> bool:
        return step.entry.id in self._deleted.get(class_id, ())


def completed(classes: Sequence[LabelClass]) -> list[LabelClass]:
    """Give a free colour and key to each class that has none, or has an earlier class's key."""
    colours = (c for c in _COLOURS * 9 if c not in {each.colour for each in classes})
    keys = (key for key in KEYS if key not in {each.key for each in classes})
    done: list[LabelClass] = []
    for name, colour, key in classes:
        if not key or key in (each.key for each in done):
            key = next(keys, "")
        done.append(LabelClass(name, colour or next(colours, _COLOURS[len(done) % 30]), key))
    return done


def plain_name(name: str) -> str:
    if not isinstance(name, str):
        raise HolotomoError(f"A name must be text, and {name!r} is not. Put it in quotes.")
    return unicodedata.normalize("NFC", name).strip()


def checked(classes: Iterable[LabelClass]) -> list[LabelClass]:
    """All the classes that a task would have, in their plain form. Raises if one is not valid."""
    done: list[LabelClass] = []
    for name, colour, key in classes:
        name, colour, key = plain_name(name), colour.lower(), key.upper()
        if not name:
            raise HolotomoError("A class needs a name, such as 'lymphocyte'.")
        if colour and not re.fullmatch("#[0-9a-f]{6}", colour):
            raise HolotomoError(f"“{colour}” is not a colour. Write it like #e69f00.")
        if key and key not in list(KEYS):
            raise HolotomoError("A class's key is a digit, or a letter other than U, G and Z.")
        for other in done:
            if other.name.casefold() == name.casefold():
                raise HolotomoError(f"There is a class “{other.name}” already. Use another name.")
            if key and other.key == key:
                raise HolotomoError(f"“{other.name}” and “{name}” cannot both have the key {key}.")
        done.append(LabelClass(name, colour, key))
    if not 2 <= len(done) <= MOST_CLASSES:
        raise HolotomoError(f"A task needs 2 to {MOST_CLASSES} classes, not {len(done):,}.")
    return completed(done)
