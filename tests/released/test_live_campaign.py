"""What 3f1d500 stored while people annotated opens whole, and the programs written against its API keep working."""

import json

import pytest
import torch
import yaml

from released.client import annotating, questions_for
from released.comparison import assert_kept, recorded
from released.live_scenarios import observe, stored_by_clients
from released.release import SECOND
from released.scenarios import flattened
from released.workspace import baod, extract

RELEASED_ROUTES = recorded(f"{SECOND}/routes")


def test_stored_detectors_predict_as_they_did(tmp_path, changed_default_config, assert_trained_as_released):
    assert_trained_as_released(f"{SECOND}/predictions", observe("predictions", tmp_path))


@pytest.mark.parametrize("name", ["restart", "late_answers", "requests"])
def test_a_released_client_gets_the_same_replies(name, tmp_path):
    released, today = recorded(f"{SECOND}/{name}"), observe(name, tmp_path)
    assert_kept(released, today)
    if "state" in released:
        assert today["labels"].keys() == released["labels"].keys()


def asked_of_newcomers(root, seconds_later):
    """Return the questions that were held at the kill, and those that two newcomers get so much later."""
    extract(root, "shapes", "live", "clients")
    leases = stored_by_clients(root, "leases")
    with annotating(root / "live", now=leases["killed_at"] + seconds_later) as api:
        asked = [question for name in ("Cy", "Di") for question in questions_for(api, name)]
    return [question for held in leases["questions"].values() for question in held], asked


def test_no_image_that_someone_is_boxing_goes_to_a_newcomer(tmp_path):
    held, asked = asked_of_newcomers(tmp_path, 1)
    being_boxed = {question["image"]["key"] for question in held if question["action"] == "box"}
    assert being_boxed and asked and not being_boxed & {question["image"]["key"] for question in asked}


def test_the_stored_plan_is_still_asked(tmp_path):
    _, asked = asked_of_newcomers(tmp_path, 24 * 3600)
    extract(tmp_path / "stored", "live")
    plan = json.loads((tmp_path / "stored/live/live/plan.json").read_text())["questions"]
    # Without a plan, images are only boxed.
    planned = {(row["image"], row["action"]) for row in plan if row["action"] != "box"}
    assert planned & {(question["image"]["key"], question["action"]) for question in asked}


def test_the_campaign_trains_on_with_its_own_settings(tmp_path, changed_default_config):
    def trained():
        stored = torch.load(tmp_path / "live/model_final.pth")
        shapes = {name: weight.shape for name, weight in stored["model"].items()}
        return flattened(yaml.safe_load(stored["baod"]["config"])), shapes

    extract(tmp_path, "shapes", "live")
    released_config, released_shapes = trained()
    baod("set", tmp_path / "live", "SOLVER.MAX_ITER", 8)
    baod("train", tmp_path / "live")
    config, shapes = trained()
    assert config["SOLVER.MAX_ITER"] == 8 and shapes == released_shapes
    kept = ("MODEL.ROI_", "MODEL.RPN.", "MODEL.PROPOSAL_GENERATOR.", "BAOD.FEATURES.", "BAOD.LOSS.", "BAOD.STRATEGY.")
    assert_kept({key: value for key, value in released_config.items() if key.startswith(kept)}, config)


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    return observe("routes", tmp_path_factory.mktemp("routes"))


def parsed(field):
    need, types, *values = field.split()
    return need == "required", set(types.split("|")), set(values)


@pytest.mark.parametrize("route", RELEASED_ROUTES)
def test_a_route_takes_all_that_it_took(routes, route):
    released, today = RELEASED_ROUTES[route]["request"], routes[route]["request"]
    for name, field in released.items():
        (was_required, old_types, old_values), (is_required, types, values) = parsed(field), parsed(today[name])
        assert was_required or not is_required, name
        assert old_types <= types and (not values or (old_values and old_values <= values)), name
    added = (name for name in today.keys() - released.keys() if name.rpartition(".")[0] in released or "?" in name)
    assert not [name for name in added if parsed(today[name])[0] and not name.endswith("[]")]


@pytest.mark.parametrize("route", RELEASED_ROUTES)
def test_a_route_returns_all_that_it_returned(routes, route):
    for status, released in RELEASED_ROUTES[route]["replies"].items():
        today = routes[route]["replies"][status]
        assert released.keys() <= today.keys()
        assert not [name for name in released if not parsed(today[name])[1] <= parsed(released[name])[1]]
