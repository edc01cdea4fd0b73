"""Real processes on gloo."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import child_environment, read_csv, run_python, words


def test_two_processes_give_the_order_of_one_from_the_same_weights(small_settings, finished_run, tmp_path):
    run = tmp_path / "run"
    shutil.copytree(finished_run, run, ignore=shutil.ignore_patterns("order.csv", "predictions.sqlite", "result.json"))
    settings = small_settings | {"OUTPUT_DIR": run, "BAOD.CACHE.DIR": tmp_path / "cold cache"}
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2)
    result = run_python(
        *torchrun, "-m", "baod_d2", "simulate", "--config-file", "paper/opt_us.yaml", "--resume", *words(settings)
    )
    assert result.returncode == 0, result.stderr
    for name in ("rounds/001/order.csv", "rounds/002/order.csv"):
        ours, theirs = (
            [(row["key"], row["action"]) for row in read_csv(folder / name)] for folder in (run, finished_run)
        )
        assert ours == theirs
    assert read_csv(run / "rounds.csv")[-1]["map"] == read_csv(finished_run / "rounds.csv")[-1]["map"]
    assert len(list((tmp_path / "cold cache").rglob("*.npy"))) == 48 and result.stderr.count("Report:") == 1


def last_child_of(parent):
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"PPid:\t{parent}\n" in status.read_text() and "spawn_main" in status.with_name("cmdline").read_text():
                children.append(int(status.parent.name))
    return max(children)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
def test_a_killed_worker_stops_the_run_and_it_resumes(small_settings, tmp_path):
    run = tmp_path / "run"
    # One image for each rank: in the second round, one rank has only boxed images and the other only tagged ones,
    # some with nothing to mine.
    more = {"OUTPUT_DIR": run, "SOLVER.IMS_PER_BATCH": 2, "SOLVER.MAX_ITER": 40, "BAOD.MINING.SCORE_THRESH": 0.15}
    arguments = ["-m", "baod_d2", "simulate", "--num-gpus", "2", "--resume", *words(small_settings | more)]
    with subprocess.Popen(
        [sys.executable, *arguments], env=child_environment(), stderr=subprocess.PIPE, text=True
    ) as process:
        while not (run / "rounds/002/checkpoint.pth").exists() and process.poll() is None:
            time.sleep(0.005)
        assert process.poll() is None, process.stderr.read()
        os.kill(last_child_of(process.pid), signal.SIGKILL)
        message = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "--resume" in message and "Traceback" not in message
    result = run_python(*arguments)
    assert result.returncode == 0, result.stderr
    rows = read_csv(run / "rounds.csv")
    assert len(rows) == 3 and int(rows[1]["tagged_images"]) > 0 and float(rows[2]["spent_percent"]) <= 54
