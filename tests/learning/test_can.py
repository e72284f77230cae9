import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch

import napari_holotomo as ht
from napari_holotomo.learning.can import files, inference
from napari_holotomo.learning.can.files import BUNDLED, Model, load_model
from napari_holotomo.learning.can.network import CAN
from scripts.pretrain import can as pretrain
from scripts.pretrain.fields import FieldSimulator


def test_the_published_network():
    network = CAN()
    assert sum(parameter.numel() for parameter in network.parameters()) == 223_183
    assert [layer.dilation[0] for layer in network.layers] == [1, 2, 4, 8, 16, 32, 1]
    assert network.dropout.p == 0.5
    assert network(torch.zeros(2, 37, 50)).shape == (2, 37, 50)


def test_folding_the_normalisation_changes_nothing():
    torch.manual_seed(0)
    network, images = CAN(width=8), torch.randn(3, 40, 40)
    with torch.no_grad():
        for parameter in network.norms.parameters():
            parameter.uniform_(0.3, 1.2)
        network(3 * images + 1)  # so that the running statistics are not the defaults
        torch.testing.assert_close(
            network.folded()(images), network.eval()(images), atol=1e-3, rtol=1e-4
        )


def test_tiles_give_the_same_phase_as_one_pass(monkeypatch):
    fields = FieldSimulator(200, 3)()[0][None, :, 1:]
    whole = inference.predict(load_model(None), fields)
    monkeypatch.setattr(inference, "_TILE_PX", 90)
    np.testing.assert_allclose(inference.predict(load_model(None), fields), whole, atol=1e-4)


def test_the_bundled_model_is_small_and_says_how_it_was_trained():
    assert BUNDLED.stat().st_size < 1e6
    record = load_model(None).record
    assert record["trained_on"] == "simulated fields only"
    assert record["training"] == {"seed": pretrain.SEED, "steps": pretrain.STEPS}


def test_pretraining_is_seeded(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "_POOLS", ((32, 2, 1), (40, 2, 1)))
    monkeypatch.setattr(pretrain, "_UNSEEN", 1)
    for name in "ab":
        pretrain.pretrain(2, tmp_path / name)
    assert load_model(tmp_path / "a").digest == load_model(tmp_path / "b").digest


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a model file was unpickled",)


def _with_record(**changes):
    model = load_model(None)
    return safetensors.numpy.save(
        model.weights, {"napari-holotomo": json.dumps(model.record | changes)}
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "damaged"),
        (lambda: pickle.dumps(Trap()), "never opened"),
        (lambda: BUNDLED.read_bytes()[:-100], "damaged"),
        (lambda: BUNDLED.read_bytes()[:-100] + bytes(100), "damaged"),
        (lambda: safetensors.numpy.save({"w": np.zeros(3)}), "not a CAN model"),
        (lambda: Model(load_model(None).weights, "field", 64).to_bytes(), "damaged"),
        (lambda: _with_record(format="classifier"), "not a CAN model"),
        (lambda: _with_record(format_version=files.FORMAT_VERSION + 1), "newer"),
    ],
)
def test_damaged_and_foreign_models(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content())
    with pytest.raises(ht.HolotomoError, match=f"model: .*{message}"):
        load_model(tmp_path / "model")
