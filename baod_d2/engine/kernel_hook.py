"""The hook that fits the kernel classifier, and which patches it learns from."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from torch import Tensor

from ..data.catalog import Record, corners_of, image_of, is_boxed, key_of, records_of
from ..data.windows import Window, training_windows
from ..modeling.edge.geometry import centres_and_sizes
from ..modeling.features import View
from ..seeds import derive_seed
from .hooks import HOOK_REGISTRY
from .inference import prepare_training_features, unwrapped

__all__ = ["KernelHook"]

# With so many boxed images, the kernel and the trained heads have an equal share in naming a box.
_IMAGES_AT_EQUAL_SHARES = 100
# More images of one class would add more to the time than to the choice of patches.
_MOST_IMAGES_OF_A_CLASS = 40
# In half sides from a box's centre: patches up to the first are its object, and beyond the second are not.
_INSIDE, _OUTSIDE = 0.8, 1.2
# In cells. An object that is smaller than a patch still gets the nearest one.
_LEAST_HALF_SIDE = 0.6
# Background farther than so many half sides from any object is all equally easy.
_FAR = 4
_UNKNOWN = -1


def _enough_of_each_class(records: Sequence[Record]) -> Iterator[Record]:
    taken = collections.Counter[int]()
    for record in sorted(records, key=key_of):
        classes = {known["category_id"] for known in record["annotations"]}
        if any(taken[number] < _MOST_IMAGES_OF_A_CLASS for number in classes):
            taken.update(classes)
            yield record


def _labelled_patches(record: Record, view: View, grid: tuple[int, int], background: int) -> tuple[Tensor, Tensor]:
    """Return the class of each of a view's patches, or `_UNKNOWN`, and how much each has to teach."""
    rows, columns = grid
    size, objects = (record["width"], record["height"]), record["annotations"]
    seen = view.corners(*size) if isinstance(view, Window) else np.array([0, 0, *size])
    corners = (np.reshape(list(map(corners_of, objects)), (-1, 2, 2)) - seen[:2]) / (seen[2:] - seen[:2])
    middles, sides = centres_and_sizes(torch.from_numpy(corners * (columns, rows)).flatten(1))
    centres = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1) + 0.5
    if isinstance(view, Window) and view.mirrored:
        centres[:, 0] = columns - centres[:, 0]
    distances, nearest = ((centres[:, None] - middles).abs() / (sides / 2).clamp(min=_LEAST_HALF_SIDE)).amax(2).min(1)
    classes = torch.tensor([_UNKNOWN if known.get("iscrowd") else known["category_id"] for known in objects])[nearest]
    # Where nobody looked for a class, its objects may lie anywhere.
    elsewhere = _UNKNOWN if record.get("unknown_classes") else background
    classes = classes.where(distances < _INSIDE, torch.where(distances > _OUTSIDE, elsewhere, _UNKNOWN))
    # A large object's patches repeat each other, and the background near an object is the hardest to tell from it.
    weights = torch.where(
        classes == background, 1 / distances.clamp(max=_FAR), sides[nearest].prod(dim=1).clamp(min=2).rsqrt()
    )
    return classes, weights


def kernel_share(boxed_images: int) -> float:
    """Return the kernel's part in naming a box, which falls as the trained heads get more to learn from."""
    return _IMAGES_AT_EQUAL_SHARES / (_IMAGES_AT_EQUAL_SHARES + boxed_images)


def fit_kernel(cfg: CfgNode, detector: Any, records: Sequence[Record], cached_windows_only: bool = False) -> None:
    """Fit a detector's kernel classifier to patches of the boxed images, and of the training windows on them.

    Each class gets as many patches as any other, and the background a third of all.
    """
    kernel, features = detector.backbone.kernel, detector.backbone.features
    boxed = [record for record in records if is_boxed(record) and record["annotations"]]
    views: list[tuple[Record, View]] = []
    for record in _enough_of_each_class(boxed):
        windows = training_windows(cfg, record)
        if cached_windows_only:
            windows = [window for window in windows if not features.missing([window])]
        views += [(record, image_of(record)), *((record, window) for window in windows)]
    if not views:
        return
    most, background = kernel.coefficients.shape
    labelled = [_labelled_patches(record, view, features.shape(view)[:2], background) for record, view in views]
    classes, weights = map(torch.cat, zip(*labelled, strict=True))
    totals = torch.zeros(background + 1).index_add(0, classes.clamp(min=0), weights.float() * (classes != _UNKNOWN))
    shares = torch.tensor([1.0] * background + [(totals[:-1] > 0).sum() / 2]) / totals.clamp(min=1e-9)
    chances = weights * shares[classes] * (classes != _UNKNOWN)
    if not (count := min(most, int(chances.count_nonzero()))):
        return
    # Sampling without replacement, as torch.multinomial does it, but for any number of patches.
    generator = torch.Generator().manual_seed(derive_seed(cfg.SEED, "kernel"))
    luck = chances / torch.empty_like(chances).exponential_(generator=generator)
    drawn = torch.zeros_like(classes, dtype=torch.bool).index_fill(0, luck.topk(count).indices, True)
    patches = [
        features.get([view])[0].flatten(0, 1)[own]
        for (_, view), own in zip(views, drawn.split([len(own) for own, _ in labelled]), strict=True)
        if own.any()
    ]
    kernel.fit(torch.cat(patches), classes[drawn], kernel_share(len(boxed)))


@HOOK_REGISTRY.register()
class KernelHook(HookBase):
    """Before training, fits the classifier of `BAOD.FEATURES.KERNEL_PATCHES` to the boxes of `DATASETS.TRAIN`.

    Where the encoder is tuned, it is fitted at the end instead, to the features as they have become.
    """

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg

    def before_train(self) -> None:
        # A checkpoint holds the fitted classifier.
        if not self.trainer.start_iter and not self.cfg.BAOD.FEATURES.TUNED:
            self._fit()

    def after_step(self) -> None:
        if self.cfg.BAOD.FEATURES.TUNED and self.trainer.iter + 1 == self.trainer.max_iter:
            self._fit()

    def _fit(self) -> None:
        detector = unwrapped(self.trainer.model)
        if getattr(detector.backbone, "kernel", None) is not None:
            records = records_of(self.cfg.DATASETS.TRAIN)
            # Each hook caches what it reads, since a trainer may have either alone. Nothing is encoded twice.
            prepare_training_features(self.cfg, list(filter(is_boxed, records)))
            fit_kernel(self.cfg, detector, records)
