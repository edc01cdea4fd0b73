"""`baod annotate` on photos that have no campaign yet."""

import contextlib
import os
import shutil
import time

import PIL.Image
import pytest

from baod_d2 import Campaign, InputError
from baod_d2.annotators.page.start import Start, typed_classes
from baod_d2.campaign.beside_photos import Unstarted, campaign_for
from baod_d2.formats.video import Video, writing_video
from helpers import write_image
from serving import Annotator, annotate, checked, client_for


@pytest.fixture
def photos(tmp_path):
    for name in ("a.jpg", "day 2/b.png"):
        write_image(tmp_path / "my photos" / name)
    return tmp_path / "my photos"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def start(client, **answers):
    checked(client.post("/api/start", json={"classes": "gull, tern", "budget": "10 min"} | answers), 202)
    while (state := checked(client.get("/api/start")))["phase"] == "reading":
        time.sleep(0.05)
    return state


@pytest.mark.parametrize(
    "typed",
    [
        "gull,sea eagle",
        " gull ; sea  eagle, ",
        "gull\r\nsea eagle\n",
        "- gull\n- sea eagle",
        "1. sea eagle\n2) gull",
        "gull\tsea eagle",
        "gull\N{FULLWIDTH COMMA}sea eagle",
        '"gull", "sea eagle", Gull',
        pytest.param("gull\nsea eagle" + "\n" * 2**20, id="a spreadsheet's whole column"),
    ],
)
def test_classes_are_read_as_people_type_them(typed):
    assert typed_classes(typed) == ["gull", "sea eagle"]


def test_a_class_that_no_answer_could_name_is_refused():
    with pytest.raises(InputError, match="Put commas"):
        typed_classes("gull " * 101)


def test_a_campaign_that_was_started_meanwhile_is_not_passed_off_as_the_one_asked_for(photos):
    unstarted = campaign_for(photos)
    Campaign.create(unstarted.folder, photos, "tern", "1h")
    with contextlib.closing(Start(unstarted, False, lambda: None)) as late:
        late.begin("gull", "10m", "detector")
        while late.state()["phase"] == "reading":
            time.sleep(0.01)
        assert late.state()["error"].startswith("my photos-baod is a campaign by now")


