"""Seeds that depend on nothing but a position in the run, so that a resumed run repeats an unbroken one."""

from __future__ import annotations

import hashlib


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "little") >> 1
