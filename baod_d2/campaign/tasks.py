"""The work of a campaign's jobs. Each function imports torch when it is called, in the process that runs the job."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..budget import Question
from ..formats.records import Image
from .final_model import FinalRequest
from .inputs import Inputs
from .models import record_final_fit


def train(inputs: Inputs) -> None:
    from . import training

    training.train(inputs)


def train_final(inputs: Inputs, request: FinalRequest) -> None:
    from ..engine.distributed import on_first_rank
    from . import training

    training.train_final(inputs, request)
    on_first_rank(lambda: record_final_fit(inputs.folder, inputs.trained))


def propose(inputs: Inputs, seconds: float, retrain: bool, suggest: bool, actions: Collection[str]) -> list[Question]:
    from . import training

    if retrain:
        training.train(inputs)
    return training.propose(inputs, seconds, suggest, actions)


def describe(inputs: Inputs, images: Sequence[Image]) -> NDArray[np.float32]:
    from . import training

    return training.describe(inputs, images)


def train_promptly(folder: Path) -> None:
    from . import planning

    planning.train_promptly(folder)


def plan(folder: Path, seconds: float, least: int, most: int, seed: int) -> bool:
    from . import planning

    return planning.plan(folder, seconds, least, most, seed)


def cache_features(folder: Path, settings: Mapping[str, Any], images: Sequence[Image], seconds: float) -> int | None:
    from . import planning

    return planning.cache_features(folder, settings, images, seconds)
