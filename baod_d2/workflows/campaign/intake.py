"""`baod ingest` and `baod cancel`: finished work comes in, and unfinished work is given up."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ... import terminal
from ...budget.durations import parse_seconds
from ...budget.ledger import Event
from ...errors import InputError
from ...formats.exports import DOCUMENT_SUFFIXES, read_document, read_documents
from ...formats.records import NO_OBJECTS, Entry, Problems, mark_of, same_label
from .. import servers
from .matching import Matcher, Returned, parse_class_map
from .reconcile import Terms, Verdict, open_item, reconcile
from .state import Campaign

_WORTH_A_WARNING = (Verdict.OUTDATED, Verdict.CONTRADICTED, Verdict.UNPROVEN)


@dataclass
class Receipt:
    verdicts: collections.Counter[Verdict] = field(default_factory=collections.Counter)
    skipped: int = 0
    unordered: int = 0
    seconds: float = 0


def match_all(matcher: Matcher, entries: Iterable[Entry], problems: Problems) -> tuple[list[Returned], int]:
    """The entries that hold a label, and the number that do not. Raises if any names an unknown image or class."""
    returned, skipped = [], 0
    for entry in entries:
        tags = entry.label.tags if entry.label else frozenset()
        if NO_OBJECTS in map(mark_of, tags) and not all(map(mark_of, tags)):
            entry.withheld = f"it is marked {NO_OBJECTS}, yet has objects"
        if entry.withheld:
            problems.warnings.append(f"{entry.source}: {entry.name} is not taken in: {entry.withheld}")
        if entry.label is None or entry.withheld:
            skipped += 1
            continue
        with problems.collecting():
            returned.append(matcher.returned(entry, problems))
    problems.errors = list(dict.fromkeys(problems.errors))
    problems.raise_errors("Nothing was changed.")
    return returned, skipped


def _with_timings(events: list[Event], took: float) -> list[Event]:
    """Share a stated time among the new work, in proportion to its prices."""
    total = sum(event.item.seconds for event in events)
    timed = []
    for event in events:
        details = event.item.details | {"seconds": took * event.item.seconds / total if total else None}
        timed.append(replace(event, item=replace(event.item, details=details)))
    return timed


def _disagrees(earlier: Event, returned: Returned, correction: Event) -> bool:
    """Whether another file said something else of the same classes."""
    assert earlier.label and correction.label
    same_classes = correction.label.renamed({name: name for name in earlier.label.covers or ()})
    return earlier.item.details["source"] != returned.entry.source and not same_label(earlier.label, same_classes)


def book(
    campaign: Campaign,
    returned: Iterable[Returned],
    problems: Problems,
    paid: bool,
    took: float = 0,
    force: bool = False,
) -> Receipt:
    """Write the labels into the ledger. The caller holds the transaction."""
    ledger, spellings, receipt = campaign.ledger, campaign.spellings, Receipt()

    @functools.cache
    def classes_of_order(number: int) -> frozenset[str]:
        return frozenset(spellings[name] for name in ledger.order_details(number)["classes"])

    terms = Terms(campaign.costs if paid else None, spellings, frozenset(campaign.classes), classes_of_order, force)
    histories: dict[str, list[Event]] = {}
    accepted: set[str] = set()
    events = []
    # Tags before boxes, as they were bought; and older before newer, so that the newer one stands.
    for one in sorted(
        returned, key=lambda one: (one.label.boxes is not None, one.entry.edited or one.entry.exported or 0)
    ):
        key = one.image.key
        history = histories[key] = histories.get(key) or ledger.history(key)
        verdict, event = reconcile(one, history, terms)
        receipt.verdicts[verdict] += 1
        if verdict in _WORTH_A_WARNING:
            problems.warnings.append(
                f"{one.entry.source}: {one.image.path} keeps its label, since this is {verdict.value}"
            )
        if event:
            rival = next((old for old in reversed(history) if old.label), None)
            if verdict is Verdict.CORRECTED and rival and _disagrees(rival, one, event):
                problems.warnings.append(
                    f"{one.image.path}: {rival.item.details['source']} and {one.entry.source} disagree; "
                    "the second is used"
                )
            accepted.add(key)
            history.append(event)
            events.append(event)
    for event in _with_timings(events, took) if took else events:
        assert event.label
        if event.kind == "delivered":
            ledger.deliver(event.item, event.label)
            receipt.seconds += event.item.seconds
            receipt.unordered += paid and event.item.order is None
        else:
            ledger.correct(event.item.image, event.label, event.item.details)
    for key in sorted(accepted):
        # Tags corrected to "no objects" leave nothing for their upgrade to box.
        last = histories[key][-1]
        if last.label and last.label.complete and (waiting := open_item(histories[key])):
            ledger.cancel(waiting)
    return receipt


def _entries_at(campaign: Campaign, path: Path | None, problems: Problems) -> list[Entry]:
    if path is None:
        ledger = campaign.ledger
        tools = {ledger.order_details(number + 1)["tool"] for number in range(ledger.last_order())}
        saved = read_documents(campaign.folder / "orders", problems)
        return saved + servers.pull(tools, ledger.setting("id"), problems)
    if not path.exists():
        raise InputError(f"{path}: does not exist.")
    entries = None
    if path.is_dir():
        entries = read_documents(path, problems)
    elif path.suffix.lower() in DOCUMENT_SUFFIXES:
        entries = read_document(path, problems)
    if not entries and not problems.errors:
        raise InputError(f"{path}: holds no annotations in CVAT, Label Studio, VOC, COCO or tags CSV format.")
    return entries or []


def _without_unproven_negatives(entries: Iterable[Entry]) -> Iterable[Entry]:
    for entry in entries:
        unproven = entry.label and not entry.label.tags and not entry.proves_absence
        yield replace(entry, label=None) if unproven else entry


def _summary(receipt: Receipt) -> str:
    counts = {verdict.value: count for verdict, count in receipt.verdicts.items()}
    parts: Mapping[str, int] = counts | {
        "skipped or not done": receipt.skipped,
        "of the new not on order": receipt.unordered,
    }
    lines = [f"{count:>7}  {what}" for what, count in parts.items() if count]
    return "\n".join([*lines, f"Charged {terminal.duration(receipt.seconds)}."])


def ingest(folder: str, path: str | None, took: str | None, class_map: Sequence[str], force: bool) -> None:
    problems, seconds = Problems(), parse_seconds(took) if took else 0
    with Campaign.open(folder) as campaign:
        entries = _entries_at(campaign, Path(path).expanduser().absolute() if path else None, problems)
        with campaign.writing():
            matcher = Matcher(campaign, parse_class_map(class_map))
            returned, skipped = match_all(matcher, _without_unproven_negatives(entries), problems)
            # The orders' own folders list every task ever ordered, done elsewhere or not.
            receipt = replace(book(campaign, returned, problems, True, seconds, force), skipped=skipped if path else 0)
        for warning in problems.warnings:
            terminal.warn(warning)
        print(_summary(receipt))
        if still_open := len(campaign.ledger.open_items()):
            print(
                f"{still_open} images are still on order. `baod cancel` gives them up; `baod next --new` orders more."
            )
        if campaign.left_seconds < 0:
            terminal.warn(f"the budget is overrun by {terminal.duration(-campaign.left_seconds)}; the work is kept")


def cancel(folder: str, number: int | None) -> None:
    with Campaign.open(folder) as campaign, campaign.writing():
        if number is not None and not 1 <= number <= campaign.ledger.last_order():
            raise InputError(f"{folder}: has no order {number}. `baod status` lists the open ones.")
        items = [item for item in campaign.ledger.open_items() if number in (None, item.order)]
        for item in items:
            campaign.ledger.cancel(item)
    print(f"Cancelled {len(items)} images, which frees {terminal.duration(sum(item.seconds for item in items))}.")
