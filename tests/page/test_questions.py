"""Each kind of question, from the keys and clicks to the ledger."""

import pytest
from playwright.sync_api import expect

from baod_d2.budget import Box

CIRCLE, SQUARE = Box("circle", 10, 10, 40, 40, by_model=True), Box("square", 60, 30, 100, 80, by_model=True)


def finish(person, *keys):
    person.press(*keys)
    person.saved()


def test_a_box_is_one_drag_and_an_empty_image_one_key(project, visit):
    person = visit(project)
    first = person.question()
    person.press("Enter")
    person.sees("There is no box yet")
    person.drag(10, 12, 50, 60)
    person.press("2")
    person.drag(135, 90, 30, 20)
    person.press("Enter")
    second = person.question(after=first)
    finish(person, "0")
    assert project.boxes(first) == [("circle", 10, 12, 50, 60), ("square", 30, 20, 128, 90)]
    assert project.boxes(second) == [] and project.known(second).complete == set(project.classes)


def test_boxes_are_resized_moved_renamed_and_deleted_with_undo(project, visit):
    person = visit(project)
    question = person.question()
    for corners in (10, 10, 40, 40), (60, 10, 80, 30), (90, 50, 120, 90):
        person.drag(*corners)
    person.click((25, 25))
    person.drag(40, 40, 50, 60)
    person.drag(10, 30, 5, 33)
    person.click((70, 20))
    person.drag(70, 20, 75, 25)
    person.press("ArrowRight", "3", "x", "z")
    person.click((100, 70))
    finish(person, "Delete", "Control+z", "Control+Shift+z", "Enter")
    assert project.boxes(question) == [("circle", 5, 10, 50, 60), ("triangle", 66, 15, 86, 35)]


def test_four_extreme_clicks_make_a_box(project, visit):
    person = visit(project)
    question = person.question()
    person.press("e")
    person.click((30, 10), (5, 5))
    person.press("z", "Enter")
    person.sees("A box is not finished")
    person.click((55, 30), (25, 62), (12, 40))
    finish(person, "Enter")
    assert project.boxes(question) == [("circle", 12, 10, 55, 62)]


def test_one_key_keeps_the_suggestions_that_the_confidence_lets_through(project, visit):
    project.ask("correct", {CIRCLE: 0.9, SQUARE: 0.42}, count=3, threshold=0.5)
    person = visit(project)
    first = person.question()
    person.press("Enter")
    second = person.question(after=first)
    person.press("[", "[", " ")
    third = person.question(after=second)
    finish(person, "0")
    assert project.known(first).boxes == (CIRCLE,)
    assert set(project.known(second).boxes) == {CIRCLE, SQUARE}
    assert project.boxes(third) == [] and project.known(third).boxed


def test_a_verdict_is_one_key(project, visit):
    project.ask("verify", [CIRCLE], ["circle"], count=4)
    person, asked = visit(project), [None]
    for key in "ynl3":
        asked.append(person.question(after=asked[-1]))
        person.press(key)
    person.saved()
    yes, no, loose, other = map(project.known, asked[1:])
    assert (yes.boxes, no.boxes, loose.boxes) == ((CIRCLE,), (), ())
    assert [box.corners for box in (*no.rejected, *loose.loose)] == [CIRCLE.corners] * 2
    assert [(box.name, box.corners) for box in other.boxes] == [("triangle", CIRCLE.corners)]


def test_verdicts_on_a_grid_and_back_to_it(project, visit):
    project.ask("verify", [CIRCLE], ["circle"], count=10)
    person = visit(project)
    first = person.question()
    person.press("g")
    grid = person.questions(after=[first])
    person.press("2", "3", "3")
    person.page.locator(".cell").nth(8).click()
    person.press("Enter")
    person.questions(after=grid)
    person.press("b")
    expect(person.page.locator(".cell").nth(2)).to_contain_text("Loose")
    person.look()
    finish(person, "1", "Enter")
    verdicts = ["y" if known.boxes else "n" if known.rejected else "l" for known in map(project.known, grid)]
    assert "".join(verdicts) == "nnlyyyyyn"


