"""VGG-16, the backbone of the paper's Faster R-CNN."""

from __future__ import annotations

import re
from collections.abc import Mapping

from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn

OUTPUT = "conv5"
# Where each of the first four stages ends, in torchvision's numbering.
_STAGE_ENDS = (5, 10, 17, 24)
_HEAD_LAYERS = {"classifier.0": "fc1", "classifier.3": "fc2", "pre_logits.fc1": "fc1", "pre_logits.fc2": "fc2"}


class VGG16(Backbone):
    """The thirteen convolutions, without the last pooling. The first `frozen_stages` are not trained."""

    def __init__(self, frozen_stages: int) -> None:
        from torchvision.models.vgg import cfgs, make_layers

        super().__init__()
        self.features = make_layers(cfgs["D"])[:-1]
        for layer in self.features:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        self.features[: (0, *_STAGE_ENDS, None)[min(frozen_stages, 5)]].requires_grad_(False)
        self._out_features = [OUTPUT]
        self._out_feature_channels = {OUTPUT: 512}
        self._out_feature_strides = {OUTPUT: 16}

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {OUTPUT: self.features(images)}


@BACKBONE_REGISTRY.register()
def build_vgg16_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> VGG16:
    return VGG16(cfg.MODEL.BACKBONE.FREEZE_AT)


def is_vgg_classifier(tensors: Mapping[str, object]) -> bool:
    return "features.28.weight" in tensors


def vgg_detector_weights(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """From torchvision's or timm's classifier. As in Faster R-CNN, its two hidden layers become the box head."""
    renamed = {}
    for name, tensor in tensors.items():
        layer, _, kind = name.rpartition(".")
        if re.fullmatch(r"features\.\d+", layer):
            renamed[f"backbone.{name}"] = tensor
        elif layer in _HEAD_LAYERS:
            # timm stores them as convolutions.
            flat = tensor.flatten(1) if kind == "weight" else tensor
            renamed[f"roi_heads.box_head.{_HEAD_LAYERS[layer]}.{kind}"] = flat
    return renamed
