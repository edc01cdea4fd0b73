"""Verdicts, picks, clicks and corrections in a campaign: ordering, answering and exporting them."""

import json
import shutil
from pathlib import Path

import pytest

from annotators import TOOLS
from baod_d2 import Campaign, InputError
from baod_d2.budget import Box, Knowledge, Point, Question
from baod_d2.budget.ledger import POOL
from baod_d2.campaign.label_export import export_labels
from baod_d2.campaign.store import Store
from helpers import read_csv, voc_object, write_image, write_xml

CAT, WIDE_CAT = Box("cat", 10.3, 10, 30, 29.8, by_model=True), Box("cat", 2, 2, 40, 40, by_model=True)
OTHER_CAT, DOG = Box("cat", 44, 4, 60, 20, by_model=True), Box("dog", 44, 26, 60, 44, by_model=True)
LOOK, DRAW, VERDICT = 3.1, 10, 1.8


class Asker:
    """A campaign whose images are named by letters."""

    def __init__(self, folder, images=None, labels=None):
        settings = {"BAOD.COST.LIST": "by_object", "BAOD.CAMPAIGN.EVALUATION_SHARE": 0}
        self.campaign = Campaign.create(folder, images, ["cat", "dog"], "1h", labels, settings=settings)
        with Store.open(folder) as store:
            self.keys = {Path(image.path).name[0]: image.key for image in store.ledger.images(POOL)}
            self.costs = store.costs

    def question(self, image, action, *suggested, classes=()):
        seconds = self.costs.price(action)
        return Question(self.keys[image], action, seconds, classes=frozenset(classes), suggested=suggested)

    def ask(self, *arguments, **options):
        [question] = self.campaign.place([self.question(*arguments, **options)]).questions
        return question

    def answer(self, reply, *arguments, **options):
        return self.campaign.submit(self.ask(*arguments, **options), reply)

    def known(self, image):
        with Store.open(self.campaign.folder) as store:
            return store.ledger.known(self.keys[image])

    def boxes(self, image):
        return sorted((box.name, round(box.x0), box.by_model) for box in self.known(image).boxes)


