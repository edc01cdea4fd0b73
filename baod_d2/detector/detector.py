"""A trained detector. Loading one does not import torch, which waits until the first prediction."""

from __future__ import annotations

import io
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..formats.documents import read_text
from ..modeling.weights_header import read_header
from ..report.results import FINAL_MODEL_FILE
from .found import Found
from .pictures import ImageSource, as_picture

if TYPE_CHECKING:
    from .network import Network


@dataclass(frozen=True, eq=False)
class Detector:
    """Get one from `Detector.load`. It keeps the model that it loaded, whatever is trained or deleted later."""

    path: Path
    classes: list[str]
    device: str | None
    _weights: bytes = field(repr=False)
    _config: str = field(repr=False)
    _encoder: dict[str, Any] | None = field(repr=False)
    _tiles: int = field(repr=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | None = None) -> Detector:
        """From a campaign's or a simulation's folder, or its model file. `device` is by default a GPU, if present."""
        given = Path(os.path.abspath(os.path.expanduser(path)))
        if not given.exists():
            raise InputError(f"{given}: does not exist. Give a campaign's or a simulation's folder, or its model file.")
        model_file = given / FINAL_MODEL_FILE if given.is_dir() else given
        if not model_file.exists():
            raise InputError(f"{given}: has no trained model. Run `baod train` first.")
        weights = model_file.read_bytes()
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
        )

    def predict(self, image: ImageSource) -> Found:
        """Detect the objects in an image file, a PIL image or an array.

        An array is (height, width) grey, or (height, width, channels) RGB or RGBA, and holds uint8, uint16, or floats
        from 0 to 1. OpenCV reads BGR, so pass its arrays as `array[..., ::-1]`.
        """
        picture = as_picture(image)
        [detections] = self._network.detect_in_pictures([picture])
        return Found.of(detections, self.classes, picture)

    @cached_property
    def _network(self) -> Network:
        from .network import Network

        return Network(self)
