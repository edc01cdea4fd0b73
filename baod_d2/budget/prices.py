"""What annotation really takes, from the annotators' timings."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

from .costs import Costs

ENOUGH_TIMINGS = 20


@dataclass(frozen=True)
class MeasuredPrices:
    """Medians in seconds, since a tool's timings have breaks in them. `None` where nothing was timed."""

    tag: float | None
    boxed_image: float | None
    each_box: float | None
    tag_timings: int
    box_timings: int

    @classmethod
    def from_timings(cls, timings: Iterable[tuple[float, int | None]]) -> MeasuredPrices:
        """Each timing is its seconds and the number of boxes drawn, which is `None` for tags."""
        timings = list(timings)
        tags = [seconds for seconds, boxes in timings if boxes is None]
        images = [seconds for seconds, boxes in timings if boxes is not None]
        each = [seconds / boxes for seconds, boxes in timings if boxes]
        tag, image, box = (round(statistics.median(values), 3) if values else None for values in (tags, images, each))
        return cls(tag, image, box, len(tags), len(images))

    def for_planning(self, assumed: Costs) -> Costs:
        """A measured price replaces the assumed one once it has enough timings."""
        box = self.boxed_image if self.boxed_image and self.box_timings >= ENOUGH_TIMINGS else assumed.box
        tag = self.tag if self.tag and self.tag_timings >= ENOUGH_TIMINGS else assumed.tag
        # Where tags are no faster than boxes, a price just below the box's keeps them from being bought.
        return replace(assumed, box=box, tag=tag if tag < box else 0.99 * box)
