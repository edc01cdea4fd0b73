"""Suggestions that arrive while an image is on the screen. The quick model's jobs are answered by a stand-in."""

import threading

import pytest

from baod_d2.budget import Box
from baod_d2.campaign.quick import tasks
from serving import served

ALIKE = {Box("circle", 50, 10, 80, 40, by_model=True): 0.9, Box("circle", 90, 10, 120, 40, by_model=True): 0.8}
SUGGESTED = {Box("square", 20, 50, 60, 90, by_model=True): 0.9}


@pytest.fixture
def has_learnt():
    return threading.Event()


@pytest.fixture
def person(project, visit, has_learnt):
    def run(job):
        if job.work.func is tasks.suggest:
            has_learnt.wait()
        return {tasks.alike: ALIKE, tasks.suggest: SUGGESTED}.get(job.work.func)

    with served(project.folder, run=run) as client:
        client.live.start_quick_learner()
        yield visit(client.base_url)
        has_learnt.set()


def test_a_drawn_box_suggests_those_like_it_and_the_next_image_gets_its_suggestions_late(project, person, has_learnt):
    first = person.question()
    person.drag(10, 10, 40, 40)
    person.counts("3 boxes")
    person.click((105, 25))
    person.press("x")
    person.drag(10, 50, 40, 80)
    person.page.wait_for_timeout(700)
    # The deleted one has not come back.
    person.counts("3 boxes")
    person.press("Enter")
    second = person.question(after=first)
    person.saved()
    by_model = {(round(box.x0), round(box.y0)): box.by_model for box in project.known(first).boxes}
    assert by_model == {(10, 10): False, (50, 10): True, (10, 50): False}

    person.counts("0 boxes")
    has_learnt.set()
    assert person.question(after=second)["image"] == second["image"]
    person.counts("1 box")
    person.press("Enter")
    person.saved()
    assert project.boxes(second) == [("square", 20, 50, 60, 90)]


def test_done_does_not_keep_boxes_that_were_suggested_a_moment_ago(project, person):
    first = person.question()
    person.page.evaluate("{ const frozen = performance.now(); performance.now = () => frozen; }")
    person.drag(10, 10, 40, 40)
    person.counts("3 boxes")
    person.press("Enter")
    person.sees("More boxes have just been suggested")
    person.press("z")
    person.counts("1 box")
    person.page.evaluate("delete performance.now")
    person.page.wait_for_timeout(700)
    person.press("Enter")
    person.question(after=first)
    person.saved()
    assert project.boxes(first) == [("circle", 10, 10, 40, 40)]
