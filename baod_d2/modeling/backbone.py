"""The default backbone: a frozen vision transformer under a small trained neck."""

from __future__ import annotations

import math
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from detectron2.structures import ImageList
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ..data.catalog import image_of
from ..formats.images.grid import STRIDE
from .edge.box_head import EVIDENCE
from .edge.second_look import Windows, cut_windows
from .encoder import in_tiles
from .features import Features, open_features
from .kernel import KERNEL_SHARES, RESPONSES, KernelClassifier
from .presence import PRESENCE, PresenceClassifier
from .tuned import TunedFeatures

OUTPUT = "patches"
# Training maps are padded to sides of this multiple, so that few shapes occur.
_SIDES_ON_A_GPU = 4


def _cropped(cells: Tensor, record: dict[str, Any]) -> Tensor:
    top, left, height, width = record.get("crop", (0, 0, *cells.shape[:2]))
    return cells[top : top + height, left : left + width]


def _viewed(projected: Tensor, record: dict[str, Any]) -> Tensor:
    """Resizing after the projection moves a sixth of the numbers."""
    if projected.shape[2:] != record["grid"]:
        projected = functional.interpolate(projected, record["grid"], mode="bilinear")
    return projected.flip(3) if record["flip"] else projected


def _side_by_side(maps: list[Tensor], multiple: int = 1) -> Tensor:
    """Maps (1, C, H, W) as one batch, stored channels-last, padded with zeros to sides of a `multiple`."""
    rows, columns = (math.ceil(max(cells.shape[axis] for cells in maps) / multiple) * multiple for axis in (2, 3))
    padded = [
        functional.pad(cells.permute(0, 2, 3, 1), (0, 0, 0, columns - cells.shape[3], 0, rows - cells.shape[2]))
        for cells in maps
    ]
    return torch.cat(padded).permute(0, 3, 1, 2)


