"""From what the user types to a task's name and classes."""

import itertools
import re

from napari_holotomo.events.base import Events

_COMMA = re.compile(r"[,;，、\t\n](?![^(]*\))")  # but not one in brackets
_DEFAULT_NAME = "cell type"


def class_names(typed: str) -> list[str]:
    return [name.strip() for name in _COMMA.split(typed) if name.strip()]


def typed_task(typed: str, events: Events) -> tuple[str, list[str] | None]:
    """One name is a yes/no task. Several are classes, and "shape: round, long" names their task."""
    tasks, names = events.tasks, class_names(typed)
    if typed.strip() in tasks:
        return typed.strip(), None
    if len(names) < 2:
        return "".join(names), None
    task, colon, first = (part.strip() for part in names[0].partition(":"))
    if colon and task and first:
        return task, [first, *names[1:]]
    wanted = {name.casefold() for name in names}
    for task in tasks:
        if wanted == {name.casefold() for name in events.labels(task).classes}:
            return task, None
    numbered = (f"{_DEFAULT_NAME} {n}" for n in itertools.count(2))
    return next(n for n in itertools.chain([_DEFAULT_NAME], numbered) if n not in tasks), names
