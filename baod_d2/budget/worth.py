"""How far images are annotated, and what that is worth."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from .costs import Costs
from .knowledge import Classes, Knowledge

STAGES = ("boxed_images", "tagged_images", "partly_boxed_images")


def stage_of(known: Knowledge, classes: Classes) -> str:
    """Return one of `STAGES`. An image is boxed once all objects of some class are, and partly with single ones."""
    if known.boxed or (known.boxes and classes <= known.complete):
        return "boxed_images"
    return "partly_boxed_images" if known.boxes or known.points or not known.searched else "tagged_images"


def image_counts(known: Iterable[Knowledge], classes: Iterable[str]) -> dict[str, int]:
    """Return the number of images at each stage."""
    everything = frozenset(classes)
    counts = collections.Counter(stage_of(facts, everything) for facts in known)
    return {stage: counts[stage] for stage in STAGES}


def seconds_worth(known: Knowledge, class_count: int, costs: Costs) -> float:
    """Return what these facts would cost if they were bought today, each by the question that gives it."""
    if known.boxed and not costs.each_box:
        return costs.box
    kept, each_box = sum(box.by_model for box in known.boxes), costs.each_box or costs.upgrade / costs.objects_an_image
    objects = each_box * (len(known.boxes) - kept) + costs.verdict * (kept + len(known.rejected))
    objects += costs.click * len(known.points)
    if known.boxed or known.clicked:
        return costs.look + objects
    tags = known.searched.difference(box.name for box in known.boxes).difference(point.name for point in known.points)
    if tags and (len(known.searched) == class_count or not costs.each_box):
        return costs.tag + objects
    return min(costs.class_tag * len(tags), costs.tag) + objects
