"""A classifier as an ONNX model. Importing this loads torch."""

import io
import json
from dataclasses import asdict

import onnx
import torch
from torch import nn

from napari_holotomo import __version__
from napari_holotomo.core.threads import without_warnings
from napari_holotomo.learning.classifier.files import Classifier
from napari_holotomo.learning.classifier.inference import network_of

FORMAT_VERSION = 1


class _Scorer(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.network, self.model = network_of(model), model

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        logits = self.network(patches * self.model.gain) * self.model.slope
        scores = torch.softmax(logits + torch.tensor(self.model.offsets, dtype=torch.float32), 1)
        return scores[:, 1] if self.model.is_yes_no else scores


def to_onnx(model: Classifier) -> bytes:
    """It takes "patches", float32 `(n, 1, side, side)`, and gives "score", as `run.score`."""
    side, stream = model.preprocessing.side_px, io.BytesIO()
    with without_warnings():  # the newer exporter needs onnxscript too
        torch.onnx.export(
            _Scorer(model).eval(),
            (torch.zeros(2, 1, side, side),),
            stream,  # type: ignore[arg-type]
            input_names=["patches"],
            output_names=["score"],
            dynamic_axes={"patches": {0: "events"}, "score": {0: "events"}},
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(stream.getvalue())
    graph.producer_name, graph.producer_version = "napari-holotomo", __version__
    graph.doc_string = _recipe(model)
    about = {
        "format_version": str(FORMAT_VERSION),
        "task": str(model.record.get("task", "")),
        "architecture": model.architecture,
        "classes": json.dumps(model.classes),
        "digest": model.digest,
        "preprocessing": json.dumps(asdict(model.preprocessing)),
    }
    onnx.helper.set_model_props(graph, about)
    return bytes(graph.SerializeToString())


def _recipe(model: Classifier) -> str:
    patch = model.preprocessing
    output = '"yes"' if model.is_yes_no else 'each class, in the order of the metadata "classes"'
    size = f"{patch.pixel_size_um:.4g} um" if patch.pixel_size_um else f"{patch.step_px:.4g} px"
    values = "(image - background) / background" if patch.is_intensity else "image - background"
    if patch.demodulated:
        values = "the fringes' shift in radians, from napari_holotomo.classify.fringes"
    return (
        f"Input: {patch.kind}, {patch.side_px} x {patch.side_px} pixels of {size}, centred on the "
        f"cell. Values: {values}, and 0 beyond the {'cell' if patch.masked else 'image'}. "
        f"Output: the probability of {output}."
    )
