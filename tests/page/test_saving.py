"""Reloads, double clicks, lost connections and pauses lose nothing, and charge nothing twice."""

import json
import shutil
import time
from urllib.parse import urlsplit

from playwright.sync_api import expect

from baod_d2 import Campaign
from baod_d2.budget import Box
from browser import Person
from released.workspace import extract
from serving import Annotator, annotate, served

CIRCLE = Box("circle", 10, 10, 40, 40, by_model=True)
FILL_THE_STORAGE = """() => {
  for (let size = 2 ** 22; size >= 1; size /= 2) {
    try {
      localStorage.setItem("filling", (localStorage.getItem("filling") ?? "") + "x".repeat(size));
    } catch {}
  }
}"""


def test_a_reload_keeps_the_boxes_in_hand_and_the_way_back(project, visit):
    person = visit(project)
    first = person.question()
    person.press("0")
    second = person.question(after=first)
    person.drag(10, 10, 40, 40)
    person.saved()
    with person.page.expect_response("**/history*"):
        person.page.reload()
    assert person.question() == second
    person.press("Enter")
    person.question(after=second)
    person.press("b", "b")
    person.sees("0 boxes")
    expect(person.page.get_by_role("img", name=first["image"]["name"])).to_be_visible()
    person.saved()
    assert project.boxes(second) == [("circle", 10, 10, 40, 40)]


def test_boxes_in_hand_outlive_their_lease(project, visit):
    person = visit(project)
    first = person.question()
    person.drag(10, 10, 40, 40)
    person.page.request.post(f"{person.page.url}api/leave", data={"annotator": "Me"})
    person.page.reload()
    person.question()
    person.press("Enter")
    following = person.question(after=first)
    person.saved()
    assert following["image"] != first["image"] and project.boxes(first) == [("circle", 10, 10, 40, 40)]


def test_work_that_a_full_storage_does_not_take_is_not_shown_as_saved_and_holds_the_page_open(project, visit):
    person = visit(project)
    question = person.question()
    person.page.evaluate(FILL_THE_STORAGE)
    person.drag(10, 10, 40, 40)
    person.sees("the browser cannot store your work")
    expect(person.page.locator("#saving")).to_have_text("Not saved yet")
    with person.page.expect_event("dialog") as asked:
        person.page.close(run_before_unload=True)
    asked.value.dismiss()
    person.press("Enter")
    person.saved()
    expect(person.page.get_by_text("cannot store")).to_have_count(0)
    assert project.boxes(question) == [("circle", 10, 10, 40, 40)]


def test_a_tab_sends_the_answers_that_another_left_behind(project, visit):
    reader = visit(project)
    question = reader.question()
    reader.go_to("Labels")
    closed = Person(reader.page.context, reader.page.url.partition("#")[0])
    closed.question()
    closed.page.route("**/api/answers", lambda route: route.abort())
    with reader.page.expect_response("**/api/answers"):
        closed.press("0")
        closed.page.close()
    reader.saved()
    assert len(project.answers(question)) == 1


def test_a_double_click_and_a_held_key_answer_once(project, visit):
    project.ask("verify", [CIRCLE], ["circle"], count=6)
    person = visit(project)
    first = person.question()
    person.page.wait_for_load_state("networkidle")
    person.button("Yes").dblclick()
    second = person.question(after=first)
    for _ in range(3):
        person.page.keyboard.down("n")
    person.saved()
    assert project.known(first).boxes and project.known(second).rejected
    assert Campaign.open(project.folder).status().bought["verify"]["answers"] == 2


def test_answers_outlive_a_killed_server_and_a_closed_tab(project, visit):
    with annotate(project.folder) as (server, address):
        person = visit(address)
        first = person.question()
        person.page.wait_for_load_state("networkidle")
        server.kill()
        server.wait()
        person.drag(10, 10, 40, 40)
        person.press("Enter")
        second = person.question(after=first)
        person.press("0")
        person.sees("2 answers not saved yet")
        person.sees("Your answers wait in this browser")
        person.page.close()
    assert not project.known(first)
    with annotate(project.folder, "--port", str(urlsplit(address).port)):
        again = Person(person.page.context, address)
        assert again.question()["image"] not in (first["image"], second["image"])
        again.saved()
    assert project.boxes(first) == [("circle", 10, 10, 40, 40)] and project.known(second).boxed


def test_answers_wait_for_their_own_campaign_while_another_has_the_address(project, make_project, shapes, visit):
    with served(project.folder) as client:
        address, port = client.base_url, client.base_url.port
        person = visit(address)
        first = person.question()
        person.page.wait_for_load_state("networkidle")
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    second = person.question(after=first)
    person.press("0")
    person.sees("2 answers not saved yet")
    other = make_project(shapes / "JPEGImages", project.classes)
    with served(other.folder, port=port) as client:
        # Its questions have the same numbers as those that were answered.
        assert first["id"] in {question["id"] for question in Annotator(client, "Me").questions()}
        person.sees("This browser holds 2 answers for the campaign “shapes”")
    assert Campaign.open(other.folder).status().spent_seconds == 0
    with served(project.folder, port=port):
        expect(person.page).to_have_title("shapes · BAOD")
        person.question()
        person.saved()
    assert project.boxes(first) == [("circle", 10, 10, 40, 40)] and project.known(second).boxed


