"""Boxes drawn on a picture."""

from __future__ import annotations

from collections.abc import Sequence

import PIL.Image
import torch
from matplotlib.font_manager import findfont
from torchvision.transforms.functional import pil_to_tensor, to_pil_image
from torchvision.utils import draw_bounding_boxes

from ..formats.records import Box


def drawn(picture: PIL.Image.Image, boxes: Sequence[tuple[Box, str]], colour: str = "gold") -> PIL.Image.Image:
    """The RGB picture with each box and its caption."""
    if not boxes:
        return picture
    line = max(1, round(max(picture.size) / 400))
    pixels = draw_bounding_boxes(
        pil_to_tensor(picture),
        torch.tensor([box.corners for box, _ in boxes]),
        [caption for _, caption in boxes],
        colour,
        width=line,
        # Pillow's built-in font has one size, and few letters beyond English.
        font=str(findfont("DejaVu Sans:bold")),
        font_size=6 + 5 * line,
    )
    return to_pil_image(pixels)
