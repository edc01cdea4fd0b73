"""Using the final model of a campaign or a simulation: `baod predict`, and the exports that need it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from torch import nn

from .. import terminal
from ..config_file import build_config, read_settings
from ..data.catalog import to_records
from ..data.mining import build_miner
from ..data.predictions import Detections
from ..engine.inference import build_detector, predict
from ..errors import InputError
from ..files import write_json
from ..formats.coco import coco_document
from ..formats.dataset import open_images
from ..formats.image_index import walk
from ..formats.images import SUFFIXES, read_upright
from ..formats.records import Box, Entry, Image, Label, Problems
from ..modeling.export import export_stock_detector, export_torchscript
from ..modeling.weights import classes_of
from ..report.results import FINAL_MODEL_FILE
from .guards import logging_to


def open_detector(folder: Path, opts: Sequence[str] = ()) -> tuple[CfgNode, nn.Module, list[str]]:
    weights = str(folder / FINAL_MODEL_FILE)
    if not (classes := classes_of(weights)):
        raise InputError(f"{folder}: has no trained model. Run `baod train` first.")
    # The device is this machine's, not the one that trained.
    saved = [setting for setting in read_settings(folder / "config.yaml", ()) if setting[0] != "MODEL.DEVICE"]
    cfg = build_config([*saved, *((key, value, "BAOD") for key, value in zip(opts[::2], opts[1::2], strict=True))])
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(classes)
    return cfg, build_detector(cfg, weights).eval(), classes


def _boxes(found: Detections, classes: Sequence[str]) -> list[tuple[Box, dict[str, float]]]:
    return [(Box(classes[int(row[5])], *row[:4]), {"score": round(row[4], 5)}) for row in found.rows.tolist()]


def _draw(image: Image, boxes: Iterable[tuple[Box, dict[str, float]]], path: Path) -> None:
    import cv2

    picture = cv2.cvtColor(np.asarray(read_upright(image.path)), cv2.COLOR_RGB2BGR)
    line, yellow = max(1, round(max(image.width, image.height) / 400)), (10, 214, 255)
    for box, more in boxes:
        x0, y0, x1, y1 = map(round, box.corners)
        cv2.rectangle(picture, (x0, y0), (x1, y1), yellow, line)
        caption, font = f"{box.name} {more['score']:.0%}", (cv2.FONT_HERSHEY_SIMPLEX, 0.4 * line)
        (width, height), below = cv2.getTextSize(caption, *font, 1)
        cv2.rectangle(picture, (x0, y0), (x0 + width, y0 + height + below), yellow, cv2.FILLED)
        cv2.putText(picture, caption, (x0, y0 + height), *font, (0, 0, 0), max(1, line // 2), cv2.LINE_AA)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())


def predict_folder(folder: Path, location: str, target: Path, draw: bool) -> None:
    source, problems = os.path.abspath(os.path.expanduser(location)), Problems()
    root, paths = (os.path.dirname(source), [source]) if os.path.isfile(source) else (source, walk(source, SUFFIXES))
    entries = (Entry(path, path, Label(frozenset()), path=path) for path in paths)
    images = [image for image, _ in open_images(entries, problems) if image]
    problems.raise_errors()
    if not images:
        raise InputError(f"{source}: holds no images ({', '.join(SUFFIXES)}). Check the path.")
    with logging_to(None):
        cfg, model, classes = open_detector(folder)
        found = dict(predict(cfg, model, to_records(images, {}, ()), "Detecting"))
    listed = [
        (os.path.relpath(image.path, root), image, _boxes(found[row], classes)) for row, image in enumerate(images)
    ]
    write_json(target / "predictions.json", coco_document(classes, listed))
    with terminal.progress("Drawing", len(listed)) as advance:
        for name, image, boxes in listed if draw else ():
            confident = (pair for pair in boxes if pair[1]["score"] > cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH)
            # The old suffix stays in the name, or a.png and a.jpg would be drawn into one file.
            _draw(image, confident, target / "images" / (name if name.endswith(".jpg") else f"{name}.jpg"))
            advance(1)


def mine(folder: Path, tagged: Sequence[tuple[Image, Label]], current_classes: list[str]) -> list[tuple[Image, Label]]:
    with logging_to(None):
        cfg, model, classes = open_detector(folder)
        if classes != current_classes:
            raise InputError(f"{folder}: the classes have changed since the model was trained. Run `baod train` first.")
        records = to_records((image for image, _ in tagged), {image.key: label for image, label in tagged}, classes)
        miner = build_miner(cfg)
        mined = {row: miner(found, records[row]["tags"]) for row, found in predict(cfg, model, records, "Mining")}
    return [
        (image, Label.boxed((box for box, _ in _boxes(mined[row], classes)), label.covers))
        for row, (image, label) in enumerate(tagged)
        if len(mined[row])
    ]


def export_detector(folder: Path, target: Path) -> None:
    with logging_to(None):
        cfg, model, classes = open_detector(folder, ["MODEL.DEVICE", "cpu", "BAOD.PRECISION", "float32"])
        if cfg.MODEL.BACKBONE.NAME == "build_vgg16_backbone":
            raise InputError(f"{folder}: Detectron2 has no VGG-16 of its own, so this detector runs only with BAOD.")
        target.mkdir(parents=True, exist_ok=True)
        frozen = hasattr(model.backbone, "forward_cached")
        (export_torchscript if frozen else export_stock_detector)(cfg, model, classes, target)
    (target / "classes.txt").write_text("".join(f"{name}\n" for name in classes), encoding="utf-8")
