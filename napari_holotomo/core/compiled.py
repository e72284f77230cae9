"""Compile inner loops with numba. Importing this loads numba, which is slow."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiler(**options: Any) -> Callable[[Function], Function]:
    """A decorator like `numba.njit`, which releases Python's lock and keeps the code on disk."""

    def compiled(function: Function) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # neither the package nor the home folder can be written to
            return numba.njit(nogil=True, **options)(function)

    return compiled
