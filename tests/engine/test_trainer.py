import shutil

import pytest
import torch
from detectron2.engine import HookBase

from baod_d2.data.catalog import registered
from baod_d2.engine.trainer import HybridTrainer
from helpers import same_weights


class Interrupts(HookBase):
    def before_step(self):
        if self.trainer.iter == 4:
            raise KeyboardInterrupt


def test_a_checkpoint_with_a_gpus_strides_resumes_to_the_same_weights(make_cfg, shape_records, tmp_path):
    def trainer(name):
        settings = {"DATASETS.TRAIN": "strided", "SOLVER.MAX_ITER": 6, "OUTPUT_DIR": tmp_path / name}
        return HybridTrainer(make_cfg(settings, "frozen_dinov2.yaml"), list("abc"))

    with registered("strided", shape_records[:8], "abc"):
        first = trainer("plain")
        first.register_hooks([Interrupts()])
        with pytest.raises(KeyboardInterrupt):
            first.run()
        path = shutil.copytree(tmp_path / "plain", tmp_path / "moved") / "checkpoint.pth"
        checkpoint = torch.load(path)
        kernels = [
            state for state in checkpoint["trainer"]["optimizer"]["state"].values() if state["exp_avg"].ndim == 4
        ]
        for state in kernels:
            state |= {name: state[name].to(memory_format=torch.channels_last) for name in ("exp_avg", "exp_avg_sq")}
        assert not all(state["exp_avg"].is_contiguous() for state in kernels)
        torch.save(checkpoint, path)
        for name in ("plain", "moved"):
            trainer(name).run()
    assert same_weights(tmp_path / "plain/model.pth", tmp_path / "moved/model.pth")
