"""A hybrid round on cached features, against its time inside the model. Give the folder that rounds.py filled."""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import report, seconds

spent = Counter()


def clocked(owner, name):
    original = getattr(owner, name)

    def timed(*args, **kwargs):
        start = time.perf_counter()
        try:
            return original(*args, **kwargs)
        finally:
            spent[name] += time.perf_counter() - start

    setattr(owner, name, timed)


def main(folder):
    import torch

    from baod_d2 import HybridRCNN, load_config
    from baod_d2.experiments.simulation import Simulation
    from baod_d2.modeling.features import Features

    clocked(HybridRCNN, "forward")
    clocked(torch.Tensor, "backward")
    clocked(Features, "get")
    play = Simulation._play_round
    rounds = []
    Simulation._play_round = lambda simulation, number: rounds.append(seconds(lambda: play(simulation, number)))
    with tempfile.TemporaryDirectory() as scratch:
        run = shutil.copytree(folder / "opt_us", Path(scratch, "run"))
        shutil.rmtree(run / "rounds/002")
        Simulation(load_config(run / "config.yaml", ["OUTPUT_DIR", str(run)]), resume=True).run()
    # The model reads the cache during its forward pass; that is not counted as the model's time.
    report("round 2, against the model", rounds[1], spent["forward"] + spent["backward"] - spent["get"], "s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