class FrozenBackbone(Backbone):
    """The frozen weights are no submodule: checkpoints stay small, and a run on cached features never loads them."""

    def __init__(
        self,
        features: Features,
        channels: int,
        dropout: float,
        presence: PresenceClassifier | None,
        classes: int = 0,
        most_windows: int = 0,
        kernel: KernelClassifier | None = None,
    ) -> None:
        """
        Args:
            classes: if above 0, the map `EVIDENCE` has a linear classifier's logits of each frozen patch.
            most_windows: how many windows a second look at an image may have encoded.
        """
        super().__init__()
        self.most_windows, self.kernel = most_windows, kernel
        self.features, self.dropout, self.presence = features, dropout, presence
        self.project = nn.Sequential(nn.Linear(features.encoder.channels, channels), nn.LayerNorm(channels))
        self.mix = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.GELU())
        self.channels, self.evidence = channels, nn.Linear(features.encoder.channels, classes) if classes else None
        if self.evidence:
            nn.init.zeros_(self.evidence.weight)
        self.tuned = features.weights if isinstance(features, TunedFeatures) else None
        self._out_features = [OUTPUT]
        self._out_feature_channels = {OUTPUT: channels}
        self._out_feature_strides = {OUTPUT: STRIDE}

    @property
    def size_divisibility(self) -> int:
        return STRIDE * self.features.tiles

    def _projected(self, frozen: Tensor) -> Tensor:
        """(N, rows, columns, frozen channels) to (N, channels + classes, rows, columns), stored channels-last."""
        frozen = frozen.float()
        if self.training and self.dropout:
            frozen = frozen * functional.dropout(frozen.new_ones(len(frozen), 1, 1, frozen.shape[3]), self.dropout)
        parts = [self.project(frozen), self.evidence(frozen)] if self.evidence else [self.project(frozen)]
        return torch.cat(parts, dim=3).permute(0, 3, 1, 2)

    def _mixed(self, projected: Tensor) -> dict[str, Tensor]:
        if not self.evidence:
            return {OUTPUT: projected + self.mix(projected)}
        cells = projected[:, : self.channels].contiguous(memory_format=torch.channels_last)
        return {OUTPUT: cells + self.mix(cells), EVIDENCE: projected[:, self.channels :]}

    def neck(self, frozen: Tensor) -> dict[str, Tensor]:
        maps = self._mixed(self._projected(frozen))
        # The heads train without these classifiers, which have seen their images, and would seem never to err.
        if self.presence is not None and not self.training:
            maps[PRESENCE] = self.presence(frozen)
        if self.kernel is not None and not self.training:
            maps |= {RESPONSES: self.kernel(frozen), KERNEL_SHARES: self.kernel.shares}
        return maps

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """From normalised RGB pixels (N, 3, H, W), as any Detectron2 backbone."""
        size = [side // STRIDE * self.features.encoder.patch for side in images.shape[2:]]
        pixels = functional.interpolate(images, size, mode="bicubic", antialias=True)
        return self.neck(in_tiles(self.features.encoder, pixels, self.features.tiles))

    def forward_windows(self, images: ImageList, windows: Windows) -> dict[str, Tensor]:
        """Return the maps of windows on a batch of normalised RGB pixels."""
        encoder = self.features.encoder
        frozen: list[Tensor] = []
        for number in windows.images.unique().tolist():
            own, pixels = windows.where(windows.images == number), images[number][None]
            whole_cells = functional.pad(pixels, (0, -pixels.shape[3] % STRIDE, 0, -pixels.shape[2] % STRIDE))
            size = (own.grids[0].flip(0).long() * encoder.patch).tolist()
            magnified = functional.interpolate(whole_cells, size, mode="bicubic", antialias=True)
            frozen += encoder(cut_windows(magnified[0], own, encoder.patch)).unbind()
        return self._forward_frozen(frozen, [{"grid": cells.shape[:2], "flip": False} for cells in frozen])

    def _one_by_one(self, crops: list[Tensor], inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        """For a CPU. Padding comes last: with mixed shapes and scales it doubles the area to convolve."""
        projected = (self._projected(crop[None]) for crop in crops)
        maps = list(map(self._mixed, map(_viewed, projected, inputs)))
        return {name: _side_by_side([own[name] for own in maps]) for name in maps[0]}

    def _all_at_once(self, crops: list[Tensor], inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        """The same for a GPU, which takes as long to launch a layer as to run it, and longer to plan a new shape."""
        # All have about as many cells, so that little is padded here.
        lines = self._projected(pad_sequence([crop.flatten(0, 1) for crop in crops], batch_first=True)[:, None])
        projected = (
            line[:, : crop.shape[0] * crop.shape[1]].unflatten(1, crop.shape[:2]).permute(0, 3, 1, 2)
            for line, crop in zip(lines.permute(0, 2, 3, 1).unbind(), crops, strict=True)
        )
        batch = _side_by_side(list(map(_viewed, projected, inputs)), _SIDES_ON_A_GPU if self.training else 1)
        real = batch.ne(0).any(dim=1, keepdim=True)
        return {name: cells * real for name, cells in self._mixed(batch).items()}

    def forward_cached(self, inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        """From the mapper's records, each of which names an image and a view of it; see `data.views`."""
        if self.training and isinstance(self.features, TunedFeatures):
            encoded = self.features.of_pixels([record["view_pixels"] for record in inputs])
            return self._forward_frozen(encoded, [{"grid": record["grid"], "flip": False} for record in inputs])
        views = [record.get("window") or image_of(record) for record in inputs]
        return self._forward_frozen(self.features.get(views), inputs)

    def _forward_frozen(self, stored: list[Tensor], inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        crops = list(map(_cropped, stored, inputs))
        outputs = self._all_at_once(crops, inputs) if crops[0].is_cuda else self._one_by_one(crops, inputs)
        if self.presence is not None and not self.training:
            outputs[PRESENCE] = ImageList.from_tensors(
                [self.presence(frozen[None])[0] for frozen in stored], pad_value=-torch.inf
            ).tensor
        if self.kernel is not None and not self.training:
            responses = _side_by_side([self.kernel(frozen[None]) for frozen in stored])
            outputs |= {RESPONSES: responses, KERNEL_SHARES: self.kernel.shares}
        return outputs


@BACKBONE_REGISTRY.register()
def build_frozen_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> FrozenBackbone:
    features, settings = open_features(cfg), cfg.BAOD.FEATURES
    if settings.TUNED:
        features = TunedFeatures(features, settings.TUNED)
    presence = PresenceClassifier(features.encoder.channels, cfg.MODEL.ROI_HEADS.NUM_CLASSES)
    classes = cfg.MODEL.ROI_HEADS.NUM_CLASSES if cfg.MODEL.ROI_HEADS.NAME == "EdgeROIHeads" else 0
    return FrozenBackbone(
        features,
        settings.CHANNELS,
        settings.DROPOUT,
        presence if settings.PRESENCE else None,
        classes,
        settings.SECOND_LOOK,
        KernelClassifier(features.encoder.channels, classes, settings.KERNEL_PATCHES)
        if classes and settings.KERNEL_PATCHES
        else None,
    )
