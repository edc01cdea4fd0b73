import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from annotators import true_boxes
from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.cli import main
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.experiments import simulation
from baod_d2.report import results
from baod_d2.selection import prospects
from helpers import ROOT, child_environment, read_csv, same_weights, voc_object, words, write_xml


@pytest.fixture
def simulate(small_settings, tmp_path):
    def run(more=None, *flags, config="paper/opt_us.yaml"):
        settings = {**small_settings, "OUTPUT_DIR": tmp_path / "run", **(more or {})}
        return main(["simulate", "--config-file", config, *flags, *words(settings)])

    return run


def orders(folder):
    with Ledger(folder / "ledger.sqlite") as ledger:
        return [ledger.order(number) for number in range(1, ledger.last_order() + 1)], ledger.spent_seconds()


def assert_same_run(folder, other):
    assert orders(folder) == orders(other)
    assert same_weights(folder / "model_final.pth", other / "model_final.pth")
    first, second = ([row | {"compute_seconds": 0} for row in read_csv(run / "rounds.csv")] for run in (folder, other))
    assert first == second


def test_a_run_keeps_to_its_budgets_and_learns_from_tags(finished_run):
    rows = read_csv(finished_run / "rounds.csv")
    assert list(rows[0])[:6] == ["round", "spent_seconds", "spent_percent", "boxed_images", "tagged_images", "map"]
    for row, percent in zip(rows, (20, 37, 54), strict=True):
        spent = float(row["spent_seconds"])
        assert spent == pytest.approx(int(row["boxed_images"]) * 34.5 + int(row["tagged_images"]) * 1.6)
        assert percent * 0.4 * 34.5 - 34.5 <= spent <= percent * 0.4 * 34.5 + 1e-6
    assert (rows[0]["boxed_images"], rows[0]["tagged_images"]) == ("8", "0") and int(rows[1]["mined_boxes"]) > 0
    logged = json.loads((finished_run / "rounds/002/metrics.json").read_text().splitlines()[-1])
    assert logged["loss_weak"] > 0 and logged["loss_strong"] + logged["loss_weak"] == pytest.approx(
        logged["total_loss"]
    )


def test_the_report_stands_alone(finished_run):
    page = (finished_run / "report.html").read_text()
    assert all(title in page for title in ("<h3>Boxed", "<h3>Tagged", "<h3>Mined", "triangle", "image/svg+xml"))
    assert page.count("src=") == page.count('src="data:') and "href" not in page and "<script" not in page


@pytest.mark.parametrize("config", ["paper/opt_us.yaml", "baod.yaml"])
def test_no_unpaid_box_and_no_test_label_reaches_training_or_selection(
    simulate, shapes, finished_run, tmp_path, config
):
    if config != "paper/opt_us.yaml":
        finished_run = tmp_path / "original"
        assert simulate({"OUTPUT_DIR": finished_run}, config=config) == 0
    changed = shutil.copytree(shapes, tmp_path / "changed")
    with Ledger(finished_run / "ledger.sqlite") as ledger:
        paid = {Path(ledger.image(key).path).stem: facts.as_label() for key, facts in ledger.knowledge(POOL, 2).items()}
    rewritten = 0
    for path in (changed / "Annotations").iterdir():
        label = paid.get(path.stem)
        if label is None or label.boxes is None:
            names = label.tags if label else ["square", "square"]
            rewritten += bool(write_xml(path, *(voc_object(name, (2, 3, 40, 50)) for name in names)))
    assert rewritten > 30
    splits = {f"DATASETS.{split.upper()}": changed / f"ImageSets/Main/{split}.txt" for split in ("train", "test")}
    assert simulate(splits, config=config) == 0
    run = tmp_path / "run"
    assert same_weights(run / "rounds/002/model.pth", finished_run / "rounds/002/model.pth")
    assert orders(run)[0] == orders(finished_run)[0]
    # The third order pays for some of the changed boxes, and then they do matter.
    assert not same_weights(run / "model_final.pth", finished_run / "model_final.pth")


def fail_on_call(monkeypatch, owner, name, call):
    original, calls = getattr(owner, name), iter(range(1, 10_000))

    def failing(*args, **kwargs):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (Ledger, "add_images", 2),
        (Ledger, "record", 12),
        (Ledger, "place_order", 2),
        (HybridTrainer, "run_step", 19),
        (HybridTrainer, "after_train", 2),
        (simulation, "evaluate_model", 2),
        (results, "write_csv", 3),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(simulate, finished_run, tmp_path, monkeypatch, owner, name, call):
    fail_on_call(monkeypatch, owner, name, call)
    assert simulate() == 130
    assert simulate({}, "--resume") == 0
    assert_same_run(tmp_path / "run", finished_run)


