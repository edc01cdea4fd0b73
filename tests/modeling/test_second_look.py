import numpy as np
import PIL.Image
import pytest
import torch

from baod_d2.budget.knowledge import Knowledge
from baod_d2.data.catalog import image_of, to_records
from baod_d2.data.mapper import build_mapper
from baod_d2.data.windows import Window
from baod_d2.engine.inference import build_detector, detect_all, predict
from baod_d2.engine.kernel_hook import fit_kernel
from baod_d2.formats.images.grid import STRIDE
from baod_d2.formats.records import Box, Image
from baod_d2.modeling.edge.found import Found
from baod_d2.modeling.edge.second_look import WINDOW_SIDE, choose_windows, cut_windows, merged
from baod_d2.modeling.export.onnx import export_onnx
from baod_d2.modeling.features import open_features

SIZES = torch.tensor([[27.0, 20]]) * STRIDE


def windows_for(*proposals, count=4):
    """From (x0, y0, x1, y1, chance) in cells."""
    rows = torch.tensor([proposals], dtype=torch.float32)
    windows = choose_windows(rows[..., :4] * STRIDE, rows[..., 4], SIZES, count)
    return windows.where(windows.worthwhile)


def found(*rows):
    """From (image or window, x0, y0, x1, y1, score) in cells, all of one class."""
    table = torch.tensor(rows, dtype=torch.float32)
    return Found(table[:, 0].long(), table[:, 1:5] * STRIDE, table[:, 5], table[:, 0].long() * 0, table[:, 5])


def test_only_likely_small_objects_get_a_window_and_neighbours_share_one():
    assert not len(windows_for((2, 2, 12, 12, 0.9), (20, 5, 21, 6, 0.1)).images)
    windows = windows_for((24, 17, 26, 19, 0.5), (2, 2, 4, 4, 0.4), (4, 4, 6, 6, 0.4), (2, 2, 12, 12, 0.9))
    assert windows.corners.tolist() == [[0, 0], [2 * 27 - WINDOW_SIDE, 2 * 20 - WINDOW_SIDE]]
    assert windows.zooms.flatten().tolist() == [2, 2]


def test_tinier_objects_are_magnified_more():
    assert windows_for((10, 10, 10.7, 10.7, 0.9)).zooms.item() == 3


def test_a_window_adds_its_small_objects_and_leaves_the_large_and_the_cut_ones_to_the_first_look():
    windows = windows_for((9.5, 6, 11.5, 8, 0.9))
    assert windows.corners.tolist() == [[14, 7]]
    first = found((0, 9.4, 6, 11.6, 8, 0.5), (0, 2, 2, 18, 18, 0.7))
    second = found((0, 5, 5, 9, 9, 0.8), (0, 1, 1, 3, 2, 0.6), (0, 12, 5, 14, 7, 0.9), (0, 1, 1, 13, 13, 0.95))
    result = merged(first, second, windows, 1, 0.45)
    assert (result.boxes / STRIDE).tolist() == [[9.5, 6, 11.5, 8], [2, 2, 18, 18], [7.5, 4, 8.5, 4.5]]


@pytest.fixture
def red_box(tmp_path):
    picture = PIL.Image.new("RGB", (600, 400), "blue")
    picture.paste("red", (260, 170, 330, 210))
    picture.save(tmp_path / "picture.png")
    image, known = Image("key", str(tmp_path / "picture.png"), 600, 400), Knowledge((Box("a", 260, 170, 330, 210),))
    return to_records([image], {"key": known}, "abc")[0]


def test_a_training_window_shows_the_object_where_the_mapper_boxed_it(make_cfg, red_box):
    cfg = make_cfg({"BAOD.FEATURES.PATCHES": 540})
    features, mapper = open_features(cfg), build_mapper(cfg, True)
    np.random.seed(0)
    views = [view for view in map(mapper, [red_box] * 30) if "window" in view]
    assert {view["window"].mirrored for view in views} == {True, False}
    assert len({view["window"].grid for view in views}) > 3
    for view in views:
        pixels = features.pixels(view["window"]).numpy().astype(int)
        rows, columns = np.nonzero(pixels[..., 0] > pixels[..., 2])
        [box] = view["instances"].gt_boxes.tensor / STRIDE * features.encoder.patch
        assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == pytest.approx(box.tolist(), abs=2)


