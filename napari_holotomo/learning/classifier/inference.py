"""Running a classifier in torch. Importing this loads torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import cast

import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.autoencoder.network import Autoencoder
from napari_holotomo.learning.classifier.architectures import build, pixel_network
from napari_holotomo.learning.classifier.files import FORMAT, Classifier
from napari_holotomo.learning.optimisation import channels_last

_BATCH_PX = 160_000  # a larger batch falls out of the cache


def network_of(model: Classifier) -> nn.Module:
    """The trainable network with this model's weights."""
    name, side = model.architecture, model.preprocessing.side_px
    with torch.random.fork_rng([]):
        if name == "default" and "0.weight" in model.weights:  # a file of version 1
            network = pixel_network(side)
        else:
            network = build(name, side, len(model.classes))
    try:
        network.load_state_dict({key: torch.tensor(v) for key, v in model.weights.items()})
    except RuntimeError:
        raise HolotomoError(f"{model.name}: {FORMAT.damaged}") from None
    return network


def forward(network: nn.Module, patches: np.ndarray, gain: float) -> np.ndarray:
    """A network's own `(n, classes)` logits for `(n, side, side)`."""
    size = _size(patches)
    with torch.inference_mode():
        batches = (patches[start : start + size, None] for start in range(0, len(patches), size))
        parts = [network(torch.tensor(batch, dtype=torch.float32).mul_(gain)) for batch in batches]
        return torch.cat(parts).double().numpy()


def logits(model: Classifier, patches: np.ndarray) -> np.ndarray:
    # One core is left for cutting the next patches.
    with threads_for(model.architecture, max(1, torch.get_num_threads() - 1)):
        return model.slope * forward(folded(model), patches, model.gain) + model.offsets


@contextmanager
def threads_for(architecture: str, count: int) -> Iterator[None]:
    """Run a small network on `count` threads. The large one is worth all that torch has."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if architecture == "four-block" else count)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def features(model: Classifier, patches: np.ndarray) -> np.ndarray:
    """An autoencoder's features of `(n, side, side)` patches, as float32 `(n, 512)`."""
    network = cast(Autoencoder, folded(model))
    with torch.inference_mode():
        batches = torch.tensor(patches[:, None], dtype=torch.float32).split(_size(patches))
        return torch.cat([network.features(batch * model.gain) for batch in batches]).numpy()


def _size(patches: np.ndarray) -> int:
    return max(1, _BATCH_PX // int(patches.shape[-1]) ** 2)


@lru_cache(2)
def folded(model: Classifier) -> nn.Module:
    """For scoring only: each batch normalisation is merged into its convolution."""
    network = network_of(model).eval()
    for layers in [part for part in network.modules() if isinstance(part, nn.Sequential)]:
        for i in range(1, len(layers)):
            before, layer = layers[i - 1], layers[i]
            if isinstance(before, nn.Conv2d) and isinstance(layer, nn.BatchNorm2d):
                layers[i - 1], layers[i] = fuse_conv_bn_eval(before, layer), nn.Identity()
    return channels_last(network).eval()
