"""Whether the tensors of a file fit a model well enough to be used."""

from __future__ import annotations

import re
from dataclasses import dataclass

# The layers with an output for each class.
_PER_CLASS = re.compile(r"\.(cls_score|bbox_pred|presence|evidence|kernel)\.")
# What a detector works without: the two classifiers and the pixel stage change nothing until they are fitted, and the
# rest serve other tasks, or come from the config.
_OPTIONAL = re.compile(
    r"\.(presence|kernel|pixel_stage)\.|^roi_heads\.(mask|keypoint)_|^sem_seg_head\.|^pixel_|num_batches_tracked$"
)
# What an ImageNet classifier can fill: the backbone, and in some detectors the box head.
_FROM_IMAGENET = ("backbone.", "roi_heads.res5.", "roi_heads.box_head.")
_RESNET_BLOCK = re.compile(r"(res\d\.)\d+\.")


@dataclass(frozen=True)
class Fit:
    loaded: list[str]  # The model's parameters that the file filled.
    unfilled: list[str]  # The model's tensors that it did not.
    unused: list[str]  # The file's tensors that the model has no name for.
    shapes: dict[str, tuple[tuple[int, ...], tuple[int, ...]]]  # The file's and the model's, where they differ.

    def _is_detector(self) -> bool:
        return not all(name.startswith(_FROM_IMAGENET) for name in self.loaded)

    def is_trained_detector(self) -> bool:
        return self._is_detector() and not self.faults() and all(map(_OPTIONAL.search, self.unfilled))

    def faults(self) -> list[str]:
        """None for a whole detector, for one that differs only in its classes, and for a whole backbone."""
        unfilled, unused = self._detector_faults() if self._is_detector() else self._backbone_faults()
        return [
            *(self._describe(name) for name in unfilled if not _OPTIONAL.search(name)),
            *(f"the model has no {name}" for name in unused if not _OPTIONAL.search(name)),
        ]

    def _detector_faults(self) -> tuple[list[str], list[str]]:
        other_classes = any(".cls_score." in name for name in self.unfilled)
        return [name for name in self.unfilled if not (other_classes and _PER_CLASS.search(name))], self.unused

    def _backbone_faults(self) -> tuple[list[str], list[str]]:
        """A feature pyramid is no part of a pretrained backbone, and a classifier has layers that no detector uses."""
        has_pyramid = any(name.startswith("backbone.bottom_up.") for name in self.loaded + self.unfilled)
        trunk = "backbone.bottom_up." if has_pyramid else "backbone."
        blocks = {block[0]: block[1] for block in map(_RESNET_BLOCK.search, self.loaded) if block}
        # A deeper ResNet has every name of a shallower one, and more blocks in the same stages.
        deeper = [
            name
            for name in self.unused
            if (block := _RESNET_BLOCK.search(name)) and block[0] not in blocks and block[1] in blocks.values()
        ]
        return [name for name in self.unfilled if name.startswith(trunk)], deeper

    def _describe(self, name: str) -> str:
        if name not in self.shapes:
            return f"it has no {name} that fits"
        return "{} is {} in the file and {} in the model".format(name, *self.shapes[name])
