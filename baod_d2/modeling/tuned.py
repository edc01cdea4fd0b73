"""An encoder whose later layers train with the detector."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..formats.images.grid import STRIDE
from ..formats.records import Image
from .encoder import Encoder, in_tiles, open_encoder
from .features import Features, View

_TILES_IN_A_VIEW = 2


def _last_weights(encoder: Encoder, share: float) -> list[Tensor]:
    """Of those that bear on the features, since data-parallel training waits for a gradient of each."""
    weights = list(encoder.network.requires_grad_(True).parameters())
    with torch.inference_mode(False), torch.enable_grad():
        blank = torch.zeros(1, 3, 2 * encoder.patch, 2 * encoder.patch, device=encoder.device)
        gradients = torch.autograd.grad(encoder.patch_features(blank).sum(), weights, allow_unused=True)
    encoder.network.requires_grad_(False)
    used = [weight for weight, gradient in zip(weights, gradients, strict=True) if gradient is not None]
    totals = list(itertools.accumulate(weight.numel() for weight in used))
    return [
        weight.requires_grad_() for weight, total in zip(used, totals, strict=True) if total > (1 - share) * totals[-1]
    ]


class TunedFeatures(Features):
    """Features of one detector's own copy of the encoder. They change with it, and so are never stored."""

    def __init__(self, frozen: Features, share: float) -> None:
        like, self._max_bytes = frozen.encoder, frozen.files.max_bytes
        frozen.release_device_memory()
        encoder = open_encoder(like.model, like.layers, like.device, like.dtype)
        super().__init__(encoder, frozen.patches, frozen.files.root, 0, frozen.tiles)
        self.weights = nn.ParameterList(_last_weights(encoder, share))

    @contextmanager
    def held_still(self, images: Sequence[Image]) -> Iterator[Features]:
        self.files.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.files.root.parent) as folder:
            still = Features(self.encoder, self.patches, Path(folder), self._max_bytes, self.tiles)
            still.prepare(images, alone=True)
            yield still

    def get(self, views: Sequence[View]) -> list[Tensor]:
        found = {view.key: features for view, features in self._computed(views)}
        return [found[view.key] for view in views]

    def _at_patch_size(self, pixels: Tensor) -> Tensor:
        """Resize the mapper's uint8 (H, W, 3), in which a cell has `STRIDE` pixels, to the encoder's patches."""
        size = [side // STRIDE * self.encoder.patch for side in pixels.shape[:2]]
        batch = self._to_device(pixels).permute(2, 0, 1)[None].float()
        return functional.interpolate(batch, size, mode="bicubic", antialias=True)[0].permute(1, 2, 0)

    def _encoded_together(self, views: list[Tensor]) -> list[Tensor]:
        """In one pass, on a canvas of the mean colour that holds each of them."""
        tiles, patch = min(self.tiles, _TILES_IN_A_VIEW), self.encoder.patch
        sides = (math.ceil(max(view.shape[axis] for view in views) / patch / tiles) * patch * tiles for axis in (0, 1))
        canvas = self._mean.repeat(len(views), *sides, 1)
        for place, view in zip(canvas, views, strict=True):
            place[: view.shape[0], : view.shape[1]] = view
        maps = in_tiles(self.encoder.with_gradients, ((canvas - self._mean) / self._std).permute(0, 3, 1, 2), tiles)
        return [
            cells[: view.shape[0] // patch, : view.shape[1] // patch]
            for cells, view in zip(maps.unbind(), views, strict=True)
        ]

    def of_pixels(self, pixels: Sequence[Tensor]) -> list[Tensor]:
        """Return (rows, columns, channels), with gradients, for each of the mapper's `view_pixels`."""
        views = list(map(self._at_patch_size, pixels))
        # A batch has one scale, so that the upright views need little padding, and so do the others.
        by_posture: dict[bool, list[int]] = {}
        for position, view in enumerate(views):
            by_posture.setdefault(view.shape[0] > view.shape[1], []).append(position)
        maps: dict[int, Tensor] = {}
        for positions in by_posture.values():
            maps.update(zip(positions, self._encoded_together([views[one] for one in positions]), strict=True))
        return [maps[position] for position in range(len(views))]
