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
    OUTDATED = "older than the label in the ledger"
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


def _as_ordered(label: Label, orders: list[Item], terms: Terms) -> Label:
    """The annotator looked for the classes of the order, and an empty answer to a request for tags is tags."""
    looked_for = terms.classes_of_order(orders[-1].order or 0) if orders and terms.costs else terms.classes
    boxes = None if not label.tags and orders and orders[-1].action == "tag" else label.boxes
    return Label(label.tags, boxes, (looked_for if label.covers is None else label.covers) | label.tags)


def _is_suggestion(label: Label, orders: list[Item], terms: Terms) -> bool:
    suggestions = (Label.boxed(Box(*box) for box in (item.details or {}).get("suggested", ())) for item in orders)
    return any(same_label(label, one.renamed(terms.spellings), _PIXELS) for one in suggestions if one.boxes)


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
    price = getattr(costs, action) if costs else 0.0
    if waiting and waiting.action == action and costs:
        price = waiting.seconds
    # Tags do not settle an order for boxes, unless they say that there is nothing to box.
    settles = waiting and (label.complete or waiting.action == "tag")
    return Item(key, action, price, order=waiting.order if waiting and settles else None)


def reconcile(returned: Returned, history: list[Event], terms: Terms) -> tuple[Verdict, Event | None]:
    """The verdict on a label, and the event to append for it, if any."""
    entry, key = returned.entry, returned.image.key
    orders = [event.item for event in history if event.kind == "ordered"]
    if not entry.confirmed and _is_suggestion(returned.label, orders, terms):
        return Verdict.UNCONFIRMED, None
    earlier = [
        (event.label.renamed(terms.spellings), (event.item.details or {}).get("time"))
        for event in history
        if event.label
    ]
    current, current_time = earlier[-1] if earlier else (None, None)
    label, waiting = _merged(current, _as_ordered(returned.label, orders, terms)), open_item(history)
    details = {"source": entry.source, "time": entry.edited or entry.exported, "seconds": entry.seconds}

    if current and current.boxes is not None and label.boxes is None:
        known = label.tags == current.tags & (label.covers or set()) or any(
            same_label(old, label) for old, _ in earlier
        )
        return Verdict.KNOWN if known else Verdict.CONTRADICTED, None
    first_boxes = current is not None and current.boxes is None and label.boxes is not None
    if current and not (first_boxes and label.boxes):
        if same_label(current, label, _PIXELS):
            widens = returned.label.covers is not None and label.covers != current.covers
            if not widens and not (first_boxes and waiting and details["time"] != current_time):
                return Verdict.KNOWN, None
        elif not terms.force and _is_outdated(returned, label, earlier):
            return Verdict.OUTDATED, None
    if current is None or first_boxes:
        item = _purchase(key, label, current is not None, waiting, terms.costs)
        return Verdict.DELIVERED, Event(0, "delivered", replace(item, details=details), label)
    return Verdict.CORRECTED, Event(0, "corrected", Item(key, "box", 0, details=details), label)
