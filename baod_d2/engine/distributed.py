"""Running on many processes, from `--num-gpus` or under `torchrun`."""

from __future__ import annotations

import gc
import logging
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from datetime import timedelta
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, TypeVar

import torch
from detectron2.utils import comm
from torch import distributed
from torch.multiprocessing.spawn import ProcessException, start_processes

from ..errors import InputError

Result = TypeVar("Result")

# The other ranks wait while the first one reads a large pool. A rank that dies closes its sockets, and is noticed
# at once.
_PATIENCE = timedelta(hours=6)


def on_first_rank(work: Callable[[], Result]) -> Result:
    """Do `work` once, and give every rank its result, or its `InputError`."""
    if comm.get_world_size() == 1:
        return work()
    outcome: list[Any] = [None, None]
    if comm.is_main_process():
        try:
            outcome[0] = work()
        except InputError as error:
            outcome[1] = error
    distributed.broadcast_object_list(outcome, src=0)
    if outcome[1]:
        raise outcome[1]
    return outcome[0]  # type: ignore[no-any-return]


def _leave_group() -> None:
    """Gloo's threads end only with the last reference to their group, and one that outlives Python aborts the process.

    Detectron2 keeps a reference in a cache, and so may a finished trainer that awaits collection.
    """
    comm.synchronize()
    gc.collect()
    comm._get_global_gloo_group.cache_clear()
    distributed.destroy_process_group()


def _run_as_rank(main: Callable[[], None], on_gpu: bool, rendezvous: str) -> None:
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # Detectron2's `all_gather` accepts these two names alone. Beside NCCL it opens a gloo group of its own.
    distributed.init_process_group("nccl" if on_gpu else "gloo", rendezvous, _PATIENCE, ranks, rank)
    main()
    _leave_group()


def die_with_parent() -> None:
    parent = parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGKILL)


def _spawned(rank: int, ranks: int, main: Callable[[], None], on_gpu: bool, folder: str) -> None:
    threading.Thread(target=die_with_parent, daemon=True).start()
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks))
    torch.set_num_threads(max(1, torch.get_num_threads() // ranks))
    try:
        _run_as_rank(main, on_gpu, Path(folder, "rendezvous").as_uri())
    except InputError as error:
        Path(folder, f"error{rank}").write_text(str(error), encoding="utf-8")
        # The other ranks may be in the middle of a step, so the group cannot be left in good order.
        os._exit(1)


def launch(main: Callable[[], None], processes: int, device: str) -> None:
    """Run `main` in one process for each GPU or, on a CPU, in so many processes."""
    on_gpu = torch.device(device).type == "cuda"
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        _run_as_rank(main, on_gpu, "env://")
    elif processes < 1 or (on_gpu and processes > torch.cuda.device_count()):
        raise InputError(f"--num-gpus is {processes}, and this machine has {torch.cuda.device_count()} GPUs.")
    elif processes == 1:
        main()
    else:
        logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
        with tempfile.TemporaryDirectory() as folder:
            try:
                start_processes(_spawned, (processes, main, on_gpu, folder), nprocs=processes)
            except ProcessException as error:
                if messages := [path.read_text(encoding="utf-8") for path in Path(folder).glob("error*")]:
                    raise InputError(messages[0]) from None
                cause = str(error).strip().splitlines()[-1]
                raise InputError(f"A worker stopped ({cause}). Go on with --resume.") from None
