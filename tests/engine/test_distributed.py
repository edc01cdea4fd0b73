"""Real processes on gloo."""

import functools
import os
import shutil
import signal
import sys

import pytest
import torch
from torch.multiprocessing import start_processes

from baod_d2 import Campaign
from baod_d2.cli import main
from baod_d2.engine import distributed
from baod_d2.engine.distributed import launch
from baod_d2.engine.trainer import HybridTrainer
from helpers import child_environment, read_csv, run_python, words

TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2)


def test_two_processes_give_the_order_of_one_from_the_same_weights(small_settings, finished_run, tmp_path):
    run = tmp_path / "run"
    shutil.copytree(finished_run, run, ignore=shutil.ignore_patterns("order.csv", "predictions.sqlite", "result.json"))
    settings = small_settings | {"OUTPUT_DIR": run, "BAOD.CACHE.DIR": tmp_path / "cold cache"}
    result = run_python(
        *TORCHRUN, "-m", "baod_d2", "simulate", "--config-file", "paper/opt_us.yaml", "--resume", *words(settings)
    )
    assert result.returncode == 0, result.stderr
    for name in ("rounds/001/order.csv", "rounds/002/order.csv"):
        ours, theirs = (
            [(row["key"], row["action"]) for row in read_csv(folder / name)] for folder in (run, finished_run)
        )
        assert ours == theirs
    assert read_csv(run / "rounds.csv")[-1]["map"] == read_csv(finished_run / "rounds.csv")[-1]["map"]
    assert len(list((tmp_path / "cold cache").rglob("*.npy"))) == 48 and result.stderr.count("Report:") == 1


def fork_the_ranks(patch):
    """Forked ranks need not import torch again."""
    patch.setattr(distributed, "start_processes", functools.partial(start_processes, start_method="fork"))


@pytest.fixture
def gloo_on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", child_environment()["GLOO_SOCKET_IFNAME"])


def test_launch_returns_what_the_first_rank_did(gloo_on_loopback, monkeypatch):
    fork_the_ranks(monkeypatch)
    rank = functools.partial(os.getenv, "RANK", "alone")
    assert [launch(rank, processes, "cpu") for processes in (1, 2)] == ["alone", "0"]


def test_a_killed_worker_stops_the_run_and_it_resumes(small_settings, gloo_on_loopback, tmp_path, monkeypatch, capfd):
    run, step = tmp_path / "run", HybridTrainer.run_step
    # One image for each rank: in the second round, one rank has only boxed images and the other only tagged ones,
    # some with nothing to mine.
    more = {"OUTPUT_DIR": run, "SOLVER.IMS_PER_BATCH": 2, "SOLVER.MAX_ITER": 20, "BAOD.MINING.SCORE_THRESH": 0.15}
    with_every_stage = {"BAOD.FEATURES.PIXEL_STAGE": True}
    arguments = ["simulate", "--num-gpus", "2", "--resume", *words(small_settings | more | with_every_stage)]

    def step_or_die(trainer):
        if os.environ["RANK"] == "1" and (run / "rounds/002/checkpoint.pth").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        step(trainer)

    with monkeypatch.context() as patch:
        fork_the_ranks(patch)
        patch.setattr(HybridTrainer, "run_step", step_or_die)
        assert main(arguments) == 1
    message = capfd.readouterr().err
    assert "--resume" in message and "Traceback" not in message and len(read_csv(run / "rounds.csv")) == 1
    assert main(arguments) == 0
    rows = read_csv(run / "rounds.csv")
    assert len(rows) == 3 and int(rows[1]["tagged_images"]) > 0 and float(rows[2]["spent_percent"]) <= 54
    assert int(rows[1]["mined_boxes"]) > 0


# Runs a command, and checks that no thread of gloo outlives it. One that does aborts its process now and then, when
# it frees a tensor while Python shuts down.
WATCH_THREADS = """
import os, sys, time
from torch import distributed
from baod_d2.cli import main

of_the_group, init_process_group = set(), distributed.init_process_group

def threads():
    return set(os.listdir("/proc/self/task"))

def watched(*arguments):
    before = threads()
    init_process_group(*arguments)
    of_the_group.update(threads() - before)

distributed.init_process_group = watched
assert main(sys.argv[1:]) == 0 and of_the_group
# A joined thread stays in /proc for a moment.
deadline = time.monotonic() + 10
while left := of_the_group & threads():
    assert time.monotonic() < deadline, f"{len(left)} threads are left"
    time.sleep(0.01)
"""


def test_gpus_get_a_backend_that_detectron2_can_gather_over(monkeypatch):
    backends = []
    for name, value in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda backend, *_: backends.append(backend))
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: None)
    launch(lambda: None, 1, "cuda")
    # Detectron2 knows "nccl" and "gloo" by name, and fails an assertion on a pair such as "cpu:gloo,cuda:nccl".
    assert backends == ["nccl"]


@pytest.mark.parametrize("launcher", ["torchrun", "--num-gpus"])
def test_a_campaign_trains_and_orders_once_on_two_processes(small_settings, shapes, tmp_path, launcher):
    labels = shapes / "ImageSets/Main/test.txt"
    campaign = Campaign.create(
        tmp_path / "campaign", shapes / "JPEGImages", "circle,square,triangle", "1h", labels, settings=small_settings
    )
    program, command = ["-m", "baod_d2"], ["next", campaign.folder, "--spend", "3m", "--to", "voc"]
    if launcher == "--num-gpus":
        result = run_python(*program, *command, launcher, 2)
    else:
        # The threads are found in /proc.
        if sys.platform == "linux":
            program = [tmp_path / "watch_threads.py"]
            program[0].write_text(WATCH_THREADS)
        result = run_python(*TORCHRUN, *program, *command)
    assert result.returncode == 0 and result.stdout.count("Order 1, for voc") == 1, result.stderr
    assert list(campaign.status().open_orders) == ["1"] and campaign.status().model["round"] == 1
    assert 180 - 34.5 <= campaign.status().ordered_seconds <= 180
