"""A fingerprint that identifies a recording even after it is renamed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

_BLOCK_BYTES = 2**14


def files_fingerprint(files: Sequence[Path], blocks: int = 16) -> str:
    """A hash of sampled bytes, so no decoder affects it. Stored labels depend on it."""
    digest = hashlib.sha256(str(len(files)).encode())
    for number in np.unique(np.linspace(0, len(files) - 1, 5).astype(int)):
        size = files[number].stat().st_size
        digest.update(str(size).encode())
        with files[number].open("rb") as stream:
            for start in np.unique(np.linspace(0, max(0, size - _BLOCK_BYTES), blocks).astype(int)):
                stream.seek(start)
                digest.update(stream.read(_BLOCK_BYTES))
    return digest.hexdigest()[:32]
