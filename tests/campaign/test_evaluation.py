"""A small campaign's evaluation set, and the target."""

from annotators import true_boxes
from baod_d2 import Campaign
from baod_d2.jobs import run_here
from baod_d2.report.results import read_results


def test_a_target_outside_the_scale_is_refused(started):
    for target in ("0.8", "100", "-5", "nan"):
        assert "above 1 and below 100" in started.run("set", f"--target={target}", expect=1)
    assert started.status()["target"] is None


def test_a_small_campaign_gets_an_estimate_and_an_answer_on_its_target(started):
    started.run("set", "--target", "80")
    assert "mAP 80: no estimate of the hours: it needs an mAP" in started.run("status")
    started.finish(started.next("4m"))
    started.run("train")
    status, [result] = started.status(), read_results(started.folder)
    assert [status["model"][name] for name in ("map", "pooled_classes")] == [result["pooled"]["map"], 3]
    assert "boxing every image" in status["target"]["withheld"] and "Target  mAP 80" in started.run("status")
    Campaign.open(started.folder).set(target=0)
    assert started.status()["target"] is None


def test_crowded_evaluation_images_do_not_eat_the_budget(player, shapes):
    player.init(shapes / "ImageSets/Main/train.txt", "BAOD.COST.LIST", "by_object", budget="45m")
    campaign = Campaign(player.folder, run_here)
    for _ in range(3):
        for question in campaign.place(campaign.propose("8m", to="cvat")).questions:
            is_for_evaluation = question.value == 0
            boxes = [("circle", x, 1, x + 5, 9) for x in range(0, 120, 6)] if is_for_evaluation else []
            boxes += true_boxes(question.path)
            campaign.submit(question, {box[0] for box in boxes} if question.action == "tag" else boxes)
    assert campaign.status().bought["evaluation"]["answers"] == 4
