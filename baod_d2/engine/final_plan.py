"""What a final fit will do, and how long that takes on this machine."""

from __future__ import annotations

import itertools
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from detectron2.utils.events import EventStorage

from ..budget.snapshot import Snapshot
from ..data.catalog import Record, image_of, is_boxed, registered, to_records
from ..data.windows import training_windows
from ..errors import InputError
from ..modeling.features import open_features
from ..modeling.hub import pretrained_file
from ..ranks import all_gather
from ..settings.encoders import BASE, MODEL_KEY, may_take_base
from ..settings.files import flattened
from ..terminal import duration
from .inference import predict, prepare_training_features
from .resolution import windows_in_a_second_look
from .trainer import HybridTrainer

_TUNED_ON_A_GPU = 0.5
_SCALES_OF_PIXELS = (0.6, 1.4)
_DECODING_WORKERS = 4
# A GPU takes about as long for four batches as for one, if it has the memory.
_BATCHES_AT_ONCE, _BYTES_FOR_THEM = 4, 11e9
# The images and the steps that are timed. A GPU's first steps are slow, since it plans for each new shape.
_TRIAL, _TRIAL_ON_A_GPU = (4, 6), (32, 30)
# The presence classifier, the hooks and the checkpoints take time too.
_BESIDE_THE_STEPS = 1.3
_SECONDS_TO_FINISH = 3
_MARGIN_OF_A_LIMIT = 1.2


@dataclass(frozen=True)
class FinalPlan:
    encoder: str
    iterations: int  # On the frozen encoder, or of a detector that has none.
    tuning_iterations: int  # Then on pixels, with the encoder's later layers.
    tuned_share: float
    batches_in_a_tuning_step: int = 1

    def shortened(self, part: float) -> FinalPlan:
        """Only the last stage is longer than a round, and so only it gets shorter."""
        if self.tuning_iterations:
            return replace(self, tuning_iterations=math.ceil(self.tuning_iterations * part))
        return replace(self, iterations=math.ceil(self.iterations * part))

    def first_config(self, cfg: CfgNode) -> CfgNode:
        cfg = cfg.clone()
        cfg.BAOD.FEATURES.MODEL, cfg.SOLVER.MAX_ITER = self.encoder, self.iterations
        # No round's model need share this encoder, so the fit is its own teacher.
        cfg.BAOD.TRAIN.BURN_IN = cfg.BAOD.TRAIN.BURN_IN or 0.5
        return cfg

    def tuning_config(self, cfg: CfgNode, weights: str) -> CfgNode:
        """It starts from a trained head, whose gradients do not wreck the encoder as a random one's would."""
        cfg = self.first_config(cfg)
        cfg.MODEL.WEIGHTS, cfg.BAOD.TEACHER.WEIGHTS, cfg.BAOD.TEACHER.PREDICTIONS = weights, weights, ""
        cfg.BAOD.FEATURES.TUNED, cfg.BAOD.FEATURES.SCALES = self.tuned_share, _SCALES_OF_PIXELS
        cfg.BAOD.TRAIN.BURN_IN = 0.0
        cfg.SOLVER.IMS_PER_BATCH *= self.batches_in_a_tuning_step
        cfg.SOLVER.MAX_ITER, cfg.SOLVER.BASE_LR = self.tuning_iterations, cfg.SOLVER.BASE_LR / 4
        if _on_gpu(cfg):
            cfg.DATALOADER.NUM_WORKERS = cfg.DATALOADER.NUM_WORKERS or _DECODING_WORKERS
        # Each checkpoint now takes hundreds of megabytes.
        cfg.SOLVER.CHECKPOINT_PERIOD *= 5
        return cfg


@dataclass(frozen=True)
class Times:
    """Seconds for the parts of a plan."""

    features: float
    training: float
    tuning: float
    teaching: float
    scoring: float

    @property
    def total(self) -> float:
        return self.features + self.training + self.tuning + self.teaching + self.scoring

    @property
    def flexible(self) -> float:
        return self.tuning or self.training

    def shortened(self, part: float) -> Times:
        return replace(self, tuning=self.tuning * part) if self.tuning else replace(self, training=self.training * part)


def _on_gpu(cfg: CfgNode) -> bool:
    return torch.device(cfg.MODEL.DEVICE).type == "cuda"


def _seconds(cfg: CfgNode, work: Callable[[], object], repeats: int) -> float:
    """The median of one call, after a first that warms up."""
    times = []
    for _ in range(repeats + 1):
        work()
        if _on_gpu(cfg):
            torch.cuda.synchronize()
        times.append(time.perf_counter())
    return statistics.median(after - before for before, after in itertools.pairwise(times))


def _step_and_detection(cfg: CfgNode, snapshot: Snapshot) -> tuple[float, float]:
    """The seconds of a training step, and of detecting in an image, by a trial on a few."""
    images, steps = _TRIAL_ON_A_GPU if _on_gpu(cfg) else _TRIAL
    boxed = [image for image in snapshot.labelled if snapshot.known[image.key].boxes][:images]
    cfg, records = cfg.clone(), to_records(boxed, snapshot.known, snapshot.classes)
    prepare_training_features(cfg, records)
    with (
        tempfile.TemporaryDirectory() as folder,
        EventStorage(),
        registered("baod_timed", records, snapshot.classes) as name,
    ):
        cfg.OUTPUT_DIR, cfg.DATASETS.TRAIN, cfg.BAOD.HOOKS, cfg.SOLVER.MAX_ITER = folder, (name,), (), 1000
        trainer = HybridTrainer(cfg, snapshot.classes)
        step = _seconds(cfg, trainer.run_step, steps)
        trainer.drop_prefetched_batches()
        return step, _seconds(cfg, lambda: list(predict(cfg, trainer.model, records, "Timing")), 1) / len(records)


