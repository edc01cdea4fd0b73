"""Putting new images into the pool or the evaluation set, so that no picture is on both sides."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from ..budget.ledger import EVALUATION, POOL
from ..formats.images.similarity import near_copies, ranks_within, scenes
from ..formats.limits import MAX_IMAGES, require_at_most
from ..formats.records import Image
from ..seeds import derive_seed
from .image_files import stamp_of
from .store import Store

_MOST_HELD_OUT = 0.3


def _hold_out(
    images: list[Image], groups: NDArray[np.intp], barred: set[int], wanted: int, seed: int
) -> tuple[set[int], list[str]]:
    """Whole random scenes to keep out of training, and the images among them to box, spread over those scenes."""
    rng, sizes = np.random.default_rng(derive_seed(seed, "evaluation")), np.bincount(groups)
    room, held = int(_MOST_HELD_OUT * len(images)), set[int]()
    for group in rng.permutation(groups).tolist():
        if len(held) < wanted and group not in held and group not in barred and sizes[group] <= room:
            held.add(group)
            room -= sizes[group]
    members = np.flatnonzero(np.isin(groups, list(held)))
    ranks = ranks_within(groups[members], luck := rng.random(len(members)))
    return held, [images[index].key for index in members[np.lexsort((luck, ranks))][:wanted]]


def place_images(
    store: Store,
    for_pool: Sequence[Image],
    for_evaluation: Sequence[Image],
    warnings: list[str],
    boxed_paths: Collection[str] = (),
    evaluation_size: int = 0,
    seed: int = 0,
) -> int:
    """Returns how many images are new. A first call may hold out `evaluation_size` images that are not boxed yet."""
    ledger = store.ledger
    old_pool, old_evaluation = ledger.images(POOL), ledger.images(EVALUATION)
    everything = [*old_pool, *old_evaluation, *for_evaluation, *for_pool]
    images = sorted({image.key: image for image in reversed(everything)}.values(), key=lambda image: image.key)
    require_at_most(store.folder, len(images), MAX_IMAGES, "images")
    groups = scenes([image.perceptual_hash for image in images])
    group_of = dict(zip((image.key for image in images), groups.tolist(), strict=True))
    held = {group_of[image.key] for image in (*old_evaluation, *for_evaluation)}
    if evaluation_size:
        barred = {group_of[image.key] for image in for_pool if image.path in boxed_paths}
        held, wanted = _hold_out(images, groups, barred, evaluation_size, seed)
        ledger.set("evaluation_to_box", wanted)
        if not wanted:
            warnings.append("no evaluation set: the images are too few, too alike, or all boxed. Give one with --val")
    settled = {image.key for image in (*old_pool, *old_evaluation)}
    new = [image for image in for_pool if image.key not in settled]
    evaluation = [image for image in images if group_of[image.key] in held and image.key not in settled]
    evaluation += old_evaluation
    kept_out = {image.key: image.path for image in new if group_of[image.key] in held}
    # A resized copy can have quite another hash, and so lie in another scene.
    twins = near_copies((image for image in new if image.key not in kept_out), evaluation) if evaluation else {}
    kept_out |= {image.key: image.path for image in new if image.key in twins}
    if kept_out and not evaluation_size:
        examples = ", ".join(list(kept_out.values())[:3])
        warnings.append(
            f"{len(kept_out)} images equal or resemble evaluation images, and are never trained on: {examples}"
        )
    apart = {*kept_out, *(image.key for image in evaluation)}
    for role in (POOL, EVALUATION):
        ledger.add_images((image for image in images if (image.key in apart) == (role == EVALUATION)), role)
    ledger.add_files((image.path, image.key, stamp_of(image.path)) for image in (*for_pool, *for_evaluation))
    ledger.set("given_evaluation", sorted({*ledger.setting("given_evaluation"), *(one.key for one in for_evaluation)}))
    return len(images) - len(settled)
