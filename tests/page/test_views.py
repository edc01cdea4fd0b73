"""The views beside the questions, the parts that need a model, and what axe-core makes of them all."""

import re

import pytest
from playwright.sync_api import expect

from baod_d2 import Campaign
from baod_d2.annotators.page.plan import Planned, write_plan
from baod_d2.budget import Box, Question
from baod_d2.budget.knowledge import iou
from baod_d2.formats.dataset import read_dataset
from baod_d2.server.schemas import Progress
from serving import Annotator, box, checked, client_for

CIRCLE = Box("circle", 10, 10, 40, 40, by_model=True)


def test_a_correction_that_is_left_unsaved_is_there_again_until_it_is_saved_or_discarded(project, visit):
    def reopen():
        person.go_to("Labels")
        person.page.locator(".card").click()
        expect(person.button("Save")).to_be_visible()

    person = visit(project)
    question = person.question()
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    person.saved()
    reopen()
    person.press(".", "2")
    reopen()
    person.button("Discard the changes").click()
    expect(person.button("Discard the changes")).to_have_count(0)
    person.drag(50, 50, 90, 90)
    person.page.reload()
    reopen()
    person.sees("Your earlier changes are not saved yet")
    assert project.boxes(question) == [("circle", 10, 10, 40, 40)]
    person.press("Enter")
    expect(person.page.locator(".card")).to_be_visible()
    assert project.boxes(question)[0][0] == "circle"
    assert [one[1:] for one in project.boxes(question)] == [(10, 10, 40, 40), (50, 50, 90, 90)]
    reopen()
    expect(person.button("Discard the changes")).to_have_count(0)


def test_labels_are_browsed_and_corrected_but_never_over_someone_elses(project, visit, assert_accessible):
    person = visit(project)
    first = person.question()
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    second = person.question(after=first)
    person.press("2")
    person.drag(50, 50, 90, 90)
    person.press("Enter")
    person.saved()
    person.go_to("Labels")
    cards = person.page.locator(".card")
    expect(cards).to_have_count(2)
    assert_accessible(person)
    person.page.get_by_label("Class").select_option("circle")
    expect(cards).to_have_count(1)
    cards.click()
    expect(person.button("Save")).to_be_visible()
    person.press(".", "3", "Enter")
    person.sees("No image has this class yet")
    assert project.boxes(first) == [("triangle", 10, 10, 40, 40)]

    person.page.get_by_label("Class").select_option("square")
    cards.click()
    expect(person.button("Save")).to_be_visible()
    with client_for(person.page.url.partition("#")[0]) as client:
        theirs = {"version": Annotator(client).label(second)["version"], "boxes": [box("square", 1, 2, 30, 40)]}
        checked(client.put(f"/api/labels/{second['image']['key']}", json={"annotator": "Bo", **theirs}))
    person.press(".", "1", "Enter")
    person.sees(f"{second['image']['name']} was not saved")
    assert project.boxes(second) == [("square", 1, 2, 30, 40)]


def test_one_click_makes_a_box_with_the_real_segmenter(project, shapes, visit):
    Campaign.open(project.folder).set(settings={"BAOD.SEGMENTER.MODEL": "facebook/sam2.1-hiera-tiny"})
    truth = read_dataset(shapes).labels
    person = visit(project)
    question = person.question()
    true = truth[question["image"]["key"]].boxes[0]
    person.press("w")
    with person.page.expect_response(lambda reply: reply.url.endswith("outlines") and reply.ok, timeout=200_000) as got:
        person.click(((true.x0 + true.x1) / 2, (true.y0 + true.y1) / 2))
    candidates = [Box("circle", one["x0"], one["y0"], one["x1"], one["y1"]) for one in got.value.json()["boxes"]]
    expect(person.page.locator(".tally")).to_have_text("1 box")
    person.press("c")
    person.sees(f"Candidate 2 of {len(candidates)}")
    person.press("Enter")
    person.saved()
    [kept] = project.known(question).boxes
    assert kept.corners == pytest.approx(candidates[1].corners, abs=0.51)
    assert max(iou(one, true) for one in candidates) > 0.7


