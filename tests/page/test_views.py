"""The views beside the questions, and what axe-core makes of them all."""

import re

import pytest
from playwright.sync_api import expect

from baod_d2 import Campaign
from baod_d2.budget import Box, Question

CIRCLE = Box("circle", 10, 10, 40, 40, by_model=True)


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


def test_a_long_job_says_what_it_does_and_how_long_is_left(project, visit):
    """Only thousands of large photos take long enough, so the server's figures are given here."""
    learning = {"phase": "features", "message": "Reading the images.", "progress": 0.25, "seconds_left": 410}

    def with_a_long_job(route):
        state = route.fetch().json()
        route.fulfill(json=state | {"learning": state["learning"] | learning})

    person = visit(project)
    person.page.route("**/api/state", with_a_long_job)
    person.button("Reading images, about 7 min left").click()
    person.sees("Reading the images. About 7 min left.")
    person.page.unroute_all(behavior="wait")


def test_a_cold_start_the_first_detector_and_the_fate_of_a_final_fit_are_announced(project, visit):
    """The server's side of these states is in tests/server/test_exports.py."""
    learning, models = {"phase": "starting", "message": "Downloading it. You can go on drawing."}, []

    def changed(route):
        state = route.fetch().json()
        route.fulfill(json=state | {"learning": state["learning"] | learning, "models": models})

    person = visit(project)
    person.question()
    place = person.on_screen((0, 0))
    person.page.route("**/api/state", changed)
    person.sees("You can go on drawing")
    learning = {"is_final": True}
    models = [{"kind": "final", "name": "The final fit", "is_current": False, "unseen_labels": 4}]
    person.sees("The first detector is ready")
    assert person.on_screen((0, 0)) == place
    person.go_to("Try")
    person.sees("The final fit runs on it. It is older than the labels")
    person.go_to("Download")
    person.sees("4 images were labelled or changed since. Start it again")
    expect(person.page.get_by_text("The final fit is done")).to_be_hidden()
    learning, models = {}, [{"kind": "round", "name": "Model 2", "is_current": True}]
    person.sees("has replaced the final fit")
    person.page.unroute_all(behavior="wait")


def test_the_views_that_need_a_detector_say_when_the_first_one_comes(project, visit):
    person = visit(project)
    for view in "Try", "Download":
        person.go_to(view)
        person.sees("once 15 images have boxes, or")
    person.page.route("**/api/state", lambda route: route.fulfill(json=route.fetch().json() | {"learns_at_once": True}))
    person.sees("fewer if they are crowded")
    person.page.unroute_all(behavior="wait")


def test_progress_draws_what_the_server_says(project, visit, assert_accessible, full_progress):
    person = visit(project)
    person.go_to("Progress")
    person.sees("No precision and recall yet")
    person.page.route("**/api/progress", lambda route: route.fulfill(json=full_progress))
    person.page.reload()
    for text in "+7.3", "55.0 to 64.0", "62.0 to 80.0", "too few examples", "75%", "1.8 s":
        person.sees(re.compile(re.escape(text) + "(?!\\))"))
    for text in "91%", "probably 51 to 79%", "1,234", "900 to 1,600", "worst on circle", "44% (20 to 70)":
        person.sees(text)
    dots = person.page.eval_on_selector_all(
        "circle", "all => all.map(({ cx, cy }) => [cx.baseVal.value, cy.baseVal.value])"
    )
    [(x0, y0), (x1, y1), (x2, y2)] = dots
    assert (x2 - x1, y0 - y1) == pytest.approx((2 * (x1 - x0), 2 * (y1 - y2)), abs=0.1) and y0 > y1 and x1 > x0
    expect(person.page.locator("polyline")).to_have_count(2)
    assert_accessible(person)


def test_every_question_dialog_and_empty_view_is_accessible(project, visit, assert_accessible):
    actions = ["correct", "tag", "click", "pick", "tag_class", "verify", "verify", "verify"]
    project.ask_in_turn(actions, CIRCLE)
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
    for action in actions[:5]:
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
