"""A trained detector. Loading one does not import torch, which waits until the first prediction."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from .. import terminal
from ..data.predictions import Detections
from ..errors import InputError
from ..files import new_folder
from ..formats.annotations.model_labels import require_score
from ..formats.documents import read_text
from ..formats.records import Image, Label
from ..modeling.weights_header import read_header
from ..report.results import FINAL_MODEL_FILE
from ..settings.files import flattened
from .found import Found
from .onnx_network import ONNX_FILE, OnnxNetwork
from .pictures import ImageSource, as_picture

if TYPE_CHECKING:
    from .evaluation import Evaluation
    from .network import Network
    from .predictions import Predicted

Location = str | os.PathLike[str]
MODEL_FORMATS = ("detector", "onnx")
_DEFAULT_THRESHOLD = 0.5
# Images are sorted into batches of one shape within runs of this length.
_IMAGES_IN_A_RUN = 256


def _absolute(path: Location) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _model_file(given: Path) -> Path:
    if not given.exists():
        raise InputError(f"{given}: does not exist. Give a campaign's or a simulation's folder, or its model file.")
    for path in (given / FINAL_MODEL_FILE, given / ONNX_FILE) if given.is_dir() else (given,):
        if path.exists():
            return path
    raise InputError(f"{given}: has no trained model. Run `baod train` first.")


def require_fit_for_small(to: str, small: bool, val: Location | None) -> None:
    if small and to != "onnx":
        raise InputError("--small quantises an ONNX export. Use it with --to onnx.")
    if val and not small:
        raise InputError("--val here names the boxed images on which --small is measured. Add --small.")


@dataclass(frozen=True, eq=False)
class Detector:
    """A trained detector. Get one from `Detector.load`.

    It keeps the model that it loaded, whatever is trained or deleted later.
    """

    path: Path
    classes: list[str]
    device: str | None
    _weights: bytes = field(repr=False)
    _config: str = field(repr=False)
    _encoder: dict[str, Any] | None = field(repr=False)
    _tiles: int = field(repr=False)
    _stored_thresholds: dict[str, float] | None = field(default=None, repr=False)
    _onnx: OnnxNetwork | None = field(default=None, repr=False)

    @classmethod
    def load(cls, path: Location, device: str | None = None) -> Detector:
        """Load a campaign's or a simulation's folder, its model file, or an ONNX export.

        `device` is by default a GPU, if there is one. An ONNX export runs on the CPU.
        """
        model_file = _model_file(_absolute(path))
        weights = model_file.read_bytes()
        if model_file.suffix.lower() == ".onnx":
            onnx = OnnxNetwork(weights, model_file)
            return cls(model_file, onnx.classes, "cpu", b"", "{}", None, 1, onnx.thresholds, onnx)
        header = read_header(io.BytesIO(weights), model_file)
        if not header.get("classes"):
            raise InputError(f"{model_file}: is damaged, or not a detector that BAOD trained. Give {FINAL_MODEL_FILE}.")
        config_file = model_file.with_name("config.yaml")
        if "config" not in header and not config_file.is_file():
            raise InputError(f"{model_file}: needs the config.yaml that it was trained with. Put that beside it.")
        config = header.get("config") or read_text(str(config_file))
        return cls(
            model_file,
            header["classes"],
            device and str(device),
            weights,
            config,
            header.get("encoder"),
            header.get("tiles", 1),
            header.get("thresholds"),
        )

    @property
    def thresholds(self) -> dict[str, float]:
        """For each class, the score from which a detection counts as an object.

        A model that has no tuned thresholds has its `BAOD.CAMPAIGN.SUGGESTION_THRESH` for all, which is 0.5 by default.
        """
        stored = self._stored_thresholds or {}
        return {name: stored.get(name, self._default_threshold) for name in self.classes}

    def predict(self, image: ImageSource, min_score: float | None = None) -> Found:
        """Detect the objects in an image file, a PIL image or an array. Faint ones are included, down to `min_score`.

        An array is (height, width) grey, or (height, width, channels) RGB or RGBA, and holds uint8, uint16, or floats
        from 0 to 1. OpenCV reads BGR, so pass its arrays as `array[..., ::-1]`.
        """
        require_score(min_score)
        picture = as_picture(image)
        [detections] = self._network.detect_in_pictures([picture])
        return Found.of(detections, self.classes, picture).above(min_score or 0)

    def predict_many(self, images: Iterable[ImageSource], min_score: float | None = None) -> Iterator[Found]:
        """Yield what `predict` gives for each image, in order. Only one batch of them is in memory at a time."""
        require_score(min_score)
        if isinstance(images, (str, os.PathLike)):
            raise InputError(f"{images}: is one path, and not a list of images. `write_predictions` takes a folder.")
        pictures = map(as_picture, images)
        while batch := list(itertools.islice(pictures, self._network.batch_size)):
            for detections in self._network.detect_in_pictures(batch):
                yield Found.of(detections, self.classes).above(min_score or 0)

    def write_predictions(
        self,
        images: Location,
        out: Location = "predictions",
        *,
        to: str | None = None,
        min_score: float | None = None,
        draw: bool = True,
        coco_results: bool = False,
        every: int = 1,
    ) -> Predicted:
        """Detect in an image, a folder, a COCO file's images or a video, and write a new folder, as `baod predict`."""
        from .predictions import write_predictions

        with new_folder(_absolute(out)) as folder:
            return write_predictions(self, images, folder, draw, coco_results, every, to, min_score)

    def evaluate(self, path: Location, out: Location | None = None, *, min_score: float | None = None) -> Evaluation:
        """Score the detector on boxed images in any format. The new folder `out` gets those with the most errors."""
        with new_folder(_absolute(out)) if out else contextlib.nullcontext() as pictures:
            from .evaluation import evaluate_detector

            return evaluate_detector(self, path, pictures, min_score)

    def export(self, to: str, out: Location = "export", *, small: bool = False, val: Location | None = None) -> Path:
        """Write the detector `to` "onnx" or "detector", in a new folder with which it runs without BAOD.

        `small` quantises an ONNX export, and measures what that loses on the boxed images at `val`.
        """
        if to not in MODEL_FORMATS:
            raise InputError(f"A detector cannot be exported to {to!r}. Choose from {', '.join(MODEL_FORMATS)}.")
        require_fit_for_small(to, small, val)
        return export_model(self, to, out, small, val)

    def _thresholds_or(self, min_score: float | None) -> dict[str, float]:
        require_score(min_score)
        return self.thresholds if min_score is None else dict.fromkeys(self.classes, min_score)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        try:
            return dict(flattened(dict(yaml.safe_load(self._config))))
        except (yaml.YAMLError, TypeError, ValueError):
            advice = "Restore its config.yaml, or run `baod train` again."
            raise InputError(f"The config of {self.path} is damaged. {advice}") from None

    @property
    def _default_threshold(self) -> float:
        return float(self._settings.get("BAOD.CAMPAIGN.SUGGESTION_THRESH", _DEFAULT_THRESHOLD))

    @cached_property
    def _network(self) -> Network | OnnxNetwork:
        if self._onnx:
            return self._onnx
        from .network import Network

        return Network(self)


