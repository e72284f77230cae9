"""Compile inner loops with numba. Importing this loads numba, which is slow."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiler(nogil: bool = True, **options: Any) -> Callable[[Function], Function]:
    """A decorator like `numba.njit`, which keeps the code on disk and sets `nogil` by default."""

    def compiled(function: Function) -> Any:
        try:
            return numba.njit(cache=True, nogil=nogil, **options)(function)
        except RuntimeError:  # neither the package nor the home folder can be written to
            return numba.njit(nogil=nogil, **options)(function)

    return compiled
