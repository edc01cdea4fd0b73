"""Telling a lack of memory from the other reasons for which weights fail to load."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError

# torch raises plain RuntimeErrors when a processor's allocator, a memory map or CUDA's start-up runs out.
_LACK_OF_MEMORY = re.compile(r"out of memory|can(no|')t allocate memory", re.IGNORECASE)


@contextmanager
def naming_lack_of_memory(weights: object) -> Iterator[None]:
    """Turn running out of memory, while these `weights` load, into an `InputError` that says so."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if not isinstance(error, MemoryError) and not _LACK_OF_MEMORY.search(str(error)):
            raise
        raise InputError(
            f"{weights}: there is not enough free memory to load it. Close other programs, or choose a smaller "
            "encoder. If a GPU is full, set MODEL.DEVICE cpu."
        ) from None
