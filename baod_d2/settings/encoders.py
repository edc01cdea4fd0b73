"""The short names of encoders, and the one that a new campaign or run starts with."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import Setting

MODEL_KEY = "BAOD.FEATURES.MODEL"
SMALL, BASE = "facebook/dinov2-small", "facebook/dinov2-base"


def encoder_named(name: str) -> str:
    """From `small`, `base`, a folder, a name on Hugging Face, or one of timm's."""
    if short := {"small": SMALL, "base": BASE}.get(name):
        return short
    if os.path.isdir(os.path.expanduser(name)):
        return os.path.abspath(os.path.expanduser(name))
    if name.count("/") == 1 and name[0].isalnum():
        return name
    if "/" not in name and "." in name[1:]:
        return f"timm/{name}"
    raise InputError(
        f"--encoder cannot be {name!r}. Give small, base, a model on Hugging Face such as {BASE}, one of timm's such "
        "as resnet18.a1_in1k, or a folder that exists."
    )


def naming_encoder(name: str | None) -> list[Setting]:
    return [] if name is None else [(MODEL_KEY, encoder_named(name), "--encoder")]


def may_take_base(values: Mapping[str, Any]) -> bool:
    """Whether this is the default detector on the small encoder, and starts from no weights that are bound to it."""
    return (
        values.get("MODEL.ROI_HEADS.NAME") == "EdgeROIHeads"
        and values.get(MODEL_KEY, SMALL) == SMALL
        and not (values.get("MODEL.WEIGHTS") or values.get("BAOD.TEACHER.WEIGHTS"))
    )


def has_gpu() -> bool:
    """What `torch.cuda.is_available` says of NVIDIA's GPUs, without the seconds that importing torch takes."""
    torch, count = importlib.util.find_spec("torch"), ctypes.c_int()
    try:
        driver = ctypes.CDLL("libcuda.so.1")
        built_for_cuda = (
            torch and torch.origin and runpy.run_path(str(Path(torch.origin).with_name("version.py")))["cuda"]
        )
    except OSError:
        return False
    return bool(
        built_for_cuda and driver.cuInit(0) == driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value
    )


def with_default_encoder(settings: Sequence[Setting]) -> list[Setting]:
    """For a campaign or a run that starts now, and will keep its encoder on whatever machine it goes on."""
    values = {key: value for key, value, _ in settings}
    if MODEL_KEY in values or not may_take_base(values):
        return list(settings)
    on_gpu = str(values["MODEL.DEVICE"]).startswith("cuda") if "MODEL.DEVICE" in values else has_gpu()
    return [*settings, *naming_encoder("base" if on_gpu else None)]


def describe_encoder(model: str, images: int) -> list[str]:
    """Nothing for the small one."""
    if model == SMALL:
        return []
    if model != BASE:
        return [f"The encoder is {model}. BAOD states the time and the space of its features before it computes them."]
    return [
        f"The encoder is {BASE}: a download of 350 MB, and {images * 1.66e-3:.1f} GB of features for {images} images. "
        "They take about three times as long as those of `--encoder small`."
    ]
