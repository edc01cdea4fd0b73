"""Running on many processes, from `--num-gpus` or under `torchrun`."""

from __future__ import annotations

import gc
import logging
import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable
from datetime import timedelta
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, TypeVar

import torch

# Its functions take the process group as a default argument. Imported once there is one, they would keep it alive.
import torch.distributed.nn.functional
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

    A finished trainer that awaits collection may hold one.
    """
    comm.synchronize()
    gc.collect()
    distributed.destroy_process_group()


def _run_as_rank(main: Callable[[], Result], on_gpu: bool, rendezvous: str) -> Result:
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # Users' hooks may call Detectron2's `all_gather`, which accepts these two names alone.
    distributed.init_process_group("nccl" if on_gpu else "gloo", rendezvous, _PATIENCE, ranks, rank)
    own = main()
    result = on_first_rank(lambda: own)
    _leave_group()
    return result


def die_with_parent() -> None:
    parent = parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGKILL)


def _spawned(rank: int, ranks: int, main: Callable[[], object], on_gpu: bool, folder: str) -> None:
    threading.Thread(target=die_with_parent, daemon=True).start()
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks))
    torch.set_num_threads(max(1, torch.get_num_threads() // ranks))
    try:
        result = _run_as_rank(main, on_gpu, Path(folder, "rendezvous").as_uri())
    except InputError as error:
        Path(folder, f"error{rank}").write_text(str(error), encoding="utf-8")
        # The other ranks may be in the middle of a step, so the group cannot be left in good order.
        os._exit(1)
    if rank == 0:
        Path(folder, "result").write_bytes(pickle.dumps(result))


def launch(main: Callable[[], Result], processes: int, device: str) -> Result:
    """Run `main` in one process for each GPU or, on a CPU, in so many processes. Returns the first rank's result."""
    on_gpu = torch.device(device).type == "cuda"
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        return _run_as_rank(main, on_gpu, "env://")
    if processes < 1 or (on_gpu and processes > torch.cuda.device_count()):
        raise InputError(f"--num-gpus is {processes}, and this machine has {torch.cuda.device_count()} GPUs.")
    if processes == 1:
        return main()
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        try:
            start_processes(_spawned, (processes, main, on_gpu, folder), nprocs=processes)
        except ProcessException as error:
            if messages := [path.read_text(encoding="utf-8") for path in Path(folder).glob("error*")]:
                raise InputError(messages[0]) from None
            cause = str(error).strip().splitlines()[-1]
            raise InputError(
                f"A worker stopped ({cause}). Repeat the command, for a simulation with --resume, to go on from the "
                "last checkpoint."
            ) from None
        result: Result = pickle.loads(Path(folder, "result").read_bytes())
    return result
