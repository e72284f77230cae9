"""What all model files share: safetensors, with a JSON header. Nothing in them is ever run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from napari_holotomo import __version__
from napari_holotomo.core.errors import HolotomoError, about

Weights = dict[str, np.ndarray]
NEWER = "This model is from a newer napari-holotomo. Update the plugin."
BAD_FILE_ERRORS = safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError
_KEY = "napari-holotomo"


def stated_format(path: Path) -> str | None:
    """The kind of model that a file's header names, or None if it has no such header."""
    with suppress(*BAD_FILE_ERRORS), safetensors.safe_open(path, "np") as file:
        return str(json.loads(file.metadata()[_KEY])["format"])
    return None


class ModelKind(NamedTuple):
    """`name` is the header's format, and the word after `holotomo train`."""

    name: str
    title: str

    @property
    def foreign(self) -> str:
        return f"This is not a {self.title} of napari-holotomo. {self._advice}"

    @property
    def damaged(self) -> str:
        return (
            "This model file is damaged, or of another kind (PyTorch's .pt and .pth files are "
            f"never opened, as they can run code). {self._advice}"
        )

    @property
    def _advice(self) -> str:
        return f"Choose one made by 'holotomo train {self.name}'."

    def to_bytes(self, version: int, weights: Weights, header: dict[str, Any]) -> bytes:
        header = header | {"format": self.name, "format_version": version, "version": __version__}
        weights = {name: np.array(values, order="C") for name, values in weights.items()}
        return safetensors.numpy.save(weights, {_KEY: json.dumps(header)})

    @contextmanager
    def reading(
        self, path: Path, version: int, bare: bool = False
    ) -> Iterator[tuple[Weights, dict[str, Any]]]:
        """The weights and the header. A missing or wrong entry, met inside, means damage.

        With `bare`, another program's weights are taken too, and their header is empty.
        """
        with about(path):
            if not path.is_file():
                raise HolotomoError("There is no such model file. Check the path.")
            try:
                with safetensors.safe_open(path, "np") as file:
                    header = json.loads((file.metadata() or {}).get(_KEY, "{}"))
                    if header["format"] != self.name if header else not bare:
                        raise HolotomoError(self.foreign)
                    if header and header["format_version"] > version:
                        raise HolotomoError(NEWER)
                    names = file.keys()
                    weights = {name: file.get_tensor(name) for name in names}
                yield weights, header
            except HolotomoError:
                raise
            except BAD_FILE_ERRORS:
                raise HolotomoError(self.damaged) from None
