import shutil

import PIL.Image
import pytest

from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.cli import main
from baod_d2.experiments import simulation_data
from helpers import words


@pytest.fixture
def leaky(small_settings, shapes, tmp_path):
    """Settings whose pool of 40 holds a re-encoded test image."""
    root = shutil.copytree(shapes, tmp_path / "shapes")
    PIL.Image.open(root / "JPEGImages/test_0003.jpg").save(root / "JPEGImages/train_0007.jpg", quality=60)
    splits = {f"DATASETS.{split.upper()}": root / f"ImageSets/Main/{split}.txt" for split in ("train", "test")}
    quick = {"BAOD.BUDGETS": 20, "SOLVER.MAX_ITER": 3, "OUTPUT_DIR": tmp_path / "run"}
    return small_settings | splits | quick


def pool_size(folder):
    with Ledger(folder / "ledger.sqlite") as ledger:
        return len(ledger.images(POOL))


def run_unaware_of_near_copies(arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation_data, "near_copies", lambda images, others: {})
        assert main(arguments) == 0


def test_a_near_copy_of_a_test_image_leaves_the_pool(leaky, make_cfg):
    pool, test = simulation_data.open_pool_and_test_set(make_cfg(leaky))
    assert (len(pool.images), len(test.images)) == (39, 8)
    assert all(part in pool.warnings[0] for part in ("left out", "train_0007.jpg", "test_0003.jpg"))


def test_a_run_that_was_started_with_it_keeps_it(leaky, tmp_path, capsys):
    run_unaware_of_near_copies(["simulate", *words(leaky)])
    assert main(["simulate", "--resume", *words(leaky)]) == 0
    assert pool_size(tmp_path / "run") == 40 and "flatter" in capsys.readouterr().err


def test_a_study_that_was_started_with_it_keeps_it_for_new_cells_too(leaky, tmp_path, capsys):
    study = ["study", *words(leaky | {"STUDY.METHODS": "rs", "STUDY.SEEDS": 0, "STUDY.JOBS": 1})]
    run_unaware_of_near_copies(study)
    shutil.rmtree(tmp_path / "run/cells")
    assert main([*study, "STUDY.SEEDS", "0,1"]) == 0
    [cell] = tmp_path.glob("run/cells/*/*/seed_*")
    assert pool_size(cell) == 40 and "flatter" in capsys.readouterr().err
