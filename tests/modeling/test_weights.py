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
    layers = ("backbone.presence", "roi_heads.box_predictor.cls_score")
    assert different == [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]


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
