"""Each round's result file, and the table of them all."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..files import read_json, require_version, write_json
from ..formats.tables import write_csv

FORMAT_VERSION = 1
LEDGER_FILE, RESULT_FILE = "ledger.sqlite", "result.json"
FINAL_MODEL_FILE = "model_final.pth"
COLUMNS = (
    "round",
    "spent_seconds",
    "spent_percent",
    "boxed_images",
    "tagged_images",
    "map",
    "coco_ap",
    "coco_ap50",
    "coco_ap75",
    "mined_images",
    "mined_boxes",
    "iterations",
    "compute_seconds",
)


def round_folder(folder: Path, number: int) -> Path:
    return folder / "rounds" / f"{number:03d}"


def write_result(folder: Path, result: dict[str, Any]) -> None:
    write_json(folder / RESULT_FILE, {"version": FORMAT_VERSION, **result})


def read_results(folder: Path) -> list[dict[str, Any]]:
    results = []
    for path in sorted(folder.glob(f"rounds/*/{RESULT_FILE}")):
        results.append(read_json(path))
        require_version(path, results[-1]["version"], FORMAT_VERSION)
    return results


def table_row(result: dict[str, Any]) -> dict[str, Any]:
    classes = result["classes"].items()
    by_class = {f"{metric}/{name}": scores[metric] for metric in ("map", "coco_ap") for name, scores in classes}
    bought = {f"seconds/{action}": seconds for action, seconds in result.get("bought", {}).items()}
    # A campaign's round may have no scores, and is not timed.
    return {column: result.get(column) for column in COLUMNS} | by_class | bought


def write_rounds_csv(folder: Path) -> None:
    rows = list(map(table_row, read_results(folder)))
    write_csv(folder / "rounds.csv", list(dict.fromkeys(column for row in rows for column in row)), rows)
