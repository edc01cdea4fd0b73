"""The default detector against a fine-tuned DETR, on the same boxes and for the same processor time.

DETR has the settings of the object detection guide of transformers, but a constant learning rate, so that one run
gives a snapshot for each multiple of the time. Our time includes the features. Neither includes scoring. Run it on one
thread.
"""

import argparse
import itertools
import random
import tempfile
import time

import numpy as np
import torch
import transformers
from torchvision import tv_tensors
from torchvision.ops import box_convert
from torchvision.transforms import v2

import common
from baod_d2 import load_config
from baod_d2.budget.knowledge import Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.data.catalog import to_records
from baod_d2.data.predictions import Detections
from baod_d2.engine.evaluation import evaluate
from baod_d2.engine.resolution import with_resolution
from baod_d2.engine.round import evaluate_model, train_round, training_length
from baod_d2.formats.dataset import read_dataset, with_classes
from baod_d2.formats.images.reading import read_upright
from baod_d2.modeling.precision import autocast

PEER, LONGEST_SIDE, BATCH = "facebook/detr-resnet-50", 480, 8
AUGMENT = v2.Compose(
    [
        v2.RandomPerspective(0.1, p=0.1),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.ColorJitter(brightness=0.2, contrast=0.2)]),
        v2.RandomApply([v2.ColorJitter(saturation=0.3, hue=0.1)], p=0.1),
    ]
)


def show(name, seconds, steps, scores):
    print(
        f"{name}: {seconds:.0f} s, {steps} steps: mAP {scores['map']:.1f}, COCO AP {scores['coco_ap']:.1f}", flush=True
    )


def run_ours(cfg, snapshot, test):
    start = time.process_time()
    cfg = with_resolution(cfg, snapshot)
    model, _ = train_round(cfg, snapshot, "Training")
    seconds = time.process_time() - start
    show("BAOD", seconds, cfg.SOLVER.MAX_ITER, evaluate_model(cfg, model, test, snapshot.classes))
    return seconds


def training_batch(processor, records):
    pictures, targets = [], []
    for record in records:
        corners = torch.tensor([known["bbox"] for known in record["annotations"]]).float().reshape(-1, 4)
        boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(record["height"], record["width"]))
        picture, boxes = AUGMENT(read_upright(record["file_name"]), boxes)
        pictures.append(picture)
        # Relative to the picture, as in DETR's pretraining. The processor would count the batch's padding in.
        relative = box_convert(boxes.data / torch.tensor(picture.size * 2), "xyxy", "cxcywh")
        numbers = torch.tensor([known["category_id"] for known in record["annotations"]]).long()
        targets.append({"boxes": relative, "class_labels": numbers})
    return {**processor(images=pictures, return_tensors="pt"), "labels": targets}


@torch.no_grad()
def detect(cfg, model, processor, record):
    with autocast(cfg):
        outputs = model(**processor(images=read_upright(record["file_name"]), return_tensors="pt"))
    outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
    [found] = processor.post_process_object_detection(outputs, 0.0, [(record["height"], record["width"])])
    rows = torch.column_stack([found["boxes"], found["scores"], found["labels"], torch.zeros(len(found["scores"]))])
    return Detections(rows[found["scores"].argsort(descending=True)].numpy().astype(np.float32))


def run_peer(cfg, records, test, classes, limits):
    torch.manual_seed(cfg.SEED)
    processor = transformers.DetrImageProcessor(size={"max_height": LONGEST_SIDE, "max_width": LONGEST_SIDE})
    model = transformers.DetrForObjectDetection.from_pretrained(
        PEER, num_labels=len(classes), ignore_mismatched_sizes=True
    ).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5, weight_decay=1e-4, fused=True)
    shuffled = itertools.chain.from_iterable(random.sample(records, len(records)) for _ in itertools.count())
    seconds = steps = 0
    for limit in limits:
        model.train()
        while seconds < limit:
            start = time.process_time()
            batch = training_batch(processor, itertools.islice(shuffled, BATCH))
            with autocast(cfg):
                loss = model(**batch).loss
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.01)
            optimizer.step()
            seconds, steps = seconds + time.process_time() - start, steps + 1
        model.eval()
        show("DETR", seconds, steps, evaluate(test, [detect(cfg, model, processor, one) for one in test], classes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", help="boxed images, in any format")
    parser.add_argument("test")
    parser.add_argument("--percent", type=float, default=20, help="the random part of the pool that is boxed")
    parser.add_argument("--times", type=float, nargs="+", default=[1, 10], help="multiples of our time")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    random.seed(options.seed)
    pool = read_dataset(options.pool)
    classes, held_out = pool.classes, with_classes(read_dataset(options.test), pool.classes)
    boxed = random.sample(sorted(pool.labels), int(len(pool.labels) * options.percent / 100))
    known = {key: Knowledge.from_label(pool.labels[key], frozenset(classes)) for key in boxed}
    snapshot = Snapshot(classes, [pool.images[key] for key in boxed], known)
    test = to_records(map(held_out.images.get, held_out.labels), held_out.labels, classes)
    print(f"{len(boxed)} boxed images, {len(test)} for testing", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"OUTPUT_DIR": folder, "BAOD.CACHE.DIR": folder, "MODEL.DEVICE": "cpu", "SEED": options.seed}
        cfg = load_config("baselines/random.yaml", common.words(settings))
        cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.SOLVER.MAX_ITER = len(classes), training_length(cfg, len(boxed))
        seconds = run_ours(cfg, snapshot, test)
    limits = [seconds * times for times in sorted(options.times)]
    run_peer(cfg, to_records(snapshot.pool, known, classes), test, classes, limits)


if __name__ == "__main__":
    main()
