"""BAOD's trainer: Detectron2's loop, with mixed precision on any device and exact resumption."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import TrainerBase, hooks
from detectron2.solver import build_lr_scheduler
from detectron2.utils import comm
from detectron2.utils.events import JSONWriter
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from .. import terminal
from ..data.catalog import Record, records_of
from ..data.loader import training_batches
from ..modeling.precision import autocast, compute_dtype
from ..modeling.starter import load_starter
from ..modeling.weights import load_weights, save_weights
from ..ranks import all_gather
from ..seeds import derive_seed
from .hooks import HOOK_REGISTRY
from .inference import build_detector
from .optimizers import OPTIMIZERS
from .pace import Pace

MODEL_FILE, CHECKPOINT_FILE = "model.pth", "checkpoint.pth"
_LOG_PERIOD = 20


def _lay_out_like_the_weights(optimizer: torch.optim.Optimizer) -> None:
    """Loaded moments keep the strides that they were saved with, which on a GPU are channels-last.

    A fused optimizer pairs a weight with its moments by their places in memory.
    """
    for weight, state in optimizer.state.items():
        for name, value in state.items():
            if isinstance(value, Tensor) and value.shape == weight.shape and value.stride() != weight.stride():
                state[name] = torch.empty_like(weight, dtype=value.dtype).copy_(value)


def _build_optimizer(cfg: CfgNode, detector: torch.nn.Module) -> torch.optim.Optimizer:
    """An encoder's tuned weights get a group of their own, with a far lower rate and no decay."""
    tuned = getattr(detector.backbone, "tuned", None) or torch.nn.ParameterList()
    tuned.requires_grad_(False)
    optimizer = OPTIMIZERS[cfg.BAOD.TRAIN.OPTIMIZER](cfg, detector)
    if tuned.requires_grad_():
        optimizer.add_param_group({"params": list(tuned), "lr": cfg.BAOD.TRAIN.ENCODER_LR, "weight_decay": 0.0})
    return optimizer


class HybridTrainer(TrainerBase):
    """Trains on `DATASETS.TRAIN` into `OUTPUT_DIR`, going on from whatever an earlier attempt left there."""

    def __init__(self, cfg: CfgNode, classes: list[str], title: str = "Training") -> None:
        super().__init__()
        self.cfg, self.classes, self.title, self.folder = cfg, classes, title, Path(cfg.OUTPUT_DIR)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.pace = Pace(cfg.BAOD.TRAIN.MAX_SECONDS, cfg.SOLVER.MAX_ITER) if cfg.BAOD.TRAIN.MAX_SECONDS else None
        self.records = records_of(cfg.DATASETS.TRAIN)
        torch.manual_seed(derive_seed(cfg.SEED, "weights"))
        self.model = self.detector = build_detector(cfg, cfg.MODEL.WEIGHTS)
        if cfg.BAOD.TRAIN.STARTER and not cfg.MODEL.WEIGHTS:
            load_starter(self.detector)
        if cfg.BAOD.COMPILE and not cfg.BAOD.CACHE.ENABLED:
            self.detector.get_submodule("backbone").compile(dynamic=True)
        self.optimizer = _build_optimizer(cfg, self.detector)
        self.device = torch.device(cfg.MODEL.DEVICE)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=compute_dtype(cfg) == torch.float16)
        self.register_hooks(
            [
                hooks.LRScheduler(self.optimizer, build_lr_scheduler(cfg, self.optimizer)),
                *(HOOK_REGISTRY.get(name)(cfg) for name in cfg.BAOD.HOOKS),
            ]
        )
        self._batches: Iterator[list[Record]] | None = None
        self._recent_losses: list[Tensor] = []
        self._while_training = ExitStack()
        self._writer: JSONWriter | None = None

    def _resume(self) -> int:
        if (self.folder / MODEL_FILE).exists():
            load_weights(self.detector, str(self.folder / MODEL_FILE))
            return int(self.cfg.SOLVER.MAX_ITER)
        if not (self.folder / CHECKPOINT_FILE).exists():
            return 0
        state = load_weights(self.detector, str(self.folder / CHECKPOINT_FILE))["trainer"]
        self.load_state_dict(state)
        self.optimizer.load_state_dict(state["optimizer"])
        _lay_out_like_the_weights(self.optimizer)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        return int(self.iter) + 1

    def run(self) -> None:
        start = self._resume()
        if comm.get_world_size() > 1:
            devices = [torch.cuda.current_device()] if self.device.type == "cuda" else None
            self.model = DistributedDataParallel(self.detector, device_ids=devices, broadcast_buffers=False)
        self.model.train()
        self.train(start, self.cfg.SOLVER.MAX_ITER)

    def drop_prefetched_batches(self) -> None:
        self._batches = None

    def before_train(self) -> None:
        super().before_train()
        self._advance = self._while_training.enter_context(
            terminal.progress(self.title, self.max_iter, self.start_iter)
        )
        if comm.is_main_process():
            self._writer = self._while_training.enter_context(closing(JSONWriter(str(self.folder / "metrics.json"))))

    def run_step(self) -> None:
        if self._batches is None:
            self._batches = training_batches(self.cfg, self.records, self.iter)
        inputs = next(self._batches)
        if self.pace and not self.pace.allows(self.iter):
            return
        torch.manual_seed(derive_seed(self.cfg.SEED, "step", self.iter, comm.get_rank()))
        with autocast(self.cfg):
            losses: dict[str, Tensor] = self.model(inputs)
        stacked = torch.stack([loss.float() for loss in losses.values()])
        self.optimizer.zero_grad()
        self.scaler.scale(stacked.sum()).backward()
        if self.cfg.SOLVER.CLIP_GRADIENTS.ENABLED:
            self.scaler.unscale_(self.optimizer)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self._loss_names = list(losses)
        self._recent_losses.append(stacked.detach())

    def after_step(self) -> None:
        super().after_step()
        self._advance(1)
        done = self.iter + 1
        finished, checkpoint_due = done == self.max_iter, done % self.cfg.SOLVER.CHECKPOINT_PERIOD == 0
        if self._recent_losses and (finished or checkpoint_due or done % _LOG_PERIOD == 0):
            self._log_losses()
        if finished and comm.is_main_process():
            save_weights(self.folder / MODEL_FILE, self.detector, self.classes)
            (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        elif checkpoint_due and comm.is_main_process():
            state: dict[str, Any] = {"optimizer": self.optimizer.state_dict(), "scaler": self.scaler.state_dict()}
            save_weights(self.folder / CHECKPOINT_FILE, self.detector, self.classes, trainer=self.state_dict() | state)

    def after_train(self) -> None:
        self._while_training.close()
        if self.pace and self.pace.skipped:
            terminal.say(f"Left out {self.pace.skipped} of {self.max_iter} steps, to end in time.")
        self.drop_prefetched_batches()
        super().after_train()

    def _log_losses(self) -> None:
        """Losses stay on the device between logs: reading them makes the host wait for it."""
        means = torch.stack(all_gather(torch.stack(self._recent_losses).mean(dim=0).cpu())).mean(dim=0)
        self._recent_losses.clear()
        if not means.isfinite().all():
            raise FloatingPointError(f"the loss is not finite at iteration {self.iter}")
        losses = dict(zip(self._loss_names, means.tolist(), strict=True))
        for part in ("strong", "weak"):
            losses[f"loss_{part}"] = sum(losses[name] for name in self._loss_names if name.endswith(part))
        self.storage.put_scalars(total_loss=float(means.sum()), **losses, smoothing_hint=False)
        if self._writer:
            self._writer.write()
