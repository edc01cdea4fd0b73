"""The paper's protocol, on small stand-ins for the VOC archives and for VGG-16's weights."""

import functools
import hashlib
import http.server
import os
import tarfile
import threading

import pytest
import torch
import torchvision
from safetensors.torch import save_file

import prepare_voc
from baod_d2 import Detector, load_config
from baod_d2.cli import main
from baod_d2.detector.exports import export_detector
from baod_d2.engine.inference import build_detector
from baod_d2.errors import InputError
from helpers import read_csv, voc_object, words, write_image, write_xml


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves each archive with five images."""
    served, sums = tmp_path / "served", {}
    served.mkdir()
    for year, names in prepare_voc.ARCHIVES.items():
        for name in names:
            split, root = name[3:].partition("_")[0], tmp_path / name / f"VOCdevkit/VOC{year}"
            stems = [f"{year}_{split}_{number}" for number in range(5)]
            for stem in stems:
                write_image(root / f"JPEGImages/{stem}.jpg")
                write_xml(root / f"Annotations/{stem}.xml", voc_object("dog"))
            (root / "ImageSets/Main").mkdir(parents=True)
            (root / f"ImageSets/Main/{split}.txt").write_text("\n".join(stems))
            with tarfile.open(served / name, "w") as archive:
                archive.add(root.parent, "VOCdevkit")
            sums.setdefault(year, {})[name] = hashlib.md5((served / name).read_bytes()).hexdigest()
    monkeypatch.setattr(prepare_voc, "ARCHIVES", sums)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield ["--mirror", f"http://127.0.0.1:{server.server_port}/", "--to", str(tmp_path / "datasets")]
        server.shutdown()


def test_the_checksums_are_torchvisions():
    known = torchvision.datasets.voc.DATASET_YEAR_DICT.values()
    for archives in prepare_voc.ARCHIVES.values():
        assert archives.items() <= {(entry["filename"], entry["md5"]) for entry in known}


def test_voc0712_runs_from_the_download_to_a_vgg_detector(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare_voc.main(["2007", "2012", *mirror])
    small = {"MODEL.WEIGHTS": "", "MODEL.ROI_BOX_HEAD.FC_DIM": 8, "MODEL.DEVICE": "cpu", "DATALOADER.NUM_WORKERS": 0}
    short = {"INPUT.MIN_SIZE_TRAIN": 48, "INPUT.MIN_SIZE_TEST": 48, "SOLVER.MAX_ITER": 2, "BAOD.BUDGETS": "20,50"}
    assert main(["simulate", "--config-file", "paper/voc0712.yaml", *words(small | short)]) == 0
    first, _ = read_csv(tmp_path / "output/voc0712/rounds.csv")
    assert (first["boxed_images"], float(first["spent_seconds"])) == ("2", 2 * 15.5)
    with pytest.raises(InputError, match="no VGG-16"):
        export_detector(Detector.load(tmp_path / "output/voc0712"), tmp_path / "export", tmp_path / "export")


@pytest.mark.parametrize(("damage", "cause"), [(lambda path: path.write_text("<html>"), "MD5"), (os.remove, "404")])
def test_a_failed_download_leaves_no_data_set_and_can_go_on(mirror, tmp_path, damage, cause):
    first, second = (tmp_path / "served" / name for name in prepare_voc.ARCHIVES["2007"])
    whole = second.read_bytes()
    damage(second)
    with pytest.raises(SystemExit, match=cause):
        prepare_voc.main(["2007", *mirror])
    assert [path.name for path in (tmp_path / "datasets").iterdir()] == [first.name]
    first.unlink()
    second.write_bytes(whole)
    prepare_voc.main(["2007", *mirror])
    assert len(list((tmp_path / "datasets/VOC2007/JPEGImages").iterdir())) == 10


def test_files_that_are_there_are_never_replaced(mirror, tmp_path):
    (tmp_path / "datasets/VOC2007").mkdir(parents=True)
    own = tmp_path / "datasets/VOCtrainval_11-May-2012.tar"
    own.write_text("mine")
    with pytest.raises(SystemExit, match="Remove it"):
        prepare_voc.main(["2007", "2012", *mirror])
    assert own.read_text() == "mine" and not any((tmp_path / "datasets/VOC2007").iterdir())


@pytest.mark.parametrize("layout", ["torchvision", "timm"])
def test_imagenet_weights_give_torchvisions_activations(tmp_path, layout):
    torch.manual_seed(0)
    with torch.device("meta"):
        vgg = torchvision.models.vgg16().eval()
    vgg.classifier[0], vgg.classifier[3] = torch.nn.Linear(512 * 7 * 7, 8), torch.nn.Linear(8, 8)
    del vgg.classifier[6]
    for weight in vgg.features.to_empty(device="cpu").parameters():
        torch.nn.init.normal_(weight, std=0.03)
    tensors, path = vgg.state_dict(), tmp_path / "vgg.pth"
    if layout == "timm":
        for old, new, shape in (("0", "fc1", (8, 512, 7, 7)), ("3", "fc2", (8, 8, 1, 1))):
            tensors[f"pre_logits.{new}.weight"] = tensors.pop(f"classifier.{old}.weight").reshape(shape)
            tensors[f"pre_logits.{new}.bias"] = tensors.pop(f"classifier.{old}.bias")
        save_file(tensors, path := tmp_path / "vgg.safetensors")
    else:
        torch.save(tensors, path)
    cfg = load_config("faster_rcnn_vgg16.yaml", ["MODEL.ROI_BOX_HEAD.FC_DIM", "8", "MODEL.DEVICE", "cpu"])
    model, pixels = build_detector(cfg, str(path)), torch.randn(1, 3, 112, 112)
    features = vgg.features[:30](pixels)
    assert torch.allclose(model.backbone(pixels)["conv5"], features)
    assert torch.allclose(model.roi_heads.box_head(features), vgg.classifier(features.flatten(1)), atol=1e-6)
    trained = [name for name, weight in model.backbone.named_parameters() if weight.requires_grad]
    assert (trained[0], len(trained)) == ("features.10.weight", 18)
