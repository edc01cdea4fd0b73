"""The images that are left to the model, and the grid of a class's objects."""

import pytest
from playwright.sync_api import expect

from baod_d2.jobs import run_here
from reviewing import give_boxes, give_model, history, use_small_encoder
from serving import served

CIRCLES = [("circle", 10, 10, 40, 40), ("circle", 50, 50, 80, 80)]


@pytest.fixture
def address(project, small_settings):
    """Of a campaign with 64 circles."""
    give_boxes(project.folder, dict.fromkeys(project.keys[:32], CIRCLES))
    use_small_encoder(project.folder, small_settings)
    with served(project.folder, run=run_here) as client:
        yield f"{client.base_url}/#labels"


def names(project):
    boxes = [box.name for key in project.keys[:32] for box in history(project.folder, key).known.boxes]
    return {name: boxes.count(name) for name in boxes}


def open_grid(visit, address, **options):
    person = visit(f"{address}/objects", **options)
    person.sees("The odd ones come first")
    expect(person.page.locator(".crop canvas")).to_have_count(60)
    return person, person.page.locator(".crop")


def test_many_objects_are_selected_changed_and_brought_back(project, address, visit, assert_accessible):
    person, crops = open_grid(visit, address)
    crops.nth(1).click()
    crops.nth(4).click(modifiers=["Shift"])
    person.press("ArrowRight", "ArrowRight", "Space")
    person.sees("5 selected")
    person.press("2")
    crops.nth(0).click()
    assert_accessible(person)
    person.press("x")
    person.saved()
    assert names(project) == {"circle": 58, "square": 5}
    person.press("n")
    expect(crops).to_have_count(4)
    person.press("a", "x")
    person.saved()
    assert names(project) == {"circle": 54, "square": 5}
    person.page.reload()
    expect(crops).to_have_count(54)
    person.press("z", "z", "z")
    expect(crops).to_have_count(60)
    person.saved()
    assert names(project) == {"circle": 64}


def test_by_touch_a_batch_waits_for_the_server_and_outlives_a_reload(project, address, visit):
    person, crops = open_grid(visit, address, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    person.page.route("**/api/objects/batches", lambda route: route.abort())
    for position in (0, 2):
        crops.nth(position).tap()
    person.button("triangle").tap()
    person.page.reload()
    person.sees("1 change not saved")
    assert names(project) == {"circle": 64}
    person.page.unroute_all()
    person.saved()
    assert names(project) == {"circle": 62, "triangle": 2}
    assert person.page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_page_after_confirmed_boxes_of_the_model_skips_no_object(address, visit):
    def as_the_models(route):
        page = route.fetch().json()
        for one in page["objects"]:
            one["suggested"], one["box"]["score"] = True, 0.5
        route.fulfill(json=page)

    person, crops = open_grid(visit, address)
    person.page.route("**/api/objects?*", as_the_models)
    person.page.route("**/api/objects/batches", lambda route: route.abort())
    person.press("r")
    expect(person.page.locator(".crop[data-state=model]")).to_have_count(60)
    crops.nth(0).click()
    person.press("1")
    with person.page.expect_request("**/api/objects?*") as turning:
        person.press("n")
    assert "offset=59" in turning.value.url


def test_the_models_boxes_become_a_paid_answer(project, address, visit, finished_run, shapes, assert_accessible):
    give_boxes(project.folder, {project.keys[0]: [("square", 1, 1, 30, 30), ("triangle", 40, 40, 70, 70)]})
    give_model(project.folder, finished_run, shapes)
    person = visit(address)
    person.page.get_by_role("link", name="Left to the model").click()
    expect(person.page.locator(".card .badge")).to_have_count(16)
    assert_accessible(person)
    card = person.page.locator(".card:has(.suggested rect)").first
    count = int(card.locator(".badge").inner_text().split()[1])
    card.click()
    person.sees("Save keeps the model's dashed boxes")
    key = person.page.url.rpartition("/")[2]
    expect(person.button("Save")).to_be_visible()
    person.look()
    person.drag(1, 80, 12, 95)
    person.page.reload()
    person.sees("Your earlier changes are not saved yet")
    expect(person.button("Save")).to_be_visible()
    person.look()
    person.press("Enter")
    expect(person.page.locator(".card")).to_have_count(15)
    [answer] = history(project.folder, key).answers
    assert (sorted(box.by_model for box in answer.facts.boxes), answer.correction) == ([False] + [True] * count, False)
    assert answer.seconds > 0.25