def time_of(plan: FinalPlan, cfg: CfgNode, snapshot: Snapshot, test: Sequence[Record]) -> Times:
    """Every rank takes part, and gets the first one's figures."""
    first, ranks = plan.first_config(cfg), comm.get_world_size()
    tagged = sum(not known.has_boxes for known in snapshot.known.values())
    step, detection = _step_and_detection(first, snapshot)
    features = tuning_step = 0.0
    teaching = tagged * detection
    if cfg.BAOD.CACHE.ENABLED:
        store = open_features(first)
        boxed = filter(is_boxed, to_records(snapshot.labelled, snapshot.known, snapshot.classes))
        windows = [window for record in boxed for window in training_windows(first, record)]
        for missing in (store.missing([*snapshot.labelled, *map(image_of, test)]), store.missing(windows)):
            features += len(missing) * store.seconds_an_image(missing) / ranks if missing else 0
        # The trial's detector is untrained, so it does not show what a second look will have to encode.
        if windows and (unseen := len(store.missing(list(map(image_of, test))))):
            features += unseen * windows_in_a_second_look(first, snapshot) * store.seconds_an_image(windows) / ranks
    if plan.tuning_iterations:
        tuning_step, detection = _step_and_detection(plan.tuning_config(cfg, ""), snapshot)
        teaching += (tagged + len(snapshot.known) * cfg.BAOD.FEATURES.PRESENCE) * detection
    training, tuning = plan.iterations * step * _BESIDE_THE_STEPS, plan.tuning_iterations * tuning_step
    scoring = 2 * len(test) * detection + _SECONDS_TO_FINISH
    return all_gather(Times(features, training, tuning, teaching, scoring))[0]


def _whole_plan(cfg: CfgNode, encoder: str, round_length: int) -> FinalPlan:
    final, iterations = cfg.BAOD.FINAL, round(cfg.BAOD.FINAL.LENGTH * round_length)
    by_default = _TUNED_ON_A_GPU if _on_gpu(cfg) else 0.0
    share = float(by_default if final.TUNED is None else final.TUNED) if cfg.BAOD.CACHE.ENABLED else 0.0
    if not share:
        return FinalPlan(encoder, iterations, 0, share)
    roomy = _on_gpu(cfg) and torch.cuda.get_device_properties(cfg.MODEL.DEVICE).total_memory > _BYTES_FOR_THEM
    batches = _BATCHES_AT_ONCE if all(all_gather(roomy)) and cfg.BAOD.FEATURES.TILES == 1 else 1
    return FinalPlan(encoder, round_length, math.ceil(iterations / batches), share, batches)


def _encoders(cfg: CfgNode) -> list[str]:
    """The best first."""
    own = cfg.BAOD.FEATURES.MODEL
    if not may_take_base(dict(flattened(cfg))):
        return [own]
    try:
        pretrained_file(BASE, "model.safetensors", MODEL_KEY)
    except InputError:
        raise InputError(
            f"The final fit takes {BASE}, which is not on this machine and could not be downloaded. Give its folder "
            "as --encoder, or stay with `--encoder small`."
        ) from None
    return [BASE, own]


def require_time_to_finish(deadline: float) -> None:
    """Refuse a deadline that no plan could keep, without timing one."""
    if deadline - time.time() < _SECONDS_TO_FINISH:
        raise InputError(
            "That is too little time: it is over before a final fit can start. Give at least a minute, and BAOD "
            "says how many it needs."
        )


def make_plan(
    cfg: CfgNode,
    snapshot: Snapshot,
    test: Sequence[Record],
    round_length: int,
    encoder: str | None,
    started: float,
    deadline: float,
) -> tuple[FinalPlan, Times]:
    """Return the best plan that ends by `deadline`, in Unix time. It never trains for less than a round does."""
    for model in [encoder] if encoder else _encoders(cfg):
        plan = _whole_plan(cfg, model, round_length)
        times, left = time_of(plan, cfg, snapshot, test), all_gather(deadline - time.time())[0]
        part, least = min(1 + (left - times.total) / times.flexible, 1.0), 1 / cfg.BAOD.FINAL.LENGTH
        if part >= least:
            return plan.shortened(part), times.shortened(part)
    # Starting and timing count towards the limit too, and the next timing may come out slower.
    shortest, whole = (
        math.ceil((_MARGIN_OF_A_LIMIT * seconds + time.time() - started) / 60)
        for seconds in (times.shortened(least).total, times.total)
    )
    raise InputError(
        f"That is too little time. Here a final fit needs {shortest} minutes or more; {whole} for all steps."
    )


def describe(plan: FinalPlan, times: Times, cfg: CfgNode) -> str:
    parts = [
        f"features ({duration(times.features)})" if times.features else "",
        f"{plan.iterations} steps ({duration(times.training)})",
        f"{plan.tuning_iterations} steps that tune the encoder ({duration(times.tuning)})"
        * bool(plan.tuning_iterations),
        f"predicting ({duration(times.teaching + times.scoring)})",
    ]
    encoder = f" on {plan.encoder}" if cfg.BAOD.CACHE.ENABLED else ""
    return f"The final fit{encoder} takes about {duration(times.total)}: {', '.join(filter(None, parts))}."
