"""What the clients share: settings from the environment, and messages that give no secret away."""

from __future__ import annotations

import os
import re
from http import HTTPStatus
from urllib.parse import urlsplit

from ...errors import InputError

# A host and a path. A password in the address would be shown with every link.
_ADDRESS = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:/[^\s?#@]*)?", re.IGNORECASE | re.ASCII)
_BUSY = (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def address_in(variable: str) -> str:
    if not _ADDRESS.fullmatch(setting(variable)):
        raise InputError(f"Set {variable} to the server's address alone, such as http://127.0.0.1:8080.")
    return setting(variable).rstrip("/")


def token_in(variable: str) -> str:
    token = setting(variable)
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"Set {variable} to your token, as the server's account page shows it.")
    return token


def mark(campaign_id: str, task_list: str = "") -> str:
    """What a task list is recognised by. It is kept on the server, so a crash cannot lose track of a list."""
    return f"baod:{campaign_id}:{task_list}"


def marked_list(text: str, campaign_id: str) -> str | None:
    """The campaign's task list whose mark is in `text`."""
    match = re.search(rf"{re.escape(mark(campaign_id))}([\w./-]+)", text)
    return match[1] if match else None


def failure(tool: str, address: str, error: Exception, status: int | None, variables: str) -> InputError:
    # The error's own text may quote the request's headers.
    cause = f"HTTP {status}" if status else type(error).__name__
    is_passing = status is not None and (status in _BUSY or status >= HTTPStatus.INTERNAL_SERVER_ERROR)
    advice = "The server is busy or has a fault. Wait a while" if is_passing else f"Check {variables}"
    return InputError(
        f"{tool} at {urlsplit(address).hostname} failed ({cause}). "
        f"{advice}, and repeat the command: it goes on where it stopped."
    )
