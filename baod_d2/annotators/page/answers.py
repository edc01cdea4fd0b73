"""Taking an answer to a leased question, exactly once, at the price of the time that it took."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...budget import ACTION_REGISTRY, Knowledge
from ...budget.knowledge import NOTHING_KNOWN
from ...budget.live_ledger import SKIP, LiveLedger
from ...budget.questions import Answer
from ...campaign.store import Store
from ...formats.records import Image
from .leases import Asked
from .replies import Reply, facts_from

_LEAST_SECONDS, _MINUTE = 0.1, 60.0


@dataclass(frozen=True)
class Receipt:
    question: int
    outcome: str
    charged: float = 0.0
    message: str | None = None


def _bounded(seconds: float, action: str, facts: Knowledge) -> float:
    """A client that mistakes a night for work must not spend the budget, or set the prices."""
    takes_one_key = ACTION_REGISTRY.get(action).of != "image"
    most = _MINUTE if takes_one_key else _MINUTE * (2 + len(facts.boxes) + len(facts.points))
    return round(min(max(seconds, _LEAST_SECONDS), most), 3)


def take_answer(store: Store, ledger: LiveLedger, asked: Asked, annotator: str, reply: Reply, image: Image) -> Receipt:
    """The caller holds a transaction. An `InputError` comes before anything is written."""
    entry, skipped = asked.entry, bool(reply.get("skip"))
    earlier = ledger.replies_to(entry)
    if any((answer.edited or 0) >= reply["made_at"] for answer in earlier):
        return Receipt(asked.number, "repeated")
    facts = NOTHING_KNOWN if skipped else facts_from(store, asked, reply, image)
    action = SKIP if skipped else entry.action
    answer = Answer(entry.image, action, facts, question=asked.number, annotator=annotator, edited=reply["made_at"])
    # A skip was charged for the look alone, so the first real answer is still work.
    if any(one.action != SKIP for one in earlier) or (skipped and earlier):
        # The same answer is kept too, or one that was made between the two could still come and replace it.
        ledger.record(replace(answer, correction=True, replaces=True))
        outcome = "repeated" if earlier[-1].facts == facts else "skipped" if skipped else "corrected"
        return Receipt(asked.number, outcome)
    seconds = _bounded(reply["seconds"], asked.shown.question.action, facts)
    took = None if skipped or asked.is_second_opinion else seconds
    ledger.record(replace(answer, seconds=seconds, took=took, closes=ledger.is_open(asked.number)))
    if not (skipped or asked.is_second_opinion):
        # A late answer may leave a later question about its image nothing to ask.
        ledger.cancel_if_answered(ledger.history(entry.image).waiting())
    return Receipt(asked.number, "skipped" if skipped else "saved", seconds)
