"""The model's boxes under Labels, and the objects of a class."""

import io
import itertools
import threading

import numpy as np
import PIL.Image
import pytest
from pycocotools.coco import COCO

from baod_d2 import Campaign, InputError
from baod_d2.budget import Box, Knowledge, Question
from baod_d2.budget.ledger import EVALUATION
from baod_d2.campaign.label_export import export_labels, imported_classes
from baod_d2.campaign.plan import write_plan
from baod_d2.campaign.store import Store
from baod_d2.formats.dataset import read_dataset
from baod_d2.jobs import run_here
from baod_d2.report.results import FINAL_MODEL_FILE
from reviewing import CLASSES, give_boxes, give_model, history, use_small_encoder, when_ready
from serving import Annotator, box, checked, plain, served

FIRST, SECOND, SQUARE = ("circle", 10, 10, 40, 40), ("circle", 50, 50, 80, 80), ("square", 90, 10, 120, 40)
TIMES = itertools.count(1)


@pytest.fixture
def evaluation_key(folder):
    with Store.open(folder) as store:
        return store.ledger.images(EVALUATION)[0].key


def label(client, key):
    return checked(client.get(f"/api/labels/{key}"))


def spent(client):
    return Annotator(client).state()["budget"]["spent"]


def batch_of(client, name, *objects, annotator="Ada", suggested=False, **more):
    """`objects` are pairs of an image's key and a box, as they are on the screen now."""
    shown = [
        {"image": key, "box": box(*one), "suggested": suggested, "version": label(client, key)["version"]}
        for key, one in objects
    ]
    return {"annotator": annotator, "made_at": next(TIMES), "name": name, "objects": shown, **more}


def send(client, batch, status=200):
    return checked(client.post("/api/objects/batches", json=batch), status)


def undo(client, batch):
    images = list(dict.fromkeys(one["image"] for one in batch["objects"]))
    return checked(client.post("/api/objects/undo", json=batch | {"images": images}))["conflicts"]


def test_the_gallery_and_the_grid_have_the_boxes_that_export_all_writes(
    folder, keys, evaluation_key, finished_run, shapes, tmp_path
):
    give_boxes(folder, {keys[0]: [FIRST, SQUARE, ("triangle", 1, 50, 30, 90)]})
    give_model(folder, finished_run, shapes)
    with Store.open(folder) as store:
        (tmp_path / "tags.csv").write_text(f"image,tags\n{store.ledger.image(keys[1]).path},circle;square;triangle")
    Campaign.open(folder).add(labels=tmp_path / "tags.csv")
    may_run = threading.Event()
    with served(folder, run=lambda job: may_run.wait(60) and run_here(job)) as client:
        ada = Annotator(client)
        early = checked(client.get("/api/labels?unfinished=true&limit=5"))
        assert (early["waiting"], [one["suggested"] for one in early["labels"]]) == (5, [None] * 5)
        assert checked(client.get(f"/api/labels/{keys[2]}?suggested=true"), 503)["code"] == "busy"
        assert ada.answer(ada.questions()[-1], skip=True)["outcome"] == "skipped"
        may_run.set()

        page = when_ready(client, "labels", unfinished=True, limit=200)
        assert {one["image"]["key"] for one in page["labels"]} == set(keys[1:])
        assert checked(client.get(f"/api/labels/{evaluation_key}?suggested=true"))["suggested"] is None
        assert ada.state()["counts"]["labelled"] == 2

        coco = COCO(
            export_labels(folder, "coco", tmp_path / "all", all_images=True).folder / "annotations/instances_train.json"
        )
        written = {image["file_name"]: coco.imgToAnns[number] for number, image in coco.imgs.items()}
        for one in page["labels"]:
            rows = [(coco.cats[row["category_id"]]["name"], *row["bbox"][:2]) for row in written[one["image"]["name"]]]
            assert rows == [pytest.approx((got["name"], got["x0"], got["y0"]), abs=0.1) for got in one["suggested"]]

        found = [got for one in page["labels"] for got in one["suggested"]]
        name = found[0]["name"]
        objects = when_ready(client, "objects", name=name, source="model", limit=200)["objects"]
        scores = sorted(got["score"] for got in found if got["name"] == name)
        assert [one["box"]["score"] for one in objects] == scores[:200]
        oddest = objects[0] | {"image": objects[0]["image"]["key"]}
        batch = {"annotator": "Ada", "made_at": 1, "name": None, "objects": [oddest]}
        send(client, batch)
        assert oddest["box"] not in checked(client.get(f"/api/labels/{oddest['image']}?suggested=true"))["suggested"]
        undo(client, batch)
        assert when_ready(client, "objects", name=name, source="model")["objects"][0]["box"] == oddest["box"]


