"""What one returned label means for the ledger, given the image's history."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from ...budget import Costs
from ...budget.ledger import Event, Item
from ...formats.records import Box, Label, same_label
from .matching import Returned

# Formats round coordinates, at worst to whole pixels.
_PIXELS = 0.51


class Verdict(enum.Enum):
    DELIVERED = "delivered"
    CORRECTED = "corrected"
    KNOWN = "already known"
    UNCONFIRMED = "only the suggested boxes, without the annotator's mark"
    OUTDATED = "an earlier label, or an older file (--force takes it)"
    UNPROVEN = "an image listed without objects, which may only be unvisited"
    CONTRADICTED = "tags that contradict the image's boxes"


@dataclass(frozen=True)
class Terms:
    """What holds for every label of one intake. `costs` is `None` for labels that the user had already."""

    costs: Costs | None
    spellings: Mapping[str, str]
    classes: frozenset[str]
    classes_of_order: Callable[[int], frozenset[str]]
    force: bool = False


def open_item(history: list[Event]) -> Item | None:
    closed = {event.item.order for event in history if event.kind in ("delivered", "cancelled")}
    return next((event.item for event in history if event.kind == "ordered" and event.item.order not in closed), None)


def _merged(current: Label | None, new: Label) -> Label:
    """A label says nothing of the classes that it does not cover, so what is known of those stays."""
    if current is None or (current.boxes is None) != (new.boxes is None) or new.covers is None:
        return new
    kept = current.renamed({name: name for name in current.tags - new.covers})
    boxes = None if new.boxes is None else (*(kept.boxes or ()), *new.boxes)
    return Label(kept.tags | new.tags, boxes, new.covers | (current.covers or frozenset()))


def _looked_for(returned: Returned, history: list[Event], terms: Terms) -> frozenset[str]:
    """The classes that a label speaks of: as it states, as ordered, or as the label that it corrects did."""
    if returned.label.covers is not None:
        return returned.label.covers
    orders = [event.item for event in history if event.kind == "ordered"]
    if orders:
        return terms.classes_of_order(orders[-1].order or 0)
    earlier = [event for event in history if event.label]
    same_file = [event for event in earlier if event.item.details["source"] == returned.entry.source]
    if same_file:
        return frozenset(terms.spellings[name] for name in same_file[-1].item.details["covers"])
    return terms.classes


def _as_ordered(label: Label, orders: list[Item], looked_for: frozenset[str]) -> Label:
    """An empty answer to a request for tags is tags."""
    boxes = None if not label.tags and orders and orders[-1].action == "tag" else label.boxes
    return Label(label.tags, boxes, looked_for | label.tags)


def _within(label: Label, classes: frozenset[str] | None) -> Label:
    return label if classes is None else label.renamed({name: name for name in classes})


def _is_suggestion(returned: Returned, orders: list[Item]) -> bool:
    suggestions = (Label.boxed(Box(*box) for box in (item.details or {}).get("suggested", ())) for item in orders)
    return any(same_label(returned.label, one.renamed(returned.names), _PIXELS) for one in suggestions if one.boxes)


def _is_outdated(returned: Returned, label: Label, earlier: list[tuple[Label, float | None]]) -> bool:
    entry, current_time = returned.entry, earlier[-1][1]
    time = entry.edited or entry.exported
    if time and current_time and time < current_time:
        return True
    # Copying or exporting again makes an old label look new; only the tool's record of an edit can revive it.
    seen_at = [when for old, when in earlier if same_label(old, label, _PIXELS)]
    return bool(seen_at) and (entry.edited is None or entry.edited in seen_at)


def _purchase(key: str, label: Label, has_tags: bool, waiting: Item | None, costs: Costs | None) -> Item:
    action = "tag" if label.boxes is None else "upgrade" if has_tags else "box"
    price = costs.price(action, len(label.boxes or ())) if costs else 0.0
    if waiting and waiting.action == action and costs and (action == "tag" or not costs.each_box):
        price = waiting.seconds
    # Tags do not settle an order for boxes, unless they say that there is nothing to box.
    settles = waiting and (label.complete or waiting.action == "tag")
    return Item(key, action, price, order=waiting.order if waiting and settles else None)


def reconcile(returned: Returned, history: list[Event], terms: Terms) -> tuple[Verdict, Event | None]:
    """The verdict on a label, and the event to append for it, if any."""
    entry, key = returned.entry, returned.image.key
    orders = [event.item for event in history if event.kind == "ordered"]
    if not entry.confirmed and _is_suggestion(returned, orders):
        return Verdict.UNCONFIRMED, None
    earlier = [
        (event.label.renamed(terms.spellings), (event.item.details or {}).get("time"))
        for event in history
        if event.label
    ]
    current, current_time = earlier[-1] if earlier else (None, None)
    stated = _as_ordered(returned.label, orders, _looked_for(returned, history, terms))
    label, waiting = _merged(current, stated), open_item(history)
    time, covers = entry.edited or entry.exported, sorted(stated.covers or ())
    details = {"source": entry.source, "time": time, "seconds": entry.seconds, "covers": covers}

    if current and current.boxes is not None and label.boxes is None:
        agrees = _within(label, current.covers).tags == _within(current, label.covers).tags
        known = agrees or any(same_label(old, label) for old, _ in earlier)
        return Verdict.KNOWN if known else Verdict.CONTRADICTED, None
    if current and not stated.tags and not entry.proves_absence and _within(current, stated.covers).tags:
        return Verdict.UNPROVEN, None
    first_boxes = current is not None and current.boxes is None and label.boxes is not None
    if current and not (first_boxes and label.boxes):
        if same_label(current, label, _PIXELS):
            widens = returned.label.covers is not None and label.covers != current.covers
            # A CVAT export does not say whether "no objects" answers this upgrade or the earlier request for tags.
            answers_upgrade = (
                first_boxes and waiting and time != current_time and (entry.edited or entry.one_image_file)
            )
            if not widens and not answers_upgrade:
                return Verdict.KNOWN, None
        else:
            only_adds_classes = same_label(current, _within(label, current.covers), _PIXELS)
            brings_news = only_adds_classes and not any(same_label(old, label, _PIXELS) for old, _ in earlier)
            if not (terms.force or brings_news) and _is_outdated(returned, label, earlier):
                return Verdict.OUTDATED, None
    if current is None or first_boxes:
        item = _purchase(key, label, current is not None, waiting, terms.costs)
        return Verdict.DELIVERED, Event(0, "delivered", replace(item, details=details), label)
    return Verdict.CORRECTED, Event(0, "corrected", Item(key, "box", 0, details=details), label)
