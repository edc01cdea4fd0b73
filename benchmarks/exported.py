"""The scores of a detector's ONNX export, run by onnxruntime, against those of the detector itself."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import common  # noqa: F401  (puts the checkout on the path)
from baod_d2 import Detector
from baod_d2.data.catalog import to_records
from baod_d2.data.predictions import Detections
from baod_d2.detector.exports import export_to_onnx
from baod_d2.engine.evaluation import evaluate
from baod_d2.formats.dataset import read_dataset, with_classes
from baod_d2.formats.images.reading import read_upright


def detect(session, record):
    boxes, scores, classes = session.run(None, {"image": np.asarray(read_upright(record["file_name"]))})
    return Detections(np.column_stack([boxes, scores, classes, np.zeros_like(scores)]).astype(np.float32))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a campaign's or a simulation's folder")
    parser.add_argument("test", help="boxed images, in any format")
    options = parser.parse_args()
    detector = Detector.load(options.model)
    data = with_classes(read_dataset(options.test), detector.classes)
    records = to_records(map(data.images.get, data.labels), data.labels, detector.classes)
    own = dict(detector._network.detect(records, "Detecting"))
    with tempfile.TemporaryDirectory() as folder:
        export_to_onnx(detector, Path(folder))
        threads = onnxruntime.SessionOptions()
        threads.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(Path(folder, "model.onnx"), threads)
        exported = [detect(session, record) for record in records]
    for name, found in (("the detector", [own[position] for position in range(len(records))]), ("ONNX", exported)):
        scores = evaluate(records, found, detector.classes)
        print(f"{name}: mAP {scores['map']:.2f}, COCO AP {scores['coco_ap']:.2f}")


if __name__ == "__main__":
    main()