def test_a_missing_or_failing_model_is_named(folder, keys):
    def fail(job):
        raise InputError("The encoder is gone.")

    give_boxes(folder, {keys[0]: [FIRST]})
    with served(folder, run=fail) as client:
        assert when_ready(client, "labels", unfinished=True)["problem"] == "There is no model yet."
        (folder / FINAL_MODEL_FILE).touch()
        page = when_ready(client, "objects", name="circle")
        assert (page["total"], page["problem"]) == (1, "The model failed: The encoder is gone.")
        (folder / FINAL_MODEL_FILE).unlink()
        checked(client.get("/api/objects?name=gull"), 400)


def test_saving_an_unanswered_image_is_charged_once_and_keeps_the_marks(client, folder, keys, evaluation_key):
    route = f"/api/labels/{keys[0]}"
    boxes = {"boxes": [box(*FIRST), box(*SQUARE)], "suggested": [box(*FIRST), box(*SECOND)]}
    saving = {"annotator": "Ada", "version": 0, **boxes}
    checked(client.put(route, json=saving), 409)
    checked(client.put(f"/api/labels/{evaluation_key}", json=saving | {"seconds": 7}), 409)
    saved = checked(client.put(route, json=saving | {"seconds": 7}))
    marks = {one.name: (one.by_model, one.score) for one in history(folder, keys[0]).known.boxes}
    assert (saved["boxed"], marks) == (True, {"circle": (True, None), "square": (False, None)})
    assert (
        checked(client.post(f"{route}/undo", json={"annotator": "Ada", "version": saved["version"]}))["stage"] is None
    )

    again = saving | {"version": label(client, keys[0])["version"], "seconds": 3}
    for _ in range(2):
        checked(client.put(route, json=again))
    checked(client.put(route, json={"annotator": "Bo", "version": 0, "boxes": [], "seconds": 9}), 409)
    assert spent(client) == 10

    checked(client.put("/api/budget", json={"total": 10}))
    assert "budget" in checked(client.put(f"/api/labels/{keys[1]}", json=saving | {"seconds": 7}), 409)["message"]
    assert "budget" in send(client, batch_of(client, None, (keys[1], FIRST), suggested=True), 409)["message"]
    assert not history(folder, keys[1]).answers


def test_batches_are_free_count_once_and_are_undone_whole(client, folder, keys):
    give_boxes(folder, {keys[0]: [FIRST, SECOND, SQUARE], keys[1]: [FIRST]})

    def boxes():
        assert all(label(client, key)["boxed"] for key in keys[:2])
        return [plain(label(client, key)["boxes"]) for key in keys[:2]]

    renaming = batch_of(client, "square", (keys[0], FIRST), (keys[1], FIRST), seconds=30)
    deleting = batch_of(client, None, (keys[0], SECOND))
    assert send(client, renaming) == {"repeated": False, "conflicts": [], "charged": 0}
    renamed = ("square", *FIRST[1:])
    assert send(client, deleting)["conflicts"] == []
    assert boxes() == [[renamed, SQUARE], [renamed]]
    assert label(client, keys[1])["present"] == ["square"]
    for batch in (deleting, deleting, renaming, renaming):
        assert undo(client, batch) == []
    assert send(client, renaming)["repeated"]
    assert (boxes(), spent(client)) == ([[FIRST, SECOND, SQUARE], [FIRST]], 0)
    send(client, batch_of(client, "gull", (keys[0], FIRST)), 400)


