import json

import numpy as np
import PIL.Image
import pytest
import torch

from baod_d2 import Campaign, PseudoLabelMapper
from baod_d2.budget import Box, Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.cli import main
from baod_d2.data.catalog import to_records
from baod_d2.engine.resolution import with_resolution
from baod_d2.formats.records import Image
from baod_d2.jobs import run_here
from baod_d2.modeling.encoder import in_tiles
from helpers import read_csv, voc_object, write_xml


@pytest.mark.parametrize(
    ("size", "sides", "tiles"),
    [
        ((500, 375), (60, 200), 1),
        ((4000, 3000), (900, 1500), 1),
        ((4000, 3000), (400, 500), 2),
        ((4000, 3000), (160, 180), 4),
        ((1280, 960), (40, 44), 3),
        ((640, 480), (60, 70), 1),
        ((4000, 3000), (20, 30), 4),
        # More tiles would only enlarge the pixels.
        ((640, 512), (10, 16), 2),
        ((200, 150), (5, 5), 1),
    ],
)
def test_in_a_crowd_tiles_follow_the_smaller_classes_as_far_as_the_pixels_go(make_cfg, size, sides, tiles):
    boxes = [Box(str(number), left, 0, left + side, side) for number, side in enumerate(sides) for left in range(30)]
    snapshot = Snapshot(["0", "1"], [Image("a", "", *size)], {"a": Knowledge(boxes)})
    default, papers = (
        make_cfg({"BAOD.FEATURES.PATCHES": 540, "BAOD.FEATURES.SECOND_LOOK": 12}, name)
        for name in ("baod.yaml", "paper/rs.yaml")
    )
    assert [with_resolution(cfg, snapshot).BAOD.FEATURES.TILES for cfg in (default, papers)] == [tiles, 1]


@pytest.mark.parametrize(("side", "tiles"), [(400, 1), (160, 1), (50, 2), (20, 4)])
def test_a_few_objects_get_tiles_only_if_the_first_look_would_not_even_suspect_them(make_cfg, side, tiles):
    snapshot = Snapshot(
        ["0"], [Image("a", "", 4000, 3000)], {"a": Knowledge([Box("0", 0, 0, side, side)], boxed={"0"})}
    )
    cfg = make_cfg({"BAOD.FEATURES.PATCHES": 540, "BAOD.FEATURES.SECOND_LOOK": 12}, "baod.yaml")
    assert tiles == with_resolution(cfg, snapshot).BAOD.FEATURES.TILES


def test_each_tile_is_encoded_alone_and_put_back_in_its_place():
    pixels = torch.randn(2, 3, 12, 18)
    joined = in_tiles(lambda tile: (tile - tile.mean(dim=(2, 3), keepdim=True)).permute(0, 2, 3, 1), pixels, 3)
    tile = pixels[1, :, 4:8, 12:18]
    torch.testing.assert_close(joined[1, 4:8, 12:18], (tile - tile.mean(dim=(1, 2), keepdim=True)).permute(1, 2, 0))


def test_a_crop_keeps_each_box_on_its_cells(make_cfg):
    # The whole map has 24 x 32 cells of 25 pixels.
    mapper = PseudoLabelMapper(
        make_cfg({"BAOD.FEATURES.TILES": 4, "BAOD.FEATURES.SCALES": (1, 1), "BAOD.FEATURES.WINDOWS": 0}), True
    )
    known, seen = Knowledge([Box("a", 500, 100, 525, 125)], boxed={"a"}), []
    [record] = to_records([Image("key", __file__, 800, 600)], {"key": known}, ["a"])
    for seed in range(400):
        np.random.seed(seed)
        view = mapper(record)
        top, left, rows, columns = view["crop"]
        marked = np.zeros((24, 32))
        marked[4, 20] = 1
        shown = marked[top : top + rows, left : left + columns][:, :: -1 if view["flip"] else 1]
        expected = [[16 * x, 16 * y, 16 * x + 16, 16 * y + 16] for y, x in np.argwhere(shown)]
        assert view["instances"].gt_boxes.tensor.round().tolist() == expected and view["grid"] == (12, 16)
        seen.append(len(expected))
    # Three crops in four are put on the object, and about a quarter of the random ones show it too.
    assert 0.75 < np.mean(seen) < 0.88


def test_on_12_megapixel_mosaics_training_prediction_and_the_exports_agree(small_settings, shapes, tmp_path, capsys):
    import onnxruntime

    (tmp_path / "mosaics").mkdir()
    for number in range(2):
        mosaic = PIL.Image.new("RGB", (4000, 3000), "grey")
        mosaic.paste(
            PIL.Image.open(shapes / f"JPEGImages/train_000{number}.jpg").resize((800, 600)), (900 * number, 700)
        )
        mosaic.save(tmp_path / f"mosaics/{number}.bmp")
        crowd = [voc_object("circle", (100 * left + 1, 700, 100 * left + 300, 1000)) for left in range(30)]
        write_xml(tmp_path / f"mosaics/{number}.xml", *crowd)
    settings = small_settings | {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0}
    Campaign.create(tmp_path / "campaign", None, "circle", "1h", tmp_path / "mosaics", settings=settings)
    assert main(["train", str(tmp_path / "campaign")]) == 0 and "4 x 4 tiles" in capsys.readouterr().err
    campaign = Campaign(tmp_path / "campaign", run_here)
    found = campaign.train().predict(tmp_path / "mosaics/1.bmp")
    assert len(read_csv(campaign.folder / "rounds.csv")) == 1
    pixels = np.array(PIL.Image.open(tmp_path / "mosaics/1.bmp"))
    session = onnxruntime.InferenceSession(campaign.export("onnx", tmp_path / "onnx") / "model.onnx")
    boxes, scores, _ = session.run(None, {"image": pixels})
    assert np.abs(boxes[:, None] - found.boxes[:5]).max(axis=2).min(axis=0).max() < 3
    assert scores[0] == pytest.approx(found.scores[0], rel=0.01)
    assert (
        main(
            [
                "predict",
                str(campaign.folder),
                str(tmp_path / "mosaics/1.bmp"),
                "--no-images",
                "--out",
                str(tmp_path / "found"),
            ]
        )
        == 0
    )
    [best, *_] = json.loads((tmp_path / "found/predictions.json").read_text())["annotations"]
    assert best["score"] == pytest.approx(found.scores[0], abs=1e-4)
