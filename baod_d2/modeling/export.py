"""A trained detector in forms that run without BAOD."""

# No `from __future__ import annotations`: TorchScript reads the annotations.
import math
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.modeling.roi_heads.fast_rcnn import fast_rcnn_inference_single_image
from detectron2.structures import ImageList
from torch import Tensor, nn
from torch.nn import functional

from ..formats.grid import STRIDE
from .backbone import OUTPUT
from .encoder import IMAGENET_MEAN, IMAGENET_STD, patch_features
from .presence import PRESENCE, presence_within, rescored
from .weights import save_weights


def _with_stock_parts(cfg: CfgNode) -> CfgNode:
    cfg = cfg.clone()
    stock = {"HybridRCNN": "GeneralizedRCNN", "HybridROIHeads": "StandardROIHeads", "HybridRPN": "RPN"}
    model = cfg.MODEL
    for node, key in ((model, "META_ARCHITECTURE"), (model.ROI_HEADS, "NAME"), (model.PROPOSAL_GENERATOR, "NAME")):
        node[key] = stock.get(node[key], node[key])
    return cfg


def export_stock_detector(cfg: CfgNode, model: nn.Module, classes: list[str], folder: Path, final_folder: Path) -> None:
    cfg = _with_stock_parts(cfg)
    cfg.pop("BAOD")
    cfg.MODEL.WEIGHTS, cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = str(final_folder / "model.pth"), (), ()
    cfg.OUTPUT_DIR = "./output"
    save_weights(folder / "model.pth", model, classes)
    (folder / "config.yaml").write_text(cfg.dump(), encoding="utf-8")


class _Network(nn.Module):
    """The part that is traced: from pixels that fill whole patches to detections in the detector's own scale."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.neck, self.rpn, self.heads = detector.backbone, detector.proposal_generator, detector.roi_heads
        encoder = self.neck.features.encoder
        self.encoder, self.layers, self.patch = encoder.network, encoder.layers, encoder.patch

    def forward(self, pixels: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.neck.neck(patch_features(self.encoder, pixels, self.layers, self.patch).half())
        proposals = self.rpn(ImageList(pixels, [size]), features)[0][0].proposal_boxes.tensor
        # The heads' own forward pass counts proposals with len(), which a trace would fix at the example's number.
        [align], predictor = self.heads.box_pooler.level_poolers, self.heads.box_predictor
        logits, deltas = predictor(self.heads.box_head(align(features[OUTPUT], functional.pad(proposals, (1, 0)))))
        boxes = predictor.box2box_transform.apply_deltas(deltas, proposals)
        limits = predictor.test_score_thresh, predictor.test_nms_thresh, predictor.test_topk_per_image
        if PRESENCE in features:
            scores = rescored(logits, presence_within(features[PRESENCE][0], boxes))
        else:
            scores = logits.softmax(dim=1)
        found, _ = fast_rcnn_inference_single_image(boxes, scores, size, *limits)
        return found.pred_boxes.tensor, found.scores, found.pred_classes


class _Detector(nn.Module):
    """The part that is scripted, since the grid depends on the image."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, patches: int, patch: int, classes: list[str]) -> None:
        super().__init__()
        self.network, self.patches, self.patch, self.stride, self.classes = network, patches, patch, STRIDE, classes
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN)[:, None, None])
        self.register_buffer("std", torch.tensor(IMAGENET_STD)[:, None, None])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """uint8 RGB (3, H, W) to boxes (N, 4) in its pixels, scores (N,), and positions in `classes` (N,)."""
        height, width = image.shape[1], image.shape[2]
        # formats.grid.patch_grid, in TorchScript's dialect.
        rows = min(max(int(round(math.sqrt(self.patches * height / width))), 1), self.patches)  # noqa: RUF046
        columns = max(int(round(self.patches / rows)), 1)  # noqa: RUF046
        pixels = image[None].float()
        # Across, then down, rounding after each: as Pillow resizes the images that the detector was trained on.
        for size in ([height, columns * self.patch], [rows * self.patch, columns * self.patch]):
            pixels = (functional.interpolate(pixels, size, mode="bicubic", antialias=True) + 0.5).floor().clamp(0, 255)
        own_size = torch.tensor([rows * self.stride, columns * self.stride])
        boxes, scores, classes = self.network((pixels - self.mean) / self.std, own_size)
        scale = torch.tensor([width / (columns * self.stride), height / (rows * self.stride)]).repeat(2)
        whole = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
        return (boxes * scale.to(boxes.device))[whole], scores[whole], classes[whole]


def export_torchscript(cfg: CfgNode, model: nn.Module, classes: list[str], folder: Path) -> None:
    # Only Detectron2's own heads and pooler are written to be traced.
    stock = build_model(_with_stock_parts(cfg))
    stock.load_state_dict(model.state_dict())
    network = _Network(stock).eval().requires_grad_(False)
    example = torch.zeros(1, 3, 6 * network.patch, 8 * network.patch), torch.tensor([6 * STRIDE, 8 * STRIDE])
    with torch.no_grad():
        traced = torch.jit.trace(network, example, check_trace=False)
    torch.jit.script(_Detector(traced, cfg.BAOD.FEATURES.PATCHES, network.patch, classes)).save(folder / "model.ts")