def test_every_spelling_of_a_folder_leads_to_one_campaign_beside_it(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(photos)
    spellings, beside = (".", "../my photos/", f"{photos}/", "day 2/.."), tmp_path / "my photos-baod"
    assert {campaign_for(one).folder for one in spellings} == {beside}
    Campaign.create(beside, photos, "gull", "10m")
    assert {campaign_for(one) for one in (*spellings, beside)} == {beside}


def test_going_on_takes_in_new_photos_also_after_a_move(photos, tmp_path):
    Campaign.create(tmp_path / "my photos-baod", photos, "gull", "10m")
    (moved := tmp_path / "moved").mkdir()
    for name in ("my photos", "my photos-baod"):
        shutil.move(tmp_path / name, moved)
    write_image(moved / "my photos/c.jpg")
    status = Campaign.open(campaign_for(moved / "my photos")).status()
    assert (status.images, status.missing_images) == (3, [])
    (moved / "my photos/torn.jpg").write_bytes(b"no image")
    write_image(moved / "my photos/d.jpg")
    assert Campaign.open(campaign_for(moved / "my photos")).status().images == 4


def test_a_video_gets_a_campaign_even_after_an_interrupted_start(tmp_path):
    clip, beside = tmp_path / "clip.mp4", tmp_path / "clip.mp4-baod"
    with writing_video(clip, Video("", 64, 48, 2, 1, 2)) as write:
        for second, colour in enumerate(("red", "blue")):
            write(PIL.Image.new("RGB", (64, 48), colour), second)
    Campaign.create(campaign_for(clip).folder, clip, "gull", "10m")
    assert campaign_for(clip) == beside
    (beside / "ledger.sqlite").unlink()
    assert isinstance(campaign_for(clip), Unstarted)
    with pytest.raises(InputError, match="looks like a campaign"):
        campaign_for(beside)


def test_what_cannot_be_started_is_refused_with_its_cause(photos, tmp_path, monkeypatch):
    def refusal(location):
        before = contents(tmp_path)
        with pytest.raises(InputError) as raised:
            campaign_for(location)
        assert contents(tmp_path) == before
        return str(raised.value)

    beside = tmp_path / "my photos-baod"
    (tmp_path / "empty").mkdir()
    assert "holds no images" in refusal(tmp_path / "empty")
    assert "does not exist" in refusal(tmp_path / "typo")
    assert "neither a folder nor a video" in refusal(photos / "a.jpg")
    with monkeypatch.context() as patch:
        # The tests may run as root, who can write everywhere.
        patch.setattr(os, "access", lambda path, mode: path != tmp_path)
        assert "cannot be written" in refusal(photos)
    (photos / "all").symlink_to(photos)
    assert "no place beside it" in refusal(photos / "all")
    beside.write_text("notes")
    assert "has the name for one" in refusal(photos)
    beside.unlink()
    write_image(beside / "holiday.jpg")
    assert "has the name for one" in refusal(photos)
    campaign = Campaign.create(beside, write_image(tmp_path / "others/c.jpg").parent, "gull", "10m")
    assert "on other images" in refusal(photos)
    campaign.set(settings={"BAOD.STRATEGY.COVER_FIRST": False})
    campaign.next("5m", "voc")
    (beside / "ledger.sqlite").write_bytes(b"torn" * 100)
    assert "cannot be opened as a ledger" in refusal(photos)
    (beside / "ledger.sqlite").unlink()
    assert all("ledger.sqlite, which holds the answers, is missing" in refusal(one) for one in (photos, beside))


def test_a_shared_start_is_guarded_and_its_link_and_cookie_outlive_it(photos, tmp_path):
    (photos / "torn.jpg").write_bytes(b"no image")
    (photos / "cut.mp4").write_bytes(b"no video")
    (photos / "film.gif").write_bytes(b"GIF")
    with annotate(photos, "--host", "127.0.0.1") as (process, link), client_for(link.split("?")[0]) as client:
        assert [client.get(route).status_code for route in ("/", "/api/start", "/start.js")] == [401] * 3
        assert "start.js" in client.get(link, follow_redirects=True).text
        answers = {"classes": "gull", "budget": "10m"}
        checked(client.post("/api/start", json=answers, headers={"Origin": "https://evil.example"}), 403)
        checked(client.post("/api/start", json=answers | {"classes": "a" * 2**22}), 413)
        assert checked(client.get("/api/state"), 409)["code"] == "other_campaign"
        for wrong, cause in (
            ({"budget": "30"}, "30m or 30h"),
            ({"classes": " , "}, "one class"),
            ({"budget": "$5"}, "2h"),
        ):
            assert cause in checked(client.post("/api/start", json=answers | wrong), 400)["message"]
        failed = start(client)
        assert failed["phase"] == "asking"
        assert [line.split(":")[0] for line in failed["error"].splitlines()] == ["cut.mp4", "torn.jpg"]
        assert failed["warnings"][0].startswith("film.gif: not read")
        before = contents(photos)
        assert start(client, goal="labels", skip_damaged=True)["phase"] == "ready"
        checked(client.post("/api/start", json=answers), 409)
        assert "main.js" in client.get("/").text
        assert Annotator(client).questions()
        state, cookies = checked(client.get("/api/state")), dict(client.cookies)
        assert (state["classes"], state["budget"]["total"], state["shared"]) == (["gull", "tern"], 600, True)
        assert checked(client.get("/api/progress"))["goal"] == "labels" and state["images"] == 2
        process.terminate()
        assert process.wait(60) == 0
    assert contents(photos) == before and not (tmp_path / "my photos-baod/ledger.sqlite-wal").exists()
    with (
        annotate(photos, "--host", "127.0.0.1") as (_, again),
        client_for(again.split("?")[0], cookies=cookies) as client,
    ):
        assert again.split("?")[1] == link.split("?")[1]
        assert checked(client.get("/api/state"))["id"] == state["id"]
