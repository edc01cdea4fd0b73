import re
import shutil

import numpy as np
import pytest

from baod_d2 import load_config
from baod_d2.annotators.simulated import SimulatedAnnotator
from baod_d2.budget.actions.person import AnnotatorErrors
from baod_d2.budget.ledger import Ledger
from baod_d2.cli import main
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.errors import InputError
from baod_d2.experiments.study.bootstrap import paired_interval
from baod_d2.experiments.study.plan import read_study_config
from baod_d2.formats.dataset import read_dataset
from baod_d2.report.study_table import read_study
from baod_d2.selection.candidates import costs_of
from helpers import ROOT, detections, read_csv, run_python, same_weights, words

ONE_SEED = {"STUDY.METHODS": "rs,opt_us", "STUDY.SEEDS": 0, "STUDY.JOBS": 1}


def study(settings, folder, more=None):
    return main(["study", *words(settings | ONE_SEED | {"OUTPUT_DIR": folder} | (more or {}))])


def outcomes(rows):
    return [{name: value for name, value in row.items() if name != "compute_seconds"} for row in rows]


@pytest.fixture(scope="module")
def finished(small_settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    assert study(small_settings, folder) == 0
    return folder


@pytest.fixture
def table_only(finished, tmp_path):
    shutil.copy(finished / "study.csv", tmp_path)
    return tmp_path


def test_methods_share_a_first_round_and_end_as_they_would_alone(finished, finished_run):
    assert len(list((finished / "first_rounds").iterdir())) == 1
    cell = finished / "cells/opt_us/high/seed_0"
    assert same_weights(cell / "model_final.pth", finished_run / "model_final.pth")
    alone, rows = outcomes(read_csv(finished_run / "rounds.csv")), read_csv(finished / "study.csv")
    assert [row["method"] for row in rows] == ["rs"] * 3 + ["opt_us"] * 3
    assert all(own.items() <= row.items() for own, row in zip(alone, rows[3:], strict=True))
    page = (finished / "report.html").read_text()
    assert all(part in page for part in ("Margin over rs", "Figure 2", "<h3>Tagged</h3>", "Mined from tags", "recall"))


def test_the_table_alone_is_enough_to_skip_what_is_done(small_settings, finished, table_only, monkeypatch):
    monkeypatch.setattr(HybridTrainer, "run", lambda trainer: pytest.fail("trained again"))
    assert study(small_settings, table_only) == 0
    assert (table_only / "tables.md").read_text() == (finished / "tables.md").read_text()


def test_methods_seeds_and_ratios_can_be_added(small_settings, finished, table_only, capsys):
    assert study(small_settings, table_only, {"STUDY.METHODS": "rs,sus", "STUDY.SEEDS": "0,1"}) == 0
    printed = "".join(capsys.readouterr())
    assert printed.index("3 of 4 cells to run, 1 at a time. Estimated time") < printed.index("round 1")
    assert study(small_settings, table_only, {"STUDY.METHODS": "rs_hybrid", "STUDY.RATIOS": "low"}) == 0
    rows = read_study(table_only)
    assert len(rows) == 18 and all(row in rows for row in read_study(finished))
    assert rows[-1]["spent_seconds"] == pytest.approx(7 * rows[-1]["boxed_images"] + 1.6 * rows[-1]["tagged_images"])


def test_an_interrupted_study_ends_with_the_same_results(small_settings, finished, tmp_path, monkeypatch):
    step, calls = HybridTrainer.run_step, iter(range(999))

    def interrupted(trainer):
        if next(calls) == 50:
            raise KeyboardInterrupt
        step(trainer)

    monkeypatch.setattr(HybridTrainer, "run_step", interrupted)
    assert study(small_settings, tmp_path) == 130
    assert 3 <= len(read_study(tmp_path)) < 6
    assert study(small_settings, tmp_path) == 0
    assert outcomes(read_study(tmp_path)) == outcomes(read_study(finished))


def test_learning_methods_and_ones_own_run_side_by_side(small_settings, tmp_path):
    example = (ROOT / "docs/extending.md").read_text().split("```python\n")[1].partition("```")[0]
    launcher = "from baod_d2.cli import main\nif __name__ == '__main__':\n    raise SystemExit(main())\n"
    (tmp_path / "launch.py").write_text(example + launcher)
    (tmp_path / "mine.yaml").write_text("_BASE_: paper/opt_us.yaml\nBAOD: {STRATEGY: {NAME: MostObjects}}")
    learning = {"BAOD.BUDGETS": "30,45,60", "BAOD.LEARN.TRIALS": 2, "BAOD.LEARN.ITERATIONS": 5}
    grid = {"STUDY.METHODS": f"opt_lal,rl,{tmp_path}/mine.yaml", "STUDY.JOBS": 2, "OUTPUT_DIR": tmp_path / "out"}
    done = run_python(tmp_path / "launch.py", "study", *words(small_settings | ONE_SEED | learning | grid))
    assert done.returncode == 0, done.stderr
    assert sorted(row["method"] for row in read_study(tmp_path / "out")) == sorted(["mine", "opt_lal", "rl"] * 3)
    assert len(list((tmp_path / "out/first_rounds").iterdir())) == 1
    first, second = sorted((tmp_path / "out/cells/opt_lal").glob("*/*/rounds/*/lessons.json"))
    assert first.stat().st_size < second.stat().st_size


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"SOLVER.MAX_ITER": 13}, "other settings or data"),
        ({"BAOD.BUDGETS": "20,40"}, "round 2 has the budget 37"),
        ({"SEED": 1}, "STUDY.SEEDS"),
        ({"STUDY.METHODS": "opt_uss"}, "opt_uss"),
        ({"STUDY.RATIOS": "cheap"}, "medium"),
        ({"STUDY.SEEDS": -1}, "whole numbers"),
    ],
)
def test_what_would_spoil_a_study_is_refused(small_settings, finished, table_only, capsys, more, cause):
    assert study(small_settings, table_only, more) == 1
    assert cause in capsys.readouterr().err
    assert read_study(table_only) == read_study(finished) and not (table_only / "cells").exists()


