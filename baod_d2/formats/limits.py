"""The largest inputs that BAOD accepts. `docs/data.md` lists them for users."""

from __future__ import annotations

import os

from ..errors import InputError

MAX_IMAGES = 2_000_000
MAX_CLASSES = 2_000
MAX_PIXELS = 150_000_000
MAX_TIFF_VALUES = 4 * MAX_PIXELS
MAX_IMAGE_BYTES = 500 * 2**20
MAX_ANNOTATION_BYTES = 2 * 2**30
MAX_XML_DEPTH = 64
MAX_YAML_BYTES = 2**20
MAX_BOX_ROWS = 20_000_000
MAX_VIDEO_FRAMES = 3_000_000
MAX_FRAMES_DRAWN = 1_000


def require_at_most(source: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{source}: has more than the limit of {limit:,} {what}. Split it into smaller parts.")


def require_annotation_size(path: str) -> None:
    require_at_most(path, os.path.getsize(path), MAX_ANNOTATION_BYTES, "bytes")
