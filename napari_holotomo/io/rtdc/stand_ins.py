"""Import a package without the slow libraries that it may never use.

dclab imports most of SciPy at once, for density plots and Young's modulus. That takes three times
as long as all the rest of it. Here its modules get stand-ins, which load a library on first use.
No other module is affected, so threads and other plugins import as usual.
"""

import builtins
import sys
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any


def import_with_stand_ins(package: str, libraries: Collection[str]) -> None:
    """A stand-in passes on attributes and calls, and nothing else."""
    finder = _Finder(package, libraries)
    sys.meta_path.insert(0, finder)  # never removed, as another thread may be reading the list
    try:
        import_module(package)
    finally:
        finder.is_active = False


class _Finder:
    """Gives the package's own modules an `__import__` of their own, while it is active."""

    def __init__(self, package: str, libraries: Collection[str]) -> None:
        self.is_active = True
        self._package, self._libraries = package, libraries

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self.is_active or name.partition(".")[0] != self._package:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._import)
        return spec

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        load = partial(builtins.__import__, name, globals, locals, fromlist, level)
        library, *inner = name.split(".")
        if not self.is_active or level or library not in self._libraries:
            return load()
        if not (names := fromlist or inner[:1]):
            return _StandIn(load)
        return SimpleNamespace(**{n: _StandIn(lambda n=n: getattr(load(), n)) for n in names})  # type: ignore[misc]


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, import_: Callable[..., Any]) -> None:
        super().__init__(name, path)
        self._import = import_

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)


class _StandIn:
    def __init__(self, load: Callable[[], Any]) -> None:
        self._load = cache(load)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(), name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._load()(*arguments, **options)
