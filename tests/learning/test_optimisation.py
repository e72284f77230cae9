import pytest
import torch

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.optimisation import train_steps


def test_each_rate_makes_one_step():
    x = torch.nn.Parameter(torch.tensor(1.0))
    losses = list(train_steps([torch.optim.SGD([x])], x.square, [0.25, 0.125]))
    assert losses == [1, 0.25] and x.item() == 0.375


def test_an_infinite_gradient_stops_training_and_spares_the_weights():
    x = torch.nn.Parameter(torch.tensor(0.0))
    with pytest.raises(HolotomoError, match="broke down"):
        list(train_steps([torch.optim.SGD([x])], x.sqrt, [0.1], max_gradient_norm=1))
    assert x.item() == 0
