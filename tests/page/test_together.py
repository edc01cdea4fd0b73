"""Several people, other programs and changes of class, while someone works at the page."""

import pytest
from playwright.sync_api import expect

from baod_d2 import Campaign
from baod_d2.annotators.page.leases import LEASE_SECONDS
from baod_d2.budget import Box, Question
from browser import Person
from serving import Annotator, annotate, box, client_for, served

PERSIAN_NAME = "نیک\u200cبخت"


def test_late_answers_meet_newer_labels_and_the_annotator_chooses(project, visit, assert_accessible):
    person = visit(project)
    first = person.question()
    with person.offline(), client_for(person.page.url) as client:
        person.press("0")
        second = person.question(after=first)
        person.drag(50, 50, 90, 90)
        person.press("Enter")
        person.sees("2 answers not saved yet")
        project.clock.passed += 2 * LEASE_SECONDS
        bo = Annotator(client, "Bo")
        theirs = {question["image"]["key"]: question for question in bo.questions()}
        for question in first, second:
            bo.answer(theirs[question["image"]["key"]], boxes=[box("square", 1, 2, 30, 40)])
    person.sees("2 answers to compare")
    assert project.boxes(first) == project.boxes(second) == [("square", 1, 2, 30, 40)]
    spent = Campaign.open(project.folder).status().spent_seconds

    person.page.reload()
    for _ in range(2):
        person.button("Compare").click()
        dialog = person.page.get_by_role("dialog")
        expect(dialog).to_contain_text("Saved by Bo")
        expect(dialog.locator("canvas")).to_have_count(2)
        person.press("Enter")
        if first["image"]["name"] in dialog.inner_text():
            expect(dialog).to_contain_text("Nothing here")
            assert_accessible(person)
            person.button("Keep the saved one").click()
        else:
            person.button("Use mine").click()
    person.saved()
    assert project.boxes(first) == [("square", 1, 2, 30, 40)]
    assert project.boxes(second) == [("circle", 50, 50, 90, 90)]
    assert Campaign.open(project.folder).status().spent_seconds == spent


def test_a_restart_leaves_two_people_their_own_questions_and_unfinished_boxes(project, visit):
    with served(project.folder) as client:
        ada = visit(client.base_url)
        ada.question()
        ada.button("Me").click()
        with ada.page.expect_navigation():
            ada.give_name("Ada")
        ada.question()
        bo = visit(client.base_url)
        bo.give_name("Ada")
        bo.sees("Ada is working now")
        bo.give_name("<i>Bo</i>")
        before = [ada.question(), bo.question()]
        ada.drag(10, 10, 40, 40)
        bo.drag(50, 50, 90, 90)
    with served(project.folder, port=client.base_url.port):
        for person, question in zip((bo, ada), reversed(before), strict=True):
            person.page.reload()
            assert person.question() == question
            person.press("Enter")
            person.saved()
        assert ada.question(after=before[0])["image"] != bo.question(after=before[1])["image"]
        bo.go_to("Progress")
        expect(bo.page.get_by_role("rowheader", name="<i>Bo</i>")).to_be_visible()
        Person(ada.page.context, client.base_url).question()
        ada.sees("You are annotating in another tab")
    assert list(map(project.boxes, before)) == [[("circle", 10, 10, 40, 40)], [("circle", 50, 50, 90, 90)]]


def test_someone_who_works_alone_goes_on_in_a_second_browser_without_a_name(project, visit):
    question = visit(project).question()
    again = visit(project)
    assert again.question()["image"] == question["image"]
    again.sees("from another browser")


