"""Act once some modules have been imported, without pausing the window for that."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from napari_holotomo.core.imports import import_in_turn
from napari_holotomo.gui.shell.jobs import Jobs


class LateImports:
    def __init__(self, jobs: Jobs) -> None:
        self._loading = jobs.new()
        self._modules: list[str] = []
        self._actions: list[Callable[[], None]] = []

    def after(self, modules: Sequence[str], action: Callable[[], None]) -> None:
        """Call `action` now if the modules are there. Actions keep their order."""
        if not self._actions and set(modules) <= sys.modules.keys():
            action()
            return
        self._actions.append(action)
        self._modules = wanted = [*self._modules, *modules]

        def load(_: object) -> None:
            with suppress(Exception):  # the action will meet it, and report it
                for name in wanted:
                    import_in_turn(name)

        self._loading.start("Opening", load, self._act)

    def _act(self, _: None) -> None:
        actions, self._actions, self._modules = self._actions, [], []
        for action in actions:
            action()
