"""From a dataset dict to a model input, mining boxes for tagged images on the way."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.data import DatasetMapper
from detectron2.data import transforms as T  # noqa: N812
from detectron2.structures import Boxes, BoxMode
from detectron2.utils.registry import Registry

from ..errors import InputError
from ..formats.images.reading import read_upright
from .catalog import Record, corners_of, is_tagged, key_of
from .completion import NO_DETECTIONS, completed
from .mining import Miner, build_miner
from .predictions import TeacherStore
from .views import place_view, place_window, view_pixels
from .windows import training_window

__all__ = ["MAPPER_REGISTRY", "PseudoLabelMapper"]

MAPPER_REGISTRY = Registry("BAOD_MAPPER")
_MOST_SHARE_OF_WINDOWS = 0.6


def build_mapper(cfg: CfgNode, is_train: bool) -> Any:
    return MAPPER_REGISTRY.get(cfg.BAOD.MAPPER)(cfg, is_train)


@MAPPER_REGISTRY.register()
class PseudoLabelMapper(DatasetMapper):
    """Maps boxed images as `DatasetMapper` does, and gives tagged ones the boxes mined from the teacher's predictions.

    In training, the result has `weak` (whether it was tagged) and, unless nothing could be mined, `instances`. Any
    points and rejected boxes are in `point_rows` (n, 3) and `rejected_rows` (m, 5), with the class last.
    """

    @configurable
    def __init__(
        self,
        is_train: bool,
        *,
        miner: Miner,
        teacher: TeacherStore,
        patches: int | None = None,
        scales: tuple[float, float] = (1.0, 1.0),
        flip: bool = False,
        tiles: int = 1,
        unknown_thresh: float = 1.0,
        class_count: int | None = None,
        windows: int = 0,
        tuning: bool = False,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            patches: if given, no pixels are read. The result instead has the `image_key`, `grid` and `flip` with
                which the model fetches and transforms the cached features.
            scales, flip: the augmentation of those features.
            tiles: how many grids of `patches` lie along each side of an image.
            unknown_thresh: the score above which classes that nobody looked for are mined.
            windows: on how many windows a boxed image is trained, beside the whole of it.
            tuning: whether the encoder trains too. The result then has `view_pixels`, so that they are decoded by the
                loader's workers and not in the training step.
        """
        super().__init__(is_train, **kwargs)
        self.miner, self.teacher, self.patches, self.scales, self.flip = miner, teacher, patches, scales, flip
        self.tiles, self.unknown_thresh, self.class_count = tiles, unknown_thresh, class_count
        self.windows, self.tuning = windows, tuning

    @classmethod
    def from_config(cls, cfg: CfgNode, is_train: bool = True) -> dict[str, Any]:
        if is_train and cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS:
            raise InputError("DATALOADER.FILTER_EMPTY_ANNOTATIONS would drop every tagged image. Set it to False.")
        return {
            **super().from_config(cfg, is_train),
            "miner": build_miner(cfg),
            "teacher": TeacherStore(cfg.OUTPUT_DIR),
            "patches": cfg.BAOD.FEATURES.PATCHES if cfg.BAOD.CACHE.ENABLED else None,
            "tiles": cfg.BAOD.FEATURES.TILES,
            "windows": cfg.BAOD.FEATURES.WINDOWS,
            "tuning": bool(cfg.BAOD.FEATURES.TUNED),
            "unknown_thresh": cfg.BAOD.MINING.UNKNOWN_THRESH,
            "class_count": cfg.MODEL.ROI_HEADS.NUM_CLASSES,
            "scales": tuple(cfg.BAOD.FEATURES.SCALES),
            "flip": cfg.INPUT.RANDOM_FLIP == "horizontal",
        }

    def __call__(self, dataset_dict: Record) -> Record:
        record = dict(dataset_dict)
        annotations = record.pop("annotations", None)
        if self.is_train:
            record["weak"] = is_tagged(record)
            annotations = self._mine(record) if record["weak"] else copy.deepcopy(annotations)
            if annotations is None:
                return record
        if self.patches:
            record["image_key"] = key_of(record)
            transforms, shape = self._choose_view(record, annotations, self.patches)
        else:
            transforms, shape = self._read_pixels(record)
        if not self.is_train:
            return record
        if self.patches and self.tuning:
            record["view_pixels"] = torch.from_numpy(view_pixels(record, self.patches, self.tiles))
        if crowds := [corners_of(annotation) for annotation in annotations if annotation.get("iscrowd")]:
            record["crowds"] = Boxes(torch.tensor(transforms.apply_box(np.array(crowds)), dtype=torch.float32))
        if points := record.get("points"):
            rows = np.array(points, dtype=np.float32)
            record["point_rows"] = torch.tensor(np.c_[transforms.apply_coords(rows[:, :2]), rows[:, 2]]).float()
        if rejected := record.get("rejected"):
            boxes = transforms.apply_box(np.array(list(map(corners_of, rejected))))
            record["rejected_rows"] = torch.tensor(np.c_[boxes, [box["category_id"] for box in rejected]]).float()
        record["annotations"] = annotations
        self._transform_annotations(record, transforms, shape)
        return record

    def _choose_view(
        self, record: Record, annotations: list[Record], patches: int
    ) -> tuple[T.Transform, tuple[int, int]]:
        """Give the record a view of its features: the whole image, or sometimes a window on a boxed one."""
        if not self.is_train:
            return place_view(record, None, patches, self.tiles, self.scales, self.flip)
        share = min(_MOST_SHARE_OF_WINDOWS, self.windows / (self.windows + 1))
        if share and not record["weak"] and np.random.rand() < share:
            boxed = record | {"annotations": annotations}
            window = training_window(boxed, np.random.randint(self.windows), patches, self.tiles, self.flip)
            return place_window(record, annotations, window)
        # A mirrored map is not the map of a mirrored image. Windows are, so with them it is not needed.
        flip = self.flip and (self.tuning or not self.windows)
        return place_view(record, annotations, patches, self.tiles, self.scales, flip)

    def _mine(self, record: Record) -> list[Record] | None:
        """`None` where the image has nothing to teach. Objects that the teacher did not find are no background."""
        found = self.teacher.latest(key_of(record)) or NO_DETECTIONS
        mined, unknown = completed(record, found, self.miner, self.unknown_thresh)
        hinted = record.get("points") or record.get("rejected")
        if not (mined or hinted) and (record["tags"] or len(unknown) == self.class_count):
            return None
        if unknown:
            record["unknown_classes"] = unknown
        return [
            {"bbox": box, "bbox_mode": BoxMode.XYXY_ABS, "category_id": category}
            for box, category in zip(mined.boxes.tolist(), mined.classes.tolist(), strict=True)
        ]

    def _read_pixels(self, record: Record) -> tuple[T.Transform, tuple[int, int]]:
        rgb = np.asarray(read_upright(record["file_name"]))
        record["height"], record["width"] = rgb.shape[:2]
        augmented = T.AugInput(rgb[:, :, ::-1] if self.image_format == "BGR" else rgb)
        transforms = self.augmentations(augmented)
        record["image"] = torch.from_numpy(augmented.image.transpose(2, 0, 1).copy())
        return transforms, augmented.image.shape[:2]