def test_all_who_open_a_shared_link_give_a_name_and_can_change_it_in_mid_question(project, visit):
    with annotate(project.folder, "--host", "127.0.0.1") as (_, link):
        first, second = visit(link), visit(link)
        for person in first, second:
            person.sees("Who is annotating?")
        first.give_name("Ada")
        second.give_name("Bo")
        question = second.question()
        assert first.question()["image"] != question["image"]
        second.drag(10, 10, 40, 40)
        second.button("Bo").click()
        second.give_name(PERSIAN_NAME)
        expect(second.page.locator("#annotator")).to_have_text(PERSIAN_NAME)
        assert second.question()["image"] == question["image"]
        second.press("Enter")
        assert second.question(after=question)["image"] != question["image"]
        second.saved()
    assert project.boxes(question) == [("circle", 10, 10, 40, 40)]
    assert [answer.annotator for answer in project.answers(question)] == [PERSIAN_NAME]


@pytest.mark.parametrize("is_taken", [False, True], ids=["leased again", "leased to someone else"])
def test_a_question_that_was_begun_under_another_name_can_be_skipped(project, visit, is_taken):
    person = visit(project)
    question = person.question()
    person.drag(10, 10, 40, 40)
    with client_for(person.page.url) as client:
        # No lease is asked for under Progress, which leaves Bo the time.
        person.go_to("Progress")
        person.button("Me").click()
        person.give_name("Ada")
        expect(person.page.locator("#annotator")).to_have_text("Ada")
        if is_taken:
            assert question["image"] in [one["image"] for one in Annotator(client, "Bo").questions()]
    known = person.page.evaluate("Object.keys(leased).length")
    person.go_to("Annotate")
    person.page.wait_for_function("(known) => Object.keys(leased).length > known", arg=known)
    person.question()
    person.press("s", "s")
    assert person.question(after=question)["image"] != question["image"]
    person.saved()
    assert [(answer.action, answer.annotator) for answer in project.answers(question)] == [
        ("skip", "Me" if is_taken else "Ada")
    ]


def test_keys_and_scores_stay_when_someone_else_adds_and_renames_classes(project, visit):
    project.ask("correct", {Box("circle", 100, 10, 120, 30, by_model=True): 0.16}, count=20, threshold=0.5)
    person = visit(project)
    first = person.question()
    person.drag(10, 10, 40, 40)
    Campaign.open(project.folder).set(rename={"circle": "wheel"}, add_classes=["arrow"])
    for key, name in enumerate(["wheel", "square", "triangle", "arrow"], 1):
        expect(person.button(name)).to_have_attribute("aria-keyshortcuts", str(key))
    person.press("2")
    person.drag(50, 50, 90, 90)
    person.page.reload()
    person.question()
    person.press("4")
    person.drag(10, 60, 30, 90)
    person.press("Enter")
    person.question(after=first)
    person.sees("1 less sure suggestion")
    person.saved()
    assert project.boxes(first) == [("arrow", 10, 60, 30, 90), ("square", 50, 50, 90, 90), ("wheel", 10, 10, 40, 40)]


def test_a_class_that_was_just_added_can_be_drawn_on_an_earlier_image(project, visit):
    person = visit(project)
    first = person.question()
    person.press("0")
    second = person.question(after=first)
    person.add_class("arrow")
    person.press("1", "b")
    person.question(after=second)
    person.press("4")
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    person.saved()
    assert project.boxes(first) == [("arrow", 10, 10, 40, 40)]


def test_the_budget_follows_another_programs_order_and_its_cancelling_leaves_the_page_alone(project, visit):
    person, campaign = visit(project), Campaign.open(project.folder)
    first = person.question()
    everything = frozenset(project.classes)
    with person.offline(), client_for(person.page.url) as client:
        client.post("/api/leave", json={"annotator": "Me"})
        keys = first["image"]["key"], next(key for key in reversed(project.keys) if key != first["image"]["key"])
        campaign.place([Question(key, "box", 300.0, 1.0, everything) for key in keys])
        person.drag(10, 10, 40, 40)
    person.sees("10 min left")
    person.press("Enter")
    person.sees("15 min left")
    person.saved()
    person.question(after=first)
    # The page may still show a question of the lease that was given up, which the server has since asked anew.
    person.page.reload()
    second = person.question()
    campaign.cancel()
    person.sees("20 min left")
    person.page.reload()
    assert person.question() == second