def test_windows_cut_from_pixels_are_those_of_the_cache(make_cfg, red_box):
    features, windows = open_features(make_cfg()), windows_for((11.5, 8.5, 14.5, 10.5, 0.9))
    (left, top), patch = windows.corners[0].long().tolist(), features.encoder.patch
    whole = features.pixels(Window(image_of(red_box), (40, 54), 0, 0, 40, 54)).permute(2, 0, 1)
    expected = features.pixels(Window(image_of(red_box), (40, 54), top, left, WINDOW_SIDE, WINDOW_SIDE))
    assert expected[..., 0].max() == 255
    torch.testing.assert_close(cut_windows(whole, windows, patch)[0].permute(1, 2, 0), expected, atol=1, rtol=0)


def suspicious_detector(cfg):
    """Random weights, but for a first stage that sees small objects everywhere."""
    torch.manual_seed(0)
    model = build_detector(cfg, "")
    torch.nn.init.constant_(model.proposal_generator.output.bias, 0.3)
    return model


def test_an_images_detections_are_limited_and_do_not_depend_on_the_others_in_its_batch(make_cfg, shape_records):
    cfg, records = make_cfg({"TEST.DETECTIONS_PER_IMAGE": 30}), shape_records[:4]
    model = suspicious_detector(cfg)
    together = detect_all(cfg, model, records, "")
    for record, expected in zip(records, together, strict=True):
        [alone] = detect_all(cfg, model, [record], "")
        assert len(alone) == len(expected) == 30
        np.testing.assert_allclose(alone.rows[:10], expected.rows[:10], atol=1e-2)
    model.most_windows = 0
    assert not np.allclose(detect_all(cfg, model, records[:1], "")[0].scores[:10], together[0].scores[:10], atol=1e-4)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::UserWarning")
def test_pixels_files_and_onnx_get_the_same_second_look(make_cfg, shape_records, tmp_path):
    cfg, record = make_cfg({"BAOD.FEATURES.SECOND_LOOK": 3}), shape_records[0]
    model = suspicious_detector(cfg).eval()
    fit_kernel(cfg, model, shape_records[:4])
    [expected], pixels = detect_all(cfg, model, [record], ""), np.array(PIL.Image.open(record["file_name"]))
    boxes, scores, _ = export_onnx(model, dict.fromkeys("abc", 0.5), tmp_path)(pixels)
    with torch.no_grad():
        [output] = model([{"image": torch.from_numpy(pixels).permute(2, 0, 1)}])
    model.most_windows = 0
    assert len(detect_all(cfg, model, [record], "")[0]) < len(expected)
    assert len(scores) == pytest.approx(len(expected), abs=2)
    assert len(output["instances"]) == pytest.approx(len(expected), rel=0.15)
    assert np.abs(boxes[:, None] - expected.boxes[:10]).max(axis=2).min(axis=0).max() < 1


def test_a_window_inside_a_crowd_is_not_taught_as_background(make_cfg, red_box):
    red_box["annotations"].append({"bbox": [0, 0, 600, 400], "bbox_mode": 0, "category_id": 0, "iscrowd": 1})
    np.random.seed(0)
    assert all(
        "crowds" in view for view in map(build_mapper(make_cfg({"BAOD.FEATURES.PATCHES": 540}), True), [red_box] * 20)
    )


def test_a_full_cache_gives_up_windows_before_whole_images(make_cfg, shape_records, tmp_path):
    cfg = make_cfg({"BAOD.CACHE.DIR": tmp_path / "cache", "BAOD.CACHE.MAX_GB": 1e-4, "BAOD.FEATURES.SECOND_LOOK": 12})
    detect_all(cfg, suspicious_detector(cfg), shape_records[:3], "")
    images = list(map(image_of, shape_records[:12]))
    assert len(list(tmp_path.rglob("*.npy"))) > 3
    open_features(cfg).prepare(images[3:])
    assert not open_features(cfg).missing(images)


def test_windows_are_cached_only_for_images_that_are(make_cfg, shape_records, tmp_path):
    cfg = make_cfg({"BAOD.CACHE.DIR": tmp_path / "cache"})
    model = suspicious_detector(cfg)
    detect_all(cfg, model, shape_records[:1], "")
    kept = set(tmp_path.rglob("*.npy"))
    assert len(kept) > 1 and all(path.name.startswith(shape_records[0]["image_key"]) for path in kept)
    list(predict(cfg, model, shape_records[1:3], ""))
    assert set(tmp_path.rglob("*.npy")) == kept
