"""A campaign's status and its report: where the time went, how good the model is, and what more would bring."""

from __future__ import annotations

import collections
import statistics
from dataclasses import asdict
from typing import Any

from filelock import FileLock

from ..budget import Knowledge
from ..budget.ledger import EVALUATION, POOL
from ..budget.prices import Prices
from ..budget.work import purchases, work_in
from ..budget.worth import image_counts, seconds_worth
from ..files import write_text
from ..formats.records import Box
from ..report.estimates import curve_points, model_figures, target_figures
from ..report.pictures import campaign_curve, thumbnail
from ..report.results import read_results
from ..report.run_report import mined_gallery, order_galleries
from ..report.templating import render
from .image_files import locate_images
from .store import Store
from .values import Status

REPORT_FILE = "report.html"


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


def status_of(store: Store) -> Status:
    ledger, results, located = store.ledger, read_results(store.folder), locate_images(store)
    paths = located.paths
    with ledger.snapshot():
        # An evaluation set that came with --val is no part of the campaign's work.
        given, evaluation = set(ledger.setting("given_evaluation")), ledger.knowledge(EVALUATION)
        pool = ledger.knowledge(POOL)
        answered = [known for key, known in (pool | evaluation).items() if key not in given]
        left = store.left_seconds
        if model := model_figures(results):
            # Results of release 0.1 also doubt evaluation labels.
            doubts = (doubt for doubt in results[-1]["doubts"] if doubt["key"] not in evaluation)
            model["doubts"] = [doubt | {"image": paths[doubt["key"]]} for doubt in doubts]
        return Status(
            budget_seconds=ledger.setting("budget"),
            spent_seconds=ledger.spent_seconds(),
            ordered_seconds=ledger.ordered_seconds(),
            left_seconds=max(left, 0),
            overrun_seconds=max(-left, 0),
            hourly_rate=ledger.setting("hourly_rate"),
            images=len(paths) - len(given),
            **image_counts(answered, store.classes),
            evaluation_images=sum(known.has_boxes for known in evaluation.values()),
            missing_images=[image.path for image in located.lost],
            classes=store.classes,
            open_orders=dict(
                collections.Counter(str(one.order) for one in ledger.open_questions() if (one.order or 0) > 0)
            ),
            prices=_price_fields(store.prices),
            bought=purchases(work_in(ledger)),
            model=model,
            target=_target_fields(store, results, list(pool.values()), len(located.pool)),
            warnings=located.warnings,
        )


def write_report(store: Store) -> None:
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
