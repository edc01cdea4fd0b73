"""The example of docs/extending.md that adds an action, from outside the package."""

import re

import pytest

from annotators import true_boxes
from baod_d2 import STRATEGY_REGISTRY, Campaign, InputError
from baod_d2.budget import ACTION_REGISTRY
from baod_d2.budget.ledger import POOL, Ledger
from baod_d2.cli import main
from baod_d2.jobs import run_here
from helpers import ROOT, words


@pytest.fixture(autouse=True)
def clicks(monkeypatch):
    monkeypatch.setattr(STRATEGY_REGISTRY, "_obj_map", dict(STRATEGY_REGISTRY._obj_map))
    monkeypatch.setattr(ACTION_REGISTRY, "_actions", dict(ACTION_REGISTRY._actions))
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    exec(next(example for example in examples if "ACTION_REGISTRY" in example), {"__name__": "__main__"})


def test_a_simulation_buys_stores_and_charges_it(small_settings, tmp_path):
    settings = small_settings | {
        "OUTPUT_DIR": tmp_path,
        "BAOD.STRATEGY.NAME": "ClickOrBox",
        "BAOD.BUDGETS": (20, 30, 40),
    }
    assert main(["simulate", "--config-file", "paper/opt_us.yaml", *words(settings)]) == 0
    with Ledger(tmp_path / "ledger.sqlite") as ledger:
        asked = [question for number in (1, 2, 3) for question in ledger.order(number)]
        clicked = [question.image for question in asked if question.action == "centres"]
        assert clicked and len(set(clicked)) == len(clicked)
        assert ledger.spent_seconds() == pytest.approx(sum(question.seconds for question in asked))
        for key in clicked:
            first, truth = ledger.history(key).answers[0], true_boxes(ledger.image(key).path)
            assert first.seconds == 6 and [point.name for point in first.facts.points] == [box[0] for box in truth]
        assert any(known.points for known in ledger.knowledge(POOL).values())


def test_a_campaign_buys_it_in_its_child_process_and_opens_without_it(player, shapes, monkeypatch):
    player.init(
        shapes / "JPEGImages", "--labels", shapes / "ImageSets/Main/test.txt", "BAOD.STRATEGY.NAME", "ClickOrBox"
    )
    Campaign(player.folder, run_here).train()
    for_a_tool = Campaign(player.folder, run_here).propose("2m", to="cvat")
    assert "centres" not in {question.action for question in for_a_tool.questions}
    campaign = Campaign.open(player.folder)
    proposal = campaign.propose("2m")
    with pytest.raises(InputError, match="cvat cannot ask 'centres'"):
        campaign.place(proposal, "cvat")
    question = next(question for question in campaign.place(proposal).questions if question.action == "centres")
    assert campaign.submit(question, [("circle", 3, 4)]).seconds == 6
    monkeypatch.delitem(ACTION_REGISTRY._actions, "centres")
    assert [player.status()[key] for key in ("spent_seconds", "partly_boxed_images")] == [6, 1]
    assert [known.points[0].x for known in player.knowledge().values() if known.points] == [3]
