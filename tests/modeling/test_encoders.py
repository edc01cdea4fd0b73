import hashlib
import json

import numpy as np
import PIL.Image
import pytest
import timm
import torch
from torch.nn import functional
from torchvision.transforms.functional import normalize, to_tensor

from baod_d2 import InputError
from baod_d2.data.catalog import image_of
from baod_d2.modeling.features import open_features


def test_dinov2_keeps_the_fingerprint_that_its_cached_features_have(make_cfg, small_encoder):
    files = [(small_encoder / name).read_bytes() for name in ("config.json", "model.safetensors")]
    keys = [hashlib.sha256(content).hexdigest()[:32] for content in files]
    fingerprint = hashlib.sha256(f"({keys}, (1, 2), 'torch.float32')".encode()).hexdigest()[:16]
    assert open_features(make_cfg()).files.folder.name == f"{fingerprint}-48"


@pytest.mark.parametrize("architecture", ["test_convnext", "test_vit"])
def test_a_timm_backbone_gets_the_pixels_that_it_was_trained_on(make_cfg, small_timm, shape_records, architecture):
    folder, image = small_timm(architecture), image_of(shape_records[0])
    [cells] = open_features(make_cfg({"BAOD.FEATURES.MODEL": folder})).get([image])

    options = {"dynamic_img_size": True} if architecture == "test_vit" else {}
    reference = timm.create_model(f"local-dir:{folder}", pretrained=True, **options).eval()
    mean, std = (reference.pretrained_cfg[name] for name in ("mean", "std"))
    assert np.allclose(mean, 0.5)
    # At 128 x 96 pixels the image fills its grid of 6 x 8 cells as it is.
    pixels = normalize(to_tensor(PIL.Image.open(image.path)), mean, std)[None]
    [stage] = reference.forward_intermediates(pixels, [0 if options else -2], intermediates_only=True)
    expected = functional.layer_norm(stage[0].permute(1, 2, 0), stage.shape[1:2])
    torch.testing.assert_close(cells[..., : stage.shape[1]].float(), expected, atol=5e-3, rtol=5e-3)


@pytest.mark.parametrize("architecture", ["test_resnet", "test_mambaout", "test_vit_relpos"])
def test_timm_backbones_fill_any_grid(make_cfg, small_timm, architecture):
    """With channels first, with channels last, and with one size of input."""
    encoder = open_features(make_cfg({"BAOD.FEATURES.MODEL": small_timm(architecture)})).encoder
    for rows, columns in ((1, 9), (7, 4)):
        cells = encoder(torch.randn(2, 3, rows * encoder.patch, columns * encoder.patch))
        assert cells.shape == (2, rows, columns, encoder.channels) and cells.isfinite().all()


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"model_type": "bert"}, "is a 'bert'"), ({"architecture": "nonesuch"}, "timm gives no"), ([1], "not a model's")],
)
def test_what_no_encoder_reads_is_refused(make_cfg, tmp_path, config, cause):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match=cause):
        open_features(make_cfg({"BAOD.FEATURES.MODEL": tmp_path}))
