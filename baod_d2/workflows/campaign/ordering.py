"""`baod next`: deciding the next order, and reserving its time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from detectron2.config import CfgNode
from torch import nn

from ... import terminal
from ...budget.costs import TOLERANCE_SECONDS
from ...budget.durations import parse_seconds
from ...budget.ledger import Item
from ...budget.order_file import read_order
from ...data.catalog import to_records
from ...engine.allocation_hook import ORDER_FILE
from ...engine.inference import detect_all, mean_features
from ...errors import InputError
from ...selection.candidates import costs_of
from ...selection.orders import first_order
from .handout import hand_out
from .state import Campaign
from .status import write_report
from .training import Moment, at_work, bring_up_to_date

_DEFAULT_PART_OF_BUDGET = 0.2
_MOST_ANNOTATORS = 1000


def _evaluation_items(campaign: Campaign, moment: Moment, seconds: float) -> list[Item]:
    """Twice its share of each order, so that the evaluation set is whole halfway through the budget."""
    costs, labels = costs_of(moment.cfg), moment.evaluation_labels
    present = {image.key for image in moment.evaluation_images}
    wanted = (
        Item(key, "upgrade", costs.upgrade, 0.0) if key in labels else Item(key, "box", costs.box, 0.0)
        for key in campaign.ledger.setting("evaluation_to_box")
        if key in present
    )
    share = min(2 * moment.cfg.BAOD.CAMPAIGN.EVALUATION_SHARE, 0.5)
    pool = moment.pool
    if all(
        image.key in pool.reserved or (image.key in pool.labels and pool.labels[image.key].complete)
        for image in pool.pool
    ):
        share = 1
    return [item for item in wanted if campaign.ledger.can_order(item)][
        : int(share * seconds / costs.box + TOLERANCE_SECONDS)
    ]


def _with_suggestions(cfg: CfgNode, model: nn.Module, moment: Moment, items: Sequence[Item]) -> list[Item]:
    pool, to_box = moment.pool, {item.image for item in items if item.action != "tag"}
    records = to_records((image for image in pool.pool if image.key in to_box), pool.labels, pool.classes)
    suggested = {}
    for record, found in zip(records, detect_all(cfg, model, records, "Suggesting boxes"), strict=True):
        boxes = []
        for *corners, _, category, _ in found[found.scores > cfg.BAOD.CAMPAIGN.SUGGESTION_THRESH].rows.tolist():
            # Whole pixels pass through every format unchanged, which is how an untouched suggestion is recognised.
            x0, y0, x1, y1 = map(round, corners)
            ruled_out = "tags" in record and category not in (*record["tags"], *record.get("unknown_classes", ()))
            if min(x1 - x0, y1 - y0) >= 2 and not ruled_out:
                boxes.append((pool.classes[int(category)], x0, y0, x1, y1))
        suggested[record["image_key"]] = boxes
    return [
        replace(item, details={"suggested": suggested[item.image]}) if suggested.get(item.image) else item
        for item in items
    ]


def _plan(campaign: Campaign, moment: Moment, seconds: float, suggest: bool) -> list[Item]:
    # The evaluation set gets no suggestions: accepted ones would flatter the model that made them.
    evaluation = _evaluation_items(campaign, moment, seconds)
    seconds = max(0.0, seconds - sum(item.seconds for item in evaluation))
    if not moment.can_train:
        pool = moment.pool
        free = to_records((image for image in pool.pool if image.key not in pool.reserved), pool.labels, pool.classes)
        return first_order(moment.cfg, free, seconds, partial(mean_features, moment.cfg)) + evaluation
    cfg, model = bring_up_to_date(campaign, moment, seconds)
    items = read_order(Path(cfg.OUTPUT_DIR, ORDER_FILE))
    return (_with_suggestions(cfg, model, moment, items) if suggest else items) + evaluation


def _reserve(campaign: Campaign, items: Sequence[Item], details: dict[str, object]) -> int:
    with campaign.writing():
        # Work may have come in while the model trained.
        left, affordable = campaign.left_seconds + TOLERANCE_SECONDS, []
        for item in items:
            if item.seconds <= left and campaign.ledger.can_order(item):
                affordable.append(item)
                left -= item.seconds
        if not affordable:
            raise InputError("Nothing can be ordered: every image is done or on order, or the amount buys none.")
        return campaign.ledger.place_order(affordable, campaign.ledger.setting("budget"), details)


def place_order(campaign: Campaign, spend: str | None, tool: str | None, split: int, suggest: bool) -> None:
    ledger = campaign.ledger
    if not 1 <= split <= _MOST_ANNOTATORS:
        raise InputError(f"--split is the number of annotators, from 1 to {_MOST_ANNOTATORS}, not {split}.")
    tool = tool or (ledger.order_details(ledger.last_order())["tool"] if ledger.last_order() else None)
    if tool is None:
        raise InputError("Say which tool the annotators use: --to cvat, --to label-studio or --to voc (LabelImg).")
    budget, last_order = ledger.setting("budget"), ledger.last_order()
    wanted = parse_seconds(spend, ledger.setting("hourly_rate")) if spend else _DEFAULT_PART_OF_BUDGET * budget
    with at_work(campaign) as moment:
        if ledger.last_order() != last_order:
            raise InputError(f"{campaign.folder}: another command has just placed an order. Run `baod next` again.")
        seconds = min(wanted, campaign.left_seconds)
        if campaign.left_seconds < moment.cfg.BAOD.COST.TAG:
            raise InputError("The budget is spent or on order. Run `baod train`, or raise it with `baod set --budget`.")
        if seconds < wanted and spend:
            terminal.warn(f"only {terminal.duration(seconds)} of the budget are left to order")
        details = {"tool": tool, "split": split, "classes": moment.pool.classes}
        number = _reserve(campaign, _plan(campaign, moment, seconds, suggest), details)
        hand_out(campaign, number)
        write_report(campaign)
