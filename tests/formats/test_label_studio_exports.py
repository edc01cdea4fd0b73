"""Label Studio's own converter writes the exports that are read here."""

import os

import numpy as np
import pytest

from baod_d2.formats.annotations.exports import read_document
from baod_d2.formats.records import Problems

DOG = [("dog", 8, 12, 24, 36)]
RECTANGLE = {"x": 12.5, "y": 25, "width": 25, "height": 50, "rotation": 0}
CONFIG = """<View><Image name="image" value="$image"/>
<RectangleLabels name="rectanglelabels" toName="image"><Label value="dog"/></RectangleLabels>
<PolygonLabels name="polygonlabels" toName="image"><Label value="dog"/></PolygonLabels>
<EllipseLabels name="ellipselabels" toName="image"><Label value="dog"/></EllipseLabels>
<BrushLabels name="brushlabels" toName="image"><Label value="dog"/></BrushLabels>
<KeyPointLabels name="keypointlabels" toName="image"><Label value="dog"/></KeyPointLabels>
<Rectangle name="rectangle" toName="image"/><Labels name="labels" toName="image"><Label value="dog"/></Labels>
<Choices name="choices" toName="image"><Choice value="dog"/><Choice value="cat, wild"/></Choices></View>"""


def result(kind, value, names=("dog",)):
    value = value | ({} if kind == "rectangle" else {kind: list(names)})
    size = {} if kind == "choices" else {"original_width": 64, "original_height": 48}
    return {"id": "r", "type": kind, "from_name": kind, "to_name": "image", "value": value, **size}


def annotation(*results, day=1, **more):
    times = dict.fromkeys(("created_at", "updated_at"), f"2025-01-0{day}T10:00:00Z")
    return {"id": day, "result": results, "completed_by": 7, "lead_time": 4.5, **times, **more}


def tasks_of(annotations):
    return [
        {"id": number, "data": {"image": f"/data/upload/1/0a1b2c3d-{name}", "site": "shore"}, "annotations": listed}
        for number, (name, listed) in enumerate(annotations.items(), 1)
    ]


@pytest.mark.skipif(not os.environ.get("BAOD_CONSUMERS"), reason="run `make test-tools`")
@pytest.mark.parametrize("export", ["json", "json_min", "csv"])
def test_every_export_gives_the_same_labels(folder, export):
    from label_studio_sdk import converter
    from label_studio_sdk.converter import brush

    mask = np.zeros((48, 64), dtype=np.uint8)
    mask[12:30, 8:16] = mask[28:36, 14:24] = 255
    ellipse = {"x": 25, "y": 50, "radiusX": 18.75, "radiusY": 100 / 6, "rotation": 90}
    whole = RECTANGLE | {"x": 0}
    cases = {
        "rectangle.jpg": ([result("rectanglelabels", RECTANGLE)], DOG),
        "plain.jpg": ([result("rectangle", RECTANGLE), result("labels", RECTANGLE)], DOG),
        "polygon.jpg": ([result("polygonlabels", {"points": [[12.5, 25], [37.5, 40], [20, 75]]})], DOG),
        "ellipse.jpg": ([result("ellipselabels", ellipse)], DOG),
        "brush.jpg": ([result("brushlabels", {"format": "rle", "rle": brush.mask2rle(mask)})], DOG),
        "point.jpg": ([result("keypointlabels", {"x": 5, "y": 5, "width": 1})], None),
        "outside.jpg": ([result("rectanglelabels", RECTANGLE | {"x": 1250})], None),
        "one.jpg": ([result("choices", {}, ["cat, wild"])], {"cat, wild"}),
        "two.jpg": ([result("choices", {}, ["dog", "cat, wild"])], {"dog", "cat, wild"}),
        "empty.jpg": ([], []),
    }
    annotations = {name: [annotation(*results)] for name, (results, _) in cases.items()}
    annotations["twice.jpg"] = [annotation(result("rectanglelabels", whole)), annotation(*cases["plain.jpg"][0], day=2)]
    annotations["unopened.jpg"] = []
    path = folder.write("out/result.json", tasks_of(annotations))
    if export != "json":
        source = path.rename(folder.path / "tasks.json")
        options = {"sep": ","} if export == "csv" else {}
        convert = getattr(converter.Converter(CONFIG, None, download_resources=False), f"convert_to_{export}")
        convert(str(source), str(path.parent), is_dir=False, **options)
        [path] = path.parent.iterdir()
    folder.images(*(f"out/{name}" for name in annotations))
    expected = {name: label for name, (_, label) in cases.items()} | {"twice.jpg": DOG, "unopened.jpg": None}
    assert folder.read(path) == folder.read("out") == {f"out/{name}": label for name, label in expected.items()}
    assert "twice.jpg disagree" in folder.warnings
    first = read_document(path, Problems())[0]
    assert (first.annotator, first.seconds, first.model_labelled) == ("Label Studio user 7", 4.5, None)


@pytest.mark.parametrize(
    ("stated", "files", "meant"),
    [
        (["0a1b2c3d-my_photo_1.jpg"], ["my photo (1).jpg", "other.jpg"], ["my photo (1).jpg"]),
        (["0a1b2c3d-a.jpg"], ["media/0a1b2c3d-a.jpg"], ["media/0a1b2c3d-a.jpg"]),
        (["0a1b2c3d-a.jpg"], ["images/77aa88bb__0a1b2c3d-a.jpg"], ["images/77aa88bb__0a1b2c3d-a.jpg"]),
        (["0a1b2c3d-a.jpg", "9f00aa12-a.jpg"], ["x/0a1b2c3d-a.jpg", "x/9f00aa12-a.jpg"], None),
        (["0a1b2c3d-a.jpg", "0a1b2c3d-b.jpg"], ["20250101-a.jpg", "b.jpg"], ["b.jpg"]),
    ],
)
def test_renamed_uploads_find_their_files(folder, stated, files, meant):
    done = [annotation(result("rectanglelabels", RECTANGLE))]
    folder.images(*files)
    folder.write("x.json", [{"data": {"image": f"/data/upload/1/{name}"}, "annotations": done} for name in stated])
    assert folder.read("x.json") == dict.fromkeys(meant or files, DOG)


def test_a_submitted_suggestion_is_a_persons_but_a_converted_one_is_not(folder):
    suggestion = result("rectanglelabels", RECTANGLE) | {"score": 0.9, "origin": "prediction"}
    annotations = {
        "submitted.jpg": [annotation(suggestion, parent_prediction=3, completed_by={"email": "a@example.com"})],
        "converted.jpg": [annotation(suggestion, parent_prediction=4, lead_time=None)],
    }
    submitted, converted = read_document(folder.write("x.json", tasks_of(annotations)), Problems())
    assert (submitted.annotator, submitted.model_labelled) == ("a@example.com", None) and converted.model_labelled
