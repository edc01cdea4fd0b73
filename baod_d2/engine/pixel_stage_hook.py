"""The hook that fits the pixel stage to the boxes that people drew."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from torch import Tensor

from .. import terminal
from ..data.catalog import Record, corners_of, image_of, is_boxed, key_of, records_of
from ..modeling.edge.pixel_stage import MAGNIFICATION, PixelStage
from ..modeling.features import Features
from ..seeds import derive_seed
from .distributed import on_first_rank
from .hooks import HOOK_REGISTRY
from .inference import unwrapped

__all__ = ["PixelStageHook"]

# From nothing, it takes as many steps as the detector, up to this. Once fitted, it only adapts to the data.
_MOST_STEPS, _PART_FOR_ADAPTING = 1000, 0.3
_RATE_FROM_NOTHING, _RATE_FOR_ADAPTING, _WEIGHT_DECAY = 4e-3, 2e-3, 0.05
_MOST_OBJECTS, _OBJECTS_A_STEP, _COPIES = 600, 6, 3
# In sides of a box: how far each edge is moved for practice, and how far the strips of such a box can reach.
_MOST_JITTER, _REACH = 0.14, 0.42
_LEAST_PIXELS = 4
# On average, and more than a whole picture has without tiles. With them, a large object can take sixteen times that.
_BYTES_AN_OBJECT = 1.7e6


def _drawn_boxes(record: Record) -> list[list[float]]:
    """Return the boxes that people drew. A kept suggestion has the model's own edges, and would keep them loose."""
    return [corners_of(one) for one in record["annotations"] if not (one.get("by_model") or one.get("iscrowd"))]


def _drawn_objects(features: Features, records: Sequence[Record], most: int, seed: int) -> list[tuple[Tensor, Tensor]]:
    """Return random drawn objects: the uint8 pixels around each, and its box (1, 4) as shares of their sides."""
    boxed = sorted(filter(is_boxed, records), key=key_of)
    shuffled = list(filter(_drawn_boxes, (boxed[row] for row in np.random.default_rng(seed).permutation(len(boxed)))))
    objects: list[tuple[Tensor, Tensor]] = []
    room = most * _BYTES_AN_OBJECT
    for record, pixels in zip(shuffled, features.decoded(map(image_of, shuffled), MAGNIFICATION), strict=True):
        size = np.array(pixels.shape[1::-1])
        boxes = np.reshape(_drawn_boxes(record), (-1, 2, 2)) * size / (record["width"], record["height"])
        for box in boxes[: most - len(objects)].clip(0, size):
            if room > 0 and (sides := box[1] - box[0]).min() >= _LEAST_PIXELS:
                start, end = (box + np.outer([-_REACH, _REACH], sides)).round().clip(0, size).astype(int)
                shares = torch.tensor((box - start) / (end - start), dtype=torch.float32).reshape(1, 4)
                objects.append((pixels[start[1] : end[1], start[0] : end[0]].clone(), shares))
                room -= objects[-1][0].nbytes
        if len(objects) >= most or room <= 0:
            break
    return objects


def fit_pixel_stage(
    detector: Any, records: Sequence[Record], steps: int, seed: int, most_objects: int = _MOST_OBJECTS
) -> None:
    """Teach a detector's pixel stage to move the edges of loosened copies of drawn boxes back."""
    features, device = detector.backbone.features, detector.device
    if not (steps and (objects := _drawn_objects(features, records, most_objects, seed))):
        return
    stage: PixelStage = copy.deepcopy(detector.pixel_stage).requires_grad_()
    rate = _RATE_FOR_ADAPTING if stage.is_fitted else _RATE_FROM_NOTHING
    optimizer = torch.optim.AdamW(stage.parameters(), rate, weight_decay=_WEIGHT_DECAY)
    generator = torch.Generator().manual_seed(seed)
    with terminal.progress("Fitting the edges", steps) as advance:
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = rate * min(10 * (step + 1) / steps, 1 - step / steps)
            batch = [objects[row] for row in torch.randint(len(objects), (_OBJECTS_A_STEP,), generator=generator)]
            true_boxes = torch.cat([box.expand(_COPIES, 4) for _, box in batch])
            jitter = _MOST_JITTER * (2 * torch.rand(true_boxes.shape, generator=generator) - 1)
            boxes = (true_boxes + jitter * (true_boxes[:, 2:] - true_boxes[:, :2]).repeat(1, 2)).to(device)
            pictures = (features.normalised(pixels[None]) for pixels, _ in batch)
            strips = torch.cat([stage.strips(*pair) for pair in zip(pictures, boxes.split(_COPIES), strict=True)])
            optimizer.zero_grad()
            stage.loss(strips.flip(2) if step % 2 else strips, boxes, true_boxes.to(device)).backward()
            optimizer.step()
            advance(1)
    detector.pixel_stage.load_state_dict(stage.state_dict())


@HOOK_REGISTRY.register()
class PixelStageHook(HookBase):
    """Before training, fits the stage of `BAOD.FEATURES.PIXEL_STAGE` to the drawn boxes of `DATASETS.TRAIN`."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg

    def before_train(self) -> None:
        detector: Any = unwrapped(self.trainer.model)
        # A checkpoint holds the fitted stage.
        if getattr(detector, "pixel_stage", None) is not None and not self.trainer.start_iter:
            # GPUs do not repeat a training exactly, and every rank must predict with the weights that are saved.
            detector.pixel_stage.load_state_dict(on_first_rank(lambda: self._fitted_weights(detector)))

    def _fitted_weights(self, detector: Any) -> dict[str, Tensor]:
        stage = detector.pixel_stage
        steps = round(min(self.trainer.max_iter, _MOST_STEPS) * (_PART_FOR_ADAPTING if stage.is_fitted else 1))
        fit_pixel_stage(detector, records_of(self.cfg.DATASETS.TRAIN), steps, derive_seed(self.cfg.SEED, "pixel stage"))
        return {name: weight.cpu() for name, weight in stage.state_dict().items()}
