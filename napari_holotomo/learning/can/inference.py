"""Running a CAN. Importing this loads torch."""

from functools import partial

import numpy as np
import torch

from napari_holotomo.learning.can.denoiser import DenoisingCAN
from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.can.network import CAN
from napari_holotomo.learning.device import run_network
from napari_holotomo.learning.optimisation import channels_last

Network = CAN | DenoisingCAN

_TILE_PX = 1024  # larger maps go through in pieces, which bounds the memory
_REACH_PX = 64  # no network sees farther. Both are even, so that all tiles share their blocks.
_BATCH_PX = 30_000  # on the processor, a larger batch falls out of the cache
_CARD_BATCH_PX = 1_000_000  # about 1 GB for the published network

_networks: dict[tuple[str, str], Network] = {}


def network_of(model: Model, dropout: float = 0.0) -> Network:
    """The trainable network with this model's weights."""
    reads, width = model.reads, model.width
    network = DenoisingCAN(width) if reads == "phase" else CAN(reads, width, dropout)
    network.load_state_dict({name: torch.tensor(value) for name, value in model.weights.items()})
    return network


def predict(model: Model, images: np.ndarray, device: str = "auto") -> np.ndarray:
    """The phase of `(frame, y, x)` images, of the kind that the model reads."""
    return run_network(partial(_predict, model, images), device)


@torch.inference_mode()
def _predict(model: Model, images: np.ndarray, device: str) -> np.ndarray:
    if (key := (model.digest, device)) not in _networks:
        _networks.clear()
        network = network_of(model)
        network = network.folded() if isinstance(network, CAN) else channels_last(network)
        _networks[key] = network.to(device)
    phase = np.empty(images.shape, np.float32)
    size = max(1, (_BATCH_PX if device == "cpu" else _CARD_BATCH_PX) // images[0].size)
    for start in range(0, len(images), size):
        for rows, kept_rows in _tiles(images.shape[1]):
            for columns, kept_columns in _tiles(images.shape[2]):
                part = slice(start, start + size), rows, columns
                result = _networks[key](torch.tensor(images[part], device=device))
                kept = ..., kept_rows, kept_columns
                phase[part][kept] = result[kept].numpy(force=True)
    return phase


def _tiles(size: int) -> list[tuple[slice, slice]]:
    """Each tile with the margin that the network sees, and the tile within that."""
    tiles = []
    for start in range(0, size, _TILE_PX):
        before = min(start, _REACH_PX)
        whole = slice(start - before, start + _TILE_PX + _REACH_PX)
        tiles.append((whole, slice(before, before + _TILE_PX)))
    return tiles
