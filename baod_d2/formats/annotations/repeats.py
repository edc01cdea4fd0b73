"""An image that one source lists more than once."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from ..records import Box, Entry, Label, Problems, folded, same_label

# Boxes that share this much of their union may show one object. Of larger labels, only so many boxes are compared.
_SAME_OBJECT, _BOXES_COMPARED = 0.35, 200


def detail(label: Label | None) -> int:
    """Boxes say more than tags, tags more than "empty", which exports also write for an image that nobody opened."""
    return 0 if label is None else 3 if label.boxes else 2 if label.tags else 1


def _rank(entry: Entry) -> tuple[float, float]:
    # A label that cannot be used still shows that the image is not empty.
    return 1.5 if entry.withheld else detail(entry.label), entry.edited or 0


def without_repeats(entries: Iterable[Entry], identity: Callable[[Entry], Hashable], problems: Problems) -> list[Entry]:
    """One entry for each image: the later one, unless it says less."""
    chosen: dict[Hashable, Entry] = {}
    for entry in entries:
        earlier = chosen.setdefault(image := identity(entry), entry)
        if earlier is entry:
            continue
        later = _rank(entry) >= _rank(earlier)
        chosen[image] = entry if later else earlier
        if earlier.label and entry.label and not same_label(earlier.label, entry.label):
            problems.warnings.append(
                f"{entry.source}: lists {entry.name} twice, with labels that disagree; "
                f"the {'second' if later else 'first'} is used"
            )
    return list(chosen.values())


def _show_one_object(first: Box, second: Box) -> bool:
    across = min(first.x1, second.x1) - max(first.x0, second.x0)
    down = min(first.y1, second.y1) - max(first.y0, second.y0)
    shared, areas = max(across, 0) * max(down, 0), sum((box.x1 - box.x0) * (box.y1 - box.y0) for box in (first, second))
    return shared > _SAME_OBJECT * (areas - shared)


def _complement_each_other(labels: Sequence[Label]) -> bool:
    """Return whether each label boxes other classes, and they are not the same objects under other names."""
    classes = [folded(name) for label in labels for name in label.tags]
    if len(set(classes)) < len(classes) or any(label.boxes is None for label in labels):
        return False
    boxes = [label.boxes[:_BOXES_COMPARED] for label in labels if label.boxes]
    return not any(
        all(any(_show_one_object(box, other) for other in second) for box in first) and len(first) == len(second)
        for first, second in itertools.combinations(boxes, 2)
    )


def _boxes_of(entry: Entry) -> tuple[Box, ...]:
    return (entry.label and entry.label.boxes) or ()


def _union(parts: Sequence[Entry]) -> Entry:
    """Return one entry with the boxes of all parts, which state one size."""
    first = next(filter(_boxes_of, parts), parts[0])
    return replace(
        first,
        label=Label.boxed(box for part in parts for box in _boxes_of(part)),
        withheld=next((part.withheld for part in parts if part.withheld), None),
        model_labelled=next((part.model_labelled for part in parts if part.model_labelled), None),
    )


def as_one(parts: Sequence[Entry], problems: Problems) -> Entry:
    """Return one entry for an image's label files: all their boxes if each has other classes, or else the last."""
    labels = [part.label for part in parts if part.label]
    if len(labels) > 1 and len({part.size for part in parts} - {None}) <= 1 and _complement_each_other(labels):
        return _union(parts)
    chosen = max(reversed(parts), key=_rank)
    for part in parts:
        if part.label and chosen.label and not same_label(part.label, chosen.label):
            problems.warnings.append(f"{part.source}: disagrees with {chosen.source}, which is used for their image")
    return chosen


def with_parts_joined(entries: Sequence[Entry]) -> list[Entry]:
    """Return a file's entries, joining those of an image that is listed for each class or, by a script, each box."""
    by_name: dict[tuple[str, str | None], list[Entry]] = {}
    for entry in entries:
        by_name.setdefault((entry.name, entry.annotator), []).append(entry)
    if len(by_name) == len(entries):
        return list(entries)
    boxes = [[_boxes_of(part) for part in parts] for parts in by_name.values()]
    one_each = all(len(listed) == 1 for parts in boxes for listed in parts)
    # Two opinions on one object are listed the same way, but their boxes overlap.
    overlaps = [_show_one_object(parts[0][0], parts[1][0]) for parts in boxes if one_each and parts[1:]]
    for_each_box = one_each and 2 * sum(overlaps) < len(overlaps)
    joined = []
    for parts in by_name.values():
        labels = [part.label for part in parts if part.label and part.label.boxes]
        are_parts = len(labels) == len(parts) > 1 and (for_each_box or _complement_each_other(labels))
        joined += [_union(parts)] if are_parts else parts
    return joined
