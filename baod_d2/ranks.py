"""Sharing values among the processes of a run."""

from __future__ import annotations

from typing import Any, TypeVar

from detectron2.utils import comm
from torch import distributed

Value = TypeVar("Value")


def all_gather(value: Value) -> list[Value]:
    """Every rank's value, in the order of the ranks.

    Detectron2's own function keeps the process group in a cache, so that it cannot be shut down in good order.
    """
    if comm.get_world_size() == 1:
        return [value]
    values: list[Any] = [None] * comm.get_world_size()
    distributed.all_gather_object(values, value)
    return values