def detections_in(detector: Detector, images: Sequence[Image], title: str) -> Iterator[Detections]:
    """Yield the detections in each image file, in order, under one progress bar. Memory does not grow with them."""
    with terminal.progress(title, len(images)) as advance:
        for start in range(0, len(images), _IMAGES_IN_A_RUN):
            found = {}
            for position, detections in detector._network.detect(images[start : start + _IMAGES_IN_A_RUN]):
                found[position] = detections
                advance(1)
            yield from (found[position] for position in range(len(found)))


def detect_in_images(detector: Detector, images: Sequence[Image], title: str) -> Iterator[tuple[Image, Found]]:
    """Yield each image with all that was found in it, in order."""
    for image, detections in zip(images, detections_in(detector, images, title), strict=True):
        yield image, Found.of(detections, detector.classes)


def export_model(
    detector: Detector,
    to: str,
    out: Location,
    small: bool,
    val: Location | None,
    boxed: Sequence[tuple[Image, Label]] = (),
    trained_on_them: bool = False,
) -> Path:
    """Write an export into a new folder. What `small` loses is measured on the images at `val`, or else on `boxed`."""
    target = _absolute(out)
    with new_folder(target) as folder:
        from .evaluation import boxed_images
        from .exports import export_detector, export_to_onnx

        if val:
            data = boxed_images(val, detector.classes)
            boxed = [(image, data.labels[key]) for key, image in data.images.items()]
        if to == "onnx":
            export_to_onnx(detector, folder, small, boxed, trained_on_them)
        else:
            export_detector(detector, folder, target)
    return target