def test_resuming_goes_on_from_the_checkpoint_with_workers_and_a_refreshed_teacher(simulate, tmp_path, monkeypatch):
    settings = {"BAOD.TEACHER.REFRESH_PERIOD": 5, "BAOD.BUDGETS": (20, 37)}
    assert simulate(settings | {"OUTPUT_DIR": tmp_path / "unbroken"}) == 0
    assert len(list((tmp_path / "unbroken/rounds/002/teacher").iterdir())) == 3
    fail_on_call(monkeypatch, HybridTrainer, "run_step", 12 + 12)
    assert simulate(settings) == 130
    # Four steps are left after the last checkpoint; a fifth would fail.
    fail_on_call(monkeypatch, HybridTrainer, "run_step", 5)
    assert simulate(settings | {"DATALOADER.NUM_WORKERS": 2}, "--resume") == 0
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_the_recipe_teaches_itself_after_its_burn_in_and_resumes_exactly(simulate, tmp_path, monkeypatch):
    # On this random encoder the presence classifier misses many boxes, and would go unused.
    settings, unbroken = {"BAOD.BUDGETS": (52, 70), "BAOD.FEATURES.PRESENCE_RECALL": 0.0}, tmp_path / "unbroken"
    assert simulate(settings | {"OUTPUT_DIR": unbroken}, config="baod_tags.yaml") == 0
    first = read_csv(unbroken / "rounds.csv")[0]
    assert first["boxed_images"] == "20" and int(first["mined_boxes"]) > 0
    for folder in (unbroken / "rounds").iterdir():
        assert [path.name for path in (folder / "teacher").iterdir()] == ["000000006.sqlite"]
        logged = map(json.loads, (folder / "metrics.json").read_text().splitlines())
        assert [line["loss_weak"] > 0 for line in logged] == [False, True, True]
    assert torch.load(unbroken / "model_final.pth")["model"]["backbone.presence.weight"].any()
    # Once between the burn-in's end and the next checkpoint, and once after it.
    for call, flags in ((8, ()), (6, ["--resume"])):
        fail_on_call(monkeypatch, HybridTrainer, "run_step", call)
        assert simulate(settings, *flags, config="baod_tags.yaml") == 130
    assert simulate(settings, "--resume", config="baod_tags.yaml") == 0
    assert_same_run(tmp_path / "run", unbroken)


def test_cheap_answers_are_bought_charged_and_learned_from_and_the_run_resumes(simulate, tmp_path, monkeypatch):
    # The model is barely trained, and would otherwise have no box worth a verdict.
    monkeypatch.setattr(prospects, "_LEAST_CHANCE_OF_A_YES", 0.1)
    prices = {"LIST": "by_object", "VERDICT": 0.05, "CLICK": 0.05}
    settings = {f"BAOD.COST.{name}": value for name, value in prices.items()} | {"BAOD.BUDGETS": (20, 23, 40)}
    # With more on sale, it would be chance which of them a barely trained model buys.
    settings["BAOD.STRATEGY.ACTIONS"] = ("box", "verify", "click")
    unbroken = tmp_path / "unbroken"
    assert simulate(settings | {"OUTPUT_DIR": unbroken}, config="baod.yaml") == 0
    last = read_csv(unbroken / "rounds.csv")[-1]
    bought = {name.removeprefix("seconds/"): float(value) for name, value in last.items() if "seconds/" in name}
    assert bought.keys() >= {"box", "verify", "click"}
    assert sum(bought.values()) == pytest.approx(float(last["spent_seconds"]))
    assert 40 <= float(last["spent_percent"]) < 45
    assert json.loads((unbroken / "rounds/002/metrics.json").read_text().splitlines()[-1])["loss_weak"] > 0
    fail_on_call(monkeypatch, HybridTrainer, "run_step", 12 + 10)
    assert simulate(settings, config="baod.yaml") == 130
    assert simulate(settings, "--resume", config="baod.yaml") == 0
    assert_same_run(tmp_path / "run", unbroken)


@pytest.mark.parametrize("config", ["baod_tags.yaml", "paper/rs.yaml"])
def test_boxes_can_be_charged_by_their_true_count(simulate, tmp_path, config):
    settings = {"BAOD.COST.BASE": 3, "BAOD.COST.EACH_BOX": 20, "BAOD.BUDGETS": (20, 37)}
    assert simulate(settings, config=config) == 0
    with Ledger(tmp_path / "run/ledger.sqlite") as ledger:
        for number, row in enumerate(read_csv(tmp_path / "run/rounds.csv"), 1):
            labels = [known.as_label() for known in ledger.knowledge(POOL, up_to_order=number).values()]
            prices = [1.6 if label.boxes is None else 3 + 20 * len(label.boxes) for label in labels]
            assert len(set(prices)) > 1 and float(row["spent_seconds"]) == pytest.approx(sum(prices))
            assert sum(prices) < (20, 37)[number - 1] * 0.4 * 34.5 + max(prices)


