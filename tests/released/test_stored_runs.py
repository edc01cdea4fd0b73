"""Simulations and a study that the release left unfinished end as they would have, whatever is shipped now."""

import pytest

from released.comparison import assert_kept, recorded
from released.scenarios import columns_in, observe, table
from released.workspace import extract


def test_a_new_opt_us_run_starts_with_the_same_images(tmp_path):
    assert observe("first_order_of_opt_us", tmp_path) == recorded("first_order_of_opt_us")


def test_a_new_opt_us_run_gives_the_same_orders_and_scores(tmp_path, assert_trained_as_released):
    assert_trained_as_released("unbroken_opt_us", observe("unbroken_opt_us", tmp_path))


@pytest.mark.parametrize("name", ["opt_us", "baod"])
def test_a_run_resumes_to_the_same_orders_and_scores(
    name, tmp_path, changed_default_config, assert_trained_as_released
):
    # The records show that the release resumed as if it had never been cut off.
    assert_kept(recorded(f"unbroken_{name}"), recorded(f"resumed_{name}"))
    assert_trained_as_released(f"resumed_{name}", observe(f"resumed_{name}", tmp_path))


def test_a_study_goes_on_and_its_tables_keep_their_columns(
    tmp_path, changed_default_config, assert_trained_as_released
):
    extract(tmp_path / "before", "study")
    today, done = observe("continued_study", tmp_path), table(tmp_path / "before/study/study.csv")
    assert_kept(done, today["table"][: len(done)])
    columns = columns_in(tmp_path / "study")
    for name, released in recorded("csv_columns").items():
        assert [column for column in columns[name] if column in released] == released, name
    assert_trained_as_released("continued_study", today)


def test_stored_lessons_give_the_same_orders(tmp_path, assert_trained_as_released):
    assert_trained_as_released("orders_from_lessons", observe("orders_from_lessons", tmp_path))


def test_a_stored_model_and_config_evaluate_the_same(tmp_path, assert_trained_as_released):
    assert_trained_as_released("evaluation_only", observe("evaluation_only", tmp_path))
