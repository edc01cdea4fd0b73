"""`baod doctor`: whether this machine can run BAOD, tried part by part."""

from __future__ import annotations

import importlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..budget import allocate
from ..guards import logging_to

_PACKAGES = ("torch", "torchvision", "detectron2", "transformers", "pycocotools", "pulp", "highspy", "cv2", "numpy")


def _package(name: str) -> str:
    try:
        return str(getattr(importlib.import_module(name), "__version__", "installed"))
    except ImportError as error:
        raise ImportError(f"{error}. `make env` in a checkout of BAOD builds an environment that has it") from None


def _solver() -> str:
    if allocate([0.1, 0.9], [False, False], 36.1).box.tolist() != [1]:
        raise RuntimeError("HiGHS gave a wrong answer to a small problem")
    return "solves"


def _device(cfg: Any) -> str:
    import torch

    from ..modeling.precision import compute_dtype

    on_gpu = torch.device(cfg.MODEL.DEVICE).type == "cuda"
    name = torch.cuda.get_device_name(cfg.MODEL.DEVICE) if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    unused = "; there is a GPU driver, but it is not used" if shutil.which("nvidia-smi") and not on_gpu else ""
    return f"{name}, {compute_dtype(cfg)}{unused}"


def _weights(cfg: Any) -> str:
    import torch

    from ..engine.inference import build_detector

    with torch.no_grad():
        build_detector(cfg, cfg.MODEL.WEIGHTS).eval()([{"image": torch.zeros(3, 64, 64)}])
    return "load, and the detector runs"


def _cache(cfg: Any) -> str:
    from ..modeling.feature_files import cache_root

    root = cache_root(cfg.BAOD.CACHE.DIR)
    root.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=root).close()
    return f"{root}, {shutil.disk_usage(root).free / 1e9:.0f} GB free"


@dataclass(frozen=True)
class Finding:
    part: str
    ok: bool
    detail: str


def _try(part: str, check: Callable[..., str], *arguments: object) -> Finding:
    try:
        with logging_to(None):
            return Finding(part, True, check(*arguments))
    except Exception as error:  # noqa: BLE001  (reporting whatever goes wrong is this command's job)
        return Finding(part, False, str(error))


def examine(config_file: str, opts: list[str]) -> Iterator[Finding]:
    installed = [*(_try(name, _package, name) for name in _PACKAGES), _try("allocator", _solver)]
    yield from installed
    if all(finding.ok for finding in installed):
        from ..config_file import build_config
        from ..settings.encoders import with_default_encoder
        from ..settings.files import read_settings

        cfg = build_config(with_default_encoder(read_settings(config_file, opts)))
        yield from (_try(check.__name__[1:], check, cfg) for check in (_device, _weights, _cache))
