"""Rounds of a real, tiny detector, and what they leave in the prediction log."""

import numpy as np
import pytest

from baod_d2 import Campaign, Detector
from baod_d2.budget import Question
from baod_d2.campaign import logging_predictions, planning, training
from baod_d2.campaign.inputs import read_inputs
from baod_d2.campaign.label_export import export_labels
from baod_d2.campaign.models import published_models, quality_in_words
from baod_d2.campaign.plan import PlannedQuestions
from baod_d2.campaign.prediction_log import PredictionLog
from baod_d2.campaign.store import Store
from baod_d2.data.catalog import key_of
from baod_d2.data.mistakes import Mistakes
from baod_d2.formats.dataset import read_dataset
from baod_d2.jobs import run_here
from baod_d2.report.quality import in_words
from baod_d2.selection.prospects import Worth

TUNED = {"circle": 0.04, "square": 0.05, "triangle": 0.06}


def answer(campaign, questions, truth):
    for question in campaign.place(questions).questions:
        campaign.submit(question, [(box.name, *box.corners) for box in truth[question.image].boxes])
    return {question.image for question in questions}


def test_models_are_scored_before_they_learn_and_labels_are_bought_by_their_errors(
    shapes, small_settings, tmp_path, monkeypatch
):
    tuned_on, tune = [], logging_predictions.tune_thresholds

    def spy(records, *more):
        tuned_on.append(set(map(key_of, records)))
        assert tune(records, *more).keys() == TUNED.keys()
        # A model of twelve steps has no hits to tune on.
        return TUNED

    monkeypatch.setattr(logging_predictions, "tune_thresholds", spy)
    settings = {key: value for key, value in small_settings.items() if not key.startswith(("DATASETS", "BAOD.COST"))}
    settings |= {"BAOD.STRATEGY.ACTIONS": ("box",), "BAOD.STRATEGY.FIT_WORTH": True, "BAOD.FINAL.LENGTH": 1.0}
    settings |= {"BAOD.STRATEGY.COVER_FIRST": False, "BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05}
    pool = shapes / "ImageSets/Main/train.txt"
    Campaign.create(tmp_path / "campaign", pool, list(TUNED), "1h", settings=settings)
    campaign, truth = Campaign(tmp_path / "campaign", run_here), read_dataset(pool).labels
    log = PredictionLog(campaign.folder)

    first = answer(campaign, campaign.propose(200).questions, truth)
    assert campaign.train().thresholds == TUNED
    assert "not known" in str(export_labels(campaign.folder, "yolo", tmp_path / "early", all_images=True))
    proposal = campaign.propose(400)
    assert proposal.seconds <= 400
    second = answer(campaign, proposal.questions, truth)
    assert log.images(by_detector=True).keys() == second
    status = campaign.status()
    assert status.quality["images"] - status.quality["chosen_images"] == len(log.drawn()) == 3 < len(second)
    filling = [key for key in log.images(by_detector=True) if key not in log.drawn()][:5]
    assert status.quality["objects"] == sum(len(truth[key].boxes) for key in (*log.drawn(), *filling))
    assert status.recall_interval[0] <= status.recall < status.recall_interval[1]

    # Images that no model had predicted when they were boxed are predicted before the next training.
    with log._open(to_write=True) as database:
        database.execute("DELETE FROM predictions WHERE image = ?", (min(second),))
    campaign.train()
    assert tuned_on == [set(), second]
    assert {one.model.name for one in log.newest(first | second).values()} == {"round 1"}
    assert log.learnt_by(1) == first
    written = export_labels(campaign.folder, "yolo", tmp_path / "all", all_images=True, labels_only=True)
    assert written.filled_in.expected["recall_interval"] == campaign.status().recall_interval
    assert "from 8 images (5 of them chosen" in str(written)

    campaign.set(goal="labels", settings={"BAOD.STRATEGY.ACTIONS": ()})
    assert planning.plan(campaign.folder, 800, 100, 100, 0)
    planned, expected = PlannedQuestions(campaign.folder).questions, log.expected_errors(2)
    chosen = [one for one in planned if one.image not in log.drawn()]
    assert 0 < len(chosen) < len(planned)
    assert all(one.suggestions for one in planned if one.suggested)
    assert [one.value for one in chosen] == pytest.approx([expected[one.image] for one in chosen], rel=0.02)
    assert (np.diff([one.value / one.seconds for one in chosen]) <= 0).all()
    status = campaign.status()
    unfinished = len(truth) - len(first | second)
    assert status.errors_left == pytest.approx(np.mean([*expected.values()]) * unfinished, abs=1)
    assert f"about {status.errors_left:,} corrections" in str(status)

    campaign.train(final=True)
    assert Detector.load(campaign.folder).thresholds == TUNED
    with Store.open(campaign.folder) as store:
        [final] = published_models(campaign.folder)
        assert in_words(status.as_dict(), "the model before it") in quality_in_words(store, final)


def test_answers_are_worth_more_where_they_address_the_models_mistakes():
    usual = Worth()
    assert usual.for_mistakes(Mistakes()) == usual
    misnaming, misplacing = (
        usual.for_mistakes(Mistakes(wrong_class=200)),
        usual.for_mistakes(Mistakes(badly_placed=200)),
    )
    assert misnaming.bit > 3 * usual.bit
    assert misnaming.accepted > 3 * usual.accepted
    assert misplacing.kept < usual.kept / 3
    assert misplacing.point < usual.point < usual.for_mistakes(Mistakes(missed=200)).point


def test_the_goal_of_labels_orders_an_upgrade_that_is_expected_to_be_free(shapes, tmp_path, monkeypatch):
    campaign = Campaign.create(tmp_path / "campaign", shapes / "JPEGImages/train_0000.jpg", "a", "1h", goal="labels")
    with Store.open(campaign.folder) as store:
        inputs = read_inputs(store)
    free = Question("no objects expected", "upgrade", inputs.costs.price("upgrade", 0), 0.1)
    assert not free.seconds
    chosen = [Question("dear", "box", 100, 1.0), free, Question("cheap", "box", 10, 1.0)]
    monkeypatch.setattr(training, "choose", lambda *_, **__: list(chosen))
    assert training._choose_for_goal(training._config_of(inputs), None, inputs, 1, 200, ()) == chosen[::-1]
