"""A pretend graphics card: CPU tensors that refuse what a real card's tensors refuse."""

import threading
from collections import Counter

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from napari_holotomo.learning import device

_SLOW_OR_MISSING = (torch.float64, torch.complex128, torch.uint16, torch.uint32)


def on_card(value):
    return getattr(value, "on_card", False)


class Card(TorchFunctionMode):
    """Counts calls and transfers. Holds no tensor of more than `most_values`."""

    def __init__(self):
        super().__init__()
        self.calls, self.sent, self.fetched = Counter(), [], []
        self.most_values = np.inf

    def plug_in(self, monkeypatch):
        """Make "cuda" mean this card, in every new thread too."""
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(device, "_card_works", lambda name: True)
        plain_run = threading.Thread.run

        def run(thread):
            with self:
                plain_run(thread)

        monkeypatch.setattr(threading.Thread, "run", run)
        return self

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        inputs = tree_leaves((args, kwargs))
        there = any(map(on_card, inputs))
        if there and name == "__get__" and function.__self__.__name__ == "device":
            return torch.device("cuda:0")
        asked = str(kwargs.get("device")).startswith("cuda")
        if not there and not asked:
            return function(*args, **kwargs)
        self.calls[name] += 1
        if asked:
            kwargs["device"] = "cpu"
        if there:
            if name == "numpy" and kwargs.get("force"):
                self.fetched.append(args[0].numel())
                return function(*args, **kwargs).copy()
            assert name not in ("numpy", "__array__", "__dlpack__"), f"{name} of a card's tensor"
            for value in inputs:
                assert not isinstance(value, np.ndarray), f"{name} mixes NumPy with the card"
                if isinstance(value, torch.Tensor) and value.ndim:
                    assert on_card(value), f"{name} mixes a CPU tensor with the card"
        result = function(*args, **kwargs)
        if not there and isinstance(args[0], np.ndarray):
            self.sent.append(args[0].nbytes)
            result = result.clone()
        for value in tree_leaves(result):
            if isinstance(value, torch.Tensor):
                assert value.dtype not in _SLOW_OR_MISSING, f"{name} gives {value.dtype}"
                if value.numel() > self.most_values:
                    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.")
                value.on_card = True
        return result