def test_a_class_is_tagged_singly_and_on_a_grid(project, visit):
    project.ask("tag_class", classes=["square"], count=6)
    person = visit(project)
    first = person.question()
    person.press("y")
    second = person.question(after=first)
    person.press("n")
    third = person.question(after=second)
    person.button("Grid").click()
    grid = person.questions(after=[third])
    finish(person, "2", "4", "Enter")
    known = [project.known(question) for question in (first, second, *grid)]
    assert [bool(one.present) for one in known] == [True, False, False, True, False, True]
    assert all(one.searched == {"square"} for one in known)


def test_tags_are_toggled_by_number(project, visit):
    project.ask("tag", count=2)
    person = visit(project)
    first = person.question()
    person.press("1", "2", "3", "2", "Enter")
    second = person.question(after=first)
    finish(person, "0")
    assert project.known(first).present == {"circle", "triangle"}
    assert project.known(second).absent == set(project.classes)


def test_a_pick_is_one_key(project, visit):
    candidates = [Box("circle", 10, 10, 40 + more, 40, by_model=True) for more in (0, 15, 30)]
    project.ask("pick", candidates, ["circle"], count=2)
    person = visit(project)
    first = person.question()
    person.press("2")
    second = person.question(after=first)
    finish(person, "0")
    assert project.known(first).boxes == (candidates[1],)
    assert not project.known(second).boxes and len(project.known(second).loose) == 3


def test_clicks_and_then_the_upgrade_that_shows_them(project, visit):
    project.ask("click")
    person = visit(project)
    question = person.question()
    person.click((50, 50), (20, 30), (50, 50))
    person.press("2")
    person.click((90, 70))
    finish(person, "Enter")
    points = [(point.name, round(point.x), round(point.y)) for point in project.known(question).points]
    assert points == [("circle", 20, 30), ("square", 90, 70)]

    project.ask("upgrade")
    while (shown := person.question())["action"] != "upgrade":
        finish(person, "s")
    person.sees("Known to be here: circle, square")
    person.press("1")
    person.drag(10, 20, 30, 40)
    finish(person, "Enter")
    assert shown["image"] == question["image"] and project.boxes(question) == [("circle", 10, 20, 30, 40)]


def test_back_corrects_for_free_and_keeps_the_work_in_hand(project, visit):
    person = visit(project)
    first = person.question()
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    second = person.question(after=first)
    person.drag(50, 50, 90, 90)
    person.press("b")
    assert person.question(after=second) == first
    person.press(".", "2", "Enter")
    assert person.question(after=first) == second
    person.press("Enter")
    third = person.question(after=second)
    finish(person, "s")
    assert project.boxes(first) == [("square", 10, 10, 40, 40)]
    assert project.boxes(second) == [("circle", 50, 50, 90, 90)]
    assert [answer.seconds > 0 for answer in project.answers(first)] == [True, False]
    assert not project.known(third)


@pytest.mark.parametrize("action", ["box", "tag"])
def test_hundreds_of_classes_are_typed_and_a_forgotten_one_is_added(make_project, shapes, visit, action):
    project = make_project(shapes / "JPEGImages", [*(f"bird {number}" for number in range(300)), "Sjöorre"])
    project.ask(action)
    person = visit(project)
    question = person.question()
    for number, (typed, keys) in enumerate([("sjoo", []), ("bird 25", []), ("<b>tern", ["Enter", "ArrowDown"])]):
        person.press("/")
        person.page.keyboard.type(typed)
        person.press(*keys, "Enter")
        expect(person.page.get_by_role("dialog")).to_be_hidden()
        person.drag(10 + 30 * number, 10, 30 + 30 * number, 40)
    expect(person.button("Sjöorre")).to_have_attribute("aria-keyshortcuts", "9")
    person.sees("<b>tern")
    finish(person, "Enter")
    assert project.known(question).present == {"Sjöorre", "bird 25", "<b>tern"}
