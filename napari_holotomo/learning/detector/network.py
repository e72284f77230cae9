"""Building and running torchvision's Mask R-CNN. Importing this loads torch."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from torch import nn

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.detector.examples import channels
from napari_holotomo.learning.detector.files import CELL_PX, INSTALL, Detector
from napari_holotomo.learning.detector.instances import Instance, without_duplicates
from napari_holotomo.learning.device import run_network

try:
    from torchvision.models import detection
    from torchvision.models.detection import faster_rcnn, mask_rcnn
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
    from torchvision.models.detection.rpn import AnchorGenerator
    from torchvision.models.detection.transform import GeneralizedRCNNTransform
    from torchvision.ops import Conv2dNormActivation, FrozenBatchNorm2d, MultiScaleRoIAlign, nms
except (ImportError, RuntimeError, AttributeError, OSError) as error:
    raise HolotomoError(
        f"torchvision does not load beside PyTorch {torch.__version__} ({error}). Uninstall both, "
        f"and install them together with: {INSTALL}"
    ) from error

COCO = detection.MaskRCNN_ResNet50_FPN_Weights.COCO_V1
_WIDTH = 48
_TILE_PX, _MARGIN_PX = 10 * CELL_PX, 2 * CELL_PX
_SETTINGS = {
    "rpn_pre_nms_top_n_train": 200,
    "rpn_post_nms_top_n_train": 48,
    "rpn_pre_nms_top_n_test": 1000,
    "rpn_post_nms_top_n_test": 300,
    "rpn_batch_size_per_image": 96,
    "box_batch_size_per_image": 32,
    "box_positive_fraction": 0.4,
    "box_detections_per_img": 200,
}

_networks: dict[str, Any] = {}


class _SmallBackbone(nn.Module):
    """Cells are of much the same size, so one map of features will do for a pyramid."""

    out_channels = _WIDTH

    def __init__(self) -> None:
        super().__init__()
        half = _WIDTH // 2
        self.stem = nn.Sequential(
            Conv2dNormActivation(3, half, 5, stride=2),
            Conv2dNormActivation(half, half),
            Conv2dNormActivation(half, _WIDTH, stride=2),
        )
        self.blocks = nn.ModuleList(
            Conv2dNormActivation(_WIDTH, _WIDTH, dilation=dilation) for dilation in (1, 2, 3)
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.stem(images)
        for block in self.blocks:
            features = features + block(features)
        return features


class _Enlarge(GeneralizedRCNNTransform):
    """Enlarges images by a fixed factor. torchvision's fixed size would rescale the cells."""

    def __init__(self, times: int, stride: int) -> None:
        super().__init__(0, 0, [0.0] * 3, [1.0] * 3, stride)
        self.times = times

    def resize(self, image: torch.Tensor, target: Any = None) -> tuple[torch.Tensor, Any]:
        if self.times == 1:
            return image, target
        shorter, longer = sorted(self.times * size for size in image.shape[-2:])
        self.min_size, self.max_size = (shorter,), longer
        return super().resize(image, target)


def small_network() -> Any:
    sizes = tuple(round(CELL_PX * share) for share in (0.5, 0.8, 1.2, 1.8))
    network = detection.MaskRCNN(
        _SmallBackbone(),
        rpn_anchor_generator=AnchorGenerator((sizes,), ((0.5, 1.0, 2.0),)),
        box_roi_pool=MultiScaleRoIAlign(["0"], 6, 1),
        box_head=faster_rcnn.TwoMLPHead(_WIDTH * 6**2, 128),
        box_predictor=faster_rcnn.FastRCNNPredictor(128, 2),
        mask_roi_pool=MultiScaleRoIAlign(["0"], 8, 1),
        mask_head=mask_rcnn.MaskRCNNHeads(_WIDTH, (32, 32, 32), 1),
        mask_predictor=mask_rcnn.MaskRCNNPredictor(32, 16, 2),
        **_SETTINGS,
    )
    network.transform = _Enlarge(1, 4)
    return network


