"""`baod status` and the campaign's report: where the time went, how good the model is, and what more would bring."""

from __future__ import annotations

import collections
import json
from dataclasses import asdict
from typing import Any

from ...budget.ledger import EVALUATION, POOL
from ...files import write_text
from ...formats.records import Box
from ...report.estimates import curve_points, model_figures
from ...report.results import read_results
from ...report.templating import render
from .state import Campaign, describe_lost


def summarise(campaign: Campaign) -> dict[str, Any]:
    ledger, results = campaign.ledger, read_results(campaign.folder)
    (pool, evaluation), lost = campaign.survey(POOL, EVALUATION)
    paths = {image.key: image.path for image in (*pool, *evaluation, *lost)}
    with ledger.snapshot():
        # An evaluation set that came with --val is no part of the campaign's work.
        given, evaluation_labels = set(ledger.setting("given_evaluation")), campaign.labels(EVALUATION)
        labels = [label for key, label in (campaign.labels(POOL) | evaluation_labels).items() if key not in given]
        boxed, left = sum(label.boxes is not None for label in labels), campaign.left_seconds
        summary = {
            "budget_seconds": ledger.setting("budget"),
            "spent_seconds": ledger.spent_seconds(),
            "ordered_seconds": ledger.ordered_seconds(),
            "left_seconds": max(left, 0),
            "overrun_seconds": max(-left, 0),
            "hourly_rate": ledger.setting("hourly_rate"),
            "images": len(paths) - len(given),
            "boxed_images": boxed,
            "tagged_images": len(labels) - boxed,
            "evaluation_images": sum(label.boxes is not None for label in evaluation_labels.values()),
            "missing_images": [image.path for image in lost],
            "classes": campaign.classes,
            "open_orders": dict(collections.Counter(str(item.order) for item in ledger.open_items())),
            "prices": {
                "assumed": asdict(campaign.assumed_costs),
                "measured": asdict(campaign.measured_prices()),
                "planned": asdict(campaign.costs),
            },
        }
    if model := model_figures(results):
        model["doubts"] = [doubt | {"image": paths[doubt["key"]]} for doubt in results[-1]["doubts"]]
    return summary | {"model": model, "warnings": [describe_lost(lost)] if lost else []}


def write_report(campaign: Campaign) -> None:
    # matplotlib takes longer to import than `status` takes to run.
    from ...report.pictures import campaign_curve, thumbnail
    from ...report.run_report import mined_gallery, order_galleries

    ledger, summary, results = campaign.ledger, summarise(campaign), read_results(campaign.folder)
    doubted = [
        thumbnail(ledger.image(doubt["key"]), [Box(*doubt["box"])], doubt["reason"])
        for doubt in (results[-1]["doubts"] if results else ())
    ]
    page = render(
        "campaign.html",
        name=campaign.folder.name,
        summary=render("status.txt", **summary),
        curve=campaign_curve(curve_points(results)),
        doubted={"Labels that the model doubts most": doubted}
        | (mined_gallery(ledger, results[-1]) if results else {}),
        orders={number: order_galleries(ledger, number) for number in range(ledger.last_order(), 0, -1)},
    )
    write_text(campaign.folder / "report.html", page)


def status(folder: str, as_json: bool) -> None:
    with Campaign.open(folder) as campaign:
        summary = summarise(campaign)
    print(json.dumps(summary) if as_json else render("status.txt", **summary))
