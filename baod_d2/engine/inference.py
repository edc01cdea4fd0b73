"""Running a detector over many images, shared among the ranks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.evaluation import inference_context
from detectron2.modeling import build_model
from detectron2.structures import Instances
from detectron2.utils import comm
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .. import terminal
from ..data.catalog import Record, image_of, is_boxed, key_of
from ..data.loader import load_batches
from ..data.predictions import Detections, Predictions, write_predictions
from ..data.windows import training_windows
from ..formats.images.grid import batches_by_grid
from ..formats.records import Image
from ..modeling.features import open_features
from ..modeling.precision import autocast
from ..modeling.weights import load_weights
from ..ranks import all_gather


def unwrapped(model: nn.Module) -> nn.Module:
    return model.module if isinstance(model, DistributedDataParallel) else model


def build_detector(cfg: CfgNode, weights: str) -> nn.Module:
    model: nn.Module = build_model(cfg)
    load_weights(model, weights)
    if torch.device(cfg.MODEL.DEVICE).type == "cuda":
        model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model


def prepare_features(cfg: CfgNode, records: Iterable[Record]) -> None:
    if cfg.BAOD.CACHE.ENABLED:
        open_features(cfg).prepare([image_of(record) for record in records])


def prepare_training_features(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Cache the features of the images, and of the windows on those that are boxed."""
    if cfg.BAOD.CACHE.ENABLED:
        windows = [window for record in filter(is_boxed, records) for window in training_windows(cfg, record)]
        open_features(cfg).prepare([*map(image_of, records), *windows])


def mean_features(cfg: CfgNode, images: Sequence[Image]) -> NDArray[np.float32]:
    return open_features(cfg).means(images).numpy()


def _rows(instances: Instances) -> Tensor:
    scores = instances.scores.float()
    # Heads other than BAOD's keep no class distribution; then it is that of "this class, or not".
    binary = torch.special.entr(scores) + torch.special.entr(1 - scores)
    entropies = instances.entropies if instances.has("entropies") else binary
    return torch.column_stack([instances.pred_boxes.tensor, scores, instances.pred_classes, entropies])


def predict(cfg: CfgNode, model: nn.Module, records: Sequence[Record], title: str) -> Iterator[tuple[int, Detections]]:
    """Each record's position and detections, on every rank.

    Whole batches are dealt to the ranks, so the results do not depend on how many there are.
    """
    sizes = ((record["height"], record["width"]) for record in records)
    batches = batches_by_grid(sizes, cfg.BAOD.FEATURES.PATCHES, cfg.BAOD.INFERENCE_BATCH)
    ranks = comm.get_world_size()
    own = batches[comm.get_rank() :: ranks]
    loader = load_batches(cfg, records, ([(position, 0) for position in batch] for batch in own), is_train=False)
    model = unwrapped(model)
    with inference_context(model), terminal.progress(title, len(records)) as advance:
        for _, positions, inputs in itertools.zip_longest(batches[::ranks], own, loader):
            results = []
            if inputs:
                with torch.inference_mode(), autocast(cfg):
                    rows = [_rows(output["instances"]) for output in model(inputs)]
                    on_host = np.split(torch.cat(rows).cpu().numpy(), np.cumsum([len(part) for part in rows[:-1]]))
                results = list(zip(positions, map(Detections, on_host), strict=False))
            for share in all_gather(results):
                yield from share
                advance(len(share))


def detect_all(cfg: CfgNode, model: nn.Module, records: Sequence[Record], title: str) -> list[Detections]:
    prepare_features(cfg, records)
    found = dict(predict(cfg, model, records, title))
    return [found[position] for position in range(len(records))]


def predict_by_key(
    cfg: CfgNode, model: nn.Module, records: Sequence[Record], title: str
) -> Iterator[tuple[str, Detections]]:
    return ((key_of(records[position]), found) for position, found in predict(cfg, model, records, title))


def recall_or_predict(
    cfg: CfgNode, earlier: str, model: Callable[[], nn.Module], records: Sequence[Record], title: str
) -> Iterator[tuple[str, Detections]]:
    """What the file `earlier`, if one is named, holds for the records; and the model's detections for the rest."""
    unseen = records
    if earlier:
        stored, unseen = Predictions(Path(earlier)), []
        stored.check()
        for record, found in zip(records, stored.get_all(map(key_of, records)), strict=True):
            if found is None:
                unseen.append(record)
            else:
                yield key_of(record), found
    if unseen:
        prepare_features(cfg, unseen)
        yield from predict_by_key(cfg, model(), unseen, title)


def save_predictions(path: Path, predictions: Iterable[tuple[str, Detections]]) -> None:
    """Every rank runs through the predictions, since all take part in making them; the first one writes."""
    if comm.is_main_process():
        write_predictions(path, predictions)
    else:
        for _ in predictions:
            pass
    comm.synchronize()
