"""Augmented copies of boxed images, which give a detector on cached features new pixels to learn from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageEnhance

from ..budget.knowledge import Knowledge
from ..budget.snapshot import Snapshot
from ..files import replacing
from ..formats.images import content_key, read_upright
from ..formats.records import Box, Image
from ..seeds import derive_seed

_WINDOW_SIDES = (0.55, 1.3)
_LEAST_VISIBLE_PART = 0.3
_MEAN_COLOUR = (124, 116, 104)
# The hue stays, since it may be what tells two classes apart.
_ENHANCERS = (PIL.ImageEnhance.Brightness, PIL.ImageEnhance.Contrast, PIL.ImageEnhance.Color)
_ENHANCEMENTS = (0.7, 1.3)


def recoloured(picture: PIL.Image.Image, random: np.random.Generator) -> PIL.Image.Image:
    for enhancer in _ENHANCERS:
        picture = enhancer(picture).enhance(random.uniform(*_ENHANCEMENTS))
    return picture


def _boxes_within(boxes: tuple[Box, ...], corner: np.ndarray, size: np.ndarray, flip: bool) -> Iterator[Box]:
    for box in boxes:
        corners = np.reshape(box.corners, (2, 2)) - corner
        inside = corners.clip(0, size)
        if np.diff(inside, axis=0).prod() > _LEAST_VISIBLE_PART * np.diff(corners, axis=0).prod():
            if flip:
                inside[:, 0] = size[0] - inside[:, 0]
            yield box.moved(*inside.ravel().tolist())


def _copy(image: Image, known: Knowledge, path: Path, seed: int, may_flip: bool) -> tuple[Image, Knowledge]:
    random, whole = np.random.default_rng(seed), np.array([image.width, image.height])
    size = np.ceil(whole * np.exp(random.uniform(*np.log(_WINDOW_SIDES)))).astype(int)
    # A window that is larger than the image begins outside it.
    corner, flip = ((whole - size) * random.random(2)).astype(int), may_flip and random.random() < 0.5
    if not path.exists():
        picture = PIL.Image.new("RGB", tuple(size.tolist()), _MEAN_COLOUR)
        picture.paste(recoloured(read_upright(image.path), random), tuple((-corner).tolist()))
        with replacing(path, durable=False) as partial:
            mirrored = picture.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT) if flip else picture
            mirrored.save(partial, "JPEG", quality=92)
    boxes = tuple(_boxes_within(known.boxes, corner, size, flip))
    return Image(content_key(str(path)), str(path), *size.tolist()), Knowledge(boxes, boxed=known.complete)


def copiable(snapshot: Snapshot) -> list[Image]:
    """Those whose objects all have boxes. Of any other, a crop might cut off an object that it is said to hold."""
    known = snapshot.known
    return [one for one in snapshot.labelled if known[one.key].boxes and known[one.key].present <= known[one.key].boxed]


def with_copies(snapshot: Snapshot, count: int, folder: Path, seed: int, may_flip: bool) -> Snapshot:
    """With `count` more boxed images, written into `folder`: zoomed, shifted, recoloured and perhaps mirrored."""
    originals = copiable(snapshot)
    order = np.resize(np.random.default_rng(seed).permutation(len(originals)), count)
    copies = [
        _copy(image, snapshot.known[image.key], folder / f"{number}.jpg", derive_seed(seed, number), may_flip)
        for number, image in enumerate(originals[position] for position in order)
    ]
    known = {image.key: facts for image, facts in copies} | dict(snapshot.known)
    return replace(snapshot, pool=[*snapshot.pool, *(image for image, _ in copies)], known=known)