def test_a_batch_reaches_a_difficult_box_and_one_copy_of_a_repeated_one(client, folder, keys):
    give_boxes(folder, {keys[0]: [(*FIRST, True), SECOND, SECOND, SQUARE, SQUARE]})
    assert send(client, batch_of(client, "triangle", (keys[0], FIRST)))["conflicts"] == []
    send(client, batch_of(client, None, (keys[0], SECOND), (keys[0], SQUARE), (keys[0], SQUARE)))
    assert sorted(history(folder, keys[0]).known.boxes) == [Box(*SECOND), Box("triangle", *FIRST[1:], difficult=True)]


def test_a_models_output_stays_the_models_after_a_batch_which_a_newer_output_leaves(client, folder, keys, tmp_path):
    with Store.open(folder) as store:
        path = store.ledger.image(keys[0]).path

    def take_in(name, *boxes):
        rows = (",".join(map(str, (path, *one, 0.9))) for one in boxes)
        (tmp_path / name).write_text("\n".join(["image,class,xmin,ymin,xmax,ymax,score", *rows]))
        Campaign.open(folder).add(labels=tmp_path / name, accept_model_labels=True)

    take_in("model.csv", FIRST, SECOND)
    send(client, batch_of(client, None, (keys[0], SECOND)))
    with Store.open(folder) as store:
        assert imported_classes(store) == {keys[0]: {"circle"}}
    take_in("better.csv", FIRST, SECOND, SQUARE)
    assert plain(label(client, keys[0])["boxes"]) == [FIRST, SQUARE]


def test_a_batch_leaves_what_someone_else_has_changed(client, folder, keys):
    give_boxes(folder, dict.fromkeys(keys[:3], (FIRST, SECOND)))
    deleting = batch_of(client, None, *((key, FIRST) for key in keys[:3]))

    def bo_saves(key, *boxes):
        saving = {"annotator": "Bo", "version": label(client, key)["version"], "boxes": [box(*one) for one in boxes]}
        checked(client.put(f"/api/labels/{key}", json=saving))

    bo_saves(keys[0], ("square", *FIRST[1:]))
    bo_saves(keys[1], FIRST, SQUARE)
    bo_saves(keys[2])
    bo_saves(keys[2], FIRST)
    assert send(client, deleting)["conflicts"] == [0, 2]
    assert [plain(label(client, key)["boxes"]) for key in keys[:3]] == [[("square", *FIRST[1:])], [SQUARE], [FIRST]]
    bo_saves(keys[1], SECOND)
    assert undo(client, deleting) == [1]
    assert plain(label(client, keys[1])["boxes"]) == [SECOND]


def test_a_change_to_the_models_box_is_a_paid_verdict_that_claims_nothing_else(client, folder, keys, evaluation_key):
    def known():
        return history(folder, keys[0]).known

    deleting = batch_of(client, None, (keys[0], SECOND), (keys[1], SECOND), suggested=True, seconds=4)
    renaming = batch_of(client, "square", (keys[0], FIRST), suggested=True, seconds=3)
    assert [send(client, batch)["charged"] for batch in (deleting, renaming, renaming)] == [4, 3, 0]
    square, rejected = Box("square", *FIRST[1:]), (Box(*SECOND), Box(*FIRST))
    after_verdicts = Knowledge((square,), rejected=rejected)
    assert known() == after_verdicts and known().boxes[0].by_model
    assert send(client, batch_of(client, "circle", (keys[0], SECOND), suggested=True))["conflicts"] == [0]

    # Nothing says any longer that the image holds a square.
    second_thought = batch_of(client, None, (keys[0], ("square", *FIRST[1:])))
    send(client, second_thought)
    assert (known().searched, set(known().rejected)) == (set(), {square, *rejected})
    assert undo(client, second_thought) == [] and known() == after_verdicts
    assert undo(client, renaming) == undo(client, deleting) == []
    assert (known(), spent(client)) == (Knowledge(), 7)
    send(client, batch_of(client, "circle", (evaluation_key, FIRST), suggested=True), 400)
    send(client, batch_of(client, "circle", (keys[2], ("circle", 500, 500, 600, 600)), suggested=True), 400)


