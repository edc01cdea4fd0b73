"""Each format as a campaign's evaluation set, and as returned work whose files lie apart from the images."""

import json
import shutil

import pytest

from baod_d2.cli import main

PERCENT = {"x": 12.5, "y": 25, "width": 25, "height": 50, "rectanglelabels": ["dog"]}
FILES = {
    "yolo": {"labels/{}.txt": "0 0.25 0.5 0.25 0.5", "data.yaml": "names: [dog]"},
    "labelme": {"{}.json": json.dumps({"shapes": [{"label": "dog", "points": [[8, 12], [24, 36]]}]})},
    "boxes": {"x.csv": "image,class,xmin,ymin,xmax,ymax\n{}.jpg,dog,8,12,24,36"},
    "json-min": {"x.json": json.dumps([{"image": "{}.jpg", "label": [PERCENT], "annotator": 1, "annotation_id": 1}])},
}


@pytest.mark.parametrize("kind", FILES)
def test_evaluation_set_and_returned_work(folder, capsys, kind):
    def run(command, *arguments):
        assert main([command, *map(str, (folder.path / "campaign", *arguments))]) == 0, capsys.readouterr()

    folder.images("pool/a.jpg", "val/images/v.jpg")
    for place, stem in (("work", "a"), ("val", "v")):
        for name, text in FILES[kind].items():
            folder.write(f"{place}/{name}".replace("{}", stem), text.replace("{}", stem))
    run("init", "--images", folder.path / "pool", "--val", folder.path / "val", "--classes", "dog", "--budget", "9m")
    run("ingest", shutil.make_archive(folder.path / "work", "zip", folder.path / "work"))
    run("export", "--to", "yolo", "--out", folder.path / "out")
    assert list(folder.read("out/data.yaml").values()) == [[("dog", 8, 12, 24, 36)]] * 2 and not folder.warnings
