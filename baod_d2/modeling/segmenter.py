"""Boxes for a click or for a loose box, from the masks of SAM 2.1. Its results are cached beside the features."""

from __future__ import annotations

import functools
import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import torch
from detectron2.config import CfgNode
from numpy.typing import NDArray
from torch import Tensor

from ..formats.images.reading import read_upright
from ..formats.records import Image
from .encoder import IMAGENET_MEAN, IMAGENET_STD
from .feature_files import cache_root
from .hub import pinned_name, pretrained_file
from .precision import compute_dtype

FORMAT_VERSION = 1
MODEL_KEY = "BAOD.SEGMENTER.MODEL"
# (x, y) for a click, or (x0, y0, x1, y1) for a box, in pixels of the upright image.
Prompt = Sequence[float]
# (3, 5): the box of each of SAM's masks and the IoU that SAM expects of that mask, best first.
Outlines = NDArray[np.float32]

_PROMPTS_AT_ONCE = 16
_LEAST_PART_OF_A_MASK = 0.05


def _box_of(logits: NDArray[np.float32]) -> list[float]:
    """In parts of the mask's sides. Specks would stretch the box, so only the larger pieces count."""
    _, _, pieces, _ = cv2.connectedComponentsWithStats((logits >= min(float(logits.max()), 0)).astype(np.uint8))
    pieces = pieces[1:][pieces[1:, cv2.CC_STAT_AREA] >= _LEAST_PART_OF_A_MASK * pieces[1:, cv2.CC_STAT_AREA].max()]
    return (np.r_[pieces[:, :2].min(axis=0), (pieces[:, :2] + pieces[:, 2:4]).max(axis=0)] / len(logits)).tolist()


class Segmenter:
    """It looks at images resized to `side` x `side` pixels, and keeps the last few in memory for further clicks."""

    def __init__(self, model: str, side: int, device: torch.device, dtype: torch.dtype, cache: Path) -> None:
        self.side, self.device, self.dtype = side, device, dtype
        pretrained_file(model, "config.json", MODEL_KEY)
        self._weights = pretrained_file(model, "model.safetensors", MODEL_KEY)
        identity = f"{pinned_name(model, self._weights)} {self._weights.stat().st_size} {side} {dtype}"
        name = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._cache = cache.parent / f"outlines-v{FORMAT_VERSION}" / f"{name}.sqlite"
        self.embed = functools.lru_cache(maxsize=8)(self._embed)

    @functools.cached_property
    def _network(self) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = transformers.Sam2Config.from_pretrained(self._weights.parent, local_files_only=True)
        config.prompt_encoder_config.image_size = self.side
        config.vision_config.backbone_feature_sizes = [[self.side // stride] * 2 for stride in (4, 8, 16)]
        network = transformers.Sam2Model.from_pretrained(self._weights.parent, config=config, local_files_only=True)
        return network.to(self.device).eval()

    def _computing(self) -> torch.autocast:
        enabled = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if enabled else None, enabled)

    @torch.no_grad()
    def _embed(self, image: Image) -> list[Tensor]:
        picture = read_upright(image.path, at_least=self.side)
        pixels = np.array(picture.resize((self.side, self.side), PIL.Image.Resampling.BILINEAR), dtype=np.float32)
        standard = (torch.from_numpy(pixels) - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
        with self._computing():
            return list(self._network.get_image_embeddings(standard.permute(2, 0, 1)[None].to(self.device)))

    @torch.no_grad()
    def _segment(self, image: Image, prompts: Sequence[Prompt]) -> list[Outlines]:
        """The prompts are all of one kind."""
        sizes = np.array([image.width, image.height] * 2)
        scaled = torch.tensor(np.array(prompts) / sizes[: len(prompts[0])] * self.side).float().to(self.device)[None]
        asked = {"input_boxes": scaled} if len(prompts[0]) == 4 else {"input_points": scaled[:, :, None]}
        embeddings = self.embed(image)
        with self._computing():
            output = self._network(image_embeddings=embeddings, multimask_output=True, **asked)
        masks = torch.nn.functional.interpolate(output.pred_masks[0].float(), scale_factor=2, mode="bilinear")
        results = []
        for logits, scores in zip(masks.cpu().numpy(), output.iou_scores[0].float().cpu().numpy(), strict=True):
            rows = np.c_[np.array(list(map(_box_of, logits))) * sizes, scores].astype(np.float32)
            results.append(rows[np.argsort(-scores)])
        return results

    def outlines(self, image: Image, prompts: Sequence[Prompt]) -> list[Outlines]:
        """For each prompt, which is rounded to whole pixels."""
        wanted = [tuple(round(float(value)) for value in prompt) for prompt in prompts]
        self._cache.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._cache, timeout=600)) as cache:
            cache.execute("PRAGMA synchronous = OFF")
            cache.execute("CREATE TABLE IF NOT EXISTS outlines (image, prompt, rows, PRIMARY KEY (image, prompt))")
            stored = cache.execute("SELECT prompt, rows FROM outlines WHERE image = ?", (image.key,)).fetchall()
            found = {tuple(json.loads(prompt)): np.frombuffer(rows, "<f4").reshape(-1, 5) for prompt, rows in stored}
            for length in (2, 4):
                missing = [prompt for prompt in dict.fromkeys(wanted) if prompt not in found and len(prompt) == length]
                for start in range(0, len(missing), _PROMPTS_AT_ONCE):
                    batch = missing[start : start + _PROMPTS_AT_ONCE]
                    found.update(zip(batch, self._segment(image, batch), strict=True))
                    rows = ((image.key, json.dumps(one), found[one].astype("<f4").tobytes()) for one in batch)
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO outlines VALUES (?, ?, ?)", rows)
        return [found[prompt] for prompt in wanted]


_shared = functools.lru_cache(maxsize=1)(Segmenter)


def open_segmenter(cfg: CfgNode) -> Segmenter:
    settings, device = cfg.BAOD.SEGMENTER, torch.device(cfg.MODEL.DEVICE)
    return _shared(settings.MODEL, settings.SIDE, device, compute_dtype(cfg), cache_root(cfg.BAOD.CACHE.DIR))