def test_a_picked_box_is_renamed_and_its_question_can_still_be_revisited(ada, client, folder, keys):
    write_plan(folder, [Question(keys[0], "pick", 2.0, 1.0, frozenset(["circle"]), (Box(*FIRST), Box(*SECOND)))])
    [question] = (one for one in ada.questions() if one["action"] == "pick")
    ada.answer(question, choice=0)
    renaming = batch_of(client, "square", (keys[0], FIRST))
    send(client, renaming)
    assert label(client, keys[0])["present"] == ["square"]
    checked(client.get("/api/history?annotator=Ada"))
    undo(client, renaming)
    assert checked(client.get("/api/history?annotator=Ada"))[0]["reply"]["choice"] == 0
    assert plain(label(client, keys[0])["boxes"]) == [FIRST]


def test_a_wrong_box_comes_first_by_its_features_and_an_evaluation_image_last(tmp_path, small_settings):
    """Red and green patches of one size, so that only their looks tell them apart."""
    (tmp_path / "photos").mkdir()
    for number in range(16):
        pixels = np.random.default_rng(number).integers(100, 140, (96, 128, 3), np.uint8)
        pixels[10:40, 10:40], pixels[50:80, 50:80] = (220, 0, 0), (0, 220, 0)
        PIL.Image.fromarray(pixels).save(tmp_path / f"photos/{number}.png")
    folder, held_out = tmp_path / "campaign", {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.15}
    Campaign.create(folder, tmp_path / "photos", sorted(CLASSES), "1h", settings=held_out)
    use_small_encoder(folder, small_settings)
    with Store.open(folder) as store:
        evaluation_key, keys = min(store.state.evaluation), store.state.images.pool
    on_nothing = ("circle", 90, 10, 120, 40)
    labels = dict.fromkeys(keys, (FIRST, ("square", *SECOND[1:])))
    give_boxes(folder, labels | {keys[3]: (FIRST, SECOND), keys[7]: (FIRST, on_nothing), evaluation_key: [SECOND]})
    with served(folder, run=run_here) as client:
        objects = when_ready(client, "objects", name="circle", source="labels")["objects"]
    shown = [(one["image"]["key"], *plain([one["box"]])) for one in objects]
    assert (set(shown[:2]), shown[-1]) == ({(keys[3], SECOND), (keys[7], on_nothing)}, (evaluation_key, SECOND))


def test_before_any_features_an_odd_shape_comes_first(folder, keys):
    sliver = ("circle", 5, 5, 120, 9)
    give_boxes(folder, dict.fromkeys(keys[:5], (FIRST, SECOND)) | {keys[5]: [FIRST, sliver]})
    may_run = threading.Event()
    with served(folder, run=lambda job: may_run.wait(60) and 1 / 0) as client:
        pages = [checked(client.get(f"/api/objects?name=circle&limit=7&offset={offset}")) for offset in (0, 7)]
        may_run.set()
    shown = [(one["image"]["key"], *plain([one["box"]])) for page in pages for one in page["objects"]]
    assert (shown[0], len(set(shown)), pages[0]["uncompared"]) == ((keys[5], sliver), 12, 6)


def test_a_strip_has_each_crop_of_an_image(client, shapes):
    image = next(iter(read_dataset(shapes / "ImageSets/Main/train.txt").images.values()))
    route, crops = f"/api/images/{image.key}/crops?size=64", [(0, 0, 128, 96), (30, 20, 90, 50)]
    query = "".join(f"&crop={','.join(map(str, crop))}" for crop in crops)
    strip = np.asarray(PIL.Image.open(io.BytesIO(client.get(route + query).content)), float)
    expected = np.hstack([PIL.Image.open(image.path).crop(crop).resize((64, 64)) for crop in crops])
    assert np.abs(strip - expected).mean() < 6
    checked(client.get(f"{route}&crop=0,0,129,96"), 400)
    checked(client.get(f"{route}&crop=1,2,3"), 422)
