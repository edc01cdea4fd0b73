"""The frozen detector, from pixels to boxes, written so that one trace serves images of every size.

In a trace, sizes must stay tensors: `len()`, `int()` and `if` would fix them at the example's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from detectron2.layers import ROIAlign
from detectron2.modeling.roi_heads.fast_rcnn import fast_rcnn_inference_single_image
from detectron2.structures import ImageList
from torch import Tensor, nn
from torch.nn import functional

from ...formats.images.grid import STRIDE
from ..backbone import OUTPUT
from ..edge import DenseProposals, EdgeROIHeads
from ..edge.found import Found
from ..edge.pixel_stage import LEAST_SCORE, MAGNIFICATION
from ..edge.second_look import choose_windows, cut_windows
from ..encoder import IMAGENET_MEAN, IMAGENET_STD, in_tiles
from ..pooler import SeparablePooler
from ..presence import PRESENCE, presence_within, rescored

# Pixels (1, 3, H, W), a height and a width, to the pixels at that size.
Resize = Callable[[Tensor, Tensor, Tensor], Tensor]


def bicubic(pixels: Tensor, height: Any, width: Any) -> Tensor:
    return functional.interpolate(pixels, [height, width], mode="bicubic", antialias=True)


def example_image(height: int = 96, width: int = 128) -> Tensor:
    """uint8 (height, width, 3): coloured blocks under noise, without which a detector's scores would have ties."""
    generator = torch.Generator().manual_seed(0)
    blocks, noise = (torch.rand(*size, 3, generator=generator) for size in ((5, 7), (height, width)))
    enlarged = blocks[torch.arange(height) * 5 // height][:, torch.arange(width) * 7 // width]
    return (192 * enlarged + 64 * noise).to(torch.uint8)


class Graph(nn.Module):
    """uint8 RGB (H, W, 3) to boxes (N, 4) in its pixels, scores (N,), and class numbers (N,), best first."""

    def __init__(self, detector: Any, resize: Resize = bicubic) -> None:
        super().__init__()
        self.detector = detector
        self.backbone, self.rpn, self.heads = detector.backbone, detector.proposal_generator, detector.roi_heads
        self.encoder, self.patches, self.resize = self.backbone.features.encoder, self.backbone.features.patches, resize
        self.tiles = self.backbone.features.tiles
        stage = detector.pixel_stage
        self.pixel_stage = stage if stage is not None and stage.is_fitted else None
        # A trace takes in only the weights of submodules.
        self.encoder_network = self.encoder.network
        if not isinstance(self.heads, EdgeROIHeads):
            pooler = self.heads.box_pooler
            separable = isinstance(pooler, SeparablePooler)
            self.align = ROIAlign((pooler.size,) * 2, pooler.scale, 0) if separable else pooler.level_poolers[0]
        self.eval().requires_grad_(False)

    def _boxes_and_scores(self, features: dict[str, Tensor], proposals: Tensor) -> tuple[Tensor, Tensor]:
        """What `HybridROIHeads` makes of proposals (N, 4) before suppression. A change to the heads is repeated here.

        Their own forward pass counts the proposals with `len()`.
        """
        pooled, predictor = self.align(features[OUTPUT], functional.pad(proposals, (1, 0))), self.heads.box_predictor
        logits, deltas = predictor(self.heads.box_head(pooled))
        boxes = predictor.box2box_transform.apply_deltas(deltas, proposals)
        if PRESENCE in features:
            return boxes, rescored(logits, presence_within(features[PRESENCE][0], boxes))
        return boxes, logits.softmax(dim=1)

    def _look_twice(self, image: Tensor, features: dict[str, Tensor], sizes: Tensor) -> Found:
        """What `HybridRCNN` does with the default detector's heads."""
        found: Found
        found, proposals, chances = self.detector.look(features, sizes)
        if self.detector.most_windows:
            windows = choose_windows(proposals, chances, sizes, self.detector.most_windows)
            # A trace cannot skip the second look, so the best window is always encoded, even if it will not count.
            windows = windows.where(windows.worthwhile | (torch.arange(self.detector.most_windows) == 0))
            width, height = (windows.grids[0].long() * self.encoder.patch).unbind()
            pixels = cut_windows(self._pixels(image, height, width)[0], windows, self.encoder.patch)
            closer = self.backbone.neck(self.encoder.patch_features(pixels).half())
            found = self.detector.both_looks(found, self.detector.look_in_windows(windows, closer), windows, sizes)
        return found

    def _tightened(self, image: Tensor, found: Found, sizes: Tensor) -> Found:
        """What `HybridRCNN` does with the pixel stage."""
        if (stage := self.pixel_stage) is None:
            return found
        width, height = ((sizes[0] / STRIDE).long() * self.encoder.patch * MAGNIFICATION).unbind()
        count, scale = (found.scores > LEAST_SCORE).sum(), sizes.repeat(1, 2)
        # A trace cannot skip the stage, and fails without any box, so one is added for the time being.
        shares = torch.cat([found.boxes[:count] / scale, torch.tensor([[0.0, 0, 1, 1]])])
        tight = stage(stage.strips(self._pixels(image, height, width), shares), shares)
        return found._replace(boxes=torch.cat([tight[:-1] * scale, found.boxes[count:]]))

    def _detect(self, image: Tensor, pixels: Tensor, features: dict[str, Tensor], size: Tensor) -> tuple[Tensor, ...]:
        """Return boxes, scores and classes at `size`, the height and width of the feature map in pixels."""
        sizes = size.flip(0).float()[None]
        if self.detector.has_edge_heads:
            return self._tightened(image, self._look_twice(image, features, sizes), sizes)[1:4]
        if isinstance(self.rpn, DenseProposals):
            proposals, _, real = self.rpn.propose(features, sizes)
            proposals = proposals[real]
        else:
            proposals = self.rpn(ImageList(pixels, [size]), features)[0][0].proposal_boxes.tensor
        if isinstance(self.heads, EdgeROIHeads):
            real = torch.ones_like(proposals[None, :, 0], dtype=torch.bool)
            return self.heads.detect(features, proposals[None], real, sizes)[1:4]
        predictor = self.heads.box_predictor
        limits = predictor.test_score_thresh, predictor.test_nms_thresh, predictor.test_topk_per_image
        found, _ = fast_rcnn_inference_single_image(*self._boxes_and_scores(features, proposals), size, *limits)
        return found.pred_boxes.tensor, found.scores, found.pred_classes

    def _grid(self, height: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
        """`formats.images.grid.patch_grid`, on tensors, times the tiles."""
        patches = torch.tensor(self.patches, dtype=torch.float64)
        rows = torch.minimum((patches * height.double() / width.double()).sqrt().round(), patches).long().clamp(min=1)
        return rows * self.tiles, (patches / rows.double()).round().long().clamp(min=1) * self.tiles

    def _pixels(self, image: Tensor, height: Tensor, width: Tensor) -> Tensor:
        pixels: Tensor = image.permute(2, 0, 1)[None].float()
        # Across, then down, rounding after each: as Pillow resizes the images that the detector was trained on.
        for size in ((image.shape[0], width), (height, width)):
            pixels = (self.resize(pixels, *size) + 0.5).floor().clamp(0, 255)  # type: ignore[arg-type]
        mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[:, :, None, None]
        return (pixels - mean) / std

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        height: Any = image.shape[0]
        width: Any = image.shape[1]
        rows, columns = self._grid(height, width)
        pixels = self._pixels(image, rows * self.encoder.patch, columns * self.encoder.patch)
        features = self.backbone.neck(in_tiles(self.encoder.patch_features, pixels, self.tiles).half())
        boxes, scores, classes = self._detect(image, pixels, features, torch.stack([rows, columns]) * STRIDE)
        scale = (torch.stack([width, height]).float() / torch.stack([columns, rows]).float() / STRIDE).repeat(2)
        whole = ((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])).nonzero()[:, 0]
        return (boxes * scale)[whole], scores[whole], classes[whole]