def test_a_killed_run_resumes(simulate, small_settings, finished_run, tmp_path):
    run = tmp_path / "run"
    command = [sys.executable, ROOT / "tools/train_baod.py", *words(small_settings | {"OUTPUT_DIR": run})]
    with subprocess.Popen([*command, "--config-file", "paper/opt_us.yaml"], env=child_environment()) as process:
        while not (run / "rounds/002/checkpoint.pth").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert simulate({}, "--resume") == 0
    assert_same_run(run, finished_run)


def test_rounds_can_be_added_to_a_finished_run(simulate, finished_run, tmp_path):
    assert simulate({"BAOD.BUDGETS": (20, 37)}) == 0
    assert simulate({}, "--resume") == 0
    assert_same_run(tmp_path / "run", finished_run)


def test_a_used_folder_is_never_overwritten(simulate, finished_run, tmp_path, capsys):
    run = shutil.copytree(finished_run, tmp_path / "run")
    for more, flags, cause in [
        ({}, (), "Add --resume"),
        ({"SEED": 5}, ["--resume"], "started with SEED 0, not 5"),
        ({"BAOD.BUDGETS": (20, 40, 54)}, ["--resume"], "started with BAOD.BUDGETS"),
    ]:
        assert simulate(more, *flags) == 1
        assert cause in capsys.readouterr().err
    assert_same_run(run, finished_run)
    assert (run / "config.yaml").read_text() == (finished_run / "config.yaml").read_text()


def test_the_saved_config_evaluates_the_final_model(finished_run, capsys):
    assert main(["simulate", "--config-file", str(finished_run / "config.yaml"), "--eval-only"]) == 0
    stored = json.loads((finished_run / "rounds/003/result.json").read_text())
    assert json.loads(capsys.readouterr().out)["classes"] == stored["classes"]


def test_methods_share_the_first_round_and_the_training_length(simulate, finished_run, tmp_path):
    assert simulate({"BAOD.BUDGETS": (20, 37, 100)}, config="paper/rs_hybrid.yaml") == 0
    assert same_weights(tmp_path / "run/rounds/001/model.pth", finished_run / "rounds/001/model.pth")
    rows = read_csv(tmp_path / "run/rounds.csv")
    assert int(rows[1]["mined_boxes"]) > 0 and rows[2]["boxed_images"] == "40"


def test_another_seed_gives_another_start(simulate, finished_run, tmp_path):
    assert simulate({"SEED": 1, "BAOD.BUDGETS": 20}) == 0
    assert orders(tmp_path / "run")[0][0] != orders(finished_run)[0][0]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_fine_tuned_resnet_runs_the_same_loop(simulate, small_resnet, tmp_path, precision):
    settings = small_resnet | {"BAOD.BUDGETS": (20, 37), "BAOD.PRECISION": precision, "BAOD.TRAIN.WARM_START": True}
    # Most CPUs only emulate bfloat16, and slowly.
    if precision == "bfloat16":
        settings |= {"INPUT.MIN_SIZE_TRAIN": (32,), "INPUT.MIN_SIZE_TEST": 32, "SOLVER.MAX_ITER": 2}
    assert simulate(settings, config="faster_rcnn_R_50_FPN.yaml") == 0
    assert int(read_csv(tmp_path / "run/rounds.csv")[1]["mined_boxes"]) > 0


def test_test_images_leave_the_pool(simulate, shapes, tmp_path, capsys):
    assert simulate({"DATASETS.TRAIN": shapes, "BAOD.BUDGETS": 20}) == 0
    assert "8 test images are also in the pool" in capsys.readouterr().err
    with Ledger(tmp_path / "run/ledger.sqlite") as ledger:
        assert {Path(image.path).name[:5] for image in ledger.images(POOL)} == {"train"}


def test_a_class_name_stays_text(simulate, shapes, tmp_path):
    changed = shutil.copytree(shapes, tmp_path / "changed")
    for path in (changed / "Annotations").iterdir():
        path.write_text(path.read_text().replace("circle", "=&lt;script&gt;[/b]"))
    assert (
        simulate({"DATASETS.TRAIN": changed, "DATASETS.TEST": changed / "ImageSets/Main/test.txt", "BAOD.BUDGETS": 20})
        == 0
    )
    page = (tmp_path / "run/report.html").read_text()
    assert "<script>" not in page and "=&lt;script&gt;" in page


def test_the_default_recipe_spends_each_rounds_budget(simulate, tmp_path):
    """Work stops with the answer that passes the budget, however much quicker the questions were than expected."""
    assert simulate({"BAOD.COST.LIST": "by_object", "BAOD.BUDGETS": (20, 35, 50)}, config="baod.yaml") == 0
    with Ledger(tmp_path / "run/ledger.sqlite") as ledger:
        prices = [3.1 + 10 * len(true_boxes(image.path)) for image in ledger.images(POOL)]
    spent = [float(row["spent_seconds"]) for row in read_csv(tmp_path / "run/rounds.csv")]
    for seconds, share in zip(spent, (0.2, 0.35, 0.5), strict=True):
        assert 0 <= seconds - share * sum(prices) + 1e-6 < max(prices)