def resnet_network(start: Mapping[str, Any] | None = None) -> Any:
    """`start` holds weights of torchvision's `maskrcnn_resnet50_fpn`, for any classes."""
    norm = partial(FrozenBatchNorm2d, eps=0.0)  # as COCO's weights were trained
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, norm_layer=norm)
    network = detection.MaskRCNN(backbone, num_classes=2, **_SETTINGS)
    network.transform = _Enlarge(2, 32)  # its smallest anchor is 32 px wide
    if start is not None:
        of_classes = ("roi_heads.box_predictor.", "roi_heads.mask_predictor.mask_fcn_logits.")
        kept = {k: torch.as_tensor(v) for k, v in start.items() if not k.startswith(of_classes)}
        new = {k: v for k, v in network.state_dict().items() if k.startswith(of_classes)}
        _load(
            network, kept | new, "These are not the weights of torchvision's maskrcnn_resnet50_fpn"
        )
    return network


def network_of(detector: Detector) -> Any:
    network = small_network() if detector.backbone == "small" else resnet_network()
    weights = {name: torch.tensor(values) for name, values in detector.weights.items()}
    _load(network, weights, f"{detector.path}: Its weights do not fit its network")
    return network


def _load(network: nn.Module, weights: dict[str, torch.Tensor], otherwise: str) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise HolotomoError(f"{otherwise}. Choose another file.") from None


def detect(
    digest: str, detector: Detector | None, fringes: np.ndarray, least_score: float, device: str
) -> list[Instance] | None:
    """Find the cells with the network of this `digest`, which is cached.

    Return None if it is not in the cache and no `detector` is given to build it from.
    """

    def on(device: str) -> list[Instance] | None:
        if digest not in _networks:
            if detector is None:
                return None
            _networks.clear()
            _networks[digest] = network_of(detector)
        return cells_in(_networks[digest].to(device), fringes, least_score)

    return run_network(on, device)


def cells_in(network: Any, fringes: np.ndarray, least_score: float) -> list[Instance]:
    """The surest first. A large frame goes through in tiles, which bounds the memory."""
    network.eval().roi_heads.score_thresh = least_score
    image = torch.tensor(channels(fringes), device=next(network.parameters()).device)
    found: list[Instance | None] = []
    boxes = []
    for rows, columns in product(*map(_tiles, fringes.shape)):
        first, end = np.transpose([rows, columns])
        top, left = corner = np.maximum(first - _MARGIN_PX, 0)
        tile = image[:, top : end[0] + _MARGIN_PX, left : end[1] + _MARGIN_PX]
        with torch.inference_mode():
            [result] = network([tile])
        parts = (result[name].numpy(force=True) for name in ("boxes", "scores", "masks"))
        for box, score, mask in zip(*parts, strict=True):
            box = box.reshape(2, 2)[:, ::-1] + corner
            # Two tiles may each place a cell just in the other, so both take those near the seam.
            if (first - 4 <= box.mean(axis=0)).all() and (box.mean(axis=0) < end + 4).all():
                found.append(Instance.within(mask[0] > 0.5, corner, fringes.shape, float(score)))
                boxes.append([*box.ravel(), score])
    table = torch.tensor(np.reshape(boxes, (-1, 5)))
    kept = nms(table[:, :4], table[:, 4], network.roi_heads.nms_thresh).tolist()
    cells = without_duplicates([cell for number in kept if (cell := found[number]) is not None])
    return [cell for cell in _rescored(cells, fringes.shape) if cell.score >= least_score]


def _rescored(cells: list[Instance], shape: tuple[int, ...]) -> list[Instance]:
    """Halve the score of doubtful masks inside surer ones, so that tracking splits no cell."""
    taken, rescored = np.zeros(shape, bool), []
    for cell in cells:
        if cell.score > 0.9 or taken[cell.window][cell.mask].mean() < 0.8:
            taken[cell.window] |= cell.mask
            rescored.append(cell)
        else:
            rescored.append(replace(cell, score=cell.score / 2))
    return sorted(rescored, key=lambda cell: -cell.score)


def _tiles(size: int) -> list[tuple[int, int]]:
    count = max(1, -(-(size - 2 * _MARGIN_PX) // _TILE_PX))
    return list(pairwise(4 * round(size * n / count / 4) for n in range(count + 1)))
