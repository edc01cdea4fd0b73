"""Writing a reserved order out for its annotators. It can be repeated, and never touches files that are there."""

from __future__ import annotations

import collections
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ... import terminal
from ...budget.ledger import EVALUATION, POOL, Item
from ...budget.order_file import write_order
from ...formats.images import copy_upright
from ...formats.records import Box, Task
from ...formats.task_lists import IMAGES, WRITERS, unique_stem
from .. import servers
from ..guards import sole_writer
from .state import Campaign


def _dealt(items: Iterable[Item], annotators: int) -> dict[str, list[Item]]:
    """The task lists: `box` and `tag`, or `box-1`, `box-2` and so on."""
    lists: dict[str, list[Item]] = {}
    dealt: collections.Counter[str] = collections.Counter()
    for item in items:
        kind = "tag" if item.action == "tag" else "box"
        lists.setdefault(f"{kind}-{dealt[kind] % annotators + 1}" if annotators > 1 else kind, []).append(item)
        dealt[kind] += 1
    return lists


def _write_folder(campaign: Campaign, number: int, folder: Path) -> None:
    ledger, details = campaign.ledger, campaign.ledger.order_details(number)
    present, lost = campaign.survey(POOL, EVALUATION)
    images = {image.key: image for role in present for image in role}
    items, copies, labels = ledger.order(number), {}, campaign.labels(POOL) | campaign.labels(EVALUATION)
    with terminal.progress("Copying images", len(items)) as advance:
        for name, listed in _dealt((item for item in items if item.image in images), details["split"]).items():
            (folder / name / IMAGES).mkdir(parents=True)
            tasks = []
            for item in listed:
                image = images[item.image]
                # Copies, not links: a tool may write to the files that it is given.
                copy = copy_upright(image.path, str(folder / name / IMAGES / unique_stem(image)))
                copies[image.key] = os.path.relpath(copy, folder)
                suggested = tuple(Box(*box) for box in (item.details or {}).get("suggested", ()))
                known = tuple(sorted(labels[image.key].tags)) if item.action == "upgrade" else ()
                tasks.append(Task(image, os.path.basename(copy), item.action, suggested, known))
                advance(1)
            place = f"{campaign.order_folder(number).name}/{name}"
            steps = WRITERS[details["tool"]](folder / name, place, tasks, details["classes"])
            (folder / name / "README.txt").write_text(steps, encoding="utf-8")
    write_order(folder / "order.csv", items, {image.key: image.path for image in (*images.values(), *lost)}, copies)


def hand_out(campaign: Campaign, number: int) -> None:
    folder, tool = campaign.order_folder(number), campaign.ledger.order_details(number)["tool"]
    with sole_writer(campaign.folder, "writing an order"):
        if not folder.exists():
            partial = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            _write_folder(campaign, number, partial)
            partial.rename(folder)
        addresses = servers.push(tool, campaign.ledger.setting("id"), campaign.folder.name, number, folder)
    waiting = [item for item in campaign.ledger.open_items() if item.order == number]
    tags = sum(item.action == "tag" for item in waiting)
    print(
        f"Order {number}, for {tool}: {len(waiting) - tags} images to box and {tags} to tag, about "
        f"{terminal.duration(sum(item.seconds for item in waiting))}.\n{folder}"
    )
    print("\n".join(addresses) or "Each task list there has its steps in README.txt.")


def next_order(folder: str, spend: str | None, tool: str | None, split: int, new: bool, suggest: bool) -> None:
    with Campaign.open(folder) as campaign:
        open_orders = sorted({item.order or 0 for item in campaign.ledger.open_items()})
        if new or not open_orders:
            # Only a new order needs torch.
            from .ordering import place_order

            place_order(campaign, spend, tool, split, suggest)
            return
        for number in open_orders:
            hand_out(campaign, number)
        print("That is still open, so nothing more was ordered. --new orders more; `baod cancel` gives it up.")
