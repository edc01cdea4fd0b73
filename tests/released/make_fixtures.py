"""Make `fixtures.tar.xz` with the released code. README.md has the command."""

import itertools
import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import torch
import transformers

from annotators import TOOLS, true_boxes, truth_for
from baod_d2.cli import main
from baod_d2.engine.trainer import HybridTrainer
from helpers import read_csv, words
from make_shapes import make_shapes
from released.release import FIRST, require_released_code
from released.workspace import (
    ENCODER,
    FIXTURES,
    NEUTRAL_ROOT,
    RUNS,
    SETTINGS,
    STUDY,
    baod,
    machine,
    relocate,
    simulate_command,
    study_command,
    write_archive,
)

SIZE = (112, 84)
# No command reads these back.
LEFT_OUT = shutil.ignore_patterns("*.html", "log.txt", "*.lock")


def make_encoder(hub):
    model, revision = hub / f"models--{ENCODER.replace('/', '--')}", "0" * 40
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=112)
    transformers.Dinov2Model(config).save_pretrained(model / "snapshots" / revision)
    (model / "refs").mkdir()
    (model / "refs/main").write_text(revision)


def write_partial_labels(root):
    """COCO boxes of five images, from someone who did not look for triangles."""
    names, images = ["circle", "square"], sorted((root / "shapes/JPEGImages").glob("train_*"))[:5]
    boxes = [(number, box) for number, image in enumerate(images) for box in true_boxes(image) if box[0] in names]
    document = {
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "images": [
            {"id": number, "file_name": image.name, "width": SIZE[0], "height": SIZE[1]}
            for number, image in enumerate(images)
        ],
        "annotations": [
            {"id": number, "image_id": image, "category_id": names.index(name), "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for number, (image, (name, x0, y0, x1, y1)) in enumerate(boxes)
        ],
    }
    (root / "returned/earlier.json").write_text(json.dumps(document))
    return root / "returned/earlier.json"


def make_campaign(root):
    campaign, splits, exports = root / "campaign", root / "shapes/ImageSets/Main", itertools.count(1)
    (root / "returned").mkdir()

    def order(number, tool, spend, *flags):
        baod("next", campaign, "--to", tool, "--spend", spend, *flags)
        return campaign / f"orders/{number:03d}"

    def deliver(tool, task_list, answers, *flags):
        baod("ingest", campaign, TOOLS[tool](task_list, answers, root / f"returned/export{next(exports)}"), *flags)

    settings = SETTINGS | {
        "BAOD.TRAIN.ITERATIONS": 200,
        "BAOD.TRAIN.MIN_ITERATIONS": 40,
        "BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.2,
    }
    baod(
        *("init", campaign, "--images", splits / "train.txt", "--classes", "circle,square,triangle"),
        *("--budget", "40m", "--rate", "30", "--labels", write_partial_labels(root), "--covers", "circle,square"),
        *words(settings),
    )

    # Two images are given up, one of which comes late. Another is corrected.
    first = order(1, "cvat", "5m")
    answers = truth_for(first)
    corrected, late, cancelled, *_ = answers
    on_time = {name: boxes for name, boxes in answers.items() if name not in (late, cancelled)}
    deliver("cvat", first / "box", on_time | {corrected: [("square", 5, 6, 40, 50)]}, "--took", "4m")
    deliver("cvat", first / "tag", answers, "--took", "30s")
    baod("cancel", campaign)
    deliver("cvat", first / "box", {late: answers[late]})
    deliver("cvat", first / "box", {corrected: answers[corrected]})

    # With these, enough tags are timed for their measured price to be used. One says that the image is empty.
    second = order(2, "label-studio", "4m")
    assert "upgrade" in {row["action"] for row in read_csv(second / "order.csv")}
    answers = truth_for(second)
    empty = next(Path(row["file"]).name for row in read_csv(second / "order.csv") if row["action"] == "tag")
    deliver("label-studio", second / "tag", answers | {empty: []}, "--took", "25s")
    deliver("label-studio", second / "box", answers)

    baod("add", campaign, "--val", splits / "test.txt")
    baod("set", campaign, "--rename", "triangle=wedge")
    third = order(3, "cvat", "5m", "--split", "2")
    assert {row["action"] for row in read_csv(third / "order.csv")} >= {"tag", "upgrade"}
    assert "<box " in (third / "box-1/annotations.xml").read_text()


def cut_off(command, round_folder, iteration):
    """Press Ctrl-C during that iteration of that round."""
    step = HybridTrainer.run_step

    def interrupted(trainer):
        if (trainer.folder, trainer.iter) == (round_folder, iteration):
            raise KeyboardInterrupt
        step(trainer)

    with mock.patch.object(HybridTrainer, "run_step", interrupted):
        assert main(command) == 130
    assert (round_folder / "checkpoint.pth").exists()


def make_lessons(root):
    (root / "lessons").mkdir()
    settings = {"BAOD.BUDGETS": (30, 40), "SOLVER.MAX_ITER": 20, "BAOD.LEARN.TRIALS": 6, "BAOD.LEARN.ITERATIONS": 30}
    for method in ("opt_lal", "rl"):
        baod(*simulate_command(root, method, f"paper/{method}.yaml", settings))
        shutil.copy(root / method / "rounds/001/lessons.json", root / f"lessons/{method}.json")


def make_fixtures(root):
    make_shapes(root / "shapes", train=84, test=8, size=SIZE)
    make_encoder(root / "hub")
    with machine(root):
        make_campaign(root)
        for name, (config, settings) in RUNS.items():
            cut_off(simulate_command(root, name, config, settings), root / name / "rounds/002", 14)
        last_round = root / f"study/cells/baod/high/seed_0/rounds/{len(STUDY['BAOD.BUDGETS']):03d}"
        cut_off(study_command(root, "study"), last_round, 6)
        make_lessons(root)


def pack(root):
    stored = root / "stored"
    for name in ("shapes", "hub", "campaign", *RUNS, "study", "lessons"):
        shutil.copytree(root / name, stored / name, ignore=LEFT_OUT)
    relocate(stored, root, NEUTRAL_ROOT)
    assert not any(bytes(root) in path.read_bytes() for path in stored.rglob("*") if path.is_file())
    write_archive(stored, FIXTURES)


if __name__ == "__main__":
    require_released_code(FIRST)
    with tempfile.TemporaryDirectory() as folder:
        make_fixtures(Path(folder).resolve())
        pack(Path(folder).resolve())