def test_a_ratio_sets_both_prices_of_any_method():
    for ratio, box in (("high", 34.5), ("Medium", 15.5), ("low", 7)):
        cost = load_config("paper/rl.yaml", ["BAOD.COST.RATIO", ratio]).BAOD.COST
        assert (box, 1.6) == (cost.BOX, cost.TAG)
    with pytest.raises(InputError, match="high"):
        load_config("paper/rl.yaml", ["BAOD.COST.RATIO", "2"])


def test_price_lists_are_an_axis_and_baselines_are_found_by_name():
    baselines = sorted(path.stem for path in (ROOT / "configs/baselines").glob("*.yaml"))
    grid = {"STUDY.METHODS": ",".join(baselines), "STUDY.RATIOS": "low,paper,Fast_Boxes", "STUDY.SEEDS": 0}
    cells = read_study_config("studies/default.yaml", words(grid | {"BAOD.COST.PICK": 4})).cells
    assert [cell.key.method for cell in cells] == 3 * baselines
    prices = {cell.key.cost_ratio: (costs_of(cell.cfg).box, costs_of(cell.cfg).each_box) for cell in cells}
    assert prices == {"low": (7, 0), "paper pick 4": (34.5, 0), "fast_boxes pick 4": (15.7, 4)}
    cells = read_study_config("studies/paper.yaml", ["BAOD.COST.LIST", "dear_tags"]).cells
    assert {cell.key.cost_ratio for cell in cells} == {"dear_tags"}


def test_a_price_list_is_reported_by_name_and_borrows_no_baseline(small_settings, table_only, capsys):
    more = {"STUDY.METHODS": "us", "STUDY.RATIOS": "by_object", "BAOD.BUDGETS": 20}
    assert study(small_settings, table_only, more) == 0
    row, printed = read_study(table_only)[-1], "".join(capsys.readouterr())
    assert re.search(rf"us +by_object +{row['map']:.1f}", printed) and "us has no margin at the prices" in printed
    assert (table_only / "cells/us/by_object/seed_0").is_dir()
    assert "Price list: by_object" in (table_only / "report.html").read_text()
    assert {row["cost_ratio"] for row in read_csv(table_only / "tables/margins.csv")} == {"high"}


def test_the_voc_study_gives_every_method_the_papers_detector():
    cells, alone = (
        read_study_config("studies/voc2007.yaml", ["STUDY.SEEDS", "0"]).cells,
        load_config("paper/voc2007.yaml"),
    )
    assert len({(cell.cfg.BAOD.STRATEGY.NAME, cell.cfg.BAOD.STRATEGY.TAG_SHARE) for cell in cells}) == 9
    for cell in cells:
        cell.cfg.OUTPUT_DIR, cell.cfg.BAOD.STRATEGY = alone.OUTPUT_DIR, alone.BAOD.STRATEGY
        assert cell.cfg == alone


def test_mined_boxes_are_audited_against_the_hidden_ones(shapes, finished_run):
    pool = read_dataset(shapes / "ImageSets/Main/train.txt")
    key, label = next((key, label) for key, label in pool.labels.items() if len(label.boxes) == 2)
    box = label.boxes[0]
    right = (box.x0, box.y0, box.x1, box.y1, 0.9, pool.classes.index(box.name))
    with Ledger(finished_run / "ledger.sqlite") as ledger:
        audit = SimulatedAnnotator(pool.labels, AnnotatorErrors(), 0).audit(
            ledger, {key: detections(right, *[(0, 0, 2, 2, 0.8, 0)] * 3)}
        )
    assert audit == {"mined_precision": 25, "mined_recall": 50}


def test_the_interval_counts_the_luck_of_seeds_and_of_test_images():
    rng = np.random.default_rng(0)
    by_seed, by_test_set = rng.normal(size=(25, 1)), rng.normal(size=(1, 2000))
    for differences, error in (
        (by_seed + 0 * by_test_set, by_seed.std() / 5),
        (0 * by_seed + by_test_set, 1),
        (5 * by_seed + by_test_set, np.hypot(by_seed.std(), 1)),
    ):
        low, high = paired_interval(differences)
        assert (high - low) / 2 == pytest.approx(1.645 * error, rel=0.08)


def test_a_subject_gets_its_margin_over_each_method(small_settings, tmp_path):
    more = {"STUDY.METHODS": "baod,rs", "STUDY.SEEDS": "0,1", "STUDY.SUBJECT": "baod", "BAOD.BUDGETS": 60}
    assert study(small_settings, tmp_path, more) == 0
    [margin], maps = read_csv(tmp_path / "tables/subject_margins.csv"), [row["map"] for row in read_study(tmp_path)]
    assert float(margin["mean"]) == pytest.approx((sum(maps[:2]) - sum(maps[2:])) / 2, abs=0.01)
    assert margin["method"] == "rs" and float(margin["low"]) < float(margin["high"])


@pytest.mark.parametrize("name", ["paper", "recipe", "recipe_long", "recipe_small"])
def test_the_shipped_studies_give_every_method_one_detector(name):
    cells = read_study_config(f"studies/{name}.yaml", []).cells
    assert (
        len({(str(cell.cfg.MODEL), cell.cfg.BAOD.FEATURES.PATCHES, cell.cfg.BAOD.TRAIN.ITERATIONS) for cell in cells})
        == 1
    )
