"""Everything is in reach on a phone, a tablet and a wide screen, and the image stays where it is."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from baod_d2.budget import Box
from serving import box

SCREENS = {
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
    "tablet": {"viewport": {"width": 820, "height": 1100}, "has_touch": True, "is_mobile": True},
    "wide": {"viewport": {"width": 1600, "height": 900}},
}
# What sticks out of the window's sides, and the controls that something else lies over or cuts off.
OUT_OF_REACH = """() => {
  const root = document.querySelector("dialog[open]") ?? document.body;
  const shown = [...root.querySelectorAll("*")].filter((one) => one.checkVisibility({ visibilityProperty: true }));
  const sticksOut = (one) => one.getBoundingClientRect().right > innerWidth + 1 || one.getBoundingClientRect().x < -1;
  const isCovered = (control) => {
    if (control.closest(".sheet, .grid, dialog, .banners")) control.scrollIntoView({ block: "center" });
    const { x, y, width, height } = control.getBoundingClientRect();
    return [0.2, 0.8].some((part) => !control.contains(document.elementFromPoint(x + part * width, y + part * height)));
  };
  const faulty = shown.filter((one) =>
    one.matches("button, a, input, select") ? isCovered(one) : !one.closest("bdi, h2, .table > *") && sticksOut(one),
  );
  return [...(innerWidth > screen.width ? ["the page"] : []), ...faulty.map((one) => one.outerHTML.slice(0, 120))];
}"""


def pretend_a_model(page, progress):
    """Stands in for a trained model's replies, with a dozen classes found. test_campaign.py has a real one."""

    model = {"kind": "round", "name": "Model 1", "is_current": False, "unseen_labels": 4, "other_classes": False}

    def with_a_model(route):
        state = route.fetch().json()
        route.fulfill(json=state | {"models": [model]})

    boxes = [box(f"warbler {x}", x, x // 2, x + 16, x // 2 + 20) | {"score": 0.9} for x in range(0, 108, 9)]
    boxes[5]["name"] = "crowded"
    # It reaches the others' threshold, and not its own.
    boxes.append(box("doubtful", 100, 70, 120, 90) | {"score": 0.9})
    thresholds = {one["name"]: 0.5 for one in boxes} | {"doubtful": 0.95}
    found = {"width": 128, "height": 96, "threshold": 0.5, "thresholds": thresholds, "boxes": boxes}
    page.route("**/api/state", with_a_model)
    page.route("**/api/progress", lambda route: route.fulfill(json=progress))
    page.route("**/api/detect?*", lambda route: route.fulfill(json=found))


@pytest.mark.parametrize("screen", SCREENS)
def test_every_control_of_every_view_is_in_reach(project, visit, screen, full_progress, shapes):
    """With $BAOD_SCREENSHOTS, a picture of each view is saved in that folder."""
    circle, faults = Box("circle", 10, 10, 40, 40, by_model=True), {}
    actions = ["correct", "tag", "click", "pick", "tag_class", "verify", "verify", "verify"]
    project.label(4)
    project.ask_in_turn(actions, circle, start=4)
    person = visit(project, **SCREENS[screen])
    page = person.page

    def check(name):
        if folder := os.environ.get("BAOD_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{screen}-{name}.png"))
        if found := page.evaluate(OUT_OF_REACH):
            faults[name] = found

    question = person.question()
    person.press("e")
    page.route("**/api/state", lambda route: route.abort())
    person.sees("BAOD does not answer")
    person.press("d")
    check("messages")
    page.unroute_all()
    person.saved()
    for name, control in ("budget", "#budget"), ("name", "#annotator"), ("training", "#learning"), ("finder", ".find"):
        page.locator(control).click()
        check(name)
        person.press("Escape")
    person.press("?")
    check("keys")
    person.press("Escape")
    for action in actions[:5]:
        assert question["action"] == action
        check(action)
        person.press("s")
        question = person.question(after=question)
    check("verify")
    person.press("g")
    person.questions(after=[question])
    check("grid")
    person.press("b")
    person.look()
    check("back")
    for view, text in ("Progress", "Agreement"), ("Try", "no detector"), ("Download", "zip"), ("Labels", "4 boxed"):
        person.go_to(view)
        person.sees(text)
        person.look()
        check(view)
    page.locator(".card").first.click()
    expect(person.button("Save")).to_be_visible()
    check("label")

    pretend_a_model(page, full_progress)
    person.sees("Model 1")
    person.go_to("Progress")
    person.sees("Learning curve")
    check("Progress-full")
    page.get_by_role("rowheader", name="square").scroll_into_view_if_needed()
    check("Progress-classes")
    assert page.locator(".curve text").first.bounding_box()["height"] > 9
    person.go_to("Try")
    page.locator("input[type=file]").set_input_files(min(shapes.glob("JPEGImages/*")))
    person.sees("Found 12 objects")
    person.sees("warbler 9 \N{MULTIPLICATION SIGN} 1")
    assert "crowded" in person.names_written(lambda: person.click((49, 42)))
    check("Try-found")
    page.unroute_all(behavior="wait")
    assert not faults


def test_the_image_and_a_press_on_it_stay_still_through_a_pause_and_a_message(project, visit):
    person = visit(project, viewport={"width": 1024, "height": 768})
    person.page.clock.install()
    person.page.reload()
    question = person.question()
    before = person.on_screen((0, 0), (128, 96))
    person.page.clock.fast_forward(16_000)
    person.sees("Paused")
    assert person.on_screen((0, 0), (128, 96)) == before
    start, end = person.on_screen((20, 30), (60, 70))
    person.page.mouse.move(*start)
    person.page.mouse.down()
    person.page.route("**/api/state", lambda route: route.abort())
    person.sees("BAOD does not answer")
    person.press("Enter")
    person.sees("There is no box yet")
    person.look()
    assert person.on_screen((0, 0), (128, 96)) == [pytest.approx(corner) for corner in before]
    person.page.mouse.move(*end)
    person.page.mouse.up()
    person.page.unroute_all()
    person.press("Enter")
    person.question(after=question)
    person.saved()
    assert project.boxes(question) == [("circle", 20, 30, 60, 70)]


@pytest.mark.parametrize(("screen", "count"), [("wide", 12), ("tablet", 200)])
def test_as_many_classes_as_fit_are_shown_with_the_search_and_the_chosen_one(
    make_project, shapes, visit, screen, count
):
    classes = [f"bird {number:03}" for number in range(count)]
    person = visit(make_project(shapes / "JPEGImages", classes), **SCREENS[screen])
    person.question()
    shown = person.page.locator(".chips button:visible").count()
    assert shown == 12 if count == 12 else 9 < shown < count
    person.button(f"{count - shown} more" if count > shown else "Add class").click()
    person.page.keyboard.insert_text(classes[-1])
    person.press("Enter")
    person.has_chosen(classes[-1])
    expect(person.button(classes[-1])).to_be_in_viewport(ratio=1)
    expect(person.page.get_by_role("dialog")).to_have_count(0)
    assert not person.page.evaluate(OUT_OF_REACH)
