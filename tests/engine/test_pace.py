import types

import numpy as np
import pytest

from baod_d2 import InputError
from baod_d2.engine import pace


def run(monkeypatch, limit, seconds_of_step):
    """The steps taken of 1,000, and when they ended."""
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr(pace, "time", types.SimpleNamespace(monotonic=lambda: clock.now))
    keeper, taken = pace.Pace(limit, 1000), []
    for iteration in range(1000):
        if keeper.allows(iteration):
            taken.append(iteration)
            clock.now += seconds_of_step(iteration)
    return taken, clock.now


def test_nothing_is_left_out_while_there_is_time(monkeypatch):
    assert run(monkeypatch, 1001, lambda _: 1)[0] == list(range(1000))


def test_a_slow_machine_leaves_out_evenly_spread_steps(monkeypatch):
    taken, end = run(monkeypatch, 1000, lambda _: 2)
    assert 990 < end <= 1000 and np.diff(taken).max() <= 3 and taken[-1] > 995


def test_a_machine_that_slows_down_ends_within_a_step_of_the_limit(monkeypatch):
    assert 990 < run(monkeypatch, 1000, lambda iteration: 1 if iteration < 500 else 3)[1] <= 1003


def test_far_too_little_time_is_refused(monkeypatch):
    with pytest.raises(InputError, match="under a quarter"):
        run(monkeypatch, 1000, lambda _: 5)
