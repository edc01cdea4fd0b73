import pytest
import torch

from baod_d2 import Campaign, InputError
from baod_d2.campaign.store import Store
from baod_d2.cli import main
from baod_d2.experiments.run_folder import stored_settings
from baod_d2.settings import encoders
from helpers import words


def encoder_of(campaign):
    with Store.open(campaign.folder) as store:
        return store.config.BAOD.FEATURES.MODEL


@pytest.mark.parametrize(
    ("gpu", "options", "expected"),
    [
        (False, {}, "facebook/dinov2-small"),
        (True, {}, "facebook/dinov2-base"),
        (True, {"encoder": "small"}, "facebook/dinov2-small"),
        (True, {"settings": {"MODEL.DEVICE": "cpu"}}, "facebook/dinov2-small"),
        (True, {"config_file": "paper/rs.yaml"}, "facebook/dinov2-small"),
        (False, {"encoder": "resnet18.a1_in1k"}, "timm/resnet18.a1_in1k"),
    ],
)
def test_a_campaign_stores_the_encoder_that_it_starts_with(shapes, tmp_path, monkeypatch, gpu, options, expected):
    monkeypatch.setattr(encoders, "has_gpu", lambda: gpu)
    campaign = Campaign.create(tmp_path / "new", shapes / "JPEGImages", "circle", "1h", **options)
    assert encoder_of(campaign) == expected
    assert (expected in str(campaign.created)) == ("small" not in expected)


def test_set_changes_it_and_refuses_a_typo(started):
    assert "0.1 GB of features for 40 images" in started.run("set", "--encoder", "base")
    with pytest.raises(InputError, match="Give small, base"):
        Campaign(started.folder).set(encoder="bsae")
    assert encoder_of(started) == "facebook/dinov2-base"


def test_the_gpu_is_found_as_torch_finds_it():
    assert encoders.has_gpu() == torch.cuda.is_available()


def test_a_run_from_a_gpu_keeps_its_encoder_on_a_cpu(small_settings, small_encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(encoders, "BASE", str(small_encoder))
    settings = {key: value for key, value in small_settings.items() if not key.endswith((".MODEL", ".DEVICE"))}
    settings = words(settings | {"BAOD.BUDGETS": 20, "SOLVER.MAX_ITER": 2, "OUTPUT_DIR": tmp_path})
    for gpu in (True, False):
        monkeypatch.setattr(encoders, "has_gpu", lambda gpu=gpu: gpu)
        assert main(["simulate", "--resume", *settings]) == 0
        assert stored_settings(tmp_path)["BAOD.FEATURES.MODEL"] == str(small_encoder)
    assert main(["simulate", "--resume", "--encoder", "small", *settings]) == 1
    assert "was started with BAOD.FEATURES.MODEL" in capsys.readouterr().err
