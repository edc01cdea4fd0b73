"""The detectors of transformers: those with classes of their own, and those that take class names as their prompt."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import PIL.Image
import torch
import transformers
from torch import Tensor
from torchvision.ops import box_convert

from ..data.predictions import Detections
from ..errors import InputError
from ..formats.images.reading import read_upright
from ..formats.records import Image, clean_name
from ..modeling.hub import pinned_name, pretrained_file
from .model import LEAST_SCORE, SuggestingModel, without_repeats

_FLAG = "--start-from"


def pinned(name: str) -> str:
    """Return the name that will always give this model: for one on Hugging Face, with its commit."""
    return pinned_name(name, pretrained_file(name, "config.json", _FLAG))


def _load(auto_class: Any, name: str, **options: Any) -> Any:
    location, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Building draws random weights, which must not move the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            return auto_class.from_pretrained(location, revision=revision or "main", trust_remote_code=False, **options)
    except Exception as error:  # noqa: BLE001  (the hub, safetensors and the models share no base class)
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{name}: transformers cannot load it as an object detector ({cause})") from None


class _Model(ABC):
    """Loads a model, and runs it on one image at a time."""

    classes: list[str]
    _threshold: float
    _auto_class: Any = transformers.AutoModelForZeroShotObjectDetection

    def __init__(self, name: str, device: str) -> None:
        model, fit = _load(self._auto_class, name, output_loading_info=True)
        if missing := sorted(fit["missing_keys"]):
            raise InputError(
                f"{name}: lacks {len(missing)} of a detector's weights, such as {missing[0]}. Give a trained detector."
            )
        self._model, self._processor = model.float().eval().to(device), _load(transformers.AutoProcessor, name)

    @property
    def thresholds(self) -> dict[str, float]:
        return dict.fromkeys(self.classes, self._threshold)

    def detect(self, images: Sequence[Image]) -> Iterator[Detections]:
        for image in images:
            with torch.inference_mode():
                found = self._detect(read_upright(image.path))
            yield found

    @abstractmethod
    def _detect(self, picture: PIL.Image.Image) -> Detections: ...

    def _run(self, picture: PIL.Image.Image, **text: Any) -> Any:
        return self._model(**self._processor(images=picture, return_tensors="pt", **text).to(self._model.device))


class _WithOwnClasses(_Model):
    """DETR, RT-DETR, YOLOS and their like."""

    _threshold, _auto_class = 0.5, transformers.AutoModelForObjectDetection

    def __init__(self, name: str, device: str) -> None:
        super().__init__(name, device)
        labels = self._model.config.id2label
        self.classes = [clean_name(str(labels.get(number, number))) for number in range(max(labels) + 1)]

    def _detect(self, picture: PIL.Image.Image) -> Detections:
        [found] = self._processor.post_process_object_detection(
            self._run(picture), threshold=LEAST_SCORE, target_sizes=[(picture.height, picture.width)]
        )
        return without_repeats(Detections.of(*(found[part].cpu().numpy() for part in ("boxes", "scores", "labels"))))


def _best_prompts(places: Tensor, chances: Tensor, width: int, height: int) -> Detections:
    """Return detections from centres and sizes (N, 4) in fractions of a size, and each prompt's chance (N, prompts)."""
    scores, classes = chances.cpu().max(dim=1)
    boxes = box_convert(places.cpu(), "cxcywh", "xyxy") * torch.tensor([width, height] * 2)
    kept = scores >= LEAST_SCORE
    return without_repeats(Detections.of(*(part[kept].numpy() for part in (boxes, scores, classes))))


def _as_words(name: str) -> str:
    """Return a class's name as prose. Grounding DINO would end a phrase at a full stop or a question mark."""
    return " ".join(name.lower().translate(str.maketrans("_.?", "   ")).split()) or "object"


class _Owl(_Model):
    """OWLv2 and OWL-ViT, which compare each box with each prompt."""

    _threshold = 0.2

    def __init__(self, name: str, device: str, prompts: Sequence[str]) -> None:
        super().__init__(name, device)
        self.classes = list(prompts)

    def _detect(self, picture: PIL.Image.Image) -> Detections:
        config = self._model.config
        length = {"padding": "max_length", "truncation": True, "max_length": config.text_config.max_position_embeddings}
        outputs = self._run(picture, text=[list(map(_as_words, self.classes))], **length)
        # OWLv2 pads the picture to a square, below or to the right.
        width, height = (max(picture.size),) * 2 if config.model_type == "owlv2" else picture.size
        return _best_prompts(outputs.pred_boxes[0], outputs.logits[0].sigmoid(), width, height)


class _GroundingDino(_Model):
    """Compares each box with each token of one text, "gull. tern.", where a prompt scores as its best token does."""

    _threshold = 0.3

    def __init__(self, name: str, device: str, prompts: Sequence[str]) -> None:
        super().__init__(name, device)
        self.classes, phrases = list(prompts), list(map(_as_words, prompts))
        self._text = " ".join(f"{phrase}." for phrase in phrases)
        self._tokens: list[slice] = []
        # The text's first token marks its start.
        start = 1
        for phrase in phrases:
            self._tokens.append(slice(start, start + len(self._processor.tokenizer.tokenize(phrase))))
            start = self._tokens[-1].stop + 1
        if start >= self._model.config.max_text_len:
            raise InputError(
                f"{name}: reads {self._model.config.max_text_len} tokens, and the names of the classes take "
                f"{start + 1}. Leave some out with --map CLASS=, or use OWLv2."
            )

    def _detect(self, picture: PIL.Image.Image) -> Detections:
        outputs = self._run(picture, text=self._text)
        chances = torch.stack([outputs.logits[0, :, tokens].amax(dim=1) for tokens in self._tokens], dim=1).sigmoid()
        return _best_prompts(outputs.pred_boxes[0], chances, *picture.size)


_PROMPTED: dict[str, type[_Owl | _GroundingDino]] = {
    "owlv2": _Owl,
    "owlvit": _Owl,
    "grounding-dino": _GroundingDino,
    "mm-grounding-dino": _GroundingDino,
}


def open_transformers_model(name: str, prompts: Sequence[str], device: str | None) -> SuggestingModel:
    """Load a folder, or a name on Hugging Face. An open-vocabulary model has the `prompts` as its classes."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if prompted := _PROMPTED.get(_load(transformers.AutoConfig, name).model_type):
        return prompted(name, device, prompts)
    return _WithOwnClasses(name, device)
