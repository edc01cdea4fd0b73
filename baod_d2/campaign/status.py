"""A campaign's status and its report: where the time went, how good the model is, and what more would bring."""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from filelock import FileLock

from ..budget import Knowledge
from ..budget.prices import Prices
from ..budget.work import purchases, work_in
from ..budget.worth import seconds_worth
from ..files import write_text
from ..formats.records import Box
from ..report.estimates import curve_points, model_figures, target_figures
from ..report.pictures import campaign_curve, thumbnail
from ..report.results import read_results
from ..report.run_report import mined_gallery, order_galleries
from ..report.templating import render
from ..terminal import duration
from .answering import Decision, Outcome
from .quality import Answers, quality_of
from .schedule import TrainedState
from .store import Store
from .values import Receipt, Status

REPORT_FILE = "report.html"
ALREADY_KNOWN = "already known"
IN_CONFLICT = "kept aside, since someone else has changed the label"


def _price_fields(prices: Prices) -> dict[str, dict[str, Any]]:
    fields = asdict(prices)
    fields["measured"]["boxed_image"] = fields["measured"].pop("box")
    fields["measured"] |= {"tag_timings": prices.timings["tag"], "box_timings": prices.timings["box"]}
    return fields


def _target_fields(store: Store, results: list[dict[str, Any]], pool: list[Knowledge], images: int) -> Any:
    if not (target := store.ledger.setting("target")):
        return None
    costs, class_count = store.costs, len(store.classes)
    # Images may be more crowded than the prices assume.
    worth = [seconds_worth(known, class_count, costs) for known in pool if known.boxed]
    return target_figures(results, target, images * max(costs.box, statistics.fmean(worth or [0])))


def standing_doubts(store: Store, result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a round's doubts about labels, but for those that someone has answered or confirmed since."""
    state = store.state
    trained_at = TrainedState.read(store.folder).last_answer or math.inf
    # Results of release 0.1 also doubt evaluation labels.
    settled = store.confirmed() | state.evaluation if result.get("doubts") else frozenset()
    return [
        doubt
        for doubt in result.get("doubts", ())
        if doubt["key"] not in settled and state.labels.versions.get(doubt["key"], 0) <= trained_at
    ]


def _open_orders(store: Store) -> dict[str, int]:
    return {str(number): count for number, (count, _) in store.ledger.open_orders().items() if number > 0}


def status_of(store: Store) -> Status:
    """Return what `baod status` shows."""
    results = read_results(store.folder)
    # Looking for the files takes long, and must hold up no writer.
    located = store.state.images.located
    paths = located.paths
    quality = quality_of(Answers.of(store), results[-1]["round"] if results else 0)
    with store.ledger.snapshot():
        state = store.state
        budget, labels = state.budget, state.labels
        if model := model_figures(results):
            model["doubts"] = [one | {"image": paths[one["key"]]} for one in standing_doubts(store, results[-1])]
        pool = [known for key, known in labels.known.items() if key not in state.evaluation]
        figures: dict[str, Any] = {**quality, **labels.work_done()}
        return Status(
            budget_seconds=budget.total,
            spent_seconds=budget.spent,
            ordered_seconds=round(budget.ordered + budget.leased, 6),
            left_seconds=max(budget.unreserved, 0),
            overrun_seconds=max(-budget.unreserved, 0),
            hourly_rate=state.hourly_rate,
            images=state.own_images,
            evaluation_images=sum(labels.of(key).has_boxes for key in state.evaluation),
            missing_images=[image.path for image in located.lost],
            classes=state.classes,
            open_orders=_open_orders(store),
            prices=_price_fields(store.prices),
            bought=purchases(work_in(store.ledger)),
            model=model,
            target=_target_fields(store, results, pool, len(located.pool)),
            warnings=located.warnings,
            **figures,
        )


def receipt_for(
    store: Store, decisions: Sequence[Decision], warnings: Sequence[str] = (), not_taken: Mapping[str, int] = {}
) -> Receipt:
    """Sum up what became of some answers. `not_taken` counts, by the reason, those that never got so far."""
    outcomes = collections.Counter(decision.outcome for decision in decisions)
    reasons = collections.Counter(not_taken)
    reasons.update({ALREADY_KNOWN: outcomes[Outcome.REPEATED], IN_CONFLICT: outcomes[Outcome.CONFLICT]})
    if (left := store.state.budget.unreserved) < 0:
        warnings = [*warnings, f"the budget is overrun by {duration(-left)}; the work is kept"]
    saved = [one.answer for one in decisions if one.answer and one.outcome is Outcome.SAVED]
    return Receipt(
        seconds=round(sum(decision.charged for decision in decisions), 6),
        delivered=len(saved),
        corrected=outcomes[Outcome.CORRECTED],
        unordered=sum(not answer.closes for answer in saved),
        not_taken=dict(+reasons),
        still_open=sum(_open_orders(store).values()),
        warnings=list(warnings),
    )


def write_report(store: Store) -> None:
    """Write the campaign's `report.html`."""
    # One at a time, or an older state could be written last.
    with FileLock(store.folder / ".reporting.lock"):
        ledger, status, results = store.ledger, status_of(store), read_results(store.folder)
        doubted = [
            thumbnail(ledger.image(doubt["key"]), [Box(*doubt["box"])], doubt["reason"])
            for doubt in (status.model["doubts"] if status.model else ())
        ]
        mined = mined_gallery(ledger, results[-1]) if results else {}
        page = render(
            "campaign.html",
            name=store.folder.name,
            status=status,
            curve=campaign_curve(curve_points(results)),
            doubted={"Labels that the model doubts most": doubted} | mined,
            orders={number: order_galleries(ledger, number) for number in range(ledger.last_order(), 0, -1)},
        )
        write_text(store.folder / REPORT_FILE, page)
