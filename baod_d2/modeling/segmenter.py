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
# (x0, y0, x1, y1): the part of the upright image that the segmenter looks at.
Crop = tuple[int, int, int, int]
# (3, 5): the box of each of SAM's masks and the IoU that SAM expects of that mask, best first.
Outlines = NDArray[np.float32]

_PROMPTS_AT_ONCE = 16
_LEAST_PART_OF_A_MASK = 0.05


def _box_of(logits: NDArray[np.float32]) -> list[float]:
    """Return a mask's box, as shares of the mask's sides. Specks would stretch it, so only the larger pieces count."""
    _, _, pieces, _ = cv2.connectedComponentsWithStats((logits >= min(float(logits.max()), 0)).astype(np.uint8))
    pieces = pieces[1:][pieces[1:, cv2.CC_STAT_AREA] >= _LEAST_PART_OF_A_MASK * pieces[1:, cv2.CC_STAT_AREA].max()]
    return (np.r_[pieces[:, :2].min(axis=0), (pieces[:, :2] + pieces[:, 2:4]).max(axis=0)] / len(logits)).tolist()


def _whole(image: Image) -> Crop:
    return 0, 0, image.width, image.height


class Segmenter:
    """Finds the box of the object at a click, or in a loose box.

    It looks at an image, or a part of one, resized to `side` x `side` pixels, and keeps the last few in memory for
    further clicks.
    """

    def __init__(self, model: str, side: int, device: torch.device, dtype: torch.dtype, cache: Path) -> None:
        self.side, self.device, self.dtype = side, device, dtype
        pretrained_file(model, "config.json", MODEL_KEY)
        self._weights = pretrained_file(model, "model.safetensors", MODEL_KEY)
        identity = f"{pinned_name(model, self._weights)} {self._weights.stat().st_size} {side} {dtype}"
        name = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._cache = cache.parent / f"outlines-v{FORMAT_VERSION}" / f"{name}.sqlite"
        self._embeddings = functools.lru_cache(maxsize=8)(self._embed)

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

    def load(self) -> None:
        """Load the network now, and not with the first image."""
        _ = self._network

    def embed(self, image: Image) -> None:
        """Do the slow part of the work on a whole image, ahead of the first click."""
        self._embeddings(image, _whole(image))

    def _computing(self) -> torch.autocast:
        enabled = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if enabled else None, enabled)

    @torch.no_grad()
    def _embed(self, image: Image, crop: Crop) -> list[Tensor]:
        x0, y0, x1, y1 = crop
        # A large JPEG is decoded smaller, as far as that leaves the crop `side` pixels each way.
        magnification = self.side / min(x1 - x0, y1 - y0)
        picture = read_upright(image.path, at_least=round(magnification * min(image.width, image.height)))
        part = np.multiply(crop, picture.size * 2) / ((image.width, image.height) * 2)
        resized = picture.resize((self.side, self.side), PIL.Image.Resampling.BILINEAR, tuple(part.tolist()))
        pixels = np.array(resized, dtype=np.float32)
        standard = (torch.from_numpy(pixels) - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
        with self._computing():
            return list(self._network.get_image_embeddings(standard.permute(2, 0, 1)[None].to(self.device)))

    @torch.no_grad()
    def _segment(self, image: Image, prompts: Sequence[Prompt], crop: Crop) -> list[Outlines]:
        """Return the outlines for each prompt. The prompts are all clicks, or all boxes."""
        x0, y0, x1, y1 = crop
        origin, sizes = np.array([x0, y0] * 2), np.array([x1 - x0, y1 - y0] * 2)
        length = len(prompts[0])
        shares = (np.array(prompts) - origin[:length]) / sizes[:length]
        scaled = torch.tensor(shares * self.side).float().to(self.device)[None]
        asked = {"input_boxes": scaled} if length == 4 else {"input_points": scaled[:, :, None]}
        embeddings = self._embeddings(image, crop)
        with self._computing():
            output = self._network(image_embeddings=embeddings, multimask_output=True, **asked)
        masks = torch.nn.functional.interpolate(output.pred_masks[0].float(), scale_factor=2, mode="bilinear")
        results = []
        for logits, scores in zip(masks.cpu().numpy(), output.iou_scores[0].float().cpu().numpy(), strict=True):
            rows = np.c_[np.array(list(map(_box_of, logits))) * sizes + origin, scores].astype(np.float32)
            results.append(rows[np.argsort(-scores)])
        return results

    def outlines_within(self, image: Image, crop: Crop, prompt: Prompt) -> Outlines:
        """Return the outlines for one prompt, looking only at `crop`, in which small objects have more pixels."""
        return self._segment(image, [prompt], crop)[0]

    def outlines(self, image: Image, prompts: Sequence[Prompt]) -> list[Outlines]:
        """Return the outlines for each prompt, which is rounded to whole pixels. They are computed once and cached."""
        try:
            return self._cached_outlines(image, prompts)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
        # The cache is written without waiting for the disk, so a power cut can damage it.
        self._cache.unlink(missing_ok=True)
        return self._cached_outlines(image, prompts)

    def _cached_outlines(self, image: Image, prompts: Sequence[Prompt]) -> list[Outlines]:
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
                    found.update(zip(batch, self._segment(image, batch, _whole(image)), strict=True))
                    rows = ((image.key, json.dumps(one), found[one].astype("<f4").tobytes()) for one in batch)
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO outlines VALUES (?, ?, ?)", rows)
        return [found[prompt] for prompt in wanted]


_shared = functools.lru_cache(maxsize=1)(Segmenter)


def open_segmenter(cfg: CfgNode) -> Segmenter:
    settings, device = cfg.BAOD.SEGMENTER, torch.device(cfg.MODEL.DEVICE)
    return _shared(settings.MODEL, settings.SIDE, device, compute_dtype(cfg), cache_root(cfg.BAOD.CACHE.DIR))
