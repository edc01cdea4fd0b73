"""Boxes from one click, with the real segmenter. It takes long to load, so there is one test."""

import PIL.Image
import PIL.ImageDraw
import pytest
from playwright.sync_api import expect

from baod_d2.budget import Box
from baod_d2.budget.knowledge import iou

LOADING = 300_000
LARGE, SMALL = Box("thing", 600, 1200, 1500, 2100), Box("thing", 2500, 700, 2512, 714)
SUGGESTED = Box("thing", 2800, 1800, 3600, 2600, by_model=True)


def test_clicks_become_boxes_for_free_also_on_small_objects_and_after_a_bad_image(make_project, tmp_path, visit):
    (tmp_path / "photos").mkdir()
    for shade in range(2):
        photo = PIL.Image.new("RGB", (4000, 3000), (90, 110, 80 + 20 * shade))
        PIL.ImageDraw.Draw(photo).ellipse(LARGE.corners, (240, 220, 40))
        photo.paste((240, 40, 40), SMALL.corners)
        photo.save(tmp_path / f"photos/{shade}.jpg", quality=95)
    project = make_project(tmp_path / "photos", ["thing"])
    project.ask("correct", {SUGGESTED: 0.9}, count=2)
    person = visit(project)
    page, bad = person.page, person.question()
    (tmp_path / "photos" / bad["image"]["name"]).write_bytes(b"no image")
    person.press("w")
    person.click((1050, 1650))
    expect(page.get_by_text("You can still drag a box")).to_be_visible(timeout=LOADING)
    person.press("s")
    question = person.question(after=bad)

    held = []
    page.route("**/outlines", lambda route: held.append(route), times=1)
    page.mouse.dblclick(*person.on_screen((1050, 1650))[0])
    person.sees("Finding the outline")
    charged = page.evaluate("Object.entries(localStorage).find(([key]) => key.endsWith('/draft'))[1]")
    for _ in range(3):
        page.wait_for_timeout(300)
        person.press("1")
    person.press("]", "[")
    after_waiting = page.evaluate("Object.entries(localStorage).find(([key]) => key.endsWith('/draft'))[1]")
    assert after_waiting == charged
    held[0].continue_()
    person.counts("2 boxes")

    person.click((3200, 2200))
    expect(person.button("Delete")).to_be_visible()
    person.press("Escape")

    page.mouse.move(*person.on_screen((2506, 707))[0])
    person.press(*"+" * 8)
    person.look()
    person.click((2506, 707))
    person.counts("3 boxes")
    person.press("c")
    person.sees("Outline 2 of 3")
    person.press("c", "c", "Enter")
    person.saved()
    small, suggested, large = sorted(project.known(question).boxes, key=lambda box: box.x1 - box.x0)
    assert iou(large, LARGE) > 0.9 and suggested == SUGGESTED
    assert small.corners == pytest.approx(SMALL.corners, abs=2)
