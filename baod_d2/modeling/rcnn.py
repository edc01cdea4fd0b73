"""Faster R-CNN that learns from boxed and tagged images in one batch."""

from __future__ import annotations

from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList, Instances, pairwise_ioa
from torch import Tensor

from ..errors import InputError
from ..formats.grid import STRIDE
from . import edge, roi_heads  # noqa: F401  (they register their parts)
from .backbone import FrozenBackbone
from .coverage import with_hints, with_unknown_classes

__all__ = ["HybridRCNN"]

Record = dict[str, Any]
PARTS = ("strong", "weak")
_BOX_LOSSES = ("loss_rpn_cls", "loss_rpn_loc", "loss_cls", "loss_box_reg")


@META_ARCH_REGISTRY.register()
class HybridRCNN(GeneralizedRCNN):
    """`GeneralizedRCNN`, with the same parameters, over any backbone.

    In training, a record's `weak` says that its `instances` were mined, and one without `instances` is passed over.
    Each loss comes twice, as `*_strong` and `*_weak`: the mean over that part of the batch, times the part's share of
    the batch, times `loss_weights[part]`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.loss_weights = dict.fromkeys(PARTS, 1.0)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        parts: dict[str, Any] = super().from_config(cfg)
        if cfg.BAOD.CACHE.ENABLED and not isinstance(parts["backbone"], FrozenBackbone):
            raise InputError("Only build_frozen_backbone has features to cache. Set BAOD.CACHE.ENABLED False.")
        return parts

    def _extract(self, inputs: list[Record]) -> tuple[ImageList, dict[str, Tensor]]:
        if "image" in inputs[0]:
            images = self.preprocess_image(
                [{"image": record["image"].to(self.device, non_blocking=True)} for record in inputs]
            )
            pixels = (
                images.tensor.contiguous(memory_format=torch.channels_last) if images.tensor.is_cuda else images.tensor
            )
            return images, self.backbone(pixels)
        # The heads read only the sizes of an ImageList.
        sizes = [(record["grid"][0] * STRIDE, record["grid"][1] * STRIDE) for record in inputs]
        return ImageList(torch.empty(len(inputs), 0), sizes), self.backbone.forward_cached(inputs)

    def inference(
        self,
        batched_inputs: list[Record],
        detected_instances: list[Instances] | None = None,
        do_postprocess: bool = True,
    ) -> Any:
        if detected_instances is not None:
            return super().inference(batched_inputs, detected_instances, do_postprocess)
        images, features = self._extract(batched_inputs)
        proposals, _ = self.proposal_generator(images, features, None)
        results, _ = self.roi_heads(images, features, proposals, None)
        return self._postprocess(results, batched_inputs, images.image_sizes) if do_postprocess else results

    def forward(self, batched_inputs: list[Record]) -> Any:
        if not self.training:
            return self.inference(batched_inputs)
        strong = [record for record in batched_inputs if "instances" in record and not record.get("weak")]
        weak = [record for record in batched_inputs if "instances" in record and record.get("weak")]
        inputs = strong + weak
        losses: dict[str, Tensor] = {}
        if inputs:
            images, features = self._extract(inputs)
            zero = torch.zeros((), device=self.device)
        else:
            # Data-parallel training waits for a gradient of every parameter from every rank.
            zero = 0 * torch.stack([weight.sum() for weight in self.parameters() if weight.requires_grad]).sum()
        for part, rows in zip(PARTS, (slice(0, len(strong)), slice(len(strong), len(inputs))), strict=True):
            if not inputs[rows]:
                continue
            # The backward pass of a slice copies the whole map, which a batch of one kind need not pay for.
            maps = {name: level[rows] for name, level in features.items()} if strong and weak else features
            own = self._losses(ImageList(images.tensor[rows], images.image_sizes[rows]), maps, inputs[rows])
            weight = self.loss_weights[part] * len(inputs[rows]) / len(batched_inputs)
            losses |= {f"{name}_{part}": loss * weight for name, loss in own.items()}
        # Every rank must emit every key, whatever its batch holds.
        names = dict.fromkeys(name.rpartition("_")[0] for name in losses) or _BOX_LOSSES
        return {f"{name}_{part}": losses.get(f"{name}_{part}", zero) for name in names for part in PARTS}

    def _losses(self, images: ImageList, features: dict[str, Tensor], inputs: list[Record]) -> dict[str, Tensor]:
        targets = [
            with_unknown_classes(record["instances"].to(self.device), record.get("unknown_classes", ()))
            for record in inputs
        ]
        for target, record in zip(targets, inputs, strict=True):
            with_hints(target, record.get("point_rows"), record.get("rejected_rows"))
        proposals, rpn_losses = self.proposal_generator(images, features, targets)
        for position, record in enumerate(inputs):
            if "crowds" in record:
                # A proposal inside a crowd is neither an object nor background.
                inside = pairwise_ioa(record["crowds"].to(self.device), proposals[position].proposal_boxes)
                outside = inside.amax(dim=0) <= 0.5
                outside[-1] = True  # The heads need at least one proposal.
                proposals[position] = proposals[position][outside]
        _, head_losses = self.roi_heads(images, features, proposals, targets)
        return {**rpn_losses, **head_losses}