def test_what_the_released_page_left_in_the_browser_arrives(browser, tmp_path):
    """The campaign and the storage are those that 3f1d500 left: two answers, and one box in hand."""
    extract(tmp_path, "shapes", "live", "clients")
    stored = json.loads((tmp_path / "clients/local_storage.json").read_text())
    with served(tmp_path / "live") as client:
        items = [{"name": name, "value": value} for name, value in stored.items()]
        origin = {"origin": str(client.base_url).rstrip("/"), "localStorage": items}
        with browser.new_context(storage_state={"origins": [origin]}) as context:
            person = Person(context, client.base_url)
            in_hand = person.question()
            person.counts("1 box")
            person.press("Enter")
            person.question(after=in_hand)
            person.saved()
            assert not person.faults
            assert not [key for key in person.page.evaluate("Object.keys(localStorage)") if key.startswith("baod/1/")]
        labels = {one["image"]["name"]: one for one in client.get("/api/labels?limit=200").json()["labels"]}
    expected = {"train_0014.jpg": [("circle", 40)], "train_0080.jpg": [], in_hand["image"]["name"]: [("square", 90)]}
    assert {name: [(box["name"], round(box["x1"])) for box in labels[name]["boxes"]] for name in expected} == expected


def test_a_change_to_an_earlier_answer_outlives_going_further_back_and_a_reload(project, visit):
    person, asked = visit(project), [None]
    for _ in range(2):
        asked.append(person.question(after=asked[-1]))
        person.press("0")
    in_hand = person.question(after=asked[-1])
    person.saved()
    person.press("b")
    person.question(after=in_hand)
    person.drag(10, 10, 40, 40)
    person.press("b")
    assert person.question(after=asked[2]) == asked[1]
    person.sees("1 change not saved")
    person.press("r")
    assert person.question(after=asked[1]) == asked[2]
    person.page.reload()
    assert person.question() == asked[2]
    person.counts("1 box")
    person.press("Enter")
    assert person.question(after=asked[2]) == in_hand
    person.saved()
    assert project.boxes(asked[2]) == [("circle", 10, 10, 40, 40)]


def test_questions_go_on_when_the_folder_of_images_is_back(make_project, shapes, tmp_path, visit):
    photos = shutil.copytree(shapes / "JPEGImages", tmp_path / "photos")
    project = make_project(photos, ["circle"])
    photos.rename(tmp_path / "away")
    person = visit(project)
    person.sees("The images cannot be found")
    (tmp_path / "away").rename(photos)
    question = person.question()
    person.press("0")
    person.saved()
    assert project.known(question).boxed


def test_a_lost_receipt_is_not_shown_as_saved_nor_charged_twice(project, visit):
    person = visit(project)
    question = person.question()

    def lose_the_receipt(route):
        route.fetch()
        route.abort()

    person.page.route("**/api/answers", lose_the_receipt)
    person.press("0")
    person.sees("1 answer not saved yet")
    person.page.unroute_all(behavior="wait")
    person.saved()
    assert len(project.answers(question)) == 1


def test_an_answer_that_is_refused_is_not_shown_as_saved(project, visit):
    person = visit(project)
    question = person.question()

    def misspell(route):
        route.continue_(post_data=route.request.post_data.replace("circle", "oval"))

    person.page.route("**/api/answers", misspell)
    person.drag(10, 10, 40, 40)
    person.press("Enter")
    person.sees(f"The answer on {question['image']['name']} was not saved")
    expect(person.page.locator("#saving")).to_have_text("Not saved")


def test_active_time_is_charged_and_pauses_are_not(project, visit):
    person = visit(project)
    first = person.question()
    person.page.clock.install()
    person.page.reload()
    person.question()
    person.page.clock.pause_at(time.time() + 600)
    person.press("0")
    workspace = person.page.locator(".workspace[data-state=stage]")
    expect(workspace).not_to_have_attribute("data-questions", str(first["id"]))
    question = workspace.evaluate("({ dataset }) => leased[dataset.questions]")

    def wait(seconds):
        person.page.clock.fast_forward(1000 * seconds)

    for _ in range(3):
        wait(8)
        person.press("1")
    wait(100)
    person.sees("Paused")
    person.press("?")
    wait(9)
    person.press("Escape")
    expect(person.page.locator("dialog")).to_have_count(0)
    wait(1)
    person.press("0")
    person.page.clock.resume()
    person.saved()
    # Three gaps of work, the two seconds with which the pause began, and the last second.
    assert [answer.seconds for answer in project.answers(question)] == [27]


def test_the_page_stops_at_the_budget_and_offers_more(project, visit):
    Campaign.open(project.folder).set(budget="0.1s")
    person = visit(project)
    first = person.question()
    person.press("0")
    person.sees("The budget is spent")
    for typed, question in ("soon", "soon"), ("1 30m", "?"), ("0.05s", "Set it anyway?"):
        person.page.get_by_label("New total").fill(typed)
        person.press("Enter")
        expect(person.page.locator(".problem")).to_contain_text(question)
    assert Campaign.open(project.folder).status().budget_seconds == 0.1
    with person.page.expect_response(lambda reply: reply.url.endswith("budget") and reply.ok):
        person.press("Enter")
    assert Campaign.open(project.folder).status().budget_seconds == 0.05
    person.page.get_by_label("New total").fill("2h30")
    person.button("Set the budget").click()
    person.question(after=first)
    person.sees("2 h 30 min left")
    assert Campaign.open(project.folder).status().budget_seconds == 150 * 60


def test_an_image_that_failed_to_load_takes_no_answer_and_loads_when_the_network_is_back(project, visit):
    person = visit(project)
    question = person.question()
    person.page.route("**/api/images/**", lambda route: route.abort())
    person.page.reload()
    person.sees("This image cannot be shown")
    person.press("0")
    person.page.unroute_all()
    assert person.question() == question and not project.answers(question)
