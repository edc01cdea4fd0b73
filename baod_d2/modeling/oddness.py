"""How odd a labelled box looks among the others, going by the frozen encoder's features within it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..budget.knowledge import iou
from ..formats.images.grid import STRIDE
from ..formats.records import Box, Image
from .edge.geometry import pool, scaled
from .features import Features

# The part of a box that tells what it holds.
_CORE = 0.7
_RIDGE = 0.1
# A copy of a box that is moved by so many of its sides is an example of no object, unless it lands on another.
_LEAST_SHIFT, _MOST_SHIFT, _IOU_OF_AN_OBJECT = 0.5, 1.5, 0.5


def displaced(box: Box, image: Image, rng: np.random.Generator) -> Box:
    """Return a copy of a box beside it, in a random direction, as far as the image's edges allow."""
    width, height = box.x1 - box.x0, box.y1 - box.y0
    angle = rng.uniform(0, 2 * math.pi)
    across, down = math.cos(angle), math.sin(angle)
    distance = rng.uniform(_LEAST_SHIFT, _MOST_SHIFT) / max(abs(across), abs(down))
    x0 = min(max(box.x0 + distance * across * width, 0), image.width - width)
    y0 = min(max(box.y0 + distance * down * height, 0), image.height - height)
    return box.moved(x0, y0, x0 + width, y0 + height)


class OddnessModel:
    """A kernel ridge regression from a box's features to its class, or to "no object".

    Args:
        examples: the boxes to fit it to. Each of them is later judged as if it had been left out.
    """

    def __init__(self, features: Features, examples: Mapping[Image, Sequence[Box]]) -> None:
        self._features = features
        rng = np.random.default_rng(0)
        names = sorted({box.name for boxes in examples.values() for box in boxes})
        # Column 0 is "no object". Column 1 has no examples, and stands for any class that has none.
        self._columns = {name: column for column, name in enumerate(names, 2)}
        self._rows: dict[tuple[str, tuple[float, ...]], int] = {}
        parts, columns = [], list[int]()
        for image, boxes in examples.items():
            copies = (displaced(box, image, rng) for box in boxes)
            misses = [copy for copy in copies if all(iou(copy, box) < _IOU_OF_AN_OBJECT for box in boxes)]
            parts.append(self._pooled(image, [*boxes, *misses]))
            self._rows |= {(image.key, box.corners): row for row, box in enumerate(boxes, len(columns))}
            columns += [self._columns[box.name] for box in boxes] + [0] * len(misses)
        pooled = torch.cat(parts)
        self._mean = pooled.mean(dim=0)
        self._directions = functional.normalize(pooled - self._mean, dim=1)
        targets = functional.one_hot(torch.tensor(columns), len(names) + 2).float()
        inverse = torch.linalg.inv(self._kernel(pooled) + _RIDGE * torch.eye(len(pooled)))
        self._weights = inverse @ targets
        self._left_out = targets - self._weights / inverse.diagonal()[:, None]

    def _pooled(self, image: Image, boxes: Sequence[Box]) -> Tensor:
        """Return the mean feature (N, C) within each box."""
        [patches] = self._features.get([image])
        scale = [patches.shape[1] * STRIDE / image.width, patches.shape[0] * STRIDE / image.height] * 2
        corners = torch.tensor([box.corners for box in boxes], dtype=torch.float32) * torch.tensor(scale)
        return pool(patches[None].float().cpu(), scaled(corners[None], _CORE), 1).flatten(1).nan_to_num()

    def _kernel(self, pooled: Tensor) -> Tensor:
        return (functional.normalize(pooled - self._mean, dim=1) @ self._directions.T - 1).exp()

    def oddness(self, image: Image, boxes: Sequence[Box]) -> list[float]:
        """Return by how much each box looks more like another class, or like no object, than like its own.

        It is about -1 for a typical box, and about 1 for one that is plainly wrong.
        """
        scores = self._kernel(self._pooled(image, boxes)) @ self._weights
        for position, box in enumerate(boxes):
            if (row := self._rows.get((image.key, box.corners))) is not None:
                scores[position] = self._left_out[row]
        own = torch.tensor([[self._columns.get(box.name, 1)] for box in boxes])
        return (scores.scatter(1, own, -math.inf).amax(dim=1) - scores.gather(1, own)[:, 0]).tolist()
