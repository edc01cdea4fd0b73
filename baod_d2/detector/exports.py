"""`baod export --to detector` and `--to onnx`: a folder with which the detector runs without BAOD."""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from torch import nn

from .. import terminal
from ..data.predictions import Detections
from ..errors import InputError
from ..files import write_json
from ..formats.records import Image, Label
from ..guards import logging_to
from ..modeling.backbone import FrozenBackbone
from ..modeling.export.graph import example_image
from ..modeling.export.onnx import export_onnx
from ..modeling.export.stock import export_stock_detector
from ..modeling.export.torchscript import export_torchscript
from .detector import Detector
from .network import Network
from .onnx_network import ONNX_FILE
from .quantisation import compare

Run = Callable[[NDArray[np.uint8]], Any]
Exporter = Callable[[nn.Module, dict[str, float], Path], Run]

_ON_CPU = {"MODEL.DEVICE": "cpu", "BAOD.PRECISION": "float32"}
# Neither has the proportions of the image that is traced.
_CHECKED_SIZES = ((310, 150), (701, 1600))
_BOXES_CHECKED, _SHARE_THAT_AGREES = 10, 0.7


def _detect_in_patterns(network: Network) -> list[tuple[NDArray[np.uint8], Detections]]:
    """Return each test pattern with the best detections in it."""
    images = [example_image(*size).numpy() for size in _CHECKED_SIZES]
    found = network.detect_in_pictures(list(map(PIL.Image.fromarray, images)))
    return [(image, own[:_BOXES_CHECKED]) for image, own in zip(images, found, strict=True)]


def _require_same_boxes(expected: Sequence[tuple[NDArray[np.uint8], Detections]], run: Run) -> None:
    """A trace silently freezes whatever it cannot follow, so the written file is compared with the detector.

    Rounding may tip a suppression the other way, which is why a few boxes may differ.
    """
    for image, best in expected:
        boxes, scores, classes = run(image)
        near = np.abs(best.boxes[:, None] - boxes).max(axis=2) < 0.005 * max(image.shape)
        alike = np.isclose(best.scores[:, None], scores, rtol=0.03) & (best.classes[:, None] == classes)
        if not len(best) or (near & alike).any(axis=1).mean() < _SHARE_THAT_AGREES:
            raise ValueError(f"at {image.shape[1]} x {image.shape[0]} pixels, its boxes were not the detector's")


def _export_traced(detector: Detector, network: Network, exporter: Exporter, name: str, folder: Path) -> None:
    checked, expected = network, _detect_in_patterns(network)
    # A good detector may find nothing in a test pattern. Then a copy that has no threshold is traced and compared.
    if any(len(best) < _BOXES_CHECKED for _, best in expected):
        checked = Network(detector, _ON_CPU | {"MODEL.ROI_HEADS.SCORE_THRESH_TEST": 0.0})
        expected = _detect_in_patterns(checked)
    try:
        with logging_to(None), tempfile.TemporaryDirectory() as trial:
            _require_same_boxes(expected, exporter(checked.model, detector.thresholds, Path(trial)))
            folder.mkdir(parents=True, exist_ok=True)
            if checked is network:
                for path in Path(trial).iterdir():
                    shutil.move(path, folder / path.name)
            else:
                exporter(network.model, detector.thresholds, folder)
    except (InputError, OSError):
        raise
    except Exception as error:  # noqa: BLE001  (the tracer, the exporter and the runtimes share no base class)
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{detector.path}: this detector on {network.cfg.BAOD.FEATURES.MODEL} cannot be exported to {name} "
            f"({cause}). Use it through baod_d2.Detector, or train on a DINOv2 or a convolutional backbone."
        ) from None


def _finish(detector: Detector, folder: Path) -> list[str]:
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in detector.classes), encoding="utf-8")
    write_json(folder / "thresholds.json", detector.thresholds)
    return sorted(path.name for path in folder.iterdir())


def _network_to_export(detector: Detector) -> Network:
    if detector._onnx:
        raise InputError(f"{detector.path}: is an export already. Give the campaign or the model file that it is of.")
    return Network(detector, _ON_CPU)


def export_detector(detector: Detector, folder: Path, final_folder: Path) -> list[str]:
    """Write into `folder`, which the caller will rename to `final_folder`. Returns the names of the files."""
    network = _network_to_export(detector)
    if network.cfg.MODEL.BACKBONE.NAME == "build_vgg16_backbone":
        raise InputError(f"{detector.path}: Detectron2 has no VGG-16 of its own, so this detector runs only with BAOD.")
    if isinstance(network.model.backbone, FrozenBackbone):
        _export_traced(detector, network, export_torchscript, "TorchScript", folder)
    else:
        export_stock_detector(network.cfg, network.model, detector.classes, folder, final_folder)
    return _finish(detector, folder)


def _export_small(
    detector: Detector, network: Network, folder: Path, boxed: Sequence[tuple[Image, Label]], trained_on_them: bool
) -> None:
    """Quantise the encoder, which is nearly all of the file and of the time, and report what that did."""
    from ..modeling.export.onnx_rewrites import linear_shapes, quantise

    backbone = network.model.backbone
    assert isinstance(backbone, FrozenBackbone)
    shapes = linear_shapes(backbone.features.encoder.network)
    _export_traced(detector, network, export_onnx, "ONNX", folder)
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        whole = (folder / ONNX_FILE).rename(Path(aside, ONNX_FILE))
        quantise(whole, folder / ONNX_FILE, shapes)
        comparison = compare(whole, folder / ONNX_FILE, boxed, trained_on_them=trained_on_them)
    write_json(folder / "quantisation.json", dataclasses.asdict(comparison))
    terminal.say(str(comparison))


def export_to_onnx(
    detector: Detector,
    folder: Path,
    small: bool = False,
    boxed: Sequence[tuple[Image, Label]] = (),
    trained_on_them: bool = False,
) -> list[str]:
    """Write the ONNX export, and return the names of its files. What `small` loses is measured on `boxed`."""
    network = _network_to_export(detector)
    if not isinstance(network.model.backbone, FrozenBackbone):
        raise InputError(
            f"{detector.path}: only detectors on a frozen backbone export to ONNX. `--to detector` writes this one for "
            "stock Detectron2, which has exporters of its own."
        )
    if small:
        _export_small(detector, network, folder, boxed, trained_on_them)
    else:
        _export_traced(detector, network, export_onnx, "ONNX", folder)
    return _finish(detector, folder)
