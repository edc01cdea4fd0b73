"""`report.html`: what each round bought, and what it achieved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..budget.ledger import POOL, Ledger
from ..files import write_text
from ..formats.records import Box
from .pictures import Thumbnail, curve, thumbnail
from .results import LEDGER_FILE, read_results
from .templating import render

_PICTURES_IN_A_ROW = 8
_TITLES = {
    "box": "Boxed",
    "upgrade": "Upgraded to boxes",
    "correct": "Suggestions corrected",
    "tag": "Tagged",
    "tag_class": "Tagged for one class",
    "verify": "A box judged",
    "pick": "A box picked",
    "click": "Objects clicked",
}


def order_galleries(ledger: Ledger, number: int) -> dict[str, list[Thumbnail]]:
    """The most valued images of each action in an order, with what came back for them."""
    galleries: dict[str, list[Thumbnail]] = {title: [] for title in _TITLES.values()}
    for question in ledger.order(number):
        row = galleries.setdefault(_TITLES.get(question.action, question.action), [])
        if len(row) < _PICTURES_IN_A_ROW and (known := ledger.known(question.image)):
            boxes = () if question.action == "tag" else known.boxes
            row.append(thumbnail(ledger.image(question.image), boxes, ", ".join(sorted(known.present)) or "no objects"))
    return galleries


def mined_gallery(ledger: Ledger, result: dict[str, Any]) -> dict[str, list[Thumbnail]]:
    mined = {key: [Box(*box) for box in boxes] for key, boxes in result["mined_examples"].items()}
    return {"Mined from tags": [thumbnail(ledger.image(key), boxes, "model-labelled") for key, boxes in mined.items()]}


def write_report(folder: Path) -> None:
    results = read_results(folder)
    with Ledger(folder / LEDGER_FILE) as ledger:
        page = render(
            "simulation.html",
            name=folder.absolute().name,
            config=ledger.setting("config"),
            pool_size=len(ledger.images(POOL)),
            results=results,
            curve=curve({"": [(result["spent_seconds"] / 3600, result["map"]) for result in results]}),
            galleries=[order_galleries(ledger, result["round"]) | mined_gallery(ledger, result) for result in results],
        )
    write_text(folder / "report.html", page)
