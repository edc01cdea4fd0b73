"""What the modules of routes share."""

import functools
from collections.abc import Callable
from typing import Any

import anyio
from fastapi import Response

FOR_EVER = "private, max-age=31536000, immutable"


def binary(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


def returning(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: binary(media_type)}}


def in_turns(at_once: int) -> Callable[..., Any]:
    """Return a function that runs slow work in threads of its own, so that it never holds up an answer."""
    return functools.partial(anyio.to_thread.run_sync, limiter=anyio.CapacityLimiter(at_once))