@pytest.fixture
def asker(tmp_path, monkeypatch):
    monkeypatch.delenv("CVAT_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    return Asker(tmp_path / "campaign", [write_image(tmp_path / f"photos/{name}.png") for name in "abcdefgh"])


def row(box):
    return (box.name, *map(round, box.corners))


def test_an_image_takes_several_questions_unless_one_could_answer_another(asker):
    wanted = [
        asker.question("a", "verify", CAT),
        asker.question("a", "pick", WIDE_CAT, CAT),
        asker.question("a", "verify", DOG),
        asker.question("a", "tag_class", classes={"dog"}),
        asker.question("a", "click"),
        asker.question("b", "correct", CAT),
    ]
    order = asker.campaign.place(wanted)
    assert [question.action for question in order.questions] == ["verify", "verify", "tag_class", "correct"]
    assert "1 images to box (1 by correcting) and 0 to tag, 2 boxes to verify, 1 classes to look for" in str(order)
    assert "3 questions are still on order" in str(asker.campaign.submit(order.questions[0], "no"))
    for question in (wanted[0], wanted[2], wanted[4], asker.question("b", "verify", DOG)):
        with pytest.raises(InputError, match="Nothing can be ordered"):
            asker.campaign.place([question])
    assert asker.ask("a", "verify", OTHER_CAT).suggested[0].by_model


def test_what_cannot_be_asked_is_not_ordered(asker):
    for question, tool, cause in (
        (asker.question("a", "verify", CAT, DOG), None, "one box"),
        (asker.question("a", "pick", *[CAT] * 5), None, "1 to 4"),
        (asker.question("a", "tag_class", classes={"cat", "dog"}), None, "one class"),
        *((asker.question("a", "click"), tool, "cannot ask 'click'") for tool in TOOLS),
    ):
        with pytest.raises(InputError, match=cause):
            asker.campaign.place([asker.question("b", "box"), question], tool)
    assert asker.campaign.status().ordered_seconds == 0


@pytest.mark.parametrize(
    ("action", "shown", "bad", "first", "seconds", "second", "known"),
    [
        ("verify", [CAT], ["maybe", None, 1, ("class", "fox"), ("class", 3)], "yes", 1.8, "no", {"rejected": [CAT]}),
        ("verify", [CAT], [], "loose", 1.8, "no", {"rejected": [CAT]}),
        ("verify", [CAT], [], ("class", "dog"), 1.8, "yes", {"boxes": [CAT]}),
        ("pick", [CAT, WIDE_CAT], [2, -1, True, "0", 0.5], 0, 2.5, 1, {"boxes": [WIDE_CAT]}),
        ("pick", [CAT, WIDE_CAT], [], 0, 2.5, None, {"loose": [CAT, WIDE_CAT]}),
        (
            "click",
            [],
            [None, [("cat", 5)], [("cat", 65, 5)], [("cat", float("nan"), 5)], [("fox", 5, 5)], [("cat", "5", "5")]],
            [("cat", 5, 5), ("dog", 9, 9)],
            LOOK + 2 * 2.4,
            [("cat", 7, 7)],
            {"points": [Point("cat", 7, 7)], "clicked": {"cat", "dog"}},
        ),
        ("tag_class", [], [None, 1, "yes"], True, 1, False, {"searched": {"cat"}}),
        (
            "correct",
            [CAT, DOG],
            [True, [("cat", 1, 1)], [("cat", 9, 9, 9, 20)], [("cat", "a", 1, 5, 5)]],
            [row(DOG), row(OTHER_CAT)],
            LOOK + 2 * VERDICT + DRAW,
            [row(DOG)],
            {"boxes": [DOG], "boxed": {"cat", "dog"}},
        ),
    ],
)
def test_a_reply_is_checked_charged_once_and_can_be_taken_back(
    asker, action, shown, bad, first, seconds, second, known
):
    question = asker.ask("a", action, *shown, classes={"cat"} if action == "tag_class" else ())
    for reply in bad:
        with pytest.raises(InputError, match=r"a\.png"):
            asker.campaign.submit(question, reply)
    receipts = [asker.campaign.submit(question, reply) for reply in (first, first, second)]
    assert [(one.delivered, one.corrected) for one in receipts] == [(1, 0), (0, 0), (0, 1)]
    assert asker.campaign.status().spent_seconds == pytest.approx(seconds)
    assert asker.known("a") == Knowledge(**known) and all(box.by_model for box in asker.known("a").boxes)


def test_a_point_comes_back_when_its_pick_is_taken_back(asker):
    asker.answer([("cat", 20, 20)], "a", "click")
    question = asker.ask("a", "pick", CAT)
    for reply, points, complete in ((0, 0, {"cat", "dog"}), (None, 1, {"dog"})):
        asker.campaign.submit(question, reply)
        assert (len(asker.known("a").points), asker.known("a").complete) == (points, complete)


@pytest.mark.parametrize("tool", TOOLS)
def test_corrections_come_back_through_each_tool_and_cost_their_work(asker, tmp_path, tool):
    asker.answer("yes", "b", "verify", CAT)
    asker.answer("no", "b", "verify", DOG)
    asker.answer([("cat", 20, 20), ("dog", 50, 30)], "c", "click")
    asker.answer("yes", "e", "verify", CAT)
    asker.answer("no", "f", "verify", CAT)
    drawn = ("dog", 3, 33, 20, 45)
    work = {
        "a": ("correct", [row(CAT), drawn], LOOK + 3 * VERDICT + DRAW, [("cat", 10, True), ("dog", 3, False)]),
        "b": ("correct", [row(CAT), row(OTHER_CAT)], LOOK + VERDICT, [("cat", 10, True), ("cat", 44, True)]),
        "c": ("correct", [row(CAT), row(DOG)], LOOK + 3 * VERDICT, [("cat", 10, True), ("dog", 44, True)]),
        "d": ("correct", [], LOOK + 3 * VERDICT, []),
        "e": ("upgrade", [row(CAT), drawn], DRAW, [("cat", 10, True), ("dog", 3, False)]),
        "f": ("box", [row(DOG)], LOOK + DRAW, [("dog", 44, True)]),
    }
    order = asker.campaign.place([asker.question(name, work[name][0], CAT, OTHER_CAT, DOG) for name in work], tool)
    assert [len(question.suggested) for question in order.questions] == [3, 2, 3, 3, 3, 2]
    assert "Keep the boxes that fit" in (order.folder / "box/README.txt").read_text()
    assert asker.campaign.ingest().still_open == len(work)
    copies = {Path(one["file"]).name[0]: Path(one["file"]).name for one in read_csv(order.folder / "order.csv")}
    for name, (_, reply, seconds, boxes) in work.items():
        if name == "f":
            asker.campaign.cancel()
        export = TOOLS[tool](order.folder / "box", {copies[name]: reply}, tmp_path / name)
        assert [asker.campaign.ingest(export).seconds for _ in range(2)] == [pytest.approx(seconds), 0], name
        assert asker.boxes(name) == boxes and asker.known(name).complete == {"cat", "dog"}
    fixed = TOOLS[tool](order.folder / "box", {copies["a"]: [row(CAT)]}, tmp_path / "fixed")
    receipt = asker.campaign.ingest(fixed)
    assert (receipt.corrected, receipt.seconds, asker.boxes("a")) == (1, 0, [("cat", 10, True)])


def test_corrections_that_come_after_their_order_was_cancelled_cost_their_work(asker, tmp_path):
    order = asker.campaign.place([asker.question("a", "correct", CAT, DOG)], "cvat")
    asker.campaign.cancel()
    export = TOOLS["cvat"](
        order.folder / "box", {next(order.folder.glob("box/images/*")).name: [row(DOG)]}, tmp_path / "a"
    )
    assert asker.campaign.ingest(export).seconds == pytest.approx(LOOK + 2 * VERDICT)


def test_a_file_that_boxes_an_image_closes_its_other_questions_uncharged(asker, tmp_path):
    asker.answer("yes", "a", "verify", CAT)
    asker.answer("no", "c", "verify", CAT)
    waiting = [
        asker.ask("a", "verify", DOG),
        asker.ask("a", "pick", OTHER_CAT),
        asker.ask("a", "tag_class", classes={"dog"}),
        asker.ask("b", "click"),
        asker.ask("c", "verify", DOG),
    ]
    for name in "ab":
        write_xml(tmp_path / f"work/{name}.xml", voc_object("cat", (21, 21, 40, 40)))
    write_xml(tmp_path / "work/c.xml")
    receipt = asker.campaign.ingest(tmp_path / "work")
    assert (receipt.delivered, receipt.still_open) == (3, 0)
    assert receipt.seconds == pytest.approx(DRAW + (LOOK + DRAW) + LOOK)
    # A late verdict is work like any other, here as on the page, and changes no box that someone drew.
    assert asker.campaign.submit(waiting[0], "yes").seconds == VERDICT and asker.boxes("a") == [("cat", 20, False)]


@pytest.mark.parametrize("kind", ["voc", "coco", "yolo"])
def test_an_export_marks_the_models_boxes_and_keeps_partly_known_images_apart(asker, tmp_path, caplog, kind):
    asker.answer([row(CAT), row(DOG)], "a", "box", CAT)
    asker.answer([("cat", 20, 20)], "b", "click")
    asker.answer(0, "b", "pick", CAT)
    asker.answer("yes", "c", "verify", CAT)
    asker.answer("no", "d", "verify", CAT)
    asker.answer([("cat", 20, 20)], "e", "click")
    asker.answer(None, "e", "pick", WIDE_CAT)
    asker.answer(False, "f", "tag_class", classes={"cat"})
    asker.answer([row(CAT)], "g", "box", classes={"cat"})
    asker.answer("yes", "g", "verify", DOG)
    asker.answer([], "h", "click")
    local = asker.campaign.export(kind, tmp_path / "local")
    assert sorted(path.stem for path in local.rglob("*.png")) == ["a", "b", "h"]
    rows = (*read_csv(local / "tags.csv"), *json.loads((local / "partly_known.json").read_text())["partly_known"])
    assert all(Path(row["image"]).is_absolute() and Path(row["image"]).is_file() for row in rows)
    out = export_labels(asker.campaign.folder, kind, tmp_path / "out").folder
    assert sorted(path.stem for path in out.rglob("*.png") if path.parent.name != "partly_known") == ["a", "b", "h"]
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in out.rglob("*.*"))
    assert [(Path(one["image"]).stem, one["tags"]) for one in sorted(read_csv(out / "tags.csv"), key=str)] == [
        ("e", "cat"),
        ("g", "cat, dog"),
    ]
    partly = {
        Path(one["image"]).stem: one for one in json.loads((out / "partly_known.json").read_text())["partly_known"]
    }
    assert sorted(partly) == list("cdefg")
    assert partly["c"]["boxes"] == [{"class": "cat", "corners": [10.3, 10, 30, 29.8], "model_labelled": True}]
    assert "5 images are only partly known" in caplog.text and "2 boxes were placed by a model" in caplog.text

    again = Asker(tmp_path / "again", labels=[out, out / "partly_known.json"])
    assert [again.boxes(name) for name in "abh"] == [[("cat", 10, True), ("dog", 44, False)], [("cat", 10, True)], []]
    assert all((again.known(name), again.boxes(name)) == (asker.known(name), asker.boxes(name)) for name in partly)
    assert "model_labelled.csv" not in "".join(again.campaign.created.warnings)
    assert again.campaign.add(labels=out / "partly_known.json").done[-1].startswith("0 partly known")
    receipt = asker.campaign.ingest(shutil.make_archive(tmp_path / "zipped", "zip", out))
    assert (receipt.seconds, receipt.corrected) == (0, 0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("29.8", "99", "does not fit"),
        ('"cat"', '"fox"', "not a class"),
        ("29.8", "null", "corner"),
        (": 1,", ": 2,", "Upgrade"),
    ],
)
def test_a_spoilt_file_of_partly_known_images_is_refused(asker, tmp_path, old, new, cause):
    asker.answer("yes", "a", "verify", CAT)
    path = asker.campaign.export("coco", tmp_path / "out") / "partly_known.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        asker.campaign.add(labels=path)
