"""Telling what kind of model a path or a name stands for, and opening it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..detector import Detector
from ..detector.onnx_network import ONNX_FILE, metadata_of, open_session
from ..errors import InputError
from ..formats.annotations.exports import DOCUMENT_SUFFIXES
from ..modeling.weights_header import read_header
from ..report.results import FINAL_MODEL_FILE, LEDGER_FILE
from .baod_detector import BaodDetector
from .model import SuggestingModel
from .ultralytics_onnx import UltralyticsOnnx

Kind = Literal["baod", "onnx", "transformers", "predictions"]
_WEIGHTS_SUFFIXES = (".pt", ".pth", ".pkl", ".ts", ".safetensors", ".bin", ".ckpt", ".engine", ".tflite")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")
_WHAT_IS_TAKEN = (
    "--start-from takes a BAOD detector, an ONNX export of Ultralytics (`yolo export model=best.pt format=onnx`), the "
    "folder or the name of a detector of transformers, or a model's predictions."
)


def identify(source: str) -> tuple[Kind, str]:
    """Return the kind of a source, and a location of it that holds from any working directory."""
    path = Path(os.path.abspath(os.path.expanduser(source)))
    suffix = path.suffix.lower()
    if not source or not path.exists():
        meant_as_path = suffix in (".onnx", *_WEIGHTS_SUFFIXES, *DOCUMENT_SUFFIXES) or path.parent.exists()
        if meant_as_path or not _HUB_NAME.fullmatch(source):
            raise InputError(f"{source}: does not exist. {_WHAT_IS_TAKEN}")
        from .transformers_models import pinned

        return "transformers", pinned(source)
    if path.is_dir():
        if (path / FINAL_MODEL_FILE).exists() or (path / LEDGER_FILE).exists():
            return "baod", str(path)
        if (path / "config.json").exists():
            return "transformers", str(path)
        if (path / ONNX_FILE).exists():
            return "onnx", str(path / ONNX_FILE)
        return "predictions", str(path)
    if suffix == ".onnx":
        return "onnx", str(path)
    if read_header(path, path):
        return "baod", str(path)
    if suffix in _WEIGHTS_SUFFIXES:
        raise InputError(f"{path}: is damaged, or holds weights that BAOD did not train. {_WHAT_IS_TAKEN}")
    return "predictions", str(path)


def open_model(kind: Kind, location: str, prompts: Sequence[str], device: str | None = None) -> SuggestingModel:
    """Load a source of any kind but "predictions". An open-vocabulary model has the `prompts` as its classes."""
    path = Path(location)
    if path.is_absolute() and not path.exists():
        raise InputError(f"{path}: is gone. Put it back, or name it anew with `baod set --start-from`.")
    if kind == "transformers":
        from .transformers_models import open_transformers_model

        return open_transformers_model(location, prompts, device)
    if kind == "onnx":
        session = open_session(path.read_bytes(), path)
        if "classes" not in metadata_of(session):
            return UltralyticsOnnx(session, path)
    return BaodDetector(Detector.load(path, device))
