import pytest
from detectron2.config import get_cfg

import baod_d2
from baod_d2 import InputError, add_baod_config, load_config
from baod_d2.engine.round import training_length
from baod_d2.settings.files import SHIPPED, flattened


def test_adding_the_config_twice_keeps_the_users_settings():
    cfg = get_cfg()
    add_baod_config(cfg)
    cfg.BAOD.COST.BOX = 7.0
    add_baod_config(cfg)
    assert cfg.BAOD.COST.BOX == 7


@pytest.mark.parametrize(
    "name", ["baod.yaml", "demo.yaml", "faster_rcnn_R_50_FPN.yaml", "paper/rs.yaml", "paper/rs_hybrid.yaml"]
)
def test_detectron2_reads_the_shipped_configs_as_baod_does(name):
    cfg = get_cfg()
    add_baod_config(cfg)
    cfg.merge_from_list(["SEED", 0, "SOLVER.MAX_ITER", 0])
    cfg.merge_from_file(str(SHIPPED / name))
    assert cfg == load_config(name)


@pytest.mark.parametrize(
    ("key", "typed", "expected"),
    [
        ("BAOD.COST.BOX", "7", 7.0),
        ("BAOD.BUDGETS", "5,12.5", (5, 12.5)),
        ("BAOD.BUDGETS", "[5, 10]", (5, 10)),
        ("BAOD.BUDGETS", "5", (5,)),
        ("BAOD.TRAIN.WARM_START", "true", True),
        ("BAOD.STRATEGY.TAG_SHARE", "null", None),
        ("SOLVER.BASE_LR", "1e-4", 0.0001),
        ("DATASETS.TRAIN", "/my data/train (1)", ("/my data/train (1)",)),
        ("DATASETS.TRAIN", '("a", "b")', ("a", "b")),
        ("OUTPUT_DIR", "2024", "2024"),
    ],
)
def test_values_as_people_type_them(key, typed, expected):
    assert dict(flattened(load_config("paper/rs.yaml", [key, typed])))[key] == expected


def test_a_users_file_can_build_on_a_shipped_one(tmp_path):
    (tmp_path / "mine.yaml").write_text("_BASE_: paper/rs.yaml\nBAOD:\n  COST: {BOX: 20}\n", encoding="utf-8-sig")
    cfg = load_config(tmp_path / "mine.yaml")
    assert (cfg.BAOD.STRATEGY.NAME, cfg.BAOD.COST.BOX) == ("RandomSampling", 20)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("BAOD: [", "not valid YAML"),
        ("_BASE_: mine.yaml", "back to itself"),
        ("BAOD:\n  COSTS: {BOX: 2}", "BAOD.COST.BOX?"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{cause}"):
        load_config(tmp_path / "mine.yaml")


def test_training_grows_less_than_the_budget_unless_it_is_fixed():
    assert [training_length(load_config("paper/rs.yaml"), images) for images in (5, 250, 1000)] == [400, 800, 1600]
    assert training_length(load_config("paper/rs.yaml", ["SOLVER.MAX_ITER", 7]), 1000) == 7


def test_every_public_name_loads():
    assert all(getattr(baod_d2, name) is not None for name in baod_d2.__all__)
