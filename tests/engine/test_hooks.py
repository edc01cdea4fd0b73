import contextlib
import json
import runpy
from pathlib import Path

import pytest
import torch
from detectron2.data import DatasetCatalog
from detectron2.engine import HookBase

from baod_d2 import InputError
from baod_d2.data.catalog import registered
from baod_d2.data.predictions import TeacherStore
from baod_d2.engine import hooks
from baod_d2.engine.inference import build_detector
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.modeling.weights import save_weights
from helpers import ROOT, read_csv, words


def test_the_hooks_and_the_mapper_work_in_a_default_trainer(small_settings, tmp_path):
    settings = {"OUTPUT_DIR": tmp_path / "run", "DATALOADER.NUM_WORKERS": 2, "SOLVER.MAX_ITER": 40}
    settings |= {"BAOD.TEACHER.REFRESH_PERIOD": 20, "BAOD.LOSS.WEAK_WEIGHT": 0.5, "BAOD.LOSS.WEAK_RAMP": 0.95}
    example = runpy.run_path(ROOT / "docs/examples/own_trainer.py")
    example["main"](small_settings["DATASETS.TRAIN"], *words(small_settings | settings))
    logged = [json.loads(line) for line in (tmp_path / "run/metrics.json").read_text().splitlines()]
    assert [line["weight_weak"] for line in logged] == [0.25, 0.5]
    assert max(line["loss_cls_weak"] for line in logged) > 0 and logged[-1]["loss_cls_strong"] > 0
    order = read_csv(tmp_path / "run/order.csv")
    assert 120 - 34.5 <= sum(float(row["seconds"]) for row in order) <= 120
    assert {row["key"] for row in order} <= {image["image_key"] for image in DatasetCatalog.get("to_choose_from")}


def test_nothing_is_ordered_when_training_fails(make_cfg, shape_records):
    class FailsAtTheLastStep(HookBase):
        def before_step(self):
            if self.trainer.iter == self.trainer.max_iter - 1:
                raise MemoryError

    cfg = make_cfg({"DATASETS.TRAIN": "failing", "BAOD.ORDER.POOL": "failing", "BAOD.ORDER.SECONDS": 100})
    with registered("failing", shape_records, "abc"), pytest.raises(MemoryError):
        trainer = HybridTrainer(cfg, list("abc"))
        trainer.register_hooks([FailsAtTheLastStep()])
        trainer.run()
    assert not Path(cfg.OUTPUT_DIR, "order.csv").exists()


@pytest.mark.parametrize(
    ("momentum", "shares"), [(0, [0, 0, 0, 1]), (0.5, [1 / 8, 1 / 8, 1 / 4, 1 / 2]), (0.9, [1 / 4] * 4)]
)
def test_the_teacher_is_a_moving_average_and_the_student_keeps_its_own_weights(
    make_cfg, shape_records, monkeypatch, momentum, shares
):
    students, teachers = [], []

    def weights_of(model):
        return torch.nn.utils.parameters_to_vector(model.parameters()).detach()

    def no_predictions(cfg, model, records, title):
        teachers.append(weights_of(model))
        return ()

    monkeypatch.setattr(hooks, "predict_by_key", no_predictions)
    records = [*shape_records[:8], {**shape_records[8], "tags": [0]}]
    cfg = make_cfg({"DATASETS.TRAIN": "averaged", "SOLVER.MAX_ITER": 6, "BAOD.TEACHER.MOMENTUM": momentum})
    cfg.BAOD.TRAIN.BURN_IN, cfg.SOLVER.BASE_LR = 0.5, 0.01
    with registered("averaged", records, "abc"):
        trainer = HybridTrainer(cfg, list("abc"))
        trainer.optimizer.register_step_pre_hook(lambda *_: students.append(weights_of(trainer.model)))
        trainer.run()
    [teacher] = teachers
    assert torch.allclose(teacher, torch.tensor(shares).float() @ torch.stack(students[:4]), atol=1e-6)
    assert torch.equal(teacher, students[3]) == (not momentum)


@pytest.mark.parametrize("theirs", ["abc", "ABC", "cba", "abcd", "backbone"])
def test_only_a_detector_of_the_same_classes_teaches(make_cfg, shape_records, tmp_path, theirs):
    path, classes = tmp_path / "theirs.pth", list("abc" if theirs == "backbone" else theirs)
    model = build_detector(make_cfg({"MODEL.ROI_HEADS.NUM_CLASSES": len(classes)}), "")
    if theirs == "backbone":
        torch.save({"model": model.backbone.state_dict(prefix="backbone.")}, path)
    else:
        save_weights(path, model, classes)
    teaches = theirs.lower() == "abc"

    def has_taught(key):
        cfg = make_cfg({"DATASETS.TRAIN": "taught", "SOLVER.MAX_ITER": 1, "BAOD.TRAIN.BURN_IN": 0, key: path})
        cfg.OUTPUT_DIR = str(tmp_path / key)
        HybridTrainer(cfg, list("abc")).run()
        return TeacherStore(cfg.OUTPUT_DIR).versions() == [0]

    with registered("taught", [shape_records[0], {**shape_records[1], "tags": [0]}], "abc"):
        assert has_taught("MODEL.WEIGHTS") == teaches
        with contextlib.nullcontext() if teaches else pytest.raises(InputError, match="cannot teach"):
            assert has_taught("BAOD.TEACHER.WEIGHTS")
