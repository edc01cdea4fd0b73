import io
import json
import zipfile

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from baod_d2 import Campaign
from serving import Annotator, box, checked, plain, served

CIRCLE, SQUARE = box("circle", 10, 10, 40, 40), box("square", 60, 20, 100, 70)


def test_labels_are_browsed_corrected_for_free_and_downloaded(ada, client):
    checked(client.get("/api/downloads/labels"), 409)
    first, second, third = ada.questions()[:3]
    for question, boxes in ((first, [CIRCLE]), (second, [SQUARE]), (third, [CIRCLE, SQUARE])):
        ada.answer(question, boxes=boxes)
    page = checked(client.get("/api/labels", params={"name": "circle", "offset": 1, "limit": 1}))
    [label] = page["labels"]
    assert (page["total"], label["image"]) == (2, first["image"])

    route, change = f"/api/labels/{first['image']['key']}", {"annotator": "Bo", "version": label["version"]}
    for _ in range(2):
        assert plain(checked(client.put(route, json=change | {"boxes": [SQUARE]}))["boxes"]) == plain([SQUARE])
    assert checked(client.put(route, json=change | {"boxes": []}), 409)["code"] == "conflict"
    assert "square" in checked(client.put(route, json=change | {"tags": []}), 400)["message"]
    assert ada.state()["budget"]["spent"] == 15

    with zipfile.ZipFile(io.BytesIO(client.get("/api/downloads/labels?format=coco").content)) as archive:
        coco = json.loads(archive.read("annotations/instances_train.json"))
        assert {f"train/{image['file_name']}" for image in coco["images"]} < set(archive.namelist())
    assert sorted(one["bbox"] for one in coco["annotations"]) == [[10, 10, 30, 30], *[[60, 20, 40, 50]] * 3]
    checked(client.get("/api/downloads/labels?format=onnx"), 400)


def test_without_a_model_or_a_segmenter_each_route_says_so(ada, client, folder, keys):
    Campaign.open(folder).set(settings={"BAOD.SEGMENTER.MODEL": ""})
    assert ada.state()["one_click"] is False
    assert checked(client.post(f"/api/images/{keys[0]}/outlines", json={"x": 1, "y": 1}), 503)["code"] == "unavailable"
    checked(client.get("/api/downloads/model"), 404)
    checked(client.post("/api/detect", content=b"x"), 404)
    checked(client.post("/api/training", json={}), 409)
    progress = checked(client.get("/api/progress"))
    assert (progress["map"], progress["curve"], progress["map_withheld"]) == (None, [], "there is no model yet")


def test_rotated_photos_are_served_upright_whole_and_in_crops(tmp_path):
    (tmp_path / "photos").mkdir()
    for orientation in range(1, 9):
        blotches = np.random.default_rng(orientation).integers(0, 256, (6, 8, 3), dtype=np.uint8)
        exif = PIL.Image.Exif()
        exif[0x0112] = orientation
        picture = PIL.Image.fromarray(blotches).resize((803, 601), PIL.Image.Resampling.BICUBIC)
        picture.save(tmp_path / "photos" / f"{orientation}.jpg", exif=exif)
    Campaign.create(
        tmp_path / "campaign", tmp_path / "photos", "gull", "1h", settings={"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.0}
    )
    with served(tmp_path / "campaign") as client:
        ada, seen = Annotator(client), []
        while questions := ada.questions():
            image = questions[0]["image"]
            upright = PIL.ImageOps.exif_transpose(PIL.Image.open(tmp_path / "photos" / image["name"]))
            assert upright.size == (image["width"], image["height"])
            cases = {
                "size=100": upright,
                "size=8192": upright,
                "size=128&crop=100,-9,500,300": upright.crop((100, 0, 500, 300)),
            }
            for query, part in cases.items():
                got = PIL.Image.open(io.BytesIO(client.get(f"/api/images/{image['key']}?{query}").content))
                scale = min(int(query[5:].split("&")[0]) / max(part.size), 1)
                assert got.size == pytest.approx([scale * side for side in part.size], abs=0.5)
                assert not got.getexif()
                assert np.abs(np.asarray(got, float) - np.asarray(part.resize(got.size), float)).mean() < 6
            seen.append(ada.answer(questions[0], boxes=[]))
        assert len(seen) == 8
        checked(client.get(f"/api/images/{image['key']}?crop=900,900,950,950"), 400)
        (tmp_path / "photos" / image["name"]).unlink()
        assert str(tmp_path) not in checked(client.get(f"/api/images/{image['key']}"), 404)["message"]
