"""What the page asks, and when it trains, while there is no model."""

import numpy as np
import PIL.Image
import pytest

from baod_d2 import Campaign
from baod_d2.campaign import planning
from baod_d2.campaign.plan import PlannedQuestions
from baod_d2.campaign.prediction_log import PredictionLog
from baod_d2.campaign.schedule import TrainedState, training_is_due
from baod_d2.jobs import run_here
from serving import Annotator, box, served

COLOURS = {"red": 126, "green": 6, "blue": 6}


@pytest.fixture
def coloured(small_settings, tmp_path):
    """A campaign in which each class has photos of its own colour, and two of the classes are rare."""
    (photos := tmp_path / "photos").mkdir()
    random = np.random.default_rng(0)
    for channel, (name, count) in enumerate(COLOURS.items()):
        for number in range(count):
            pixels = random.integers(0, 40, (48, 64, 3)) + 200 * np.eye(3, dtype=int)[channel]
            PIL.Image.fromarray(pixels.astype(np.uint8)).save(photos / f"{name}_{number}.png")
    settings = {key: value for key, value in small_settings.items() if key.startswith(("BAOD.FEATURES", "BAOD.CACHE"))}
    Campaign.create(tmp_path / "campaign", photos, list(COLOURS), "1h", settings=settings)
    return tmp_path / "campaign"


def colour_of(question):
    return question["image"]["name"].partition("_")[0]


def test_rare_classes_come_early_and_then_random_images_again(coloured):
    with served(coloured, run=run_here) as client:
        ada, seen = Annotator(client), []
        while client.live.learner.step():
            pass
        planned, drawn = [one.image for one in PlannedQuestions(coloured).questions], PredictionLog(coloured).drawn()
        assert len(drawn) / len(planned) == pytest.approx(0.25, abs=0.05) and drawn < set(planned)
        for _ in range(6):
            question = ada.questions()[0]
            seen.append(colour_of(question))
            ada.answer(question, boxes=[box(seen[-1], 5, 5, 40, 40)])
        # Six random images would hold both rare classes once in twenty campaigns.
        assert set(seen) == set(COLOURS)
        assert not planning.plan(coloured, 900, 20, 100, seed=0)
        assert not PlannedQuestions(coloured).questions


def test_a_detector_without_cached_features_gets_no_cover(coloured):
    Campaign.open(coloured).set(settings={"BAOD.CACHE.ENABLED": False})
    assert not planning.plan(coloured, 900, 20, 100, seed=0)
    assert not PlannedQuestions(coloured).questions


@pytest.mark.parametrize(("quick_learner", "due_at"), [(True, 4), (False, 15)])
def test_crowded_images_get_their_first_model_sooner(folder, clock, quick_learner, due_at):
    Campaign.open(folder).set(settings={"BAOD.CAMPAIGN.QUICK_LEARNER": quick_learner})
    crowd = [box("circle", 10 * place, 10, 10 * place + 8, 40) for place in range(12)]
    with served(folder, clock=clock) as client:
        ada, is_due = Annotator(client), []
        for _ in range(due_at):
            ada.answer(ada.questions()[0], 1, boxes=crowd)
            with client.live.store.reading() as state:
                is_due.append(training_is_due(state, TrainedState(), clock()))
    assert is_due == [False] * (due_at - 1) + [True]
