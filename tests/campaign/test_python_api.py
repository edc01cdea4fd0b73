import os
import re
import shutil
import time
from dataclasses import replace

import pytest

import baod_d2
from annotators import true_boxes
from baod_d2 import Campaign, InputError
from baod_d2.budget.ledger import Ledger
from baod_d2.jobs import run_here
from helpers import ROOT, read_csv, run_python


@pytest.fixture
def campaign(started):
    """Its jobs run in this process, which saves each the import of torch."""
    return Campaign(started.folder, run_here)


def answer_all(campaign, order, **about):
    for question in order.questions:
        boxes = true_boxes(question.path)
        campaign.submit(question, {box[0] for box in boxes} if question.action == "tag" else boxes, **about)


def test_the_walk_through_of_the_docs_runs_and_prints_nothing(player, shapes, tmp_path):
    """As a script without a main guard, whose stand-in annotator works whenever the example asks for an export."""
    [example] = re.findall(r"```python\n(import baod_d2.*?)```", (ROOT / "docs/campaigns.md").read_text(), re.DOTALL)
    shutil.copytree(shapes / "JPEGImages", tmp_path / "photos")
    shutil.copytree(shapes / "Annotations", tmp_path / "Annotations")
    shutil.copy(shapes / "JPEGImages/test_0000.jpg", tmp_path / "new_photo.jpg")
    settings = {key: str(value) for key, value in player.settings.items()}
    annotate = (
        "annotators.cvat(order.folder / 'box', annotators.truth_for(order.folder), pathlib.Path('export'))\n"
        "assert 'torch' not in sys.modules\n"
    )
    for old, new in {
        '["gull", "tern"], budget="10h"': f'["circle", "square", "triangle"], budget="30m", settings={settings}',
        '"1h"': '"6m"',
        '"2h"': '"2m"',
        "receipt = ": f"{annotate}receipt = ",
        "found = ": "assert 'torch' not in sys.modules\nfound = ",
    }.items():
        assert example.count(old) == 1
        example = example.replace(old, new)
    checks = (
        "assert (order.number, receipt.delivered, receipt.seconds, receipt.still_open) == (2, 10, 345, 0)\n"
        "assert status.boxed_images == 10 and status.model['round'] == 1 and found.boxes.shape[1] == 4\n"
    )
    prelude = f"import pathlib, sys\nsys.path.append({str(ROOT / 'tests')!r})\nimport annotators\n"
    (tmp_path / "example.py").write_text(prelude + example + checks)
    result = run_python("example.py", cwd=tmp_path)
    assert result.returncode == 0 and not result.stdout + result.stderr, result.stderr
    assert (tmp_path / "model/model.onnx").exists()


def test_values_have_the_fields_of_the_commands_and_stay_text_in_a_notebook(player, shapes):
    campaign = Campaign.create(player.folder, shapes / "JPEGImages", ["<b>", "big, red"], 600, settings=player.settings)
    status = Campaign.open(player.folder).status()
    assert status.as_dict() == player.status() and status.classes == ["<b>", "big, red"]
    assert repr(status) + "\n" == player.run("status")
    assert "&lt;b&gt;" in campaign.created._repr_html_() and "<b>" not in campaign.created._repr_html_()
    assert isinstance(campaign.cancel(), baod_d2.Changes)


def test_proposing_reserves_nothing_and_uses_the_last_published_model(campaign):
    first = campaign.propose("5m")
    assert (first.seconds, campaign.status().ordered_seconds) == (8 * 34.5, 0)
    order = campaign.place(first)
    assert [question.image for question in order.questions] == [question.image for question in first.questions]
    assert order.folder is None and campaign.status().ordered_seconds == order.seconds == 8 * 34.5
    with pytest.raises(InputError, match="Nothing can be ordered"):
        campaign.place(first)
    answer_all(campaign, order)
    assert {question.model for question in campaign.propose("2m").questions} == {None}
    campaign.train()
    answer_all(campaign, campaign.place(campaign.propose("2m")))
    later = campaign.next("2m", "voc", train=False)
    assert {question.model for question in later.questions} == {1} and any(one.suggested for one in later.questions)
    assert len(read_csv(campaign.folder / "rounds.csv")) == 1


def test_a_reply_can_be_sent_twice_corrected_or_late_and_is_charged_once(campaign, started):
    first, second, *_ = campaign.place(campaign.propose("2m")).questions
    reply, better = [("circle", 1, 2, 30, 40)], [("square", 1, 2, 30, 40)]
    receipts = [campaign.submit(first, one, by="ann", took=7) for one in (reply, reply, better, reply)]
    assert [(one.seconds, one.corrected) for one in receipts] == [(34.5, 0), (0, 0), (0, 1), (0, 0)]
    assert started.knowledge()[os.path.basename(first.path)].present == {"square"}
    campaign.cancel()
    assert [campaign.submit(second, one).seconds for one in (reply, reply, better)] == [34.5, 0, 0]
    with Ledger(campaign.folder / "ledger.sqlite") as ledger:
        answer = ledger.history(first.image).answers[0]
    assert (answer.annotator, answer.took, answer.question) == ("ann", 7, first.number)
    assert campaign.status().prices["measured"]["boxed_image"] == 7


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ([("star", 1, 2, 3, 4)], "'star' is not among the classes"),
        ([("circle", 1, 2, 300, 4)], "128 x 96"),
        ([("circle", 1, 2, float("nan"), 4)], "128 x 96"),
        ([("circle", 5, 2, 5, 4)], "of some area"),
        (["circle"], "is no reply to 'box'"),
        (None, "is no reply to 'box'"),
    ],
)
def test_a_bad_reply_is_refused(campaign, reply, cause):
    [question] = campaign.place(campaign.propose(35)).questions
    with pytest.raises(InputError, match=cause):
        campaign.submit(question, reply)
    with pytest.raises(InputError, match="has not ordered"):
        campaign.submit(replace(question, number=99), [])
    assert campaign.status().spent_seconds == 0


def test_a_training_can_be_stopped_while_work_comes_in_and_the_published_model_stays(campaign):
    campaign.set(settings={"BAOD.FEATURES.PRESENCE": False})
    answer_all(campaign, campaign.place(campaign.propose("5m")))
    published = campaign.train().path.read_bytes()
    order = campaign.place(campaign.propose("2m"))
    campaign.set(settings={"SOLVER.MAX_ITER": 100_000})
    training = campaign.start_training()
    while not (campaign.folder / "rounds/002/checkpoint.pth").exists() and training.running:
        time.sleep(0.05)
    answer_all(campaign, order)
    assert campaign.propose("1m").questions[0].model == 1 and training.running
    with pytest.raises(TimeoutError):
        training.wait(0.01)
    training.stop()
    with pytest.raises(InputError, match="was stopped"):
        training.wait()
    assert not training.running and campaign.status().model["round"] == 1
    assert (campaign.folder / "model_final.pth").read_bytes() == published
