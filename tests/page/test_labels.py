"""Browsing and correcting labels."""

import shutil

from playwright.sync_api import expect

from serving import Annotator, box, checked, client_for

CIRCLE = ("circle", 10, 10, 40, 40)


def open_card(person, position=0):
    """Returns the label, in the form of a question."""
    if "#labels" not in person.page.url or "#labels/" in person.page.url:
        person.go_to("Labels")
    person.page.locator(".cards:not([inert] *) .card").nth(position).click()
    return label_shown(person)


def label_shown(person, after=None):
    if after:
        person.page.wait_for_url(lambda url: "#labels/" in url and after["image"]["key"] not in url)
    expect(person.button("Save")).to_be_visible()
    person.look()
    return {"image": {"key": person.page.url.rpartition("/")[2]}}


def test_an_unsaved_correction_is_there_again_until_it_is_saved_or_discarded(project, visit):
    project.label(1)
    person = visit(project)
    label = open_card(person)
    person.press(".", "2")
    person.sees("1 change not saved")
    person.press("a")
    person.button("Open 1 unsaved change").click()
    person.button("Discard the changes").click()
    person.saved()
    person.drag(50, 50, 90, 90)
    person.page.reload()
    label_shown(person)
    person.sees("Your earlier changes are not saved yet")
    assert project.boxes(label) == [CIRCLE]
    person.press("Enter")
    person.saved()
    assert project.boxes(label) == [CIRCLE, ("square", 50, 50, 90, 90)]


def test_a_box_that_is_drawn_while_a_save_is_under_way_stays(project, visit):
    project.label(2)
    person = visit(project)
    label = open_card(person)

    def draw_meanwhile(route):
        person.drag(50, 50, 90, 90)
        route.continue_()

    person.page.route(f"**/api/labels/{label['image']['key']}", draw_meanwhile, times=1)
    person.press(".", "2", "Escape", "Enter")
    person.sees("Your earlier changes are not saved yet")
    assert project.boxes(label) == [("square", 10, 10, 40, 40)]
    person.look()
    person.press("Enter")
    person.saved()
    assert project.boxes(label) == [("square", 10, 10, 40, 40), ("square", 50, 50, 90, 90)]


def test_back_shows_the_correction_that_was_made_under_labels(project, visit):
    person = visit(project)
    question = person.question()
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    person.saved()
    open_card(person)
    person.drag(50, 50, 90, 90)
    person.press("Enter")
    person.sees("Undo the last save")
    person.go_to("Annotate")
    in_hand = person.question()
    person.press("b")
    person.counts("2 boxes")
    person.look()
    person.press("Enter")
    assert person.question(after=question) == in_hand
    person.saved()
    assert project.boxes(question) == [CIRCLE, ("circle", 50, 50, 90, 90)]


def test_a_correction_that_meets_someone_elses_shows_both(project, visit, assert_accessible):
    project.label(2)
    person = visit(project)
    person.go_to("Labels")
    expect(person.page.locator(".card")).to_have_count(2)
    assert_accessible(person)
    label = open_card(person)
    with client_for(person.page.url.partition("#")[0]) as client:
        theirs = {"version": Annotator(client).label(label)["version"], "boxes": [box("square", 1, 2, 30, 40)]}
        checked(client.put(f"/api/labels/{label['image']['key']}", json={"annotator": "Bo", **theirs}))
    person.press(".", "3", "Enter")
    person.sees("Saved by Bo")
    assert project.boxes(label) == [("square", 1, 2, 30, 40)]
    person.button("Use mine").click()
    label_shown(person, after=label)
    assert project.boxes(label) == [("triangle", 10, 10, 40, 40)]
    person.press("a")
    person.page.get_by_label("Class", exact=True).select_option("triangle")
    expect(person.page.locator(".card")).to_have_count(1)


def test_the_editor_goes_on_past_a_page_returns_to_its_place_and_undoes_a_save(project, visit):
    project.label(27)
    person = visit(project)
    page = person.page
    order = [one["image"]["key"] for one in page.request.get(f"{page.url}api/labels").json()["labels"]]
    person.go_to("Labels")
    page.locator(".card").nth(23).scroll_into_view_if_needed()
    for go_back in page.go_back, lambda: person.press("a"):
        open_card(person, 23)
        go_back()
        expect(page.locator(".card").nth(23)).to_be_in_viewport()
        expect(page.locator(".card").first).not_to_be_in_viewport()
    last_of_the_page = open_card(person, 23)
    person.press(".", "2", "Enter")
    assert label_shown(person, after=last_of_the_page)["image"]["key"] == order[24]
    assert project.boxes(last_of_the_page) == [("square", 10, 10, 40, 40)]
    person.press("z")
    person.sees("The save is undone")
    assert label_shown(person) == last_of_the_page and project.boxes(last_of_the_page) == [CIRCLE]
    person.press("s")
    label_shown(person, after=last_of_the_page)
    person.press("a")
    person.sees("These are 25 to 27")


def test_a_doubt_is_settled_for_good_by_its_dashed_box_or_against_it(project, visit):
    project.label(2)
    doubts = [
        (image, "the model sees square (91%), and the label does not", ["square", 60, 30, 100, 80]) for image in (0, 1)
    ]
    project.doubt(1, *doubts)
    person = visit(project)
    accepted = open_card(person)
    person.sees("The model sees square")
    person.press("Enter")
    refused = label_shown(person, after=accepted)
    person.button("The model is wrong").click()
    person.sees("2 images: 2 boxed.")
    assert project.boxes(accepted) == [CIRCLE, ("square", 60, 30, 100, 80)] and project.boxes(refused) == [CIRCLE]
    project.doubt(2, *doubts)
    person.page.reload()
    person.sees("The model doubts 1,")
    assert open_card(person) == accepted
    # The server's last act is a report, for which these rounds lack the scores.
    shutil.rmtree(project.folder / "rounds")


def test_labels_progress_and_download_give_one_set_of_counts_after_a_class_is_added(project, visit):
    project.label(3)
    person = visit(project)
    person.question()
    person.add_class("arrow")
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    person.saved()
    for view in "Labels", "Progress", "Download":
        person.go_to(view)
        expect(person.page.get_by_role("link", name=view)).to_have_attribute("aria-current", "page")
        person.sees("4 images: 1 boxed, 3 boxed for some classes.")
