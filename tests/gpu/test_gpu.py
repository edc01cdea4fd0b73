"""The GPU path, on generated images and random weights. BAOD_GPU_DEVICE=cpu rehearses it without a GPU."""

import os

import numpy as np
import pytest
import torch

from baod_d2.cli import main
from baod_d2.data.catalog import image_of
from baod_d2.engine.inference import build_detector, detect_all
from baod_d2.modeling.features import open_features
from helpers import read_csv, run_python, words

DEVICE = os.environ.get("BAOD_GPU_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.is_available(), reason="torch finds no CUDA device")
needs_real_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="cannot be rehearsed on a CPU")


@pytest.mark.parametrize("precision", ["auto", "float16"])
@pytest.mark.parametrize("config", ["baod.yaml", "paper/rs_hybrid.yaml", "faster_rcnn_R_50_FPN.yaml"])
def test_hybrid_rounds_run_in_mixed_precision(small_settings, small_resnet, tmp_path, config, precision):
    if DEVICE == "cpu" and precision == "float16" and "R_50" in config:
        pytest.skip("a CPU takes many minutes to emulate these float16 convolutions")
    settings = small_settings | (small_resnet | {"DATALOADER.NUM_WORKERS": 2} if "R_50" in config else {})
    settings |= {"MODEL.DEVICE": DEVICE, "BAOD.PRECISION": precision, "BAOD.BUDGETS": (20, 37), "OUTPUT_DIR": tmp_path}
    assert main(["simulate", "--config-file", config, *words(settings)]) == 0
    assert int(read_csv(tmp_path / "rounds.csv")[1]["mined_boxes"]) > 0
    weights = torch.load(tmp_path / "model_final.pth", map_location="cpu")["model"]
    assert all(tensor.isfinite().all() for tensor in weights.values())


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_the_final_fit_tunes_the_encoder(small_settings, tmp_path, precision):
    settings = {"MODEL.DEVICE": DEVICE, "BAOD.PRECISION": precision, "BAOD.BUDGETS": 37, "OUTPUT_DIR": tmp_path}
    settings |= {"BAOD.FINAL.LENGTH": 1} | ({"BAOD.FINAL.TUNED": 0.5} if DEVICE == "cpu" else {})
    assert main(["simulate", "--final", *words(small_settings | settings)]) == 0
    weights = torch.load(tmp_path / "model_final.pth", map_location="cpu")["model"]
    assert "backbone.tuned.0" in weights and all(tensor.isfinite().all() for tensor in weights.values())


def test_the_device_finds_the_cpus_best_boxes(make_cfg, finished_run, shape_records, tmp_path):
    def best_scores(device):
        cfg = make_cfg({"MODEL.DEVICE": device, "BAOD.CACHE.DIR": tmp_path / device}, "paper/opt_us.yaml")
        model = build_detector(cfg, str(finished_run / "model_final.pth"))
        return np.array([found.scores[0] for found in detect_all(cfg, model, shape_records, "")])

    assert np.median(np.abs(best_scores(DEVICE) - best_scores("cpu"))) < 0.005


@needs_real_gpu
def test_features_stay_on_the_device(make_cfg, shape_records, tmp_path):
    features = open_features(make_cfg({"MODEL.DEVICE": DEVICE, "BAOD.CACHE.DIR": tmp_path}))
    images = [image_of(record) for record in shape_records]
    features.prepare(images)
    first = features.get(images)
    for path in tmp_path.rglob("*.npy"):
        path.unlink()
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = features.get(images)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(again.is_cuda and torch.equal(once, again) for once, again in zip(first, second, strict=True))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus(small_settings, tmp_path):
    settings = small_settings | {"MODEL.DEVICE": "cuda", "OUTPUT_DIR": tmp_path}
    result = run_python("-m", "baod_d2", "simulate", "--num-gpus", 2, *words(settings))
    assert result.returncode == 0 and len(read_csv(tmp_path / "rounds.csv")) == 3, result.stderr
