"""Batches that depend only on the seed and the iteration, so that training resumes exactly where it stopped."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from ..errors import InputError
from ..seeds import derive_seed
from .catalog import Record, is_tagged, is_unanswered
from .mapper import build_mapper

# The position of a record, and the seed of its augmentation.
Draw = tuple[int, int]


@functools.lru_cache(maxsize=4)
def _shuffled(seed: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(count)


class HybridBatches:
    """Draws boxed and tagged images from two endless shuffles.

    Tagged ones get none of the first `burn_in` batches, and at most 1 - `boxed_share` of the rest.
    """

    def __init__(
        self, tagged_images: Sequence[bool], batch_size: int, boxed_share: float, seed: int, burn_in: int = 0
    ) -> None:
        tagged = np.asarray(tagged_images, dtype=bool)
        self.streams = {"boxed": np.flatnonzero(~tagged), "tagged": np.flatnonzero(tagged)}
        self.batch_size, self.seed = batch_size, seed
        self.tagged_share = 1.0 if tagged.all() else min(1 - boxed_share, float(tagged.mean()))
        self.first_tagged = 0 if tagged.all() else burn_in * batch_size

    def _draw(self, stream: str, position: int) -> Draw:
        members = self.streams[stream]
        epoch, offset = divmod(position, len(members))
        order = _shuffled(derive_seed(self.seed, stream, epoch), len(members))
        return int(members[order[offset]]), derive_seed(self.seed, "augment", stream, position)

    def batch(self, iteration: int) -> list[Draw]:
        first, last = iteration * self.batch_size, (iteration + 1) * self.batch_size
        tagged_before, tagged_after = (
            math.floor(max(drawn - self.first_tagged, 0) * self.tagged_share) for drawn in (first, last)
        )
        boxed = [self._draw("boxed", position) for position in range(first - tagged_before, last - tagged_after)]
        return boxed + [self._draw("tagged", position) for position in range(tagged_before, tagged_after)]


class _Mapped(Dataset[Record]):
    def __init__(self, records: Sequence[Record], mapper: Callable[[Record], Record], one_scale: bool) -> None:
        """With `one_scale`, all views of a batch are rescaled alike."""
        self.records, self.mapper, self.one_scale = records, mapper, one_scale

    def __getitems__(self, draws: list[Draw]) -> list[Record]:
        shared = {"scale_quantile": np.random.default_rng(draws[0][1]).random()} if self.one_scale else {}
        mapped = []
        for position, seed in draws:
            # Detectron2's augmentations draw from numpy's global generator.
            np.random.seed(seed)
            mapped.append(self.mapper(self.records[position] | shared))
        return mapped


def load_batches(
    cfg: CfgNode, records: Sequence[Record], batches: Iterable[list[Draw]], is_train: bool
) -> Iterator[list[Record]]:
    loader = DataLoader(
        _Mapped(records, build_mapper(cfg, is_train), bool(cfg.BAOD.FEATURES.TUNED)),
        batch_sampler=batches,
        num_workers=cfg.DATALOADER.NUM_WORKERS,
        collate_fn=list,
        pin_memory=torch.device(cfg.MODEL.DEVICE).type == "cuda" and not cfg.BAOD.CACHE.ENABLED,
        # Without a generator of its own, starting a loader would move the model's random numbers.
        generator=torch.Generator(),
    )
    return iter(loader)


def require_divisible_batch(cfg: CfgNode) -> None:
    if cfg.SOLVER.IMS_PER_BATCH % comm.get_world_size():
        raise InputError(
            f"SOLVER.IMS_PER_BATCH is {cfg.SOLVER.IMS_PER_BATCH}, which {comm.get_world_size()} processes cannot share "
            "equally. Make it a multiple of their number."
        )


def burn_in_length(cfg: CfgNode) -> int:
    return math.floor(cfg.BAOD.TRAIN.BURN_IN * cfg.SOLVER.MAX_ITER)


def training_batches(cfg: CfgNode, records: Sequence[Record], start: int) -> Iterator[list[Record]]:
    """This rank's part of each batch, from iteration `start` on."""
    if cfg.BAOD.MINING.UNKNOWN_THRESH >= 1:
        records = [record for record in records if not is_unanswered(record)]
    batches = HybridBatches(
        list(map(is_tagged, records)),
        cfg.SOLVER.IMS_PER_BATCH,
        cfg.BAOD.TRAIN.BOXED_SHARE,
        cfg.SEED,
        burn_in_length(cfg),
    )
    share = slice(comm.get_rank(), None, comm.get_world_size())
    draws = (batches.batch(iteration)[share] for iteration in range(start, cfg.SOLVER.MAX_ITER))
    return load_batches(cfg, records, draws, is_train=True)
