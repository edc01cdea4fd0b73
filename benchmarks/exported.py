"""A detector's ONNX exports, whole and `--small`, against the detector itself: scores, sizes and speeds."""

import argparse
import random
import tempfile
from pathlib import Path

import common  # noqa: F401  (puts the checkout on the path)
from baod_d2 import Detector
from baod_d2.data.catalog import to_records
from baod_d2.detector.detector import detections_in
from baod_d2.detector.evaluation import boxed_images
from baod_d2.detector.quantisation import compare
from baod_d2.engine.evaluation import evaluate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a campaign's or a simulation's folder")
    parser.add_argument("test", help="boxed images, in any format")
    parser.add_argument("--images", type=int, default=1000, help="at most so many of them, drawn at random")
    options = parser.parse_args()
    detector = Detector.load(options.model)
    data = boxed_images(options.test, detector.classes)
    images = random.Random(0).sample(list(data.images.values()), min(options.images, len(data.images)))
    found = list(detections_in(detector, images, "Detecting"))
    scores = evaluate(to_records(images, data.labels, detector.classes), found, detector.classes)
    print(f"The detector: mAP {scores['map']:.1f}, COCO AP {scores['coco_ap']:.1f}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        whole = detector.export("onnx", Path(folder, "whole"))
        small = detector.export("onnx", Path(folder, "small"), small=True)
        print(compare(whole, small, [(image, data.labels[image.key]) for image in images], len(images)))


if __name__ == "__main__":
    main()
