"""The GPU path. BAOD_GPU_DEVICE=cpu rehearses it without a GPU."""

import os

import numpy as np
import pytest
import torch
from detectron2.engine import HookBase

from annotators import true_boxes
from baod_d2 import Campaign, Detector, InputError
from baod_d2.cli import main
from baod_d2.data.catalog import image_of, registered
from baod_d2.engine.inference import build_detector, detect_all, predict
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.jobs import run_here
from baod_d2.modeling.features import open_features
from baod_d2.modeling.hub import pretrained_file
from baod_d2.settings.encoders import MODEL_KEY, SMALL
from helpers import read_csv, run_python, words
from quality import scores_on_blood_cells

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
    settings |= {"BAOD.FINAL.LENGTH": 1, "BAOD.FINAL.TUNED": 0.5}
    assert main(["simulate", "--final", *words(small_settings | settings)]) == 0
    weights = torch.load(tmp_path / "model_final.pth", map_location="cpu")["model"]
    assert "backbone.tuned.0" in weights and all(tensor.isfinite().all() for tensor in weights.values())


def test_the_device_finds_the_cpus_best_boxes(make_cfg, finished_run, shape_records, tmp_path):
    def best_scores(device):
        cfg = make_cfg({"MODEL.DEVICE": device, "BAOD.CACHE.DIR": tmp_path / device}, "paper/opt_us.yaml")
        model = build_detector(cfg, str(finished_run / "model_final.pth"))
        return np.array([found.scores[0] for found in detect_all(cfg, model, shape_records, "")])

    assert np.median(np.abs(best_scores(DEVICE) - best_scores("cpu"))) < 0.005


def test_real_images_and_weights_give_a_usable_detector(tmp_path):
    try:
        pretrained_file(SMALL, "model.safetensors", MODEL_KEY)
    except InputError as error:
        pytest.skip(str(error))
    mean_ap, coco_ap = scores_on_blood_cells(
        tmp_path, {"SOLVER.MAX_ITER": 100, "MODEL.DEVICE": DEVICE, MODEL_KEY: SMALL}
    )
    assert mean_ap > 52 and coco_ap > 30


class Interrupts(HookBase):
    def before_step(self):
        if self.trainer.iter == 4:
            raise KeyboardInterrupt


@pytest.mark.parametrize("config", ["frozen_dinov2.yaml", "edge_dinov2.yaml"])
@pytest.mark.parametrize("devices", [(DEVICE, "cpu"), ("cpu", DEVICE)])
def test_training_goes_on_with_its_moments_on_the_other_device(make_cfg, shape_records, tmp_path, config, devices):
    def trainer(device):
        settings = {"DATASETS.TRAIN": "moved", "SOLVER.MAX_ITER": 5, "MODEL.DEVICE": device, "OUTPUT_DIR": tmp_path}
        return HybridTrainer(make_cfg(settings, config), list("abc"))

    with registered("moved", shape_records[:8], "abc"):
        first, second = map(trainer, devices)
        first.register_hooks([Interrupts()])
        with pytest.raises(KeyboardInterrupt):
            first.run()
        second.run()
    mean = "mean" if "edge" in config else "exp_avg"
    kernels = [own.detector.backbone.mix[0].weight for own in (first, second)]
    before, after = (
        own.optimizer.state[kernel][mean].cpu() for own, kernel in zip((first, second), kernels, strict=True)
    )
    torch.testing.assert_close(after, before.lerp(kernels[1].grad.cpu(), 0.1))


def test_a_campaigns_detector_finds_the_same_on_a_cpu_and_exports(small_settings, shapes, tmp_path):
    settings = {key: value for key, value in small_settings.items() if not key.startswith("DATASETS")}
    settings |= {"MODEL.DEVICE": DEVICE, "BAOD.FEATURES.TILES": 3, "BAOD.FINAL.LENGTH": 1}
    Campaign.create(tmp_path / "c", shapes / "JPEGImages", ["circle", "square", "triangle"], "30m", settings=settings)
    campaign = Campaign(tmp_path / "c", run_here)
    for question in campaign.next("6m", to="voc").questions:
        campaign.submit(question, true_boxes(question.path))
    assert campaign.next("2m").questions
    path = campaign.train(final=True).path
    here, on_cpu = (
        Detector.load(path, device).predict(shapes / "JPEGImages/test_0000.jpg") for device in (DEVICE, "cpu")
    )
    assert here.scores[0] == pytest.approx(on_cpu.scores[0], rel=0.02)
    assert main(["export", str(campaign.folder), "--to", "detector", "--out", str(tmp_path / "exported")]) == 0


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


@needs_real_gpu
def test_predicting_leaves_no_features_on_the_device(make_cfg, shape_records, tmp_path):
    cfg = make_cfg({"MODEL.DEVICE": DEVICE, "BAOD.CACHE.DIR": tmp_path})
    model = build_detector(cfg, "")
    list(predict(cfg, model, shape_records[:8], ""))
    before = torch.cuda.memory_allocated()
    list(predict(cfg, model, shape_records[8:], ""))
    assert torch.cuda.memory_allocated() == before


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus(small_settings, tmp_path):
    settings = small_settings | {"MODEL.DEVICE": "cuda", "OUTPUT_DIR": tmp_path}
    result = run_python("-m", "baod_d2", "simulate", "--num-gpus", 2, *words(settings))
    assert result.returncode == 0 and len(read_csv(tmp_path / "rounds.csv")) == 3, result.stderr
