"""What a user does with the fixtures, and what comes of it as plain data. The release and today's code both run this.

Each scenario gets an empty folder, and uses only the command line and the files that it writes.
"""

import json
from pathlib import Path

import yaml

from annotators import cvat, true_boxes, truth_for
from helpers import read_csv
from released.workspace import RUNS, baod, simulate_command, study_command, unpack

OPEN_ORDER = "campaign/orders/003"
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def observe(name, root):
    """The scenario's outcome as it would come back from a JSON file, with its paths relative to `root`."""
    return json.loads(json.dumps(SCENARIOS[name](root)).replace(f"{root}/", ""))


def flattened(tree, prefix=""):
    flat = {}
    for key, value in tree.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def saved_config(folder):
    return flattened(yaml.safe_load((folder / "config.yaml").read_text()))


def status_of(root):
    return json.loads(baod("status", root / "campaign", "--json"))


def _cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def table(path):
    """A CSV's rows, with numbers as numbers and without the time that computing took."""
    return [{name: _cell(text) for name, text in row.items() if name != "compute_seconds"} for row in read_csv(path)]


def order_in(folder):
    return [row | {"image": Path(row["image"]).name} for row in table(folder / "order.csv")]


def run_in(folder):
    """The orders from the second on, which each round leaves for the next; and the scores."""
    rounds = table(folder / "rounds.csv")
    orders = [order_in(folder / f"rounds/{number:03d}") for number in range(1, len(rounds))]
    return {"orders": orders, "rounds": rounds}


def finish_open_order(root):
    truth = truth_for(root / OPEN_ORDER).items()
    answers = {image: [(name.replace("triangle", "wedge"), *rest) for name, *rest in boxes] for image, boxes in truth}
    for task_list in filter(Path.is_dir, sorted((root / OPEN_ORDER).iterdir())):
        baod("ingest", root / "campaign", cvat(task_list, answers, root / task_list.name))


def exported_labels(root):
    for kind in ("coco", "voc", "yolo"):
        baod("export", root / "campaign", "--to", kind, "--out", root / kind)
    return {
        "coco": {path.name: json.loads(path.read_text()) for path in sorted((root / "coco").rglob("*.json"))},
        "voc": {path.name: true_boxes(path) for path in sorted((root / "voc").rglob("*.xml"))},
        "yolo": {
            str(path.relative_to(root)): list(map(float, path.read_text().split()))
            for path in sorted((root / "yolo/labels").rglob("*.txt"))
        },
        "tags": read_csv(root / "coco/tags.csv"),
        "coverage": read_csv(root / "coco/coverage.csv"),
    }


@scenario
def status(root):
    unpack(root, "campaign")
    return status_of(root)


@scenario
def predictions(root):
    unpack(root, "campaign")
    (root / "photos").mkdir()
    for path in sorted((root / "shapes/JPEGImages").glob("test_*"))[:4]:
        path.rename(root / "photos" / path.name)
    baod("predict", root / "campaign", root / "photos", "--out", root / "found", "--no-images")
    return json.loads((root / "found/predictions.json").read_text())


@scenario
def labels(root):
    unpack(root, "campaign")
    return exported_labels(root)


@scenario
def finished_order(root):
    unpack(root, "campaign")
    finish_open_order(root)
    return {"status": status_of(root), "labels": exported_labels(root)}


@scenario
def training_on_new_labels(root):
    """How it trained, and on what. What it learned is left out, since training may improve."""
    unpack(root, "campaign")
    finish_open_order(root)
    baod("train", root / "campaign")
    rounds = table(root / "campaign/rounds.csv")
    logged = (root / f"campaign/rounds/{len(rounds):03d}/metrics.json").read_text().splitlines()
    columns = ("round", "spent_seconds", "spent_percent", "boxed_images", "tagged_images", "iterations")
    return {
        "config": saved_config(root / "campaign"),
        "rounds": [{column: row[column] for column in columns} for row in rounds],
        "schedule": [
            {"iteration": line["iteration"], "lr": line["lr"], "learns_from_tags": line["loss_weak"] > 0}
            for line in map(json.loads, logged)
        ],
    }


def _unbroken(root, name):
    unpack(root)
    baod(*simulate_command(root, name, *RUNS[name]))
    return run_in(root / name)


def _resumed(root, name):
    unpack(root, name)
    baod(*simulate_command(root, name, *RUNS[name], "--resume"))
    return run_in(root / name) | {"config": saved_config(root / name)}


@scenario
def unbroken_opt_us(root):
    return _unbroken(root, "opt_us")


@scenario
def unbroken_baod(root):
    return _unbroken(root, "baod")


@scenario
def resumed_opt_us(root):
    return _resumed(root, "opt_us")


@scenario
def resumed_baod(root):
    return _resumed(root, "baod")


@scenario
def first_order_of_opt_us(root):
    """Only the ledger lists a run's first order. It is what a second order for all that is left does not hold."""
    unpack(root)
    config, settings = RUNS["opt_us"]
    rest = {"BAOD.BUDGETS": (settings["BAOD.BUDGETS"][0], 100), "SOLVER.MAX_ITER": 3, "BAOD.STRATEGY.TAG_SHARE": 0}
    baod(*simulate_command(root, "run", config, settings | rest))
    pool = {path.name for path in (root / "shapes/JPEGImages").glob("train_*")}
    return sorted(pool - {row["image"] for row in order_in(root / "run/rounds/001")})


@scenario
def continued_study(root):
    unpack(root, "study")
    baod(*study_command(root, "study"))
    cells = sorted((root / "study/cells/baod/high").iterdir())
    return {
        "table": table(root / "study/study.csv"),
        "cells": {cell.name: run_in(cell) | {"config": saved_config(cell)} for cell in cells},
    }


@scenario
def orders_from_lessons(root):
    unpack(root, "lessons")
    orders = {}
    for method in ("opt_lal", "rl"):
        lessons = {"BAOD.LEARN.FROM": root / f"lessons/{method}.json", "BAOD.LEARN.TRIALS": 0}
        settings = lessons | {"BAOD.BUDGETS": (15, 25), "SOLVER.MAX_ITER": 4}
        baod(*simulate_command(root, method, f"paper/{method}.yaml", settings))
        orders[method] = order_in(root / method / "rounds/001")
    return orders


@scenario
def evaluation_only(root):
    unpack(root, "study")
    return json.loads(baod("simulate", "--config-file", root / "study/cells/rs/high/seed_0/config.yaml", "--eval-only"))


@scenario
def check(root):
    unpack(root)
    return json.loads(baod("check", root / "shapes/ImageSets/Main/train.txt", "--json"))


def columns_in(study):
    cell = study / "cells/baod/high/seed_1"
    paths = [study / "study.csv", *study.glob("tables/*.csv"), cell / "rounds.csv", cell / "rounds/001/order.csv"]
    return {path.name: path.read_text(encoding="utf-8").splitlines()[0].split(",") for path in sorted(paths)}


@scenario
def csv_columns(root):
    """Those of the tables that a run and a study write; `labels` has the exports'."""
    continued_study(root)
    return columns_in(root / "study")
