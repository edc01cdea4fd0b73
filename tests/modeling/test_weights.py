import shutil

import pytest
import torch
import torchvision
from detectron2.modeling import build_model
from safetensors.torch import save_file

from baod_d2 import InputError
from baod_d2.modeling.weights import load_weights, save_weights


def test_a_detector_of_other_classes_gives_all_but_its_classifiers(make_cfg, tmp_path):
    theirs, ours = build_model(make_cfg({"MODEL.ROI_HEADS.NUM_CLASSES": 7})), build_model(make_cfg())
    torch.save({"model": theirs.state_dict()}, tmp_path / "theirs.pth")
    load_weights(ours, str(tmp_path / "theirs.pth"))
    different = [
        name for name, weight in ours.state_dict().items() if not torch.equal(weight, theirs.state_dict()[name])
    ]
    layers = ("backbone.presence", "backbone.evidence", "roi_heads.box_predictor.cls_score")
    expected = {f"{layer}.{part}" for layer in layers for part in ("weight", "bias")}
    assert set(different) == expected | {"backbone.kernel.coefficients"}


@pytest.mark.parametrize(
    "error",
    [torch.cuda.OutOfMemoryError("CUDA out of memory."), RuntimeError("DefaultCPUAllocator: can't allocate memory")],
)
def test_a_lack_of_memory_is_not_blamed_on_the_files(make_cfg, tmp_path, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    model = build_model(make_cfg({"BAOD.FEATURES.LAYERS": (2,), "BAOD.CACHE.DIR": tmp_path}))
    save_weights(tmp_path / "model.pth", model, list("abc"))
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", fail)
    monkeypatch.setattr(torch.nn.Module, "to", fail)
    for load in (lambda: model.backbone.features.encoder.network, lambda: load_weights(model, f"{tmp_path}/model.pth")):
        with pytest.raises(InputError, match="not enough free memory"):
            load()


def test_a_converted_resnet_computes_what_torchvisions_does(make_cfg, tmp_path):
    torch.manual_seed(0)
    reference, pixels = torchvision.models.resnet50(), torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        reference(pixels)
        save_file(reference.eval().state_dict(), tmp_path / "model.safetensors")
        model = build_model(make_cfg(config="faster_rcnn_R_50_FPN.yaml"))
        load_weights(model, str(tmp_path))
        expected = torch.nn.Sequential(*list(reference.children())[:-2])(pixels)
        torch.testing.assert_close(model.backbone.bottom_up(pixels)["res5"], expected, atol=1e-2, rtol=1e-3)


def test_unusable_weights_are_refused(make_cfg, tmp_path):
    model = build_model(make_cfg())
    (tmp_path / "torn.pth").write_bytes(b"PK")
    save_weights(tmp_path / "other.pth", torch.nn.Linear(2, 2), [])
    torch.save({"model": model.state_dict(), "baod": {"version": 99}}, tmp_path / "newer.pth")
    causes = {"absent": "cannot be loaded", "torn": "cannot be loaded", "other": "none of its", "newer": "Upgrade BAOD"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"{name}\.pth: .*{cause}"):
            load_weights(model, str(tmp_path / f"{name}.pth"))


@pytest.mark.parametrize(
    ("theirs", "named"),
    [
        ({"MODEL.ROI_BOX_HEAD.FC_DIM": 8}, r"roi_heads.box_head.fc1.weight is \(8, 400\) in the file and \(32, 400\)"),
        ({"MODEL.ROI_BOX_HEAD.NUM_FC": 1}, "it has no roi_heads.box_head.fc2.weight"),
        ({"MODEL.ROI_BOX_HEAD.NUM_FC": 3}, "the model has no roi_heads.box_head.fc3.weight"),
        ({"MODEL.ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": False}, "bbox_pred.weight is"),
        ({"BAOD.FEATURES.LAYERS": (2, 1)}, r"layers \(2, 1\), not \(1, 2\)"),
    ],
)
def test_a_detector_that_fits_in_part_is_refused_by_name(make_cfg, tmp_path, theirs, named):
    save_weights(tmp_path / "theirs.pth", build_model(make_cfg(theirs, "baod_rpn.yaml")), list("abc"))
    with pytest.raises(InputError, match=rf"theirs\.pth: .*{named}"):
        load_weights(build_model(make_cfg({}, "baod_rpn.yaml")), str(tmp_path / "theirs.pth"))


@pytest.mark.parametrize(("blocks", "named"), [(1, "it has no backbone.bottom_up.res4.1"), (3, "model has no res4.2")])
def test_a_resnet_of_another_depth_is_refused(make_cfg, small_resnet, tmp_path, blocks, named):
    with torch.device("meta"):
        resnet = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [2, 2, blocks, 2])
    save_file(resnet.to_empty(device="cpu").state_dict(), tmp_path / "model.safetensors")
    cfg = make_cfg(small_resnet | {"MODEL.RESNETS.NORM": "FrozenBN"}, "faster_rcnn_R_50_FPN.yaml")
    with pytest.raises(InputError, match=f"only in part: .*{named}"):
        load_weights(build_model(cfg), str(tmp_path))


def test_the_backbone_is_recorded_by_its_content_and_checked(make_cfg, small_encoder, tmp_path):
    moved, retrained = (shutil.copytree(small_encoder, tmp_path / name) for name in ("moved", "retrained"))
    weights = (retrained / "model.safetensors").read_bytes()
    (retrained / "model.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    model, path = build_model(make_cfg()), tmp_path / "model.pth"
    save_weights(path, model, list("abc"))
    load_weights(build_model(make_cfg({"BAOD.FEATURES.MODEL": moved})), str(path))
    other = build_model(make_cfg({"BAOD.FEATURES.MODEL": retrained}))
    with pytest.raises(InputError, match=f"trained on the backbone {small_encoder} .*retrained now has other weights"):
        load_weights(other, str(path))
    torch.save({"model": model.state_dict(), "baod": {"version": 1, "classes": list("abc")}}, path)
    assert load_weights(other, str(path))["baod"]["classes"] == list("abc")