def test_a_failed_training_is_shown_and_annotation_goes_on(project, visit, assert_accessible, tmp_path):
    (tmp_path / "no-encoder").mkdir()
    Campaign.open(project.folder).set(settings={"BAOD.FEATURES.MODEL": tmp_path / "no-encoder"})
    person = visit(project)
    question = person.question()
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    person.saved()
    person.button("No model yet").click()
    person.button("Train now").click()
    person.button("Training failed").click(timeout=200_000)
    expect(person.page.get_by_role("dialog")).to_contain_text("no-encoder")
    assert_accessible(person)
    person.press("Escape")
    following = person.question(after=question)
    person.press("0")
    person.saved()
    assert project.known(following).boxed


def test_progress_draws_what_the_server_says(project, visit, assert_accessible):
    """Figures take many rounds and evaluation images, so they are given here."""
    person = visit(project)
    person.go_to("Progress")
    person.sees("The curve starts once")
    rounds = [(0.1, 30, 0), (0.2, 50, 1), (0.4, 60, 1)]
    progress = Progress(
        curve=[{"hours": hours, "map": at, "low": at - 5, "high": at + 4, "series": n} for hours, at, n in rounds],
        **{"map": 60, "map_interval": [55, 64], "map_withheld": None, "gain_of_an_hour": 7.31, "gain_withheld": None},
        evaluation_images=40,
        classes=[
            {"name": "circle", "boxes": 70, "images": 50, "map": 71.5, "interval": [62, 80], "withheld": None},
            {"name": "square", "boxes": 4, "images": 3, "map": None, "interval": None, "withheld": "too few examples"},
        ],
        annotators=[{"name": "Ada", "answers": 80, "seconds": 1440}],
        actions=[{"name": "verify", "answers": 80, "seconds": 144}],
        agreement=[{"action": "verify", "pairs": 12, "agreement": 0.75}],
    )
    person.page.route("**/api/progress", lambda route: route.fulfill(json=progress.model_dump()))
    person.page.reload()
    for text in "+7.3", "55.0 to 64.0", "62.0 to 80.0", "too few examples", "75%", "1.8 s":
        person.sees(re.compile(re.escape(text) + "(?!\\))"))
    dots = person.page.eval_on_selector_all(
        "circle", "all => all.map(({ cx, cy }) => [cx.baseVal.value, cy.baseVal.value])"
    )
    [(x0, y0), (x1, y1), (x2, y2)] = dots
    assert (x2 - x1, y0 - y1) == pytest.approx((2 * (x1 - x0), 2 * (y1 - y2)), abs=0.1) and y0 > y1 and x1 > x0
    expect(person.page.locator("polyline")).to_have_count(2)
    assert_accessible(person)


def test_every_question_dialog_and_empty_view_is_accessible(project, visit, assert_accessible):
    everything, circles = frozenset(project.classes), frozenset(["circle"])
    kinds = [("correct", everything), ("tag", everything), ("click", everything), ("pick", circles)]
    kinds += [("tag_class", circles), *[("verify", circles)] * 3]
    questions = [
        Question(key, action, 2.0, 1.0, classes, (CIRCLE,) * (action in ("correct", "pick", "verify")))
        for key, (action, classes) in zip(project.keys, kinds, strict=False)
    ]
    write_plan(project.folder, [Planned(question, {CIRCLE: 0.8}) for question in questions])
    person = visit(project)
    for view, text in ("Labels", "no labels yet"), ("Try", "no detector yet"), ("Download", "Box some images first"):
        person.go_to(view)
        person.sees(text)
        assert_accessible(person)
    person.go_to("Annotate")
    question = person.question()
    for key, text in ("?", "Show more suggestions"), ("/", "Find or add a class"):
        person.press(key)
        person.sees(text)
        assert_accessible(person)
        person.press("Escape")
    for action, _ in kinds[:5]:
        assert question["action"] == action
        assert_accessible(person)
        person.press("s")
        question = person.question(after=question)
    assert_accessible(person)
    person.press("g")
    assert len(person.questions(after=[question])) == 3
    assert_accessible(person)


def test_the_report_is_accessible(project, visit, assert_accessible):
    campaign = Campaign.open(project.folder)
    order = campaign.place([Question(project.keys[0], "box", 30.0, 1.0, frozenset(project.classes))])
    campaign.submit(order.questions[0], [("circle", 10, 10, 40, 40)])
    campaign.set(budget="1h")
    reader = visit((project.folder / "report.html").as_uri())
    expect(reader.page.get_by_role("rowheader", name="box", exact=True)).to_be_visible()
    assert_accessible(reader)
