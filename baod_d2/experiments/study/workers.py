"""Running cells side by side."""

from __future__ import annotations

import itertools
import multiprocessing
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch

from ... import terminal
from ...engine.distributed import die_with_parent
from ...errors import InputError
from .cell import run_cell
from .plan import Cell

# Each job holds its own copy of torch and of the model: more than 1 GB.
_MOST_JOBS_BY_DEFAULT = 8


def default_jobs(device: str) -> int:
    on_gpu = torch.device(device).type == "cuda"
    return torch.cuda.device_count() if on_gpu else min(torch.get_num_threads(), _MOST_JOBS_BY_DEFAULT)


def threads_of_a_job(jobs: int) -> int:
    """However few cells are left, since the last bits of a result depend on it."""
    return max(1, torch.get_num_threads() // jobs)


def _start_worker(threads: int, gpus: Any) -> None:
    threading.Thread(target=die_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    terminal.hide_progress()
    torch.set_num_threads(threads)
    if gpus:
        torch.cuda.set_device(gpus.get())


def _attempt(cell: Cell) -> str | None:
    try:
        run_cell(cell)
    except InputError as error:
        return f"{cell.key}: {error}"
    return None


def run_cells(cells: Sequence[Cell], jobs: int) -> Iterator[str | None]:
    """For each cell as it ends, why it failed. One that diverges must not cost the others their night."""
    if jobs == 1:
        yield from map(_attempt, cells)
        return
    context, gpus = multiprocessing.get_context("spawn"), None
    if cells[0].cfg.MODEL.DEVICE == "cuda":
        gpus = context.SimpleQueue()
        for gpu in itertools.islice(itertools.cycle(range(torch.cuda.device_count())), jobs):
            gpus.put(gpu)
    strangers = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _start_worker, (threads_of_a_job(jobs), gpus)) as workers:
        try:
            for future in as_completed([workers.submit(_attempt, cell) for cell in cells]):
                yield future.result()
        except BaseException as error:
            # Leaving the block would wait for every cell. They resume from their checkpoints.
            for worker in set(multiprocessing.active_children()) - strangers:
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                raise InputError(
                    "A job was killed. Run the command again; if memory ran out, lower STUDY.JOBS."
                ) from None
            raise
