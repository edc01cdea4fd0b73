"""Which number format the device computes in."""

from __future__ import annotations

import torch
from detectron2.config import CfgNode

PRECISIONS = {"auto": None, "float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def compute_dtype(cfg: CfgNode) -> torch.dtype:
    if chosen := PRECISIONS[cfg.BAOD.PRECISION]:
        return chosen
    if torch.device(cfg.MODEL.DEVICE).type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # torch's public check also accepts processors that only emulate bf16, at a fraction of fp32's speed.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native and cfg.MODEL.DEVICE == "cpu" else torch.float32


def autocast(cfg: CfgNode) -> torch.autocast:
    device, dtype = torch.device(cfg.MODEL.DEVICE).type, compute_dtype(cfg)
    enabled = dtype != torch.float32
    return torch.autocast(device, dtype=dtype if enabled else None, enabled=enabled)
