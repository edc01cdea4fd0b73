"""Faster R-CNN that learns from boxed and tagged images in one batch."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList, Instances, pairwise_ioa
from torch import Tensor

from ..data.catalog import image_of
from ..data.windows import Window
from ..errors import InputError
from ..formats.images.grid import STRIDE
from . import roi_heads  # noqa: F401  (registers its part)
from .backbone import FrozenBackbone
from .coverage import with_hints, with_unknown_classes
from .edge import DenseProposals, EdgeROIHeads
from .edge.found import Found
from .edge.geometry import areas, intersections, row_numbers, sizes_of
from .edge.pixel_stage import LEAST_SCORE, MAGNIFICATION, PixelStage
from .edge.second_look import Windows, choose_windows, merged
from .edge.truth import Truth, padded

__all__ = ["HybridRCNN"]

Record = dict[str, Any]
PARTS = ("strong", "weak")
_BOX_LOSSES = ("loss_rpn_cls", "loss_rpn_loc", "loss_cls", "loss_box_reg")
# A proposal that lies in a crowd by more than this part is neither an object nor background.
_MOST_IN_A_CROWD = 0.5
_WINDOWS_AT_ONCE = 32


def _target(record: Record, device: torch.device | str) -> Instances:
    target = with_unknown_classes(record["instances"].to(device), record.get("unknown_classes", ()))
    return with_hints(target, record.get("point_rows"), record.get("rejected_rows"))


def _window_records(inputs: list[Record], windows: Windows) -> list[Record]:
    """Describe each window as the mapper would, for the backbone to fetch or compute its features."""
    table = torch.column_stack([windows.images, windows.grids, windows.corners, windows.sides]).long().tolist()
    records = []
    for number, all_columns, all_rows, left, top, columns, rows in table:
        window = Window(image_of(inputs[number]), (all_rows, all_columns), top, left, rows, columns)
        records.append(inputs[number] | {"window": window, "grid": (rows, columns)})
    return records


def _at_output_sizes(found: Found, inputs: list[Record], images: ImageList) -> list[Instances]:
    """Rescale detections to their records' sizes. Detectron2's `_postprocess` would wait for a GPU at each image."""
    wanted = [
        (record.get("height", height), record.get("width", width))
        for record, (height, width) in zip(inputs, images.image_sizes, strict=True)
    ]
    ends = torch.tensor(wanted).flip(1).to(found.boxes, non_blocking=True)
    scales = (ends / sizes_of(images, ends.device)).repeat(1, 2)[found.images]
    boxes = torch.minimum(found.boxes * scales, ends.repeat(1, 2)[found.images]).clamp(min=0)
    return found._replace(boxes=boxes).as_instances(wanted)


@META_ARCH_REGISTRY.register()
class HybridRCNN(GeneralizedRCNN):
    """`GeneralizedRCNN`, with the same parameters, over any backbone.

    In training, a record's `weak` says that its `instances` were mined, and one without `instances` is passed over.
    Each loss comes twice, as `*_strong` and `*_weak`: the mean over that part of the batch, times the part's share of
    the batch, times `loss_weights[part]`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.most_windows = self.backbone.most_windows if isinstance(self.backbone, FrozenBackbone) else 0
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
        if self.has_edge_heads:
            found = self._tightened(self._detect(batched_inputs, images, features), batched_inputs, images)
            if not do_postprocess:
                return found.as_instances(images.image_sizes)
            return [{"instances": own} for own in _at_output_sizes(found, batched_inputs, images)]
        proposals, _ = self.proposal_generator(images, features, None)
        results, _ = self.roi_heads(images, features, proposals, None)
        return self._postprocess(results, batched_inputs, images.image_sizes) if do_postprocess else results

    @property
    def has_edge_heads(self) -> bool:
        """Whether both stages are the default detector's, which take a whole batch at once."""
        return isinstance(self.proposal_generator, DenseProposals) and isinstance(self.roi_heads, EdgeROIHeads)

    @property
    def pixel_stage(self) -> PixelStage | None:
        """The default detector's last stage, if it has one."""
        is_default = self.has_edge_heads and isinstance(self.backbone, FrozenBackbone)
        return self.roi_heads.pixel_stage if is_default else None

    def look(self, features: dict[str, Tensor], sizes: Tensor) -> tuple[Found, Tensor, Tensor]:
        """Run both stages on views of `sizes` (B, 2). Returns the detections, the proposals, and their chances."""
        proposals, logits, real = self.proposal_generator.propose(features, sizes)
        return self.roi_heads.detect(features, proposals, real, sizes), proposals, logits.sigmoid() * real

    def look_in_windows(self, windows: Windows, features: dict[str, Tensor]) -> Found:
        """Run both stages on windows, which have these features, and as many proposals as one tile."""
        sizes = windows.sides * STRIDE
        proposals, _, real = self.proposal_generator.propose(features, sizes)
        count = self.proposal_generator.post_nms[False] // self.backbone.features.tiles
        found: Found = self.roi_heads.detect(features, proposals[:, :count], real[:, :count], sizes)
        return found

    def both_looks(self, first: Found, second: Found, windows: Windows, sizes: Tensor) -> Found:
        """Merge the detections in images of `sizes` (B, 2) with those in windows on them."""
        found = merged(first, second, windows, self.proposal_generator.classes, self.roi_heads.nms_thresh)
        return found.best_of_each_image(self.roi_heads.most_detections, row_numbers(sizes)[:, 0])

    def _detect(self, inputs: list[Record], images: ImageList, features: dict[str, Tensor]) -> Found:
        sizes = sizes_of(images, self.device)
        found, proposals, chances = self.look(features, sizes)
        if not self.most_windows:
            return found
        windows = choose_windows(proposals, chances, sizes, self.most_windows)
        windows = windows.where(windows.worthwhile)
        seconds = []
        for start in range(0, len(windows.images), _WINDOWS_AT_ONCE):
            some = windows.rows(slice(start, start + _WINDOWS_AT_ONCE))
            if "image" in inputs[0]:
                second = self.look_in_windows(some, self.backbone.forward_windows(images, some))
            else:
                second = self.look_in_windows(some, self.backbone.forward_cached(_window_records(inputs, some)))
            seconds.append(second._replace(images=second.images + start))
        return self.both_looks(found, functools.reduce(Found.joined, seconds), windows, sizes) if seconds else found

    def _tightened(self, found: Found, inputs: list[Record], images: ImageList) -> Found:
        """Return the detections with the pixel stage's boxes in place of all but the faint ones."""
        if (stage := self.pixel_stage) is None or not stage.is_fitted:
            return found
        rows = (found.scores > LEAST_SCORE).nonzero()[:, 0]
        rows = rows[found.images[rows].argsort(stable=True)]
        counts = found.images[rows].bincount(minlength=len(inputs)).tolist()
        if not (numbers := [number for number, count in enumerate(counts) if count]):
            return found
        if "image" in inputs[0]:
            pictures: Iterator[Tensor] = (images[number][None].float() for number in numbers)
        else:
            pictures = self.backbone.features.pictures([image_of(inputs[number]) for number in numbers], MAGNIFICATION)
        sizes = sizes_of(images, self.device).repeat(1, 2)[found.images[rows]]
        shares = (found.boxes[rows] / sizes).split([counts[number] for number in numbers])
        tight = [stage(stage.strips(picture, own), own) for picture, own in zip(pictures, shares, strict=True)]
        return found._replace(boxes=found.boxes.index_copy(0, rows, torch.cat(tight) * sizes))

    def forward(self, batched_inputs: list[Record]) -> Any:
        if not self.training:
            return self.inference(batched_inputs)
        strong = [record for record in batched_inputs if "instances" in record and not record.get("weak")]
        weak = [record for record in batched_inputs if "instances" in record and record.get("weak")]
        parts = {part: records for part, records in zip(PARTS, (strong, weak), strict=True) if records}
        losses: dict[str, Tensor] = {}
        if parts:
            images, features = self._extract(strong + weak)
            zero = torch.zeros((), device=self.device)
            batches = list(parts.values())
            if self.has_edge_heads:
                by_part = self._together(features, batches)
            else:
                by_part = list(self._in_turn(images, features, batches))
            for (part, records), own in zip(parts.items(), by_part, strict=True):
                weight = self.loss_weights[part] * len(records) / len(batched_inputs)
                losses |= {f"{name}_{part}": loss * weight for name, loss in own.items()}
        else:
            # Data-parallel training waits for a gradient of every parameter from every rank.
            zero = 0 * torch.stack([weight.sum() for weight in self.parameters() if weight.requires_grad]).sum()
        # Every rank must emit every key, whatever its batch holds.
        names = dict.fromkeys(name.rpartition("_")[0] for name in losses) or _BOX_LOSSES
        return {f"{name}_{part}": losses.get(f"{name}_{part}", zero) for name in names for part in PARTS}

    def _together(self, features: dict[str, Tensor], parts: list[list[Record]]) -> list[dict[str, Tensor]]:
        """Each part's losses, from one pass of the default detector's heads."""
        inputs = [record for part in parts for record in part]
        numbers = [number for number, part in enumerate(parts) for _ in part]
        targets = [_target(record, "cpu") for record in inputs]
        truth = Truth.of(targets, self.proposal_generator.classes, self.device, numbers)
        proposals, real, losses = self.proposal_generator.learn(features, truth)
        if any("crowds" in record for record in inputs):
            crowds, _ = padded(
                [record["crowds"].tensor if "crowds" in record else torch.zeros(0, 4) for record in inputs]
            )
            inside = intersections(proposals[:, :, None], crowds.to(self.device)[:, None]).amax(dim=2)
            real = real & (inside <= _MOST_IN_A_CROWD * areas(proposals))
        losses |= self.roi_heads.learn(features, proposals, real, truth)
        return [dict(zip(losses, own, strict=True)) for own in zip(*losses.values(), strict=True)]

    def _in_turn(
        self, images: ImageList, features: dict[str, Tensor], parts: list[list[Record]]
    ) -> Iterator[dict[str, Tensor]]:
        """Each part's losses, from any heads of Detectron2's."""
        rows = slice(0, 0)
        for inputs in parts:
            rows = slice(rows.stop, rows.stop + len(inputs))
            # The backward pass of a slice copies the whole map, which a batch of one kind need not pay for.
            maps = {name: level[rows] for name, level in features.items()} if len(parts) > 1 else features
            yield self._losses(ImageList(images.tensor[rows], images.image_sizes[rows]), maps, inputs)

    def _losses(self, images: ImageList, features: dict[str, Tensor], inputs: list[Record]) -> dict[str, Tensor]:
        targets = [_target(record, self.device) for record in inputs]
        proposals, rpn_losses = self.proposal_generator(images, features, targets)
        for position, record in enumerate(inputs):
            if "crowds" in record:
                inside = pairwise_ioa(record["crowds"].to(self.device), proposals[position].proposal_boxes)
                outside = inside.amax(dim=0) <= _MOST_IN_A_CROWD
                outside[-1] |= ~outside.any()  # The heads need at least one proposal.
                proposals[position] = proposals[position][outside]
        _, head_losses = self.roi_heads(images, features, proposals, targets)
        return {**rpn_losses, **head_losses}
