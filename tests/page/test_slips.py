"""Slips of the hand, and states that are easy to overlook, cost no work and put nothing wrong into the ledger."""

import pytest
from playwright.sync_api import expect

from baod_d2.budget import Box

CIRCLE, SQUARE = Box("circle", 10, 10, 40, 40, by_model=True), Box("square", 60, 30, 100, 80, by_model=True)


def test_hidden_suggestions_are_pointed_out_and_a_reload_keeps_the_slider_and_the_class(project, visit):
    project.ask("correct", {CIRCLE: 0.42, SQUARE: 0.2}, threshold=0.5)
    person = visit(project)
    question = person.question()
    person.sees("Lower the confidence slider to see 2 less sure suggestions")
    expect(person.page.get_by_text("Done keeps")).to_have_count(0)
    person.press("[", "[", "3")
    person.page.reload()
    person.question()
    person.counts("1 box")
    person.sees("Done keeps the dashed suggestions")
    expect(person.page.get_by_role("slider")).to_have_value("0.4")
    person.has_chosen("triangle")
    person.drag(60, 50, 90, 90)
    person.press("Enter")
    person.saved()
    assert project.boxes(question) == [("circle", 10, 10, 40, 40), ("triangle", 60, 50, 90, 90)]


def test_a_click_that_slips_and_a_double_click_make_one_named_point_each(project, visit):
    project.ask("click")
    person = visit(project)
    question = person.question()
    [(x, y), other] = person.on_screen((20, 30), (90, 70))
    person.drag_on_screen((x, y), (x + 4, y + 4))
    person.press("2")
    assert "square" in person.names_written(lambda: person.page.mouse.dblclick(*other))
    person.counts("2 objects")
    person.press("Enter")
    person.saved()
    points = [(point.name, round(point.x), round(point.y)) for point in project.known(question).points]
    assert points == [("circle", 20, 30), ("square", 90, 70)]


def test_a_click_on_a_box_selects_it_in_four_click_mode_and_hidden_boxes_have_a_sign(project, visit):
    person = visit(project)
    question = person.question()
    person.press("h")
    person.drag(10, 10, 40, 40)
    person.sees("The boxes are hidden")
    person.button("Hide").click()
    expect(person.page.get_by_text("The boxes are hidden")).to_be_hidden()
    person.press("e")
    person.click((25, 25))
    person.press("2", "Escape")
    # Only the first of the four clicks can select.
    person.click((60, 20), (30, 30), (70, 40), (50, 60))
    person.press("Enter")
    person.saved()
    assert project.boxes(question) == [("square", 10, 10, 40, 40), ("square", 30, 20, 70, 60)]


def test_skip_asks_before_it_discards_boxes(project, visit):
    person = visit(project)
    first = person.question()
    person.drag(10, 10, 40, 40)
    person.press("s", "Enter")
    second = person.question(after=first)
    person.drag(10, 10, 40, 40)
    person.press("s")
    person.sees("That would discard your changes")
    person.press("s")
    person.question(after=second)
    person.saved()
    assert project.boxes(first) == [("circle", 10, 10, 40, 40)]
    assert [answer.action for answer in project.answers(second)] == ["skip"]


def test_one_key_does_not_discard_the_marks_on_a_grid(project, visit):
    project.ask("tag_class", classes=["square"], count=4)
    person = visit(project)
    first = person.question()
    person.press("g")
    grid = person.questions(after=[first])
    person.press("2", "0")
    person.sees("Some pictures are marked")
    person.press("g")
    person.sees("That would discard your changes")
    person.press("Enter")
    person.saved()
    assert [bool(project.known(question).present) for question in grid] == [False, True, False, False]


@pytest.mark.parametrize("key", ["0", "Enter"])
def test_a_key_that_bounces_does_not_answer_the_next_image(project, visit, key):
    project.ask("correct", {CIRCLE: 0.9}, count=4)
    person = visit(project)
    first = person.question()
    person.page.wait_for_load_state("networkidle")
    # The browser is told the times of the presses, which a busy machine could not keep.
    keyboard, now = person.page.context.new_cdp_session(person.page), person.page.evaluate("Date.now() / 1000")
    for kind, delay in ("keyDown", 0), ("keyUp", 0.04), ("keyDown", 0.08), ("keyUp", 0.12):
        keyboard.send("Input.dispatchKeyEvent", {"type": kind, "key": key, "timestamp": now + delay})
    person.sees("That came too fast")
    second = person.question(after=first)
    person.saved()
    assert project.known(first).boxed and not project.known(second)


def test_the_buttons_zoom_and_fit(project, visit):
    person = visit(project)
    person.question()

    def width():
        person.look()
        (left, _), (right, _) = person.on_screen((0, 0), (128, 0))
        return right - left

    fitted = width()
    for name, factor in ("Zoom in", 1.4), ("Zoom in", 1.4**2), ("Zoom out", 1.4), ("Fit", 1):
        person.button(name).click()
        assert width() == pytest.approx(factor * fitted)


def test_names_of_boxes_cover_no_neighbour(project, visit):
    crowd = {Box("circle", x, y, x + 6, y + 6, by_model=True): 0.9 for x in range(4, 60, 6) for y in range(4, 40, 6)}
    project.ask("correct", crowd | {Box("square", 80, 60, 120, 90, by_model=True): 0.9})
    person = visit(project)
    person.question()
    written = person.names_written(lambda: person.press("f"))
    assert "square" in written
    boxes = [person.on_screen((box.x0, box.y0), (box.x1, box.y1)) for box in crowd]
    for x, y in written.get("circle", ()):
        assert not any(x0 < x < x1 and y0 < y < y1 for (x0, y0), (x1, y1) in boxes)
    assert len(person.names_written(lambda: person.click((31, 19)))["circle"]) > 0
