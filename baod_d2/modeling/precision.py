"""Which number format the device computes in."""

from __future__ import annotations

import functools
from pathlib import Path

import torch
from detectron2.config import CfgNode

PRECISIONS = {"auto": None, "float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@functools.cache
def _cpu_has_bfloat16() -> bool:
    """torch also offers bf16 on processors that only emulate it, at a fraction of fp32's speed."""
    flags = Path("/proc/cpuinfo")
    return flags.exists() and b"avx512_bf16" in flags.read_bytes().split()


def compute_dtype(cfg: CfgNode) -> torch.dtype:
    if chosen := PRECISIONS[cfg.BAOD.PRECISION]:
        return chosen
    if torch.device(cfg.MODEL.DEVICE).type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if cfg.MODEL.DEVICE == "cpu" and _cpu_has_bfloat16() else torch.float32


def autocast(cfg: CfgNode) -> torch.autocast:
    device, dtype = torch.device(cfg.MODEL.DEVICE).type, compute_dtype(cfg)
    enabled = dtype != torch.float32
    return torch.autocast(device, dtype=dtype if enabled else None, enabled=enabled)
