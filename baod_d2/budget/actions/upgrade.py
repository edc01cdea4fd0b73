"""`upgrade`: box an image of which something is known, which saves the first look. The reply is that of `box`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..knowledge import Classes, Knowledge
from .action import Action, is_incomplete
from .box import BOX

if TYPE_CHECKING:
    from ..costs import Costs


def _on_sale(known: Knowledge, classes: Classes) -> bool:
    return bool(known.searched) and is_incomplete(known, classes)


def _price(costs: Costs, objects: float | None) -> float:
    if costs.each_box and objects is not None:
        return max(costs.base - costs.tag, 0.0) + costs.each_box * objects
    return costs.upgrade


UPGRADE = Action("upgrade", "Box what is not boxed yet.", _on_sale, _price, BOX.adds, BOX.simulate, task="box")
