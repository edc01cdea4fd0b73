"""Finished work that comes in from files and servers."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...budget.ledger import EVALUATION
from ...budget.questions import Answer, History
from ...campaign.answering import Outcome, cancel_settled, decide
from ...campaign.classes import with_remembered_map
from ...campaign.status import receipt_for
from ...campaign.store import ORDERS, Store
from ...campaign.values import Receipt
from ...errors import InputError
from ...formats.annotations.class_files import join_class_files
from ...formats.annotations.exports import DOCUMENT_SUFFIXES, read_document, read_documents
from ...formats.annotations.geometry import NoUsableBoxError
from ...formats.records import NO_OBJECTS, Entry, Problems, mark_of
from .. import files as servers
from .matching import Matcher, Returned
from .model_output import ModelOutput, beside_peoples_work
from .reconcile import Objection, Terms, reconcile, same_facts

_WORTH_A_WARNING = (Objection.OUTDATED, Objection.CONTRADICTED, Objection.UNPROVEN)


def match_all(matcher: Matcher, entries: Iterable[Entry], problems: Problems) -> tuple[list[Returned], int]:
    """Return the entries that hold a label, and the number that do not. Raises for an unknown image or class."""
    returned, skipped = [], 0
    for entry in join_class_files(entries, lambda entry: matcher.image(entry).key, problems):
        tags = entry.label.tags if entry.label else frozenset()
        if NO_OBJECTS in map(mark_of, tags) and not all(map(mark_of, tags)):
            entry.withheld = f"it is marked {NO_OBJECTS}, yet has objects"
        if entry.withheld:
            problems.warnings.append(f"{entry.source}: {entry.name} is not taken in: {entry.withheld}")
        if entry.label is None or entry.withheld:
            skipped += 1
            continue
        with problems.collecting():
            try:
                returned.append(matcher.returned(entry, problems))
            except NoUsableBoxError as error:
                problems.warnings.append(str(error))
                skipped += 1
    problems.errors = list(dict.fromkeys(problems.errors))
    problems.raise_errors("Nothing was changed.")
    return returned, skipped


def _disagreement(history: History, correction: Answer) -> str | None:
    """Return a warning if another file said something else of the same classes."""
    current, rival = history.states()[-1], history.answers[-1].source
    if rival == correction.source or same_facts(current, current.plus(correction.facts).about(current.searched)):
        return None
    return f"{rival or 'an earlier answer'} and {correction.source} disagree; the second is used"


def without_evaluation(store: Store, returned: list[Returned], problems: Problems) -> list[Returned]:
    """Return the labels but a model's for evaluation images, against which scores would mean nothing."""
    if not any(one.entry.model_labelled for one in returned):
        return returned
    held_out = {image.key for image in store.ledger.images(EVALUATION)}
    kept = [one for one in returned if not (one.entry.model_labelled and one.image.key in held_out)]
    if left_out := len(returned) - len(kept):
        problems.warnings.append(
            f"a model's labels of {left_out:,} evaluation images are left out: those need a person"
        )
    return kept


def book(
    store: Store, returned: Iterable[Returned], problems: Problems, paid: bool, took: float = 0, force: bool = False
) -> Receipt:
    """Write the labels into the ledger. `took` is shared by their prices. The caller holds the transaction."""
    ledger = store.ledger
    not_taken = collections.Counter[str]()
    orders = range(1, ledger.last_order() + 1)
    unnamed_orders = frozenset(number for number in orders if not ledger.order_details(number).get("order_in_names"))
    terms = Terms(store.costs if paid else None, ledger.classes(), unnamed_orders, force)
    histories: dict[str, History] = {}
    decisions = []
    # Tags before boxes, as they were bought; and older before newer, so that the newer one stands.
    for one in sorted(
        returned, key=lambda one: (one.label.boxes is not None, one.entry.edited or one.entry.exported or 0)
    ):
        history = histories[one.image.key] = histories.get(one.image.key) or ledger.history(one.image.key)
        news = beside_peoples_work(one, history, terms.classes) if one.entry.model_labelled and not force else one
        found = reconcile(news, history, terms) if news else Objection.PEOPLES_WORK
        if isinstance(found, Objection):
            not_taken[found.value] += 1
            if found in _WORTH_A_WARNING:
                problems.warnings.append(
                    f"{one.entry.source}: {one.image.path} keeps its label, since this is {found.value}"
                )
            continue
        decisions.append(decision := decide(ledger, history, found))
        if decision.outcome is Outcome.CONFLICT:
            problems.warnings.append(
                f"{one.entry.source}: {one.image.path} keeps its label, which someone has changed since it was "
                "ordered. This answer is kept aside, and --force makes it the label"
            )
        elif decision.outcome is Outcome.CORRECTED and (disagreement := _disagreement(history, found)):
            problems.warnings.append(f"{one.image.path}: {disagreement}")
        if decision.answer:
            history.add(decision.answer)
    total = sum(decision.charged for decision in decisions)
    for answer in filter(None, (decision.answer for decision in decisions)):
        ledger.record(replace(answer, took=took * answer.seconds / total) if took and answer.seconds else answer)
    for key in sorted({decision.answer.image for decision in decisions if decision.answer}):
        cancel_settled(ledger, key)
    return receipt_for(store, decisions, problems.warnings, not_taken)


def _entries_of_orders(store: Store, problems: Problems) -> list[Entry]:
    ledger = store.ledger
    orders = [ledger.order_details(number + 1) for number in range(ledger.last_order())]
    tools = {tool for details in orders for tool in (details["tool"], *details.get("earlier_tools", ())) if tool}
    saved = read_documents(store.folder / ORDERS, problems) if (store.folder / ORDERS).exists() else []
    return saved + servers.pull(tools, ledger.setting("id"), problems)


def _entries_at(path: Path, problems: Problems) -> list[Entry]:
    if not path.exists():
        raise InputError(f"{path}: does not exist.")
    entries = None
    if path.is_dir():
        entries = read_documents(path, problems)
    elif path.suffix.lower() in DOCUMENT_SUFFIXES:
        entries = read_document(path, problems)
    if not entries and not problems.errors:
        cause = f" ({'; '.join(problems.warnings[-3:])})" if problems.warnings else ""
        raise InputError(f"{path}: holds no annotations that BAOD reads{cause}. `baod check` shows what a path holds.")
    return entries or []


def ingest(
    store: Store,
    paths: Sequence[str],
    class_map: Mapping[str, str],
    took: float,
    by: str | None,
    force: bool,
    model_output: ModelOutput,
) -> Receipt:
    """Take in the labels at these paths or, with none, in the orders' folders and on the servers."""
    problems = Problems()
    places = (Path(os.path.abspath(os.path.expanduser(path))) for path in paths)
    sources = [_entries_at(place, problems) for place in places] if paths else [_entries_of_orders(store, problems)]
    entries = [entry for source in sources for entry in model_output.admitted(source, problems)]
    for entry in entries:
        entry.annotator = by or entry.annotator
        if entry.label and not entry.label.tags and not entry.proves_absence:
            entry.label = None
    with store.writing():
        returned, skipped = match_all(Matcher(store, with_remembered_map(store, class_map)), entries, problems)
        returned = returned if force else without_evaluation(store, returned, problems)
        receipt = book(store, returned, problems, True, took, force)
    # The orders' own folders list every task ever ordered, done elsewhere or not.
    return (
        replace(receipt, not_taken=receipt.not_taken | {"skipped or not done": skipped})
        if paths and skipped
        else receipt
    )
